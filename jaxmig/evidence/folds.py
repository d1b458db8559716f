"""Deal cells into the folds of a cross-validation."""

from typing import NamedTuple

import numpy as np

from jaxmig.errors import InputError, check_count
from jaxmig.tracks import Tracks
from jaxmig.uncertainty.clusters import Clusters, find_clusters, labelled

# With fewer cells than the first, tracks are cut into stretches. With fewer than the second, a
# standard error is itself uncertain by a quarter or more.
_LEAST_CELLS, _ENOUGH_CELLS = 4, 10
_PLURALS = {"cell": "cells", "lineage": "lineages", "stretch": "stretches"}


class Units(NamedTuple):
    """What is held out whole: cells with their descendants, or stretches of tracks."""

    clusters: Clusters
    n_cells: int  # the number of equally long cells that would be worth as much (Kish)


class Folds(NamedTuple):
    clusters: Clusters
    n_cells: int
    fold: np.ndarray  # (cluster,)

    @property
    def n_folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def steps(self) -> np.ndarray:
        """The number of steps in each cluster."""
        return self.clusters.steps

    @property
    def enough_cells(self) -> bool:
        return self.n_cells >= _ENOUGH_CELLS

    @property
    def warnings(self) -> list[str]:
        if self.enough_cells:
            return []
        return [
            f"Cells are too few to tell: the steps come from, in effect, {self.n_cells} "
            f"independent cell{'s' * (self.n_cells > 1)}, and {_ENOUGH_CELLS} are needed. "
            + (
                "Stretches of track were held out instead, so the result is about these cells only."
                if self.clusters.unit == "stretch"
                else "The standard errors are rough; add cells."
            )
        ]

    def describe(self) -> str:
        return f"{len(self.fold):,} {_PLURALS[self.clusters.unit]} held out in {self.n_folds} folds"


def units_to_hold_out(tracks: Tracks, whole_cells: bool = False) -> Units:
    """With `whole_cells` no track is cut, however few there are."""
    clusters = find_clusters(tracks, whole=True)
    n_cells = round(clusters.steps.sum() ** 2 / (clusters.steps.astype(float) ** 2).sum())
    if n_cells < _LEAST_CELLS:
        clusters = labelled(tracks, "cell" if whole_cells else "stretch")
    return Units(clusters, n_cells)


def deal(tracks: Tracks, n_folds: int, seed: int, whole_cells: bool = False) -> Folds:
    """Deal at random into at most `n_folds` folds with about equal numbers of steps."""
    n_folds = check_count("folds", n_folds, 2, 1000)
    clusters, n_cells = units_to_hold_out(tracks, whole_cells)
    if clusters.n < 2:
        raise InputError(
            'one cell cannot test switching="never" or pooling on held-out cells; add cells'
        )
    rng, n_folds = np.random.default_rng(seed), min(n_folds, clusters.n)
    # Each round deals the longest units that are left, one to each fold.
    rounds = rng.permuted(np.tile(np.arange(n_folds), (-(-clusters.n // n_folds), 1)), axis=1)
    dealt = np.empty(clusters.n, int)
    dealt[np.lexsort([rng.random(clusters.n), -clusters.steps])] = rounds.ravel()[: clusters.n]
    return Folds(clusters, n_cells, dealt)
