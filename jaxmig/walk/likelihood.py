"""The exact likelihood of steps under a walk, and the hidden states that it implies.

Every function is a pure kernel. The walk's lengths are in the unit of the lanes.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmig.batch import on_cpu
from jaxmig.walk import recursion
from jaxmig.walk.lanes import EMPTY, LENGTH_AND_TURN, LENGTH_ONLY, ZERO, Lanes
from jaxmig.walk.model import Walk
from jaxmig.walk.recursion import Chain, Ends, over

# A mislinked step has any direction, and a half-Cauchy length of this many median steps.
_OUTLIER_SCALE = 10.0
_BLOCK = 128  # lanes that fit in a CPU's cache together


class Emission(NamedTuple):
    """The likelihood of each slot's step is ``(regular + outlier) * exp(offset)``."""

    regular: Array  # (slot, state, sign before, sign, lane)
    outlier: Array  # (slot, 1, 1, 1, lane)
    offset: Array  # (slot, lane)


class Posterior(NamedTuple):
    """Probabilities for each step, given its whole track."""

    state: Array  # (slot, state, lane)
    outlier: Array  # (slot, lane)
    backward: Array  # (slot, lane); zero unless the heading is a polarity


def _outlier_density(lanes: Lanes) -> Array:
    length = 2 / (math.pi * _OUTLIER_SCALE) / (1 + (lanes.length / _OUTLIER_SCALE) ** 2)
    zero = 2 / math.pi * jnp.arctan(lanes.resolution / _OUTLIER_SCALE)
    moved = jnp.where(lanes.kind == LENGTH_AND_TURN, length * (0.5 / math.pi), length)
    return lanes.outlier_rate * jnp.where(lanes.kind == ZERO, zero, moved)


def emission(walk: Walk, lanes: Lanes, track_scale: Array | None = None) -> Emission:
    """The likelihood of every step in every state.

    `track_scale` (track,) multiplies all lengths of the walk, for cells that differ in speed.
    """
    law, tiny = walk.law, jnp.finfo(lanes.length.dtype).tiny
    p = {name: value[None, :, None] for name, value in walk.values.items()}
    kind, length = lanes.kind[:, None], lanes.length[:, None]
    angle, cosine, moved = lanes.angle[:, None], lanes.cosine[:, None], kind >= LENGTH_ONLY
    regular_rate = 1 - lanes.outlier_rate
    if track_scale is None:
        at_rest = regular_rate * law.length_cdf(p, lanes.resolution[None, None, None])
    else:
        at_rest = regular_rate * law.length_cdf(p, (lanes.resolution / track_scale)[None, None])
        at_rest = at_rest[0][:, lanes.track].swapaxes(0, 1)
        shrink = (1 / track_scale)[lanes.track][:, None]
        length, regular_rate = length * shrink, regular_rate * shrink

    logs = [law.distance_log_density(p, sign * length) for sign in (1, -1)[: 1 + law.signed]]
    # The outlier law keeps every slot's likelihood representable. Without it, a jump far beyond
    # all states would underflow, so the likeliest state's length is factored out.
    largest = lax.stop_gradient(over(jnp.maximum(logs[0], logs[-1]), 1, add=jnp.maximum))
    offset = jnp.where(moved & (lanes.outlier_rate == 0), largest, 0)
    distance = [regular_rate * jnp.exp(log - offset) for log in logs]

    def turn(reversed_: bool) -> Array:
        at = (math.pi - angle, -cosine) if reversed_ else (angle, cosine)
        return jnp.where(kind == LENGTH_AND_TURN, law.turn_density(p, *at), 1)

    turns = [turn(bool(sign)) for sign in range(len(distance))]
    if law.signed and walk.heading == "polarity":
        # p = g(s ρ) w(φ + π [s ≠ s before])
        rows = [[distance[s] * turns[s != before] for s in (0, 1)] for before in (0, 1)]
        step = jnp.stack([jnp.stack(row, axis=2) for row in rows], axis=2)
    else:
        # p = g(ρ) w(φ) + g(−ρ) w(φ + π)
        step = reduce(jnp.add, map(jnp.multiply, distance, turns))[:, :, None, None]
    per_sign = 1 / step.shape[3]
    unmoved = jnp.where(kind == EMPTY, 1, at_rest)[:, :, None, None] * per_sign
    regular = jnp.where(moved[:, :, None, None], step, unmoved) + tiny**0.8
    outlier = jnp.where(lanes.kind == EMPTY, 0, _outlier_density(lanes)) * per_sign
    return Emission(regular, outlier[:, None, None, None], offset[:, 0])


