"""Blocks of rows that are nearly independent: the folds of cross-validation, and the jackknife.

Rows of a map resemble their neighbours in time and along the edge, so no error bar may count them.
A block of frames holds all of a cell's windows, and allows for any correlation between windows. A
block of neighbouring windows holds all their frames, and allows for any correlation in time.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

N_FOLDS = 5
_FEWEST_FOLD_CELLS = 3
_LARGEST_FOLD_SHARE = 0.6
_FEWEST_BLOCK_CELLS = 6
_MOST_BLOCKS = 24
_BLOCKS_PER_CELL = 10
_FEWEST_BLOCKS = 3
_FAR_MORE = 2.5  # chance gives such a ratio of variances from 5 and 10 blocks one time in nine
_WINDOW_BLOCKS = 5  # few and wide, since patterns along an edge reach far


def runs(labels: np.ndarray, count: int = N_FOLDS) -> np.ndarray:
    """Cut the sorted distinct `labels` into at most `count` runs with about equal rows."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    run = ((counts.cumsum() - counts / 2) * count / len(labels)).astype(int)
    return np.unique(run, return_inverse=True)[1][codes]


class Places(NamedTuple):
    """Where each of n rows lies. Windows are numbered in order along the edge, cell after cell."""

    cell: np.ndarray
    window: np.ndarray
    frame: np.ndarray

    def take(self, rows: np.ndarray) -> Places:
        """Keep some rows."""
        return Places(*(part[rows] for part in self))

    def folds(self) -> np.ndarray:
        """Each row's fold: whole cells where there are several, and else blocks of frames."""
        sizes = np.bincount(self.cell)
        several = np.count_nonzero(sizes) >= _FEWEST_FOLD_CELLS
        if several and sizes.max() <= _LARGEST_FOLD_SHARE * len(self.cell):
            return runs(self.cell)
        folds = np.empty(len(self.cell), int)
        for cell in np.flatnonzero(sizes):
            folds[self.cell == cell] = runs(self.frame[self.cell == cell])
        return folds

    def blockings(self, memory: int = 1) -> list[np.ndarray]:
        """Ways to cut the rows into blocks, each as a label for every row.

        Many cells are their own blocks. Fewer are cut in time, and then along the edge. Errors
        that last `memory` frames get blocks about three times that long.
        """
        cells = np.unique(self.cell)
        if len(cells) >= _FEWEST_BLOCK_CELLS:
            return [runs(self.cell, _MOST_BLOCKS)]
        most = min(_BLOCKS_PER_CELL, _MOST_BLOCKS // len(cells))
        in_time, along_edge = np.empty((2, len(self.cell)), int)
        for order, cell in enumerate(cells):
            own = self.cell == cell
            count = len(np.unique(self.frame[own])) // (3 * memory - 1)
            count = min(max(count, _FEWEST_BLOCKS), most)
            in_time[own] = order * most + runs(self.frame[own], count)
            along_edge[own] = order * most + runs(self.window[own], min(most, _WINDOW_BLOCKS))
        in_time, along_edge = (np.unique(x, return_inverse=True)[1] for x in (in_time, along_edge))
        enough = along_edge.max() + 1 >= _WINDOW_BLOCKS
        return [in_time, along_edge] if enough else [in_time]


def jackknife_margin(
    statistic: Callable[[np.ndarray], np.ndarray], totals: Sequence[np.ndarray], level: float = 0.95
) -> np.ndarray:
    """Half the width of the interval of `statistic`, a function of sums over all blocks.

    `totals` has, for each blocking, those sums by block along its first axis. The first gives
    the degrees of freedom, and the variance unless another finds far more. If the first has a
    single block, the interval is infinite.
    """
    if len(totals[0]) < 2:
        return np.full_like(statistic(totals[0].sum(axis=0)), np.inf)
    variances = []
    for by_block in totals:
        total = by_block.sum(axis=0)
        left_out = np.array([statistic(total - block) for block in by_block])
        variances.append((len(by_block) - 1) * left_out.var(axis=0))
    largest = np.max(variances, axis=0)
    variance = np.where(largest > _FAR_MORE * variances[0], largest, variances[0])
    return stdtrit(len(totals[0]) - 1, (1 + level) / 2) * np.sqrt(variance)


def block_sums(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Add `values` (k, n) up by block, to (blocks, k)."""
    return np.transpose([np.bincount(blocks, row) for row in values])
