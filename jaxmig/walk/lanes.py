"""Lay the steps of any tracks out in one rectangle that the likelihood can scan.

All tracks are joined end to end, with a flag where each starts and an empty slot for each frame
that a gap hides. The stream is then cut into lanes of equal length, wherever the cuts fall, so its
shape depends on its size alone: many short tracks and one long one run the same program.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import numpy as np

from jaxmig.plan import plan
from jaxmig.tracks.steps import StepArrays, follows
from jaxmig.walk.arrays import Numbers
from jaxmig.walk.laws.base import History
from jaxmig.walk.mislinks import out_and_back
from jaxmig.walk.observation import Observation

EMPTY, ZERO, MISLINKED, LENGTH_ONLY, LENGTH_AND_TURN = range(5)
"""What a slot holds. From `MISLINKED` on, its likelihood is a density of length."""

# A step to a neighbouring site, under this many spacings, has one of four directions: no heading.
_NEIGHBOUR = 1.2
# Beyond either limit on empty slots, the longest gaps restart the chain instead of advancing it.
_LONGEST_GAP = 1000
_EMPTY_SLOTS = 100_000
_LONGEST_STEP = 1e12  # median steps; the square of a longer one would overflow float32


class Quadrature(NamedTuple):
    """Where each cell's speed is integrated over; see `cells.nodes`."""

    points: Numbers  # (node, track), in standard deviations from the cell's centre
    log_weights: Numbers  # (node, track)
    information: Numbers  # (track,), about the log of the cell's speed, in its own steps
    score: Numbers  # (track,), that information times the log length that the steps point to
    shares: Numbers  # (state,), of each state in that length


