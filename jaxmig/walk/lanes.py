"""Lay the steps of any tracks out in one rectangle that the likelihood can scan.

All tracks are joined end to end, with a flag where each starts and an empty slot for each frame
that a gap hides. The stream is then cut into lanes of equal length, wherever the cuts fall, so its
shape depends on its size alone: many short tracks and one long one run the same program.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxmig.batch import bucket, on_cpu
from jaxmig.tracks import Tracks
from jaxmig.walk.observation import Observation

EMPTY, ZERO, LENGTH_ONLY, LENGTH_AND_TURN = range(4)
"""What a slot holds."""

# A step to a neighbouring site, under this many spacings, has one of four directions: no heading.
_NEIGHBOUR = 1.2
# Beyond either limit on empty slots, the longest gaps restart the chain instead of advancing it.
_LONGEST_GAP = 1000
_EMPTY_SLOTS = 100_000
# On a CPU, lanes are kept short enough for a block of them to stay in the cache.
_CPU_SLOTS = 104


class Lanes(NamedTuple):
    """Steps as arrays of the shape (slot, lane), in units of `Observation.scale`."""

    length: Any
    angle: Any  # |turn|
    cosine: Any
    kind: Any
    start: Any
    track: Any  # position in Tracks.ids
    weight: Any  # of the slot's track; 0 in the padding
    resolution: Any
    outlier_rate: Any

    def weighted(self, track_weight: Any) -> Lanes:
        """Count each track as often as `track_weight` (track,) says: a bootstrap, fold or group."""
        return self._replace(weight=self.weight * track_weight[self.track])

    def n_steps(self) -> Any:
        """The weighted number of steps."""
        return (self.weight * (self.kind != EMPTY)).sum()

    def excerpt(self, shape: tuple[int, int], rng: np.random.Generator, dtype: type) -> Lanes:
        """Random stretches of the stream, each in a lane of its own that begins with a start."""
        n_slots, n_lanes = shape
        size = -(-self.kind.size // n_slots) * n_slots
        used = np.flatnonzero(to_lanes(to_stream(self.kind), (n_slots, size // n_slots)).any(0))
        slots = (
            np.sort(rng.permutation(used)[:n_lanes])[:, None] * n_slots + np.arange(n_slots)
        ).ravel()
        slots = slots[slots < self.kind.size]

        def cut(name: str, field: np.ndarray) -> np.ndarray:
            if field.ndim:
                field = to_lanes(to_stream(field)[slots], shape, name in ("length", "start"))
            return field.astype(dtype) if field.dtype.kind == "f" else field

        lanes = Lanes(*map(cut, self._fields, self, strict=True))
        lanes.start[0] = True
        return lanes


def lane_shape(n_slots: int) -> tuple[int, int]:
    """(slot, lane) for a stream of at least `n_slots`: both scans are near its square root."""
    size = bucket(max(n_slots, 576))
    n_lanes = 2 ** math.ceil(math.log2(size) / 2 + 0.2)
    while on_cpu() and size // n_lanes > _CPU_SLOTS:
        n_lanes *= 2
    return size // n_lanes, n_lanes


def track_slots(n_tracks: int) -> int:
    """The length of arrays over tracks, so that data of similar size share a program."""
    return bucket(max(n_tracks, 32))


def to_lanes(stream: Any, shape: tuple[int, int], fill: Any = 0) -> Any:
    """Cut a `stream` (n,) into lanes of the given `shape`, filling up the last."""
    padding = (0, math.prod(shape) - len(stream))
    return np.pad(stream, padding, constant_values=fill).reshape(shape[::-1]).T


def to_stream(lanes: Any) -> Any:
    """The stream (n, ...) of an array (slot, ..., lane)."""
    return np.moveaxis(lanes, -1, 0).reshape(-1, *lanes.shape[1:-1])


def pack(tracks: Tracks, observation: Observation) -> tuple[Lanes, np.ndarray]:
    """Return the lanes of `tracks`, and where each row of ``tracks.steps()`` is in the stream."""
    steps = tracks.step_arrays()
    start = np.diff(steps.track, prepend=-1) != 0
    hidden = np.where(start, 0, np.diff(steps.frame, prepend=0) - 1)
    gaps = np.flatnonzero(hidden)
    gaps = gaps[np.argsort(hidden[gaps], kind="stable")]
    room = max(_EMPTY_SLOTS, 3 * len(start))
    too_long = gaps[(hidden[gaps] > _LONGEST_GAP) | (np.cumsum(hidden[gaps]) > room)]
    start[too_long], hidden[too_long] = True, 0
    slot = np.cumsum(hidden + 1) - 1

    def spread(values: np.ndarray, fill: Any) -> np.ndarray:
        stream = np.full(slot[-1] + 1, fill, values.dtype)
        stream[slot] = values
        return stream

    # Rounding to a lattice adds a third of its squared spacing to a squared length (Sheppard).
    unrounded = np.sqrt(np.maximum(steps.length**2 - observation.spacing**2 / 3, 0))
    length = spread(unrounded / observation.scale, np.nan)
    track = np.repeat(steps.track.astype(np.int32), hidden + 1)
    turn = np.where(np.roll(steps.length < _NEIGHBOUR * observation.spacing, 1), np.nan, steps.turn)
    stream = length, spread(turn, np.nan), spread(start, False), track
    resolution = observation.resolution / observation.scale
    return from_stream(*stream, resolution, observation.outlier_rate, lane_shape(len(track))), slot


def from_stream(
    length: Any,
    turn: Any,
    start: Any,
    track: Any,
    resolution: Any,
    outlier_rate: Any,
    shape: tuple[int, int],
) -> Lanes:
    """Build lanes from streams (n,), in which NaN marks no step or no heading."""
    seen, moved = ~np.isnan(length), length >= resolution
    turned = moved & np.roll(moved, 1) & ~start & ~np.isnan(turn)
    kind = np.select([turned, moved, seen], [LENGTH_AND_TURN, LENGTH_ONLY, ZERO], EMPTY)
    angle = to_lanes(np.where(turned, np.abs(turn), 0), shape)
    return Lanes(
        # Unused slots hold values at which every law is finite, as do jumps that overflow float32.
        length=to_lanes(np.where(moved, np.minimum(length, 1e12), 1), shape, 1),
        angle=angle,
        cosine=np.cos(angle),
        kind=to_lanes(kind.astype(np.int8), shape),
        start=to_lanes(start, shape, True),
        track=to_lanes(track, shape),
        weight=to_lanes(np.ones_like(length), shape),
        resolution=np.asarray(resolution, length.dtype),
        outlier_rate=np.asarray(outlier_rate, length.dtype),
    )
