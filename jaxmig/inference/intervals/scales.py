"""The scale on which each quantity of `describe` gets its interval, so that it stays in range.

Arrays end in the axes (quantity, state), in the order of `quantities`. Weights and chances of
staying are log-odds, speeds are logs, persistence is Fisher's z, and the law's parameters are the
coordinates of the search.
"""

from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmig.batch import run_batch
from jaxmig.errors import InputError, check_choice
from jaxmig.inference.space import Box, Space
from jaxmig.walk.model import describe, quantities

WEIGHT, LAW, SPEED, PERSISTENCE, DWELL_TIME = 0, slice(1, -3), -3, -2, -1
_STEP = 1e-6


def varies(space: Space) -> np.ndarray:
    """Which quantities (quantity, state) the data have a say in."""
    found = np.ones((len(quantities(space.law)), space.n_states), bool)
    found[WEIGHT] = space.n_states > 1
    found[DWELL_TIME] = space.n_states > 1 and space.switching != "never"
    return found


def chosen(space: Space, parameters: Any) -> np.ndarray:
    """Which quantities (quantity, state) a user asks for, by one name, several or None for all."""
    names = quantities(space.law)
    several = isinstance(parameters, Iterable) and not isinstance(parameters, str)
    asked = names if parameters is None else list(parameters) if several else [parameters]
    for name in asked or [parameters]:
        check_choice("parameters", name, names)
    found = np.isin(names, asked)[:, None].repeat(space.n_states, 1)
    if not (found & varies(space)).any():
        raise InputError(f"{', '.join(asked)} cannot vary in this model; choose other parameters")
    return found


def on_scale(space: Space, z: Array) -> Array:
    """A kernel: the quantities at the coordinates `z` (size,), or 0 where they cannot vary."""
    values, free = describe(space.walk(z)), varies(space)
    zero = jnp.zeros_like(values["weight"])
    rows = [
        jnp.log(values["weight"] / (1 - values["weight"])) if free[WEIGHT, 0] else zero,
        *z[: space.n_law].reshape(-1, space.n_states),
        jnp.log(values["speed"]),
        jnp.arctanh(values["persistence"]),
        jnp.log(jnp.maximum(values["dwell_time"] - 1, 1e-14)) if free[DWELL_TIME, 0] else zero,
    ]
    return jnp.stack(rows)


def scaled(space: Space, z: np.ndarray) -> np.ndarray:
    """`on_scale` on the host, for coordinates (..., size)."""
    flat = np.asarray(z, float).reshape(-1, space.size)
    found = run_batch(on_scale, flat, static=(space,), item_size=space.size**2, cpu_chunk=256)
    return found.reshape(*z.shape[:-1], *found.shape[1:])


def jacobian(space: Space, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`scaled`, and its derivative (..., quantity, state, size)."""
    moves = _STEP * np.eye(space.size)
    found = scaled(space, z[..., None, :] + np.vstack([np.zeros(space.size), moves, -moves]))
    ahead, behind = np.split(found[..., 1:, :, :], 2, axis=-3)
    return found[..., 0, :, :], np.moveaxis(ahead - behind, -3, -1) / (2 * _STEP)


@cache
def _least_persistence(space: Space) -> float:
    """0 unless the law has walks that tend to reverse."""
    corners = np.array(list(product(*np.transpose(space.box(0))[: space.n_law : space.n_states])))
    z = np.pad(corners.repeat(space.n_states, 1), ((0, 0), (0, space.size - space.n_law)))
    return -np.inf if (scaled(space, z)[:, PERSISTENCE] < -1e-6).any() else 0.0


def scale_bounds(space: Space, box: Box) -> Box:
    """How far each quantity can go in a fit: (..., quantity, state), for a box (..., size)."""
    bounds = []
    for bound, far in zip(box, (-np.inf, np.inf), strict=True):
        law = bound[..., : space.n_law].reshape(*bound.shape[:-1], -1, space.n_states)
        bounds.append(
            np.pad(law, [*[(0, 0)] * (law.ndim - 2), (1, 3), (0, 0)], constant_values=far)
        )
    bounds[0][..., PERSISTENCE, :] = _least_persistence(space)
    return Box(*bounds)


def farthest(space: Space, box: Box, n_steps: int) -> Box:
    """`scale_bounds`, less the odds at which twenty such data sets would not show an event."""
    bounds = scale_bounds(space, box)
    for bound, side in zip(bounds, (-1, 1), strict=True):
        bound[[WEIGHT, DWELL_TIME]] = side * np.log(20 * n_steps)
    return bounds


def natural(
    space: Space, values: np.ndarray, box: Box, scale: Any = 1.0, frame_interval: Any = 1.0
) -> np.ndarray:
    """Undo `scaled`. A parameter that is past a bound of the fit becomes 0 or infinite.

    `scale` is the median step. It and `frame_interval` may have the leading axes of `values`.
    """
    lower, upper = scale_bounds(space, box)
    scale, frame_interval = (np.asarray(unit)[..., None] for unit in (scale, frame_interval))
    weight, *law, speed, persistence, dwell_time = np.moveaxis(values.clip(lower, upper), -2, 0)
    with np.errstate(over="ignore"):
        rows = [
            1 / (1 + np.exp(-weight)),
            *(
                p.from_coordinate(row).clip(0) * (scale if p.is_length else 1)
                for p, row in zip(space.law.parameters, law, strict=True)
            ),
            np.exp(speed) * scale / frame_interval,
            np.tanh(persistence),
            (1 + np.exp(dwell_time)) * frame_interval,
        ]
    found, free = np.stack(rows, -2), varies(space)
    found[..., LAW, :][(values < lower - 1e-9)[..., LAW, :]] = 0
    found[values > upper + 1e-9] = np.inf
    found[..., WEIGHT, ~free[WEIGHT]], found[..., DWELL_TIME, ~free[DWELL_TIME]] = 1, np.inf
    return found
