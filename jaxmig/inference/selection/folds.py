"""Deal cells into the folds of a cross-validation."""

from typing import NamedTuple

import numpy as np

from jaxmig.errors import InputError, check_count
from jaxmig.inference.intervals.clusters import find_clusters
from jaxmig.tracks import Tracks
from jaxmig.walk.lanes import LENGTH_AND_TURN, LENGTH_ONLY, Lanes, to_lanes, to_stream

# With fewer cells than the first, tracks are cut into about `_STRETCHES`. With fewer than the
# second, a standard error is itself uncertain by a quarter or more.
_LEAST_CELLS, _ENOUGH_CELLS = 4, 10
_STRETCHES, _SHORTEST_STRETCH = 25, 5


class Folds(NamedTuple):
    """The units that are held out whole: cells with their descendants, or stretches of tracks."""

    unit: np.ndarray  # (step,)
    fold: np.ndarray  # (unit,)
    track: np.ndarray  # (unit,), position in Tracks.ids of the unit's first track
    kind: str  # "cells", "lineages" or "stretches"
    n_cells: float  # see `_effective`

    @property
    def n_folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def steps(self) -> np.ndarray:
        """The number of steps in each unit."""
        return np.bincount(self.unit)

    @property
    def enough_cells(self) -> bool:
        return round(self.n_cells) >= _ENOUGH_CELLS

    @property
    def warnings(self) -> list[str]:
        if self.enough_cells:
            return []
        n = round(self.n_cells)
        return [
            f"Cells are too few to tell: the steps come from, in effect, {n} independent "
            f"cell{'s' * (n > 1)}, and {_ENOUGH_CELLS} are needed. "
            + (
                "Stretches of track were held out instead, so the result is about these cells only."
                if self.kind == "stretches"
                else "The standard errors are rough; add cells."
            )
        ]

    def describe(self) -> str:
        return f"{len(self.fold):,} {self.kind} held out in {self.n_folds} folds"

    def relabel(self, lanes: Lanes, slot: np.ndarray) -> Lanes:
        """The result of `pack` with units for tracks. The chain starts again at every cut."""
        begins = np.diff(self.unit, prepend=-1) != 0
        unit, start = np.zeros(lanes.kind.size, lanes.track.dtype), to_stream(lanes.start).copy()
        unit[: slot[-1] + 1] = np.repeat(self.unit, np.diff(slot, append=slot[-1] + 1))
        start[slot[begins]] = True
        lanes = lanes._replace(
            track=to_lanes(unit, lanes.kind.shape), start=to_lanes(start, lanes.kind.shape)
        )
        cut_turn = lanes.start & (lanes.kind == LENGTH_AND_TURN)
        return lanes._replace(kind=np.where(cut_turn, LENGTH_ONLY, lanes.kind))


def _effective(steps: np.ndarray) -> float:
    """The number of equally long units that would be worth as much as these (Kish)."""
    return float(steps.sum() ** 2 / (steps.astype(float) ** 2).sum())


def _stretches(track: np.ndarray) -> np.ndarray:
    """Label the steps so that each long track falls into nearly equal parts."""
    steps = np.bincount(track)
    parts = -(-steps // max(_SHORTEST_STRETCH, -(-len(track) // _STRETCHES)))
    place = np.arange(len(track)) - (steps.cumsum() - steps)[track]
    return (parts.cumsum() - parts)[track] + place * parts[track] // steps[track]


def deal(tracks: Tracks, n_folds: int, seed: int, whole_cells: bool = False) -> Folds:
    """Deal at random into at most `n_folds` folds with about equal numbers of steps.

    With `whole_cells` no track is cut, however few there are.
    """
    n_folds, track = check_count("folds", n_folds, 2, 1000), tracks.step_arrays().track
    clusters = find_clusters(tracks)
    kind, label = ("lineages", clusters.of_step) if clusters.unit == "lineage" else ("cells", track)
    n_cells = _effective(np.bincount(label))
    if round(n_cells) < _LEAST_CELLS:
        kind, label = ("cells", track) if whole_cells else ("stretches", _stretches(track))
    _, first, unit, steps = np.unique(
        label, return_index=True, return_inverse=True, return_counts=True
    )
    if len(steps) < 2:
        raise InputError('one cell cannot test switching="never" on held-out cells; add cells')
    rng, n_folds = np.random.default_rng(seed), min(n_folds, len(steps))
    # Each round deals the longest units that are left, one to each fold.
    rounds = rng.permuted(np.tile(np.arange(n_folds), (-(-len(steps) // n_folds), 1)), axis=1)
    dealt = np.empty(len(steps), int)
    dealt[np.lexsort([rng.random(len(steps)), -steps])] = rounds.ravel()[: len(steps)]
    return Folds(unit, dealt, track[first], kind, n_cells)
