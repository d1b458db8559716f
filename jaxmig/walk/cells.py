"""The cell effect: kernels that integrate each cell's speed factor out of its likelihood.

The log of the factor is normal with the SD `cell_sd`. The nodes of the integral come with the
lanes, as a `Quadrature` from `integration`. A walk without the effect passes straight through.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxmig.walk import likelihood
from jaxmig.walk.arrays import Numbers, namespace
from jaxmig.walk.lanes import Lanes, Quadrature
from jaxmig.walk.model import Walk

NODES_AT_ONCE = 8


def log_length(walk: Walk, shares: Numbers) -> Numbers:
    """The log of one length that stands for all of the walk's, whose states have these `shares`."""
    return (shares * walk.law.log_size(walk.values)).sum()


def nodes(walk: Walk, quadrature: Quadrature) -> tuple[Numbers, Numbers]:
    """The log factors (node, track), and the log of each one's weight in the integral.

    They follow the normal law that the prior and a cell's own steps would give together, so the
    nodes that were placed for one walk still serve for walks near it.
    """
    points, log_weights, information, score, shares = quadrature
    sd = walk.cell_sd
    precision = information + sd**-2
    xp = namespace(precision)
    centre = (score - information * log_length(walk, shares)) / precision
    u = centre[None] + points * precision[None] ** -0.5
    log_prior = -((u / sd) ** 2) / 2 - xp.log(2 * math.pi * sd**2 * precision)[None] / 2
    return u, log_weights + log_prior


def at_nodes(walk: Walk, lanes: Lanes, log_factors: Array) -> Array:
    """The log-likelihood (node, track) of each cell at each of `log_factors`, unweighted."""
    lanes = lanes._replace(weight=jnp.ones_like(lanes.weight), quadrature=None)

    def at(u: Array) -> Array:
        return likelihood.track_log_likelihood(walk, lanes, len(u), jnp.exp(u))

    if len(log_factors) > NODES_AT_ONCE:
        return jax.lax.map(jax.checkpoint(at), log_factors)
    return jax.vmap(at)(log_factors)


def track_log_likelihood(walk: Walk, lanes: Lanes, n_tracks: int) -> Array:
    """The weighted log-likelihood of each track, filled up with zeros to (n_tracks,)."""
    if lanes.quadrature is None:
        return likelihood.track_log_likelihood(walk, lanes, n_tracks)
    u, log_weights = nodes(walk, lanes.quadrature)
    weight = jnp.zeros_like(u[0]).at[lanes.track].max(lanes.weight)
    return weight * jax.nn.logsumexp(at_nodes(walk, lanes, u) + log_weights, axis=0)


def total_log_likelihood(walk: Walk, lanes: Lanes) -> Array:
    """The log-likelihood of all tracks, each counted by its weight in `lanes`."""
    if lanes.quadrature is None:
        return likelihood.total_log_likelihood(walk, lanes)
    return track_log_likelihood(walk, lanes, len(lanes.quadrature.score)).sum()
