"""Find the greatest likelihood of each of several data sets, and settle each "auto" for all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxmig.batch import in_threads
from jaxmig.errors import InputError
from jaxmig.fitting.data import Data, abridged, on_excerpt
from jaxmig.fitting.options import Options, check_states
from jaxmig.fitting.restarts import descend, fresh_starts
from jaxmig.fitting.search import Schedule, Search, Task, search_all
from jaxmig.fitting.space import Space
from jaxmig.fitting.subset import some_steps
from jaxmig.plan import plan
from jaxmig.walk.integration import integrate, promise
from jaxmig.walk.model import Kind, Walk

SAME_LOG_LIKELIHOOD = 0.05
_STEPS_TO_CHOOSE = 30_000
MOST_SETS_TO_CHOOSE = 6
# The gain in log-likelihood for which cells get speeds of their own: one in 140 experiments with
# identical cells reaches it. A third of it, to second order, is worth a closer look.
_NEEDED, _NEEDED_FOR_EACH_FURTHER_SET = 3.0, 0.5
_LEAST_CELLS = 3
_SAFE_LEAD, _SAFE_LEAD_PER_STEP = 3.0, 0.002

type Seed = int | Sequence[int]


class Maximum(NamedTuple):
    """The best walk found, in median steps. Its log-likelihood is −inf if there is none."""

    walk: Walk
    log_likelihood: float
    search: Search

    def checked(self) -> Maximum:
        if not np.isfinite(self.log_likelihood):
            raise InputError("no start gave a finite fit; check the step law and the tracks")
        return self


def _task(data: Data, kind: Kind, chains: int, rng: np.random.Generator) -> Task:
    exact = data.problem(kind)
    rough = on_excerpt(exact, plan().annealing_excerpt, rng, plan().annealing_dtype)
    rough = rough._replace(size=rough.size // 8)  # float32, and no gradient
    excerpt = abridged(exact, rng)
    same = SAME_LOG_LIKELIHOOD / (excerpt or exact).data.n_steps()
    schedule = Schedule(chains, iterations=60, hot=0.01, cold=0.001, confirmations=chains // 3 + 1)
    return Task(rough, exact, schedule, rng, same, excerpt)


def _alike(
    sets: Sequence[Data], kind: Kind, options: Options, seeds: Sequence[Seed], progress: bool
) -> list[Maximum]:
    """The global search, which takes the cells to be alike."""
    kind = replace(kind, pooling=False)
    rngs = map(np.random.default_rng, seeds)
    tasks = [_task(data, kind, options.n_chains, rng) for data, rng in zip(sets, rngs, strict=True)]
    return [
        Maximum(Space(kind).walk(found.position), data.log_likelihood(found.value), found.search)
        for data, found in zip(sets, search_all(tasks, progress), strict=True)
    ]


def _pooled(data: Data, alike: Maximum, options: Options, seed: Seed) -> Maximum:
    """The maximum with a speed for each cell.

    Without those, states may have stood in for slow and fast cells, so there are fresh starts too.
    """
    if not np.isfinite(alike.log_likelihood):
        return alike
    walk = alike.walk.with_cell_sd(_promise(data, alike)[1])
    problem, n_states = data.problem(walk.kind), walk.n_states
    starts = problem.space.coordinates(walk)[None]
    if n_states > 1:
        rng = np.random.default_rng(seed)
        fresh = fresh_starts(problem, rng, options.n_chains // 2 + 1, keep=n_states - 1)
        starts = np.vstack([starts, fresh])
    found = descend(problem, starts)
    best = np.nan_to_num(found.value, nan=np.inf).argmin()
    search = alike.search._replace(converged=bool(found.converged[best]))
    walk = problem.space.walk(found.position[best])
    return Maximum(walk, data.log_likelihood(found.value[best]), search)


def _promise(data: Data, alike: Maximum) -> tuple[float, float]:
    return promise(alike.walk, data.packed(alike.walk.law.memory).lanes, data.n_tracks)


def _may_overtake(
    sets: Sequence[Data], leading: Sequence[Maximum], other: Sequence[Maximum], seed: int
) -> bool:
    """Whether the `other` law could win with pooling, judged with the speeds that `leading` found.

    That needs no further program, and seldom leaves the answer in doubt.
    """
    rng, lead = np.random.default_rng(seed), 0.0
    for data, first, second in zip(sets, leading, other, strict=True):
        if not np.isfinite(first.log_likelihood + second.log_likelihood):
            return False
        lanes = data.packed().lanes
        factors = integrate(first.walk, lanes, data.n_tracks).mean()
        for sign, walk in (1, first.walk.with_cell_sd(0)), (-1, second.walk):
            evened = data.problem(walk.kind)._replace(data=lanes.shrunk(1 / factors[lanes.track]))
            starts = [evened.space.coordinates(walk), *fresh_starts(evened, rng, walk.n_states + 1)]
            found = descend(evened, np.array(starts), tolerance=1e-3 / data.n_steps)
            lead -= sign * found.value.min() * data.n_steps
    return lead < _SAFE_LEAD + _SAFE_LEAD_PER_STEP * sum(data.n_steps for data in sets)


def _total(found: Sequence[Maximum]) -> float:
    return sum(each.log_likelihood for each in found)


def _best(
    sets: Sequence[Data], options: Options, seeds: Sequence[Seed], progress: bool
) -> list[Maximum]:
    """The maxima of the kind of walk that does best on all `sets` together."""
    alike = in_threads(lambda kind: _alike(sets, kind, options, seeds, progress), options.kinds)
    best, needed = max(alike, key=_total), _NEEDED + _NEEDED_FOR_EACH_FURTHER_SET * (len(sets) - 1)
    if options.pooling == "auto":
        cells = [np.count_nonzero(np.bincount(data.steps.track)) for data in sets]
        several = [i for i, n in enumerate(cells) if n >= _LEAST_CELLS]
        if not sum(_promise(sets[i], best[i])[0] for i in several) > needed / 3:
            return best
    elif not options.pooling:
        return best

    def with_cells(found: list[Maximum]) -> list[Maximum]:
        return in_threads(lambda i: _pooled(sets[i], found[i], options, seeds[i]), range(len(sets)))

    pooled = with_cells(best)
    for other in alike:
        if other is not best and _may_overtake(sets, pooled, other, options.seed):
            pooled = max(pooled, with_cells(other), key=_total)
    return pooled if options.pooling is True or _total(pooled) > _total(best) + needed else best


def settle(sets: Sequence[Data], options: Options, progress: bool = False) -> Options:
    """Settle each "auto" by the summed likelihood of a sample of `sets`."""
    if options.is_settled:
        return options
    if not sets:
        return options.settled(options.kinds[0])
    rng, n = np.random.default_rng(options.seed), min(len(sets), MOST_SETS_TO_CHOOSE)
    spread = np.linspace(0, len(sets) - 1, n).round().astype(int)
    sample = [some_steps(sets[i], _STEPS_TO_CHOOSE // n, rng) for i in spread]
    return options.settled(_best(sample, options, [options.seed] * n, progress)[0].walk.kind)


def check_enough(data: Data, options: Options) -> Data:
    """Refuse `data` that cannot carry the states of `options`."""
    check_states(options.n_states, data.n_turns)
    return data


def maximise(
    sets: Sequence[Data],
    options: Options,
    seeds: Sequence[Seed] | None = None,
    progress: bool = False,
) -> list[Maximum]:
    """The maximum for each of `sets`, which passed `check_enough`. All are of one kind."""
    if len(sets) > MOST_SETS_TO_CHOOSE or sum(data.n_steps for data in sets) > _STEPS_TO_CHOOSE:
        options = settle(sets, options, progress)
    return _best(sets, options, seeds or [options.seed] * len(sets), progress) if sets else []
