"""How the likelihood bends at a point, and how each track pulls on it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmig.inference.space import Space
from jaxmig.walk.lanes import Lanes
from jaxmig.walk.likelihood import track_log_likelihood

_STEP = 1e-6


class Curvature(NamedTuple):
    information: Any  # (size, size), minus the Hessian of the log-likelihood
    scores: Any  # (track, size), the gradient of each track's log-likelihood


def curvature(space: Space, z: Array, lanes: Lanes, n_tracks: int) -> Curvature:
    """A float64 kernel, good to about five digits. `n_tracks` is static, and may be too many.

    It takes differences of the exact gradient, which compiles in a fraction of the time that a
    second derivative of the recursions would.
    """

    def at(point: Array) -> tuple[Array, Array]:
        terms, pull = jax.vjp(lambda z: track_log_likelihood(space.walk(z), lanes, n_tracks), point)
        return terms, pull(jnp.ones_like(terms))[0]

    points = z[None] + _STEP * jnp.eye(space.size + 1, space.size, -1, z.dtype)
    scores, hessian = ((part[1:] - part[:1]) / _STEP for part in lax.map(at, points))
    return Curvature(-(hessian + hessian.T) / 2, scores.T)
