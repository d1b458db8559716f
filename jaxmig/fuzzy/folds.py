"""Cross-validation folds of whole windows or time blocks, and rows laid out by fold."""

import numpy as np

from jaxmig.batch import bucket

N_FOLDS = 5
_CHUNK_ROWS = bucket(1024)


def block_folds(labels: np.ndarray) -> np.ndarray:
    """Cut the sorted distinct `labels` into runs with about equal rows, one run per fold.

    Runs, because neighbouring windows or frames resemble each other and would leak across folds.
    """
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    folds = ((counts.cumsum() - counts / 2) * N_FOLDS / len(labels)).astype(int)
    return np.unique(folds, return_inverse=True)[1][codes]


def chunked(rows: np.ndarray, capacity: int) -> np.ndarray:
    """Split the last axis into chunks, which come first. Zeros pad it to at least `capacity`."""
    size = min(bucket(capacity), _CHUNK_ROWS)
    chunks = np.zeros((-(-capacity // size), *rows.shape[:-1], size))
    for chunk, first in zip(chunks, range(0, rows.shape[-1], size), strict=False):
        part = rows[..., first : first + size]
        chunk[..., : part.shape[-1]] = part
    return chunks


def by_fold(rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Lay `rows` (..., n) out as (fold, chunk, ..., rows in a chunk)."""
    capacity = int(np.bincount(folds).max())
    return np.stack([chunked(rows[..., folds == fold], capacity) for fold in range(N_FOLDS)])
