"""Chiu's subtractive clustering, in memory linear in the rows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmig.errors import InputError, check_choice, check_positive
from jaxmig.fuzzy.rules import dot, pad_last
from jaxmig.fuzzy.scaling import SCALINGS, check_finite, column_ranges
from jaxmig.plan import bucket, on_cpu

SIGMA_PER_RADIUS = 8**-0.5
_SQUASH, _ACCEPT, _REJECT = 1.25, 0.5, 0.15
_CPU_TILE, _DEVICE_TILE = 256, 4096
_MOST_ROWS = 200_000
_SMALLEST_RADIUS = 1e-3


class Centres(NamedTuple):
    """Centres (R, D) in the order found, widths (D,), and the row (R,) that each centre is."""

    centres: np.ndarray
    sigmas: np.ndarray
    rows: np.ndarray


def check_radius(radius: Any) -> float:
    """Return `radius` as a float, if it can serve as a share of the data's range."""
    if not _SMALLEST_RADIUS <= check_positive("radius", radius) <= 1 / _SMALLEST_RADIUS:
        raise InputError(f"radius is a share of each column's range, such as 0.35, not {radius!r}")
    return float(radius)


def tiled(array: np.ndarray) -> np.ndarray:
    """Split the last axis into (tiles, tile), padding with zeros."""
    n = array.shape[-1]
    tile = min(bucket(n), _CPU_TILE if on_cpu() else _DEVICE_TILE)
    tiles = -(-n // tile)
    tiles = min(bucket(tiles), 1 << (tiles - 1).bit_length())
    return pad_last(array, tiles * tile).reshape(*array.shape[:-1], tiles, tile)


def unit_points(columns: np.ndarray, low: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Scale `columns` (D, n) to a unit range around zero, and tile them."""
    return tiled(np.clip((columns - low[:, None]) / extent[:, None] - 0.5, -10, 10))


def _potentials(points: jax.Array, weight: jax.Array) -> jax.Array:
    """Σⱼ wⱼ exp(−|pᵢ − pⱼ|²), for `weight` (tiles, tile). Each pair of tiles is seen once."""
    # −|a − b|² = [2a, −|a|², 1] · [b, 1, −|b|²]
    norm = -(points**2).sum(axis=0, keepdims=True)
    left = jnp.concatenate([2 * points, norm, jnp.ones_like(norm)]).transpose(1, 2, 0)
    right = jnp.concatenate([points, jnp.ones_like(norm), norm]).transpose(1, 0, 2)
    used = jnp.where(weight.any(axis=1), jnp.arange(len(weight)), 0).max() + 1

    def add_row(i: Any, total: jax.Array) -> jax.Array:
        def add_pair(j: Any, total: jax.Array) -> jax.Array:
            closeness = jnp.exp(dot(left[i], right[j]))
            total = total.at[i].add(dot(closeness, weight[j]))
            return total.at[j].add(dot(jnp.where(i == j, 0, weight[i]), closeness))

        return jax.lax.fori_loop(i, used, add_pair, total)

    return jax.lax.fori_loop(0, used, add_row, jnp.zeros_like(weight))


def _ranks(points: jax.Array, potential: jax.Array, most: Any) -> jax.Array:
    def take_centre(state: tuple) -> tuple:
        ranks, count, best, share, nearest, _ = state
        squared = ((points - points[:, best, None]) ** 2).sum(axis=0)
        share = jnp.maximum(share - share[best] * jnp.exp(-squared / _SQUASH**2), 0)
        nearest = jnp.minimum(nearest, jnp.sqrt(squared) / 2)
        # Share and distance only fall, so a point refused once stays refused: all can go at once.
        eligible = (share > _ACCEPT) | ((share > _REJECT) & (share + nearest >= 1))
        following = jnp.where(eligible, share, 0).argmax()
        return ranks.at[best].set(count), count + 1, following, share, nearest, eligible.any()

    ranks, nearest = jnp.zeros(len(potential), int), jnp.full_like(potential, jnp.inf)
    start = ranks, 1, potential.argmax(), potential / potential.max(), nearest, True
    return jax.lax.while_loop(lambda state: state[-1] & (state[1] <= most), take_centre, start)[0]


@jax.jit
def centre_ranks(points: jax.Array, weight: jax.Array, radius: Any, most: Any) -> jax.Array:
    """Cluster the tiled `points`: 1 marks the first centre, 2 the second, ... and 0 the rest."""
    points = points * (2 / radius)
    potential = jnp.where(weight > 0, _potentials(points, weight), 0)
    return _ranks(points.reshape(len(points), -1), potential.ravel(), most)


def ranked_rows(ranks: Any) -> np.ndarray:
    """Turn the `centre_ranks` into row numbers, first centre first."""
    ranks = np.asarray(ranks).ravel()
    rows = np.flatnonzero(ranks)
    return rows[np.argsort(ranks[rows])]


def subtractive_clustering(data: Any, radius: float = 0.35, *, scaling: str = "minmax") -> Centres:
    """Pick the densest rows of `data` as cluster centres, exactly.

    Parameters
    ----------
    data
        (n, D) with n up to 200,000. Time grows with n², memory with n.
    radius
        A cluster's reach, as a share of each column's range.
    scaling
        ``"minmax"``, or ``"robust"`` for ranges that ignore far outliers.

    Examples
    --------
    >>> centres, sigmas, rows = jm.fuzzy.subtractive_clustering(data, radius=0.5)
    """
    radius = check_radius(radius)
    check_choice("scaling", scaling, SCALINGS)
    try:
        data = np.asarray(data, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"data must be a table of numbers: {error}") from None
    if data.ndim != 2 or not data.size or len(data) > _MOST_ROWS:
        raise InputError(f"data must be 1 to {_MOST_ROWS:,} rows × columns, not {data.shape}")
    if np.isnan(data).any():
        raise InputError("data has missing values; drop those rows first")
    check_finite("data", data)
    columns = np.ascontiguousarray(data.T)
    low, extent, _ = column_ranges(columns, scaling)
    with jax.enable_x64():
        points = unit_points(columns, low, extent)
        rows = ranked_rows(centre_ranks(points, tiled(np.ones(len(data))), radius, len(data)))
    return Centres(data[rows], radius * SIGMA_PER_RADIUS * extent, rows)