class Lanes(NamedTuple):
    """Steps as arrays of the shape (slot, lane), in units of `Observation.scale`."""

    length: Numbers
    angle: Numbers  # |turn|
    cosine: Numbers
    kind: Numbers
    start: Numbers
    track: Numbers  # position in Tracks.ids
    weight: Numbers  # of the slot's track; 0 in the padding
    history: History  # empty for a law without memory
    design: dict[str, tuple[Numbers, ...]]  # the terms of each predictor
    resolution: Numbers
    outlier_rate: Numbers
    quadrature: Quadrature | None = None

    def weighted(self, track_weight: Numbers) -> Lanes:
        """Count each track as often as `track_weight` (track,) says: a bootstrap, fold or group."""
        return self._replace(weight=self.weight * track_weight[self.track])

    def n_steps(self) -> Numbers:
        """The weighted number of steps."""
        return (self.weight * (self.kind != EMPTY)).sum()

    def by_track(self, values: np.ndarray, n_tracks: int) -> np.ndarray:
        """The sum (track,) of `values` (slot, lane)."""
        return np.bincount(self.track.ravel(), values.ravel(), n_tracks)

    def map_slots(self, function: Callable[[Numbers], Numbers]) -> Lanes:
        """Apply `function` to every array (slot, lane). The quadrature stays behind."""
        bare = self._replace(quadrature=None)
        return jax.tree.map(lambda array: function(array) if array.ndim else array, bare)

    def shrunk(self, factor: Numbers) -> Lanes:
        """The steps with all their lengths multiplied by `factor` (slot, lane)."""
        vectors = jax.tree.map(lambda part: part * factor, self.history.vectors)
        history = self.history._replace(vectors=vectors)
        return self._replace(length=self.length * factor, history=history)

    def excerpt(self, shape: tuple[int, int], rng: np.random.Generator, dtype: type) -> Lanes:
        """Random stretches of the stream, each in a lane of its own that begins with a start."""
        n_slots, n_lanes = shape
        n_stretches = -(-self.kind.size // n_slots)
        used = np.flatnonzero(to_lanes(to_stream(self.kind), (n_slots, n_stretches)).any(0))
        firsts = np.sort(rng.permutation(used)[:n_lanes]) * n_slots
        slots = (firsts[:, None] + np.arange(n_slots)).ravel()
        slots = to_lanes(slots[slots < self.kind.size], shape, -1)
        taken, place = slots >= 0, np.divmod(slots, len(self.kind))[::-1]
        lanes = self.map_slots(lambda array: array[place])
        start = lanes.start | ~taken
        start[0] = True
        lanes = lanes._replace(kind=lanes.kind * taken, weight=lanes.weight * taken, start=start)
        return jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" else a, lanes)


class Packed(NamedTuple):
    lanes: Lanes
    slot: np.ndarray  # (step,), where each step is in the stream

    def by_step(self, array: Numbers) -> np.ndarray:
        """The rows (step, ...) of an `array` (slot, ..., lane)."""
        return to_stream(np.asarray(array))[self.slot]

    def by_slot(self, values: np.ndarray, fill: float) -> np.ndarray:
        """The inverse of `by_step`, for `values` (step,)."""
        return _spread(values, self.slot, self.lanes.kind.shape, fill)


def to_lanes(stream: np.ndarray, shape: tuple[int, int], fill: float = 0) -> np.ndarray:
    """Cut a `stream` (n,) into lanes of the given `shape`, filling up the last."""
    return _spread(stream, slice(len(stream)), shape, fill)


def _spread(
    values: np.ndarray, slots: np.ndarray | slice, shape: tuple[int, int], fill: float
) -> np.ndarray:
    stream = np.full(math.prod(shape), fill, values.dtype)
    stream[slots] = values
    return stream.reshape(shape[::-1]).T


def to_stream(lanes: np.ndarray) -> np.ndarray:
    """The stream (n, ...) of an array (slot, ..., lane)."""
    return np.moveaxis(lanes, -1, 0).reshape(-1, *lanes.shape[1:-1])


def _gaps(steps: StepArrays) -> tuple[np.ndarray, np.ndarray]:
    """Whether the chain starts at each step, and how many empty slots come before it."""
    start = np.diff(steps.track, prepend=-1) != 0
    hidden = np.where(start, 0, np.diff(steps.frame, prepend=0) - 1)
    gaps = np.flatnonzero(hidden)
    gaps = gaps[np.argsort(hidden[gaps], kind="stable")]
    room = max(_EMPTY_SLOTS, 3 * len(start))
    too_long = gaps[(hidden[gaps] > _LONGEST_GAP) | (np.cumsum(hidden[gaps]) > room)]
    start[too_long], hidden[too_long] = True, 0
    return start, hidden


def _history(steps: StepArrays, usable: np.ndarray, scale: float, memory: int) -> History:
    """Each step with those before it. The oldest that is known stands in for any that are not."""
    is_first = ~(follows(steps.track, steps.frame) & np.roll(usable, 1))
    row = np.arange(len(is_first))
    oldest = np.maximum.accumulate(np.where(is_first, row, 0))
    own = tuple((part / scale).clip(-_LONGEST_STEP, _LONGEST_STEP) for part in (steps.dx, steps.dy))
    earlier = [
        tuple(part[np.maximum(row - lag, oldest)] * ~is_first for part in own)
        for lag in range(1, memory + 1)
    ]
    return History((own, *earlier), is_first)


def pack(
    steps: StepArrays,
    observation: Observation,
    memory: int = 0,
    design: Mapping[str, np.ndarray] | None = None,
) -> Packed:
    """The lanes of `steps`, with a `memory` of so many before each.

    To cut tracks, give each piece a `track` of its own. `design` has the terms (step, term) of
    each predictor; a gap takes those of the step that ends it.
    """
    start, hidden = _gaps(steps)
    slot = np.cumsum(hidden + 1) - 1
    shape = plan().lane_shape(int(slot[-1]) + 1)
    # Rounding to a lattice adds a third of its squared spacing to a squared length (Sheppard).
    length = np.sqrt(np.maximum(steps.length**2 - observation.spacing**2 / 3, 0))
    moved, mislinked = length >= observation.resolution, out_and_back(steps, observation.jump)
    gives_heading = moved & ~mislinked & (steps.length >= _NEIGHBOUR * observation.spacing)
    turned = moved & np.roll(gives_heading, 1) & ~start & ~np.isnan(steps.turn)
    kind = np.select([mislinked, turned, moved], [MISLINKED, LENGTH_AND_TURN, LENGTH_ONLY], ZERO)

    def by_slot(values: np.ndarray, fill: float = 0) -> np.ndarray:
        return _spread(values, slot, shape, fill)

    def through_gaps(values: np.ndarray, fill: float = 0) -> np.ndarray:
        return to_lanes(np.repeat(values, hidden + 1), shape, fill)

    history = History((), None)
    if memory:
        history = jax.tree.map(by_slot, _history(steps, ~mislinked, observation.scale, memory))
    angle, weight = (
        by_slot(np.where(turned, np.abs(steps.turn), 0)),
        through_gaps(np.ones(len(slot))),
    )
    lanes = Lanes(
        # Unused slots hold values at which every law is finite.
        length=by_slot(np.where(moved, length / observation.scale, 1).clip(max=_LONGEST_STEP), 1),
        angle=angle,
        cosine=np.cos(angle),
        kind=by_slot(kind.astype(np.int8)),
        start=by_slot(start) | (weight == 0),
        track=through_gaps(steps.track.astype(np.int32)),
        weight=weight,
        history=history,
        design={name: tuple(map(through_gaps, terms.T)) for name, terms in (design or {}).items()},
        resolution=np.array(observation.resolution / observation.scale),
        outlier_rate=np.array(observation.outlier_rate),
    )
    return Packed(lanes, slot)


def unit_correction(lanes: Lanes, observation: Observation) -> np.ndarray:
    """What each slot adds to a log-likelihood in median steps, to give one in the tracks' unit."""
    return -math.log(observation.scale) * lanes.weight * (lanes.kind >= MISLINKED)
