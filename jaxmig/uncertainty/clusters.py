"""The groups of steps that count as independent: cells, lineages, replicates or stretches."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.tracks import Tracks

_STRETCHES, _SHORTEST_STRETCH = 20, 5
_MOST_DRAWS = 2**30


def check_resamples(resamples: int) -> int:
    """Refuse too few resamples to have tails, or too many to hold."""
    return check_count("resamples", resamples, 20, 100_000)


def enough_cells(steps: np.ndarray) -> bool:
    """Whether clusters with these `steps` can be the unit: no two hold 90% of them."""
    return bool(np.sort(steps)[-2:].sum() <= 0.9 * steps.sum())


class Clusters(NamedTuple):
    unit: str
    of_step: np.ndarray  # (step,), the cluster of each row of `Tracks.steps`
    steps: np.ndarray  # (cluster,), none of them 0

    @classmethod
    def of(cls, unit: str, labels: np.ndarray) -> Clusters:
        return cls(unit, *np.unique(labels, return_inverse=True, return_counts=True)[1:])

    @property
    def n(self) -> int:
        return len(self.steps)

    @property
    def enough(self) -> bool:
        return enough_cells(self.steps)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sums (cluster, column) of `values` (step, column)."""
        return np.transpose([np.bincount(self.of_step, column, self.n) for column in values.T])

    def nested(self, own: Evaluation) -> tuple[Evaluation, np.ndarray]:
        """`own` with tracks that each lie in one cluster, and the cluster (track,) of each.

        The cell is not the unit: cells keep their own speeds, whatever clusters they are in.
        """
        if self.unit == "stretch":
            own = Evaluation(own.model, own.data.cut(self.of_step))
        of_track = np.zeros(own.data.n_tracks, int)
        of_track[own.data.steps.track] = self.of_step
        return own, of_track

    def resampled(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """How often each of `n` resamples draws each cluster: (n, cluster)."""
        if not self.enough:
            raise InputError(
                "cells with speeds of their own are resampled whole, which needs three"
            )
        if n * self.n > _MOST_DRAWS:
            raise InputError(f"{n:,} resamples of {self.n:,} are too many; lower resamples")
        counts = np.empty((n, self.n), np.uint8)
        for row in counts:
            row[:] = np.bincount(rng.integers(self.n, size=self.n), minlength=self.n)
        return counts


def founders(tracks: Tracks) -> np.ndarray:
    """A number (track,) that a track shares with its mother and sisters."""
    table, n = tracks.to_frame(), tracks.n_tracks
    founder = np.arange(n)
    if "parent" not in table:
        return founder
    parent = table["parent"][np.diff(tracks.point_arrays()[0], prepend=-1) != 0]
    mother = pd.Index(tracks.ids.astype(object)).get_indexer(parent.astype(object))
    # A mother that was left out still joins two sisters. A label that more share means "none".
    code = pd.factorize(parent)[0]
    _, first, family, size = np.unique(code, True, True, True)
    founder = np.where((code >= 0) & (size[family] == 2), first[family], founder)
    founder = np.where(mother >= 0, mother, founder)
    for _ in range(n.bit_length()):  # pointer doubling
        founder = founder[founder]
    return founder


def _stretches(track: np.ndarray) -> np.ndarray:
    """Label the steps so that each long track falls into nearly equal parts."""
    steps = np.bincount(track)
    parts = -(-steps // max(_SHORTEST_STRETCH, -(-len(track) // _STRETCHES)))
    place = np.arange(len(track)) - (steps.cumsum() - steps)[track]
    return (parts.cumsum() - parts)[track] + place * parts[track] // steps[track]


def labelled(tracks: Tracks, unit: str) -> Clusters:
    """The clusters that `unit` names, however few."""
    track = tracks.step_arrays().track
    if unit == "cell":
        return Clusters.of(unit, track)
    if unit == "lineage":
        return Clusters.of(unit, founders(tracks)[track])
    if unit == "stretch":
        return Clusters.of(unit, _stretches(track))
    try:
        labels = tracks.labels(unit)
    except InputError as error:
        raise InputError(f"unit must be cell, lineage, stretch or a column: {error}") from None
    return Clusters.of(unit, pd.factorize(labels)[0][track])


def find_clusters(tracks: Tracks, unit: str | None = None, whole: bool = False) -> Clusters:
    """The clusters that `unit` names, or else the first of which there are enough.

    Those are lineages if cells divide, then cells, and for one or two cells stretches of time,
    unless cells must stay `whole`, as those with a speed of their own do.
    """
    if unit is None:
        lineages, cells = (labelled(tracks, name) for name in ("lineage", "cell"))
        if lineages.n < cells.n and lineages.enough:
            return lineages
        return cells if cells.enough or whole else labelled(tracks, "stretch")
    if not isinstance(unit, str):
        raise InputError(f'unit must be a name, such as "cell" or "replicate", not {unit!r}')
    if whole and unit == "stretch":
        raise InputError("cells with speeds of their own cannot be cut; fit with pooling=False")
    clusters = labelled(tracks, unit)
    if not clusters.enough:
        raise InputError(
            f"unit={unit!r} needs at least three, no two of them with 90% of the steps; "
            f"there are {clusters.n}, so choose a finer unit"
        )
    return clusters
