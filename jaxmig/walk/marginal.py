"""The distribution of Δx∥ and Δy⊥ under any step law and heading, to the accuracy of a figure."""

import math

import jax.numpy as jnp
from jax import Array

from jaxmig.batch import entry_jit
from jaxmig.walk.model import Walk

_ANGLES = 720


@entry_jit
def component_cdfs(walk: Walk, x: Array) -> Array:
    """P(Δx∥ ≤ x) and P(Δy⊥ ≤ x) for a step in each state: (2, state, point)."""
    law, p = walk.law, {name: value[None, :, None, None] for name, value in walk.values.items()}
    angle = ((jnp.arange(_ANGLES, dtype=x.dtype) + 0.5) * (math.pi / _ANGLES))[None, None, None]
    turn = law.turn_density(p, angle, jnp.cos(angle))
    factor = jnp.concatenate([jnp.cos(angle), jnp.sin(angle), -jnp.cos(angle), -jnp.sin(angle)])
    distance = x[None, None, :, None] / factor
    below = law.distance_cdf(p, distance if law.signed else jnp.maximum(distance, 0))
    cdf = (jnp.where(factor > 0, below, 1 - below) * turn).sum(-1) / turn.sum(-1)
    # After a backward step, a polarity points against the displacement that Δx∥ is measured along.
    reversed_ = jnp.zeros_like(walk.weight)
    if law.signed and walk.heading == "polarity":
        backward = walk.weight * law.distance_cdf(walk.values, reversed_)
        reversed_ = (backward[:, None] * walk.transition).sum(0) / walk.weight
    return jnp.stack([cdf[0] + reversed_[:, None] * (cdf[2] - cdf[0]), (cdf[1] + cdf[3]) / 2])