def _chain(walk: Walk, lanes: Lanes, parts: Emission) -> Chain:
    # A state that can never be entered again would give 0/0 once its message underflows.
    leak = jnp.finfo(lanes.length.dtype).tiny ** 0.4
    return Chain(
        parts.regular + parts.outlier, lanes.start, walk.weight + leak, walk.transition + leak
    )


def _has_memory(walk: Walk) -> bool:
    remembers_sign = walk.law.signed and walk.heading == "polarity"
    return remembers_sign or (walk.switching != "independent" and walk.n_states > 1)


def _log_terms(walk: Walk, chain: Chain, ends: Ends | None = None, linked: bool = True) -> Array:
    if _has_memory(walk):
        return recursion.log_terms(chain, ends or recursion.ends_of(chain, linked=linked))
    return jnp.log(over(chain.emission[:, :, 0, 0] * chain.weight[None, :, None], 1)[:, 0])


def _slot_terms(walk: Walk, lanes: Lanes, track_scale: Array | None, linked: bool) -> Array:
    """The weighted log-likelihood of each slot: (slot, lane)."""

    def terms(lanes: Lanes, ends: Ends | None = None) -> Array:
        parts = emission(walk, lanes, track_scale)
        return lanes.weight * (
            _log_terms(walk, _chain(walk, lanes, parts), ends, linked) + parts.offset
        )

    n_lanes = lanes.kind.shape[1]
    if n_lanes <= 4 * _BLOCK or not on_cpu():
        return terms(lanes)

    # Recomputing a block in the cache is several times faster than storing all of them.
    def by_block(function: Callable[[Array], Array]) -> Array:
        blocks = lax.map(jax.checkpoint(function), jnp.arange(0, n_lanes, _BLOCK))
        return jnp.moveaxis(blocks, 0, -2).reshape(*blocks.shape[1:-1], n_lanes)

    def matrices(first: Array) -> Array:
        block = lanes.block(first, _BLOCK)
        return recursion.lane_matrices(_chain(walk, block, emission(walk, block, track_scale)))

    ends = recursion.link(by_block(matrices), walk.n_states) if _has_memory(walk) else None

    def block_terms(first: Array) -> Array:
        own_ends = jax.tree.map(lambda end: lax.dynamic_slice_in_dim(end, first, _BLOCK, 2), ends)
        return terms(lanes.block(first, _BLOCK), own_ends)

    return by_block(block_terms)


def total_log_likelihood(
    walk: Walk, lanes: Lanes, track_scale: Array | None = None, linked: bool = True
) -> Array:
    """The log-likelihood of all tracks, each counted by its weight in `lanes`.

    `track_scale` is as in `emission`. Without `linked`, every lane must begin with a start.
    """
    return _slot_terms(walk, lanes, track_scale, linked).sum()


def track_log_likelihood(
    walk: Walk, lanes: Lanes, n_tracks: int, track_scale: Array | None = None
) -> Array:
    """The weighted log-likelihood of each track, filled up with zeros to (n_tracks,)."""
    terms = _slot_terms(walk, lanes, track_scale, True)
    return jax.ops.segment_sum(terms.ravel(), lanes.track.ravel(), n_tracks)


def posterior(walk: Walk, lanes: Lanes) -> Posterior:
    """Smoothed probabilities of each step's state, of its being mislinked, and of its sign."""
    parts = emission(walk, lanes)
    chain = _chain(walk, lanes, parts)
    # The likelihood is linear in each emission, so value × slope is that term's share of it.
    slope = jax.grad(lambda b: _log_terms(walk, chain._replace(emission=b)).sum())(chain.emission)
    share = slope * chain.emission
    outlier = (slope * parts.outlier).sum((1, 2, 3))
    return Posterior(share.sum((2, 3)), outlier, share[:, :, :, 1:].sum((1, 2, 3)))


def viterbi(walk: Walk, lanes: Lanes) -> Array:
    """The most likely sequence of states (slot, lane), counted from 0."""
    return recursion.most_likely_states(_chain(walk, lanes, emission(walk, lanes)))


def predicted(walk: Walk, lanes: Lanes) -> Array:
    """The law of the state and previous sign given earlier steps: (slot, state, sign, lane)."""
    return recursion.predicted(_chain(walk, lanes, emission(walk, lanes)))
