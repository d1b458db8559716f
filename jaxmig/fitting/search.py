"""The global search of every estimator: anneal many chains, then refine the best distinct ones."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxmig.batch import map_items, run_batch, run_ragged
from jaxmig.fitting.anneal import Annealed, Noise, anneal, draw_noise
from jaxmig.fitting.refine import TOLERANCE, Refined, refine
from jaxmig.fitting.space import Box, Space
from jaxmig.plan import plan
from jaxmig.walk.arrays import Numbers

Objective = Callable[[Space, Array, Any], Array]
"""A module-level kernel ``objective(space, coordinates, data)`` of order one, to be minimised."""

Vary = Callable[[Any, Any], Any]
"""A module-level kernel ``vary(data, variation)`` that gives one start data of its own."""

_ROUND = 8  # starts refined before asking whether the best optimum has been confirmed
_TRACE_POINTS = 50
_RIVAL = 0.02  # an optimum that trails by more, per step of an excerpt, will not lead on all steps


class Problem(NamedTuple):
    """An objective with its data and bounds."""

    objective: Objective
    space: Space
    data: Any
    box: Box
    size: int  # elements of the largest array in one evaluation
    lengths: np.ndarray  # positive step lengths in median steps, which place random starts
    n_tracks: int = 0


class Schedule(NamedTuple):
    """How much to search. Temperatures are in the objective's unit.

    Chains are refined until `confirmations` of them have reached the best optimum so far.
    """

    chains: int
    iterations: int
    hot: float
    cold: float
    confirmations: int


class Search(NamedTuple):
    """How the search went.

    Attributes
    ----------
    converged
        Whether the gradient vanished at the best optimum.
    chains, iterations
        The annealing that was done.
    n_starts, n_best
        How many chains were refined, and how many of those reached the best optimum.
    trace
        The annealed objective (chain, point), at evenly spaced iterations from first to last.
    """

    converged: bool
    chains: int
    iterations: int
    n_starts: int
    n_best: int
    trace: np.ndarray


class Task(NamedTuple):
    """One search for the lowest minimum of `exact`.

    Attributes
    ----------
    rough
        A cheap float32 stand-in for `exact`, to anneal on.
    same
        Optima whose values differ by less than this are one optimum.
    excerpt
        A part of large data. Starts are refined on it, and only its few best optima on all.
    """

    rough: Problem
    exact: Problem
    schedule: Schedule
    rng: np.random.Generator
    same: float
    excerpt: Problem | None = None


class Found(NamedTuple):
    """The lowest minimum that a search found, and its record."""

    position: np.ndarray
    value: float
    search: Search


class _Chains(NamedTuple):
    """Each array has a first axis over the chains to anneal."""

    start: Numbers
    box: Box
    noise: Noise


class _Descents(NamedTuple):
    """Each array has a first axis over the starts to refine."""

    start: Numbers
    inverse_hessian: Numbers
    box: Box
    tolerance: Numbers
    to_beat: Numbers
    variation: Any


def _anneal_one(objective: Objective, space: Space, item: _Chains, data: Any) -> Annealed:
    return anneal(lambda z: objective(space, z, data), item.start, item.box, item.noise)


@cache
def _refiner(vary: Vary | None) -> Callable:
    """The same function for the same `vary`, so that its compiled form is found again."""

    def kernel(objective: Objective, space: Space, item: _Descents, data: Any) -> Refined:
        own = data if vary is None else vary(data, item.variation)
        goals = item.tolerance, item.to_beat
        return refine(
            lambda z: objective(space, z, own), item.start, item.inverse_hessian, item.box, *goals
        )

    return kernel


def _all_items(kernel: Callable, objective: Objective, space: Space, own: tuple) -> Any:
    items, data = own
    return map_items(lambda item: kernel(objective, space, item, data), items)


def _run(
    kernel: Callable, work: list[tuple[Problem, Any]], many: bool, label: str, progress: bool
) -> list[Any]:
    """Run `kernel` on each problem's items. With `many`, the problems are one batch."""
    if many:
        first, n_items = work[0][0], len(work[0][1][0])
        own = [(items, problem.data) for problem, items in work]
        size = n_items * max(problem.size for problem, _ in work)
        static = kernel, first.objective, first.space
        return run_ragged(_all_items, own, static=static, item_size=size)

    def run(problem: Problem, items: _Chains | _Descents) -> Any:
        return run_batch(
            kernel,
            items,
            problem.data,
            static=(problem.objective, problem.space),
            item_size=problem.size,
            description=label,
            progress=progress,
        )

    return [run(*own) for own in work]


def _each_start(box: Box, starts: np.ndarray) -> Box:
    return Box(*(np.broadcast_to(bound.astype(starts.dtype), starts.shape) for bound in box))


def _to_refine(
    problem: Problem,
    starts: np.ndarray,
    to_beat: float,
    tolerance: float = TOLERANCE,
    inverse_hessians: Any = None,
    variations: Any = None,
) -> _Descents:
    if inverse_hessians is None:
        inverse_hessians = np.array([np.diag(problem.space.inverse_information(z)) for z in starts])
    inverse_hessians = np.broadcast_to(inverse_hessians, (*starts.shape, starts.shape[1]))
    goals = np.full(len(starts), tolerance), np.full(len(starts), to_beat)
    return _Descents(starts, inverse_hessians, _each_start(problem.box, starts), *goals, variations)


