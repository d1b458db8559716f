"""Simulate experiments and fit each, in batches."""

import math
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxmig.batch import in_threads, run_ragged
from jaxmig.errors import InputError
from jaxmig.fitting.data import Data
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.matching import aligned
from jaxmig.fitting.maximum import Maximum, check_enough, maximise
from jaxmig.fitting.optimum import evaluated
from jaxmig.fitting.options import Options
from jaxmig.fitting.space import Space
from jaxmig.plan import plan
from jaxmig.sweep.store import Chunk
from jaxmig.tracks.steps import find_steps
from jaxmig.uncertainty.clusters import Clusters
from jaxmig.uncertainty.local import local_views
from jaxmig.walk.model import Walk
from jaxmig.walk.simulation import Drawn, draw_steps


class Trial(NamedTuple):
    position: int  # in the sweep
    truth: Walk
    n_tracks: int
    n_steps: int

    def starts(self) -> np.ndarray:
        """Flags of each track's first point, filled up so that like sizes share a program."""
        n = math.prod(plan().lane_shape(self.n_tracks * (self.n_steps + 1)))
        return np.arange(n) % (self.n_steps + 1) == 0


class _Experiment(NamedTuple):
    data: Data
    state: np.ndarray  # (step,), the true ones


def _draw(item: tuple[Array, Walk, Array]) -> Drawn:
    seed, walk, start = item
    return draw_steps(jax.random.wrap_key_data(seed), walk, start)


def _experiment(
    trial: Trial, drawn: Drawn, options: Options, rng: np.random.Generator
) -> _Experiment:
    track, frame = np.divmod(np.arange(trial.n_tracks * (trial.n_steps + 1)), trial.n_steps + 1)
    points = drawn.positions(trial.truth, frame == 0, rng)
    data = Data.observed(
        find_steps(track, frame, points.real, points.imag), trial.n_tracks, options
    )
    return _Experiment(check_enough(data, options), drawn.state[: len(frame)][frame > 0])


def _as_truth(found: Maximum, truth: Walk, data: Data) -> Evaluation:
    """The fit, with its states numbered as those of `truth`."""
    space = Space(found.walk.kind)
    truth = truth.with_cell_sd(float(found.walk.cell_sd)).rescaled(1 / data.observation.scale)
    with np.errstate(divide="ignore"):  # a true probability may be 0
        reference = np.nan_to_num(space.coordinates(truth)).clip(-30, 30)
    z = aligned(space, space.coordinates(found.walk)[None], reference)[0]
    return evaluated(space.walk(z), data, in_order=True)


def run_trials(shared: tuple[Options, float], trials: list[Trial]) -> Chunk:
    """`limits`, `accuracy` and `converged` of each trial. One that cannot be fitted has NaN."""
    options, level = shared
    rngs = [np.random.default_rng([options.seed, trial.position]) for trial in trials]
    items = [
        (rng.integers(2**32, size=2, dtype=np.uint32), trial.truth, trial.starts())
        for trial, rng in zip(trials, rngs, strict=True)
    ]
    made = {}
    for i, drawn in enumerate(run_ragged(_draw, items, item_size=max(len(i[2]) for i in items))):
        try:
            made[i] = _experiment(trials[i], drawn, options, rngs[i])
        except InputError:
            continue
    seeds = [(options.seed, trials[i].position, 1) for i in made]
    maxima = zip(made, maximise([each.data for each in made.values()], options, seeds), strict=True)
    found = {i: maximum for i, maximum in maxima if np.isfinite(maximum.log_likelihood)}
    fits = in_threads(lambda i: _as_truth(found[i], trials[i].truth, made[i].data), list(found))
    views = local_views([(own, Clusters.of("cell", own.data.steps.track)) for own in fits])

    kind = options.kinds[0]
    limits = np.full((len(trials), 3, len(kind.quantities), kind.n_states), np.nan)
    accuracy, converged = np.full(len(trials), np.nan), np.zeros(len(trials), bool)
    for i, own, view in zip(found, fits, views, strict=True):
        limits[i] = own.scales(1.0).natural(
            np.array([view.errors.value, *view.errors.limits(level)])
        )
        accuracy[i] = (
            (own.smoothed.state.argmax(1) == made[i].state).mean() if kind.n_states > 1 else 1
        )
        converged[i] = found[i].search.converged
    return {"limits": limits, "accuracy": accuracy, "converged": converged}
