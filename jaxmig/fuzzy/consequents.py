"""Weighted least squares for the consequents, shrunk toward the linear fit.

With Φ the rows αⱼ [x, 1] of all rules, everything follows from the Gram matrix of [Φ, y]: the
shares sum to one, so the linear model's design is the sum of Φ over the rules.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmig.batch import entry_jit
from jaxmig.fuzzy.rules import Rules, activation, dot

SOLVERS = ("global", "local")
# Strongest first, so that a tie goes to the simpler model.
SHRINKAGES = np.concatenate([[np.inf], np.logspace(1, -10, 23)])
_RANK_TOLERANCE = 1e-13


@jax.jit
def fold_grams(rules: Rules, rows: jax.Array) -> jax.Array:
    """Gram matrices (F, K + 1, K + 1) of `rows` (F, chunks, [x, y, weight], m); K = R (D + 1)."""

    def add_chunk(total: jax.Array, chunk: jax.Array) -> tuple[jax.Array, None]:
        x, y, root = chunk[:-2], chunk[-2:-1], jnp.sqrt(chunk[-1:])
        design = activation(rules, x)[:, None] * jnp.concatenate([x * root, root])
        design = jnp.concatenate([design.reshape(-1, x.shape[1]), y * root])
        return total + dot(design, design.T), None

    empty = jnp.zeros((rules.coefficients.size + 1,) * 2, rows.dtype)
    return jax.lax.map(lambda fold: jax.lax.scan(add_chunk, empty, fold)[0], rows)


def _ridge_path(matrix: jax.Array, target: jax.Array, ridges: jax.Array) -> jax.Array:
    """Solve (matrix + ridge) θ = target for every ridge. Undetermined directions stay zero."""
    values, vectors = jnp.linalg.eigh(matrix)
    determined = values > _RANK_TOLERANCE * values[-1]
    scaled = jnp.where(determined, dot(target, vectors) / (values + ridges[:, None]), 0)
    return dot(scaled, vectors.T)


def shrunk_fits(solver: str, n_rules: int, gram: jax.Array, shrinkages: jax.Array) -> jax.Array:
    """Coefficients (L, R, D + 1) that minimise MSE + shrinkage · |θ − θ_linear|², for L values."""
    size = (len(gram) - 1) // n_rules
    with_linear = gram[:-1, :-1].reshape(n_rules, size, n_rules, size).sum(axis=2)
    with_target = gram[:-1, -1].reshape(n_rules, size)
    linear_gram = with_linear.sum(axis=0)
    linear = _ridge_path(linear_gram, with_target.sum(axis=0), jnp.zeros(1, gram.dtype))[0]
    unexplained = with_target - dot(with_linear, linear)
    ridges = shrinkages * linear_gram[-1, -1]
    if solver == "local":
        # Not vmap: on a CPU a batched eigh waits for XLA's thread pool from inside it, and the
        # search's threads can fill that pool and deadlock.
        paths = jax.lax.map(
            lambda j: _ridge_path(with_linear[j], unexplained[j], ridges), jnp.arange(n_rules)
        )
        return linear + paths.swapaxes(0, 1)
    path = _ridge_path(gram[:-1, :-1], unexplained.ravel(), ridges)
    return linear + path.reshape(-1, n_rules, size)


def squared_errors(fits: jax.Array, gram: jax.Array) -> jax.Array:
    """Weighted sums of squared errors (L,) of `fits` (L, R, D + 1) on the rows behind `gram`."""
    residual = jnp.pad(fits.reshape(len(fits), -1), ((0, 0), (0, 1)), constant_values=-1)
    return jnp.maximum((dot(residual, gram) * residual).sum(axis=1), 0)


@partial(entry_jit, static_argnums=(0, 1))
def cross_validate(solver: str, n_rules: int, grams: jax.Array, shrinkages: jax.Array) -> Any:
    """Return the fits (L, R, D + 1) to all folds, their errors (L,), and held-out errors (F, L)."""
    total = grams.sum(axis=0)

    def hold_out(pair: tuple) -> tuple:
        fits = shrunk_fits(solver, n_rules, pair[0], shrinkages)
        return fits, squared_errors(fits, pair[1])

    pairs = jnp.concatenate([total[None], total - grams]), jnp.concatenate([total[None], grams])
    fits, errors = jax.lax.map(hold_out, pairs)
    return fits[0], errors[0], errors[1:]