def refine_starts(
    problem: Problem,
    starts: np.ndarray,
    inverse_hessians: np.ndarray | None = None,
    progress: bool = False,
    *,
    tolerance: float = TOLERANCE,
    to_beat: float = np.inf,
    vary: Vary | None = None,
    variations: Any = None,
) -> Refined:
    """Refine each of `starts` (start, size). The result's arrays have that first axis.

    The problem's bounds and `inverse_hessians` may have it too, or be shared. With `vary`, each
    start sees ``vary(problem.data, its row of variations)``: `Lanes.weighted` and rows of track
    weights make a bootstrap or folds.
    """
    items = _to_refine(problem, starts, to_beat, tolerance, inverse_hessians, variations)
    return _run(_refiner(vary), [(problem, items)], False, "Refining", progress)[0]


def _to_anneal(task: Task) -> _Chains:
    space, box = task.rough.space, task.rough.box
    chains, iterations, hot, cold, _ = task.schedule
    starts = np.clip(space.random_starts(task.rng, task.rough.lengths, chains), *box)
    starts = starts.astype(plan().annealing_dtype)
    noise = draw_noise(task.rng, chains, iterations, space.size, hot, cold)
    return _Chains(starts, _each_start(box, starts), noise)


def repeated(space: Space, points: np.ndarray) -> np.ndarray:
    """Whether each of `points` (point, size) has nearly the states of an earlier one."""
    # Sorting each parameter over the states compares walks whatever the order of their states.
    shape = np.sort(space.by_state(points), axis=2).reshape(len(points), -1)
    return np.array([(np.abs(shape[:i] - own).max(1) < 0.1).any() for i, own in enumerate(shape)])


def _best_distinct_first(space: Space, annealed: Annealed) -> np.ndarray:
    """The chains' ends, best first, except that one close to a better one goes to the back."""
    ends = annealed.position[np.argsort(annealed.value)].astype(float)
    return ends[np.argsort(repeated(space, ends), kind="stable")]


def _refine_until_confirmed(
    tasks: list[Task], starts: list[np.ndarray], many: bool, progress: bool
) -> list[Refined]:
    rounds: list[list[Refined]] = [[] for _ in tasks]
    problems, unsure = [task.excerpt or task.exact for task in tasks], list(range(len(tasks)))

    def to_beat(i: int) -> float:
        return min((each.value.min() for each in rounds[i]), default=np.inf) + tasks[i].same

    def confirmed(i: int) -> bool:
        arrivals = sum((each.value <= to_beat(i)).sum() for each in rounds[i])
        return arrivals >= tasks[i].schedule.confirmations

    for first in range(0, len(starts[0]), _ROUND):
        chosen = slice(first, first + _ROUND)
        work = [
            (problems[i], _to_refine(problems[i], starts[i][chosen], to_beat(i))) for i in unsure
        ]
        for i, found in zip(
            unsure, _run(_refiner(None), work, many, "Refining", progress), strict=True
        ):
            rounds[i].append(found)
        if not (unsure := [i for i in unsure if not confirmed(i)]):
            break
    return [jax.tree.map(lambda *parts: np.concatenate(parts), *each) for each in rounds]


def _rivals(task: Task, found: Refined) -> np.ndarray:
    """The few distinct optima of an excerpt that may lead on all the data, best first."""
    order = np.argsort(found.value)
    value, position = found.value[order], found.position[order]
    distinct = np.diff(value, prepend=-np.inf) > task.same
    distinct &= found.converged[order] | ~repeated(task.exact.space, position)
    return order[distinct & (value <= value[0] + _RIVAL)][:4]


def _conclude(task: Task, annealed: Annealed, found: Refined, progress: bool) -> Found:
    n_starts, arrivals = len(found.value), np.ones(len(found.value), int)
    if task.excerpt is not None:
        chosen = _rivals(task, found)
        arrivals = (np.abs(found.value[chosen, None] - found.value) <= task.same).sum(1)
        found = refine_starts(
            task.exact, found.position[chosen], found.inverse_hessian[chosen], progress
        )
    best, (chains, iterations) = found.value.argmin(), annealed.trace.shape
    n_best = int(arrivals[found.value <= found.value[best] + task.same].sum())
    points = np.linspace(0, iterations - 1, _TRACE_POINTS).round().astype(int)
    trace = np.nan_to_num(annealed.trace[:, points]).astype(float).round(7)
    how = Search(bool(found.converged[best]), chains, iterations, n_starts, n_best, trace)
    return Found(found.position[best], float(found.value[best]), how)


def search_all(tasks: list[Task], progress: bool = False) -> list[Found]:
    """Anneal, refine, and return the lowest minimum of each task. Only their data may differ."""
    many = len(tasks) > 1
    work = [(task.rough, _to_anneal(task)) for task in tasks]
    annealed = _run(_anneal_one, work, many, "Annealing", progress)
    starts = [_best_distinct_first(tasks[0].exact.space, each) for each in annealed]
    refined = _refine_until_confirmed(tasks, starts, many, progress)
    return [_conclude(*own, progress) for own in zip(tasks, annealed, refined, strict=True)]
