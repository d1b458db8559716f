"""Simulate experiments and fit each, in batches."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmig.batch import run_ragged
from jaxmig.errors import InputError
from jaxmig.inference.curvature import curvature
from jaxmig.inference.intervals.matching import matched, reordered
from jaxmig.inference.intervals.scales import scaled
from jaxmig.inference.mle import Recipe
from jaxmig.inference.sandwich import sandwich_limits
from jaxmig.inference.search import Task, search_all
from jaxmig.inference.space import Space
from jaxmig.sweep.store import Chunk
from jaxmig.walk.lanes import EMPTY, Lanes, from_stream, lane_shape, to_lanes, track_slots
from jaxmig.walk.likelihood import smoothed
from jaxmig.walk.model import Walk, quantities
from jaxmig.walk.observation import observe_lengths
from jaxmig.walk.simulation import Drawn, draw_steps


class Trial(NamedTuple):
    position: int  # in the sweep
    truth: Walk
    n_tracks: int
    n_steps: int


class _Experiment(NamedTuple):
    task: Task
    scale: float
    state: np.ndarray  # (slot, lane), the true ones
    steps: np.ndarray  # of each track, filled up with zeros


def _draw(item: tuple[Array, Walk, Array]) -> Drawn:
    return draw_steps(jax.random.wrap_key_data(item[0]), *item[1:])


def _experiment(
    trial: Trial, drawn: Drawn, recipe: Recipe, cell_sd: float, rng: np.random.Generator
) -> _Experiment:
    n = trial.n_tracks * trial.n_steps
    track, step = np.divmod(np.arange(n, dtype=np.int32), trial.n_steps)
    length = np.asarray(drawn.length)[:n] * rng.lognormal(0, cell_sd, trial.n_tracks)[track]
    seen, shape = observe_lengths(length, None, recipe.outlier_rate), lane_shape(n)
    stream = length / seen.scale, drawn.turn[:n], step == 0, track
    lanes = from_stream(*stream, seen.resolution / seen.scale, seen.outlier_rate, shape)
    steps = np.bincount(track, minlength=track_slots(trial.n_tracks))
    return _Experiment(
        recipe.task(lanes, seen, rng), seen.scale, to_lanes(drawn.state[:n], shape), steps
    )


def _assess(space: Space, item: tuple[Array, Lanes, Array, Array]) -> tuple[Any, Array, Array]:
    """The curvature, each track's expected steps in each state, and the share of states right."""
    z, lanes, state, steps = item
    chances, seen = smoothed(space.walk(z), lanes).state, lanes.kind != EMPTY
    by_slot = jnp.moveaxis(chances * seen[:, None], 1, -1).reshape(-1, space.n_states)
    occupancy = jax.ops.segment_sum(by_slot, lanes.track.ravel(), len(steps))
    right = ((chances.argmax(1) == state) & seen).sum() / seen.sum()
    return curvature(space, z, lanes, len(steps)), occupancy, right


def _conclude(
    space: Space, trials: list[Trial], made: list[_Experiment], z: list[np.ndarray], level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Limits (trial, end, quantity, state) with states numbered as the truth's, and accuracy."""
    with np.errstate(divide="ignore"):  # a true probability may be 0
        truths = [
            space.coordinates(t.truth.rescaled(1 / e.scale))
            for t, e in zip(trials, made, strict=True)
        ]
    orders = matched(*scaled(space, np.array([z, np.nan_to_num(truths).clip(-30, 30)])))
    z = [reordered(space, *pair) for pair in zip(z, orders, strict=True)]
    items = [(own, e.task.exact.data, e.state, e.steps) for own, e in zip(z, made, strict=True)]
    size = max(e.task.exact.size for e in made)
    assessed = run_ragged(_assess, items, static=(space,), item_size=size)
    limits = np.empty((len(z), 3, len(quantities(space.law)), space.n_states))
    for n_tracks in {len(e.steps) for e in made}:
        rows = [i for i, e in enumerate(made) if len(e.steps) == n_tracks]
        each = [
            (z[i], *assessed[i][:2], made[i].task.exact.box, made[i].steps, made[i].scale)
            for i in rows
        ]
        at, bend, occupancy, box, steps, scale = jax.tree.map(lambda *parts: np.array(parts), *each)
        found = sandwich_limits(
            space, at, bend, box, steps, level, scale=scale, occupancy=occupancy
        )
        limits[rows] = np.moveaxis(np.array(list(found.values())), (0, 2), (2, 0))
    return limits, np.array([right for *_, right in assessed])


def run_trials(shared: tuple[Recipe, float, float], trials: list[Trial]) -> Chunk:
    """`limits`, `accuracy` and `converged` of each trial. One that cannot be fitted has NaN."""
    recipe, cell_sd, level = shared
    space, rngs = recipe.space, [np.random.default_rng([recipe.seed, t.position]) for t in trials]
    items = [
        (
            rng.integers(2**32, size=2, dtype=np.uint32),
            trial.truth,
            np.arange(math.prod(lane_shape(trial.n_tracks * trial.n_steps))) % trial.n_steps == 0,
        )
        for trial, rng in zip(trials, rngs, strict=True)
    ]
    made = {}
    for i, drawn in enumerate(
        run_ragged(_draw, items, item_size=max(len(item[2]) for item in items))
    ):
        try:
            made[i] = _experiment(trials[i], drawn, recipe, cell_sd, rngs[i])
        except InputError:
            continue
    found = dict(zip(made, search_all([e.task for e in made.values()]), strict=True))
    limits = np.full((len(trials), 3, len(quantities(space.law)), space.n_states), np.nan)
    accuracy, converged = np.full(len(trials), np.nan), np.zeros(len(trials), bool)
    if fitted := [i for i in found if np.isfinite(found[i].value)]:
        own = (
            [trials[i] for i in fitted],
            [made[i] for i in fitted],
            [found[i].position for i in fitted],
        )
        limits[fitted], accuracy[fitted] = _conclude(space, *own, level)
        converged[fitted] = [found[i].search.converged for i in fitted]
    return {"limits": limits, "accuracy": accuracy, "converged": converged}
