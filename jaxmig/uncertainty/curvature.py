"""The Hessian of the log-likelihood at a point, and each track's score."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmig.batch import run_ragged
from jaxmig.fitting.search import Problem
from jaxmig.fitting.space import Space
from jaxmig.plan import track_slots
from jaxmig.walk.arrays import Numbers
from jaxmig.walk.cells import track_log_likelihood
from jaxmig.walk.lanes import Lanes

_STEP = 1e-6


class Curvature(NamedTuple):
    information: Numbers  # (size, size), minus the Hessian of the log-likelihood
    scores: Numbers  # (track, size), the gradient of each track's log-likelihood


def curvature(space: Space, z: Array, lanes: Lanes, n_tracks: int) -> Curvature:
    """A float64 kernel, good to about five digits. `n_tracks` is static, and may be too many.

    It takes differences of the exact gradient, which compiles in a fraction of the time that a
    second derivative of the recursions would.
    """

    def at(point: Array) -> tuple[Array, Array]:
        terms, transpose = jax.vjp(
            lambda z: track_log_likelihood(space.walk(z), lanes, n_tracks), point
        )
        return terms, transpose(jnp.ones_like(terms))[0]

    points = z[None] + _STEP * jnp.eye(space.size + 1, space.size, -1, z.dtype)
    scores, hessian = ((part[1:] - part[:1]) / _STEP for part in lax.map(at, points))
    return Curvature(-(hessian + hessian.T) / 2, scores.T)


def _at(space: Space, item: tuple[Array, Lanes, Array]) -> Curvature:
    z, lanes, tracks = item
    return curvature(space, z, lanes, len(tracks))


def curvatures(problems: Sequence[Problem], points: Sequence[np.ndarray]) -> list[Curvature]:
    """That of each likelihood problem at its point. All are of one kind of walk."""
    items = [
        (z, problem.data, np.zeros(track_slots(problem.n_tracks), bool))
        for problem, z in zip(problems, points, strict=True)
    ]
    size = max(problem.size for problem in problems)
    found = run_ragged(_at, items, static=(problems[0].space,), item_size=size)
    return [
        Curvature(*(np.nan_to_num(a, posinf=0, neginf=0) for a in (information, scores[:n])))
        for (information, scores), n in zip(found, (p.n_tracks for p in problems), strict=True)
    ]
