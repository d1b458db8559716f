"""Whether positions can be tracks at all, judged without the names of their columns."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.tracks.points import decimal_step
from jaxmig.tracks.steps import follows
from jaxmig.tracks.table import Tracks

COPIES = "tracks that repeat another track's positions, kept"
_SAMPLE = 2000  # steps or pairs of points, for a median
_FEWEST_STEPS = 10  # to call a table no tracks
_COPIED_POINTS = 5


def _spaced(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of `values`, from all over."""
    if len(values) <= count:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), count, replace=False))]


class _Neighbours(NamedTuple):
    """For each of some steps, the distances that show whether it joins two different cells."""

    length: np.ndarray
    nearest: np.ndarray  # from an end to the closest point in the other end's frame; the larger
    rival: np.ndarray  # the steps that those two closest points take; the shorter
    spacing: np.ndarray  # from the start to the closest other cell


class Motion:
    """The moves of `tracks`, and the size of their field. Move i is from point i to point i + 1."""

    def __init__(self, tracks: Tracks) -> None:
        self.track, self.frame, self.x, self.y = tracks.point_arrays()
        self.is_step = follows(self.track, self.frame)[1:]
        self.dx = np.diff(self.x)
        self.sample = _spaced(np.flatnonzero(self.is_step), _SAMPLE)
        self.lengths = self.distance(self.sample, self.sample + 1)
        moved = self.lengths[self.lengths > 0]
        self.typical = float(np.median(moved)) if len(moved) else 0.0
        one, other = np.random.default_rng(0).integers(len(self.x), size=(2, _SAMPLE))
        apart = (self.track[one] != self.track[other]) | (self.track[-1] == 0)
        self.field = float(np.median(self.distance(one, other)[apart])) if apart.any() else np.inf

    def distance(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The distances between the points in rows `one` and `other`."""
        return np.hypot(self.x[one] - self.x[other], self.y[one] - self.y[other])

    @cached_property
    def jumps(self) -> np.ndarray:
        """The moves that are steps far longer than is typical, over much of the field."""
        if not self.typical:
            return np.array([], int)
        far = max(15 * self.typical, 12 * np.quantile(self.lengths, 0.8), self.field / 4)
        long = np.zeros(len(self.dx), bool)
        for move in self.dx, np.diff(self.y):
            long |= (move > far / 2) | (move < -far / 2)
        rows = np.flatnonzero(long & self.is_step)
        return rows[self.distance(rows, rows + 1) > far]

    def is_still(self) -> bool:
        """Whether there are many steps, and not one moves."""
        if len(self.sample) < _FEWEST_STEPS or self.typical:
            return False
        return not (self.is_step & ((self.dx != 0) | (np.diff(self.y) != 0))).any()

    def is_scattered(self) -> bool:
        """Whether a point says nothing of where the next one is, as for random positions."""
        twice = self.sample[self.sample + 1 < len(self.is_step)]
        twice = twice[self.is_step[twice + 1]]
        if len(twice) < 100 or self.track[-1] == 0 or np.median(self.lengths) < self.field / 2:
            return False
        starts = np.flatnonzero(np.diff(self.track, prepend=-1))
        if not self.distance(starts, starts[:1]).any():  # tracks that were moved to one origin
            return False
        # Two steps of any random walk reach √2 times as far as one, or further.
        return bool(np.median(self.distance(twice, twice + 2)) < 1.15 * np.median(self.lengths))

    def swaps(self, movie: np.ndarray, share: float) -> bool:
        """Whether over `share` of the steps leave a cell that stays, for another that was there.

        `movie` holds a code for each point.
        """
        short = np.quantile(self.lengths, 0.25) if len(self.lengths) else 0
        long = self.lengths > min(self.field / 4, 10 * short or np.inf)
        if len(self.sample) < _FEWEST_STEPS or long.mean() < share:
            return False
        moments = pd.DataFrame({"movie": movie[self.sample], "frame": self.frame[self.sample]})
        most = int(np.clip(3e6 / len(self.x), 4, 100))
        found = []
        for code, frame in _spaced(moments.drop_duplicates().to_numpy(), most):
            now, then = (np.flatnonzero(self.frame == each) for each in (frame, frame + 1))
            now, then = now[movie[now] == code], then[movie[then] == code]
            if len(now) > 1:
                found.append(self._neighbours(now, then))
        if not found:
            return False
        steps = _Neighbours(*map(np.concatenate, zip(*found, strict=True)))
        usual = np.median(steps.nearest)
        if not usual < np.median(steps.spacing) / 2:  # too crowded to tell who went where
            return False
        swapped = np.minimum(steps.length, steps.rival) > 5 * np.maximum(steps.nearest, usual)
        return bool(swapped.sum() >= 4 and swapped.mean() > share)

    def _neighbours(self, now: np.ndarray, then: np.ndarray) -> _Neighbours:
        """What surrounds some of the steps from the rows of one frame to those of the next."""
        rows = now[now < len(self.is_step)]
        rows = _spaced(rows[self.is_step[rows]], 16)
        ahead, behind = self.distance(rows[:, None], then), self.distance(rows[:, None] + 1, now)
        moves = np.stack([then[ahead.argmin(axis=1)] - 1, now[behind.argmin(axis=1)]])
        inside = np.clip(moves, 0, len(self.dx) - 1)
        linked = (moves == inside) & self.is_step[inside]
        return _Neighbours(
            length=self.distance(rows, rows + 1),
            nearest=np.maximum(ahead.min(axis=1), behind.min(axis=1)),
            rival=np.where(linked, self.distance(inside, inside + 1), np.inf).min(axis=0),
            spacing=np.partition(self.distance(rows[:, None], now), 1)[:, 1],
        )

    def seams(self) -> np.ndarray:
        """The frames in which every cell jumps, each its own way, because another movie starts."""
        frames, counts = np.unique(self.frame[self.jumps + 1], return_counts=True)
        found = []
        for frame in frames[counts > 1][np.argsort(-counts[counts > 1])][:200]:
            rows = np.flatnonzero(self.is_step & (self.frame[1:] == frame))
            moves = np.stack([self.dx[rows], self.y[rows + 1] - self.y[rows]], axis=1)
            # Two cells must both jump. A bump of the stage moves all cells alike.
            own = np.hypot(*(moves - np.median(moves, axis=0)).T)
            lengths = np.hypot(*moves.T)
            if np.quantile(np.minimum(lengths, 2 * own), 0.2, method="lower") > 10 * self.typical:
                found.append(frame)
            elif not found:
                break
        return np.sort(found)

    def interpolated(self) -> int:
        """How many points lie in runs at even distances along a line."""
        tolerance = max(2 * decimal_step(self.x), 1e-4 * self.typical)
        change = np.diff(self.dx)
        even = (change <= tolerance) & (change >= -tolerance)
        rows = np.flatnonzero(even[:-1] & even[1:])  # moves i, i + 1 and i + 2 are alike in x
        rows = rows[self.is_step[rows] & self.is_step[rows + 1] & self.is_step[rows + 2]]
        bend = np.abs(np.diff(self.y[rows + np.arange(4)[:, None]], 2, axis=0)).max(axis=0)
        rows = rows[(bend <= tolerance) & (self.distance(rows, rows + 1) > 10 * tolerance)]
        return len(np.union1d(rows + 1, rows + 2))

    def copies(self) -> int:
        """How many tracks begin or end with the very moves of another, in the same place."""
        starts = np.searchsorted(self.track, np.arange(self.track[-1] + 2))
        long = np.diff(starts) >= _COPIED_POINTS
        copied = np.zeros(long.sum(), bool)
        for first in starts[:-1][long], starts[1:][long] - _COPIED_POINTS:
            rows = first[:, None] + np.arange(_COPIED_POINTS)
            weights = np.random.default_rng(0).random((2, _COPIED_POINTS))
            key = (self.x[rows] * weights[0] + self.y[rows] * weights[1]).sum(axis=1)
            again = np.flatnonzero(pd.Series(key).duplicated())
            moves = (self.distance(rows[again, 1:], rows[again, :-1]) > 0).sum(axis=1)
            copied[again[moves > 2]] = True
        return int(copied.sum())

    def oddities(self) -> dict[str, int]:
        """What is odd but may be true, as notes."""
        if not self.typical:
            return {}
        return {
            "steps that jump across much of the field, kept": len(self.jumps),
            "points that seem interpolated along a line, kept": self.interpolated(),
            COPIES: self.copies(),
        }
