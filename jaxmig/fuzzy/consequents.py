"""Weighted least squares for the consequents, shrunk toward the linear fit.

With Φ the rows αⱼ [x, 1] of all rules, everything follows from the Gram matrix of [Φ, y]: the
shares sum to one, so the linear model's design is the sum of Φ over the rules. This is BLAS work on
matrices whose size differs for every candidate model, so it runs on the host and compiles nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from jaxmig.fuzzy.rules import Rules, activation

SOLVERS = ("global", "local")
# Strongest first, so that a tie goes to the simpler model.
SHRINKAGES = np.concatenate([[np.inf], np.logspace(1, -10, 23)])
_RANK_TOLERANCE = 1e-13
_CHUNK_ROWS = 2048


def on_one_blas_thread[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Threads gain nothing on these small matrices, and on a busy machine cost sevenfold."""
    return threadpool_limits.wrap(limits=1, user_api="blas")(function)


def block_grams(
    premises: Rules, columns: np.ndarray, weight: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Gram matrices (blocks, K + 1, K + 1) of the rows `columns` (D + 1, n); K = R (D + 1)."""
    labels, size = np.unique(blocks), premises.coefficients.size + 1
    grams = np.zeros((len(labels), size, size))
    for gram, label in zip(grams, labels, strict=True):
        members = np.flatnonzero(blocks == label)
        for first in range(0, len(members), _CHUNK_ROWS):
            rows = members[first : first + _CHUNK_ROWS]
            chunk, root = columns.take(rows, axis=1), np.sqrt(weight[rows])
            design = activation(premises, chunk[:-1])[:, None] * np.vstack(
                [chunk[:-1] * root, root]
            )
            design = np.vstack([design.reshape(size - 1, -1), chunk[-1] * root])
            gram += design @ design.T
    return grams


def _ridge_path(matrix: np.ndarray, target: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """Solve (matrix + ridge) θ = target for every ridge. Undetermined directions stay zero."""
    values, vectors = np.linalg.eigh(matrix)
    determined = values > _RANK_TOLERANCE * values[-1]
    values, vectors = values[determined], vectors[:, determined]
    return (target @ vectors / (values + ridges[:, None])) @ vectors.T


def shrunk_fits(solver: str, n_rules: int, gram: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
    """Coefficients (L, R, D + 1) that minimise MSE + shrinkage · |θ − θ_linear|², for L values."""
    size = (len(gram) - 1) // n_rules
    with_linear = gram[:-1, :-1].reshape(n_rules, size, n_rules, size).sum(axis=2)
    with_target = gram[:-1, -1].reshape(n_rules, size)
    linear_gram = with_linear.sum(axis=0)
    linear = _ridge_path(linear_gram, with_target.sum(axis=0), np.zeros(1))[0]
    if n_rules == 1:
        return np.tile(linear, (len(shrinkages), 1, 1))
    unexplained = with_target - with_linear @ linear
    ridges = shrinkages * linear_gram[-1, -1]
    if solver == "local":
        paths = [_ridge_path(*pair, ridges) for pair in zip(with_linear, unexplained, strict=True)]
        return linear + np.stack(paths, axis=1)
    path = _ridge_path(gram[:-1, :-1], unexplained.ravel(), ridges)
    return linear + path.reshape(-1, n_rules, size)


def squared_errors(fits: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Weighted sums of squared errors (L,) of `fits` (L, R, D + 1) on the rows behind `gram`."""
    residual = np.column_stack([fits.reshape(len(fits), -1), np.full(len(fits), -1.0)])
    return np.maximum((residual @ gram * residual).sum(axis=1), 0)


class Validated(NamedTuple):
    """The shrinkage with the least held-out error, and each fold's squared error when held out."""

    shrinkage: float
    errors: np.ndarray


def cross_validate(
    solver: str, n_rules: int, grams: np.ndarray, shrinkages: np.ndarray
) -> Validated:
    """Hold out each of the folds behind `grams` in turn."""
    if len(grams) < 2:
        return Validated(float(shrinkages[0]), grams[:, -1, -1])
    total = grams.sum(axis=0)
    errors = np.array(
        [
            squared_errors(shrunk_fits(solver, n_rules, total - gram, shrinkages), gram)
            for gram in grams
        ]
    )
    best = errors.sum(axis=0).argmin()
    return Validated(float(shrinkages[best]), errors[:, best])
