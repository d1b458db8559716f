"""The global search of every estimator: anneal many chains, then refine the best distinct ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxmig.batch import run_batch
from jaxmig.errors import InputError
from jaxmig.inference.anneal import Annealed, Noise, anneal, draw_noise
from jaxmig.inference.refine import Refined, refine
from jaxmig.inference.space import Box, Space

Objective = Callable[[Space, Array, Any], Array]
"""A module-level kernel ``objective(space, coordinates, data)`` of order one, to be minimised."""

Vary = Callable[[Any, Any], Any]
"""A module-level kernel ``vary(data, variation)`` that gives one start data of its own."""

_ROUND = 8  # starts refined before asking whether the best optimum has been confirmed
_TRACE_POINTS = 50


class Problem(NamedTuple):
    """An objective with its data and bounds."""

    objective: Objective
    space: Space
    data: Any
    box: Box
    size: int  # elements of the largest array in one evaluation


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


def _anneal_one(
    objective: Objective, space: Space, item: tuple[Array, Noise], data: Any, box: Box
) -> Annealed:
    return anneal(lambda z: objective(space, z, data), item[0], box, item[1])


def _refine_one(
    objective: Objective, space: Space, vary: Vary | None, item: tuple, data: Any
) -> Refined:
    start, inverse_hessian, box, variation = item
    own = data if vary is None else vary(data, variation)
    return refine(lambda z: objective(space, z, own), start, inverse_hessian, box)


def refine_starts(
    problem: Problem,
    starts: np.ndarray,
    inverse_hessians: np.ndarray | None = None,
    progress: bool = False,
    *,
    vary: Vary | None = None,
    variations: Any = None,
) -> Refined:
    """Refine each of `starts` (start, size). The result's arrays have that first axis.

    The problem's bounds and `inverse_hessians` may have it too, or be shared. With `vary`, each
    start sees ``vary(problem.data, its row of variations)``: `Lanes.weighted` and rows of track
    weights make a bootstrap or folds.
    """
    if inverse_hessians is None:
        inverse_hessians = np.array([np.diag(problem.space.inverse_information(z)) for z in starts])
    inverse_hessians = np.broadcast_to(inverse_hessians, (*starts.shape, starts.shape[1]))
    box = Box(*(np.broadcast_to(bound, starts.shape) for bound in problem.box))
    return run_batch(
        _refine_one,
        (starts, inverse_hessians, box, variations),
        problem.data,
        static=(problem.objective, problem.space, vary),
        item_size=problem.size,
        description="Refining",
        progress=progress,
    )


def _anneal_starts(
    problem: Problem,
    lengths: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
    progress: bool,
) -> Annealed:
    starts = np.clip(problem.space.random_starts(rng, lengths, schedule.chains), *problem.box)
    noise = draw_noise(
        rng, schedule.chains, schedule.iterations, problem.space.size, schedule.hot, schedule.cold
    )
    return run_batch(
        _anneal_one,
        (starts.astype(np.float32), noise),
        problem.data,
        Box(*(bound.astype(np.float32) for bound in problem.box)),
        static=(problem.objective, problem.space),
        item_size=problem.size,
        description="Annealing",
        progress=progress,
    )


def _best_distinct_first(space: Space, annealed: Annealed) -> np.ndarray:
    """The chains' ends, best first, except that one close to a better one goes to the back."""
    ends = annealed.position[np.argsort(annealed.value)].astype(float)
    states = ends[:, : space.n_law].reshape(len(ends), -1, space.n_states)
    # Sorting each parameter over the states compares walks whatever the order of their states.
    shape = np.sort(states, axis=2).reshape(len(ends), -1)
    repeats = [(np.abs(shape[:i] - shape[i]).max(1) < 0.1).any() for i in range(len(ends))]
    return ends[np.argsort(repeats, kind="stable")]


def _refine_until_confirmed(
    problem: Problem, starts: np.ndarray, confirmations: int, same: float, progress: bool
) -> Refined:
    rounds = []
    for first in range(0, len(starts), _ROUND):
        rounds.append(refine_starts(problem, starts[first : first + _ROUND], progress=progress))
        found = jax.tree.map(lambda *parts: np.concatenate(parts), *rounds)
        if (found.value <= found.value.min() + same).sum() >= confirmations:
            break
    return found


def search(
    rough: Problem,
    exact: Problem,
    lengths: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
    same: float,
    progress: bool,
    excerpt: Problem | None = None,
) -> tuple[np.ndarray, float, Search]:
    """Return the coordinates and value of the lowest minimum found of `exact`, and the record.

    Parameters
    ----------
    rough
        A cheap float32 stand-in for `exact`, to anneal on.
    lengths
        Positive step lengths in median steps, which place the starts.
    same
        Optima whose values differ by less than this are one optimum.
    excerpt
        A part of large data. Starts are refined on it, and only its few best optima on all.
    """
    annealed = _anneal_starts(rough, lengths, schedule, rng, progress)
    starts = _best_distinct_first(exact.space, annealed)
    found = _refine_until_confirmed(
        excerpt or exact, starts, schedule.confirmations, same, progress
    )
    n_starts, arrivals = len(found.value), np.ones(len(found.value), int)
    if excerpt is not None:
        order = np.argsort(found.value)
        firsts = np.flatnonzero(np.diff(found.value[order], prepend=-np.inf) > same)
        # An optimum that trails by this much per step will not lead on all the data.
        rivals = np.flatnonzero(found.value[order[firsts]] <= found.value.min() + 0.02)[:4]
        arrivals, chosen = np.diff(firsts, append=n_starts)[rivals], order[firsts[rivals]]
        found = refine_starts(
            exact, found.position[chosen], found.inverse_hessian[chosen], progress
        )
    best = found.value.argmin()
    if not np.isfinite(found.value[best]):
        raise InputError("no start gave a finite fit; check the step law and the tracks")
    n_best = int(arrivals[found.value <= found.value[best] + same].sum())
    points = np.linspace(0, schedule.iterations - 1, _TRACE_POINTS).round().astype(int)
    trace = np.nan_to_num(annealed.trace[:, points]).astype(float).round(7)
    converged = bool(found.converged[best])
    how = Search(converged, schedule.chains, schedule.iterations, n_starts, n_best, trace)
    return found.position[best], float(found.value[best]), how
