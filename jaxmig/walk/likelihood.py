"""The exact likelihood of steps under a walk, and the hidden states that it implies.

Every function is a pure kernel. The walk's lengths are in the unit of the lanes.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmig.batch import map_carried, on_cpu
from jaxmig.walk import recursion
from jaxmig.walk.lanes import EMPTY, LENGTH_AND_TURN, LENGTH_ONLY, ZERO, Lanes
from jaxmig.walk.model import Walk
from jaxmig.walk.parameters import namespace
from jaxmig.walk.recursion import Chain, Ends, over

# A mislinked step has any direction, and a half-Cauchy length of this many median steps.
_OUTLIER_SCALE = 10.0
_BLOCK = 256  # lanes that fit in a CPU's cache together
_FEW_SLOTS = 80_000  # up to here, blocks do not repay computing each density twice


class Emission(NamedTuple):
    """The likelihood of each slot's step is ``(regular + outlier) * exp(offset)``."""

    regular: Array  # (slot, state, sign before, sign, lane)
    outlier: Array  # (slot, 1, 1, 1, lane)
    offset: Array  # (slot, lane)


class Smoothed(NamedTuple):
    """Probabilities for each step, given its whole track."""

    state: Array  # (slot, state, lane)
    outlier: Array  # (slot, lane)
    backward: Array  # (slot, lane); zero unless the heading is a polarity


def outlier_pdf(length: Any) -> Any:
    """The density of a mislinked step's length, for NumPy or JAX arrays."""
    return 2 / (math.pi * _OUTLIER_SCALE) / (1 + (length / _OUTLIER_SCALE) ** 2)


def outlier_cdf(length: Any) -> Any:
    """The integral of `outlier_pdf`."""
    return 2 / math.pi * namespace(length).atan(length / _OUTLIER_SCALE)


def _outlier_density(lanes: Lanes) -> Array:
    length, zero = outlier_pdf(lanes.length), outlier_cdf(lanes.resolution)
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

    def logs() -> list[Array]:
        return [law.distance_log_density(p, sign * length) for sign in (1, -1)[: 1 + law.signed]]

    def largest() -> Array:
        likeliest = over(reduce(jnp.maximum, logs()), 1, add=jnp.maximum)
        return lax.stop_gradient(jnp.where(moved, likeliest, 0))

    # The outlier law keeps every slot's likelihood representable. Without it, a jump far beyond
    # all states would underflow, so the likeliest state's length is factored out.
    offset = lax.cond(lanes.outlier_rate == 0, largest, lambda: jnp.zeros_like(length))
    distance = [regular_rate * jnp.exp(log - offset) for log in logs()]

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
        step = reduce(jnp.add, map(jnp.multiply, distance, turns, strict=True))[:, :, None, None]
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


def _slot_terms(
    walk: Walk, track_scale: Array | None, lanes: Lanes, ends: Ends | None, linked: bool = True
) -> Array:
    """The weighted log-likelihood of each slot: (slot, lane)."""
    parts = emission(walk, lanes, track_scale)
    terms = _log_terms(walk, _chain(walk, lanes, parts), ends, linked)
    # The selection keeps this arithmetic out of the sum that follows, where a CPU runs it slowly.
    return jnp.where(lanes.weight != 0, lanes.weight * (terms + parts.offset), 0)


@jax.custom_jvp
def _block_total(walk: Walk, track_scale: Array | None, block: Lanes, ends: Ends | None) -> Array:
    return _slot_terms(walk, track_scale, block, ends).sum()


@_block_total.defjvp
def _block_total_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # Taking the gradient while the block is in the cache leaves nothing else to store.
    value, gradient = jax.value_and_grad(_block_total.fun, (0, 1))(*primals)
    products = jax.tree.map(lambda slope, change: (slope * change).sum(), gradient, tangents[:2])
    return value, jax.tree.reduce(jnp.add, products)


def _needs_blocks(lanes: Lanes) -> bool:
    return on_cpu() and lanes.kind.size > _FEW_SLOTS


def _map_blocks(function: Callable[..., Array], lanes: Lanes, *others: Any) -> Array:
    """Stack `function` of each block of `lanes`, and of `others`, whose last axis is the lane."""

    def block(i: Array | int) -> tuple:
        return jax.tree.map(
            lambda a: lax.dynamic_slice_in_dim(a, i * _BLOCK, _BLOCK, -1) if a.ndim else a,
            (lanes, *others),
        )

    return map_carried(lambda now: function(*now), block, lanes.kind.shape[1] // _BLOCK)


def _joined(blocks: Array) -> Array:
    return jnp.moveaxis(blocks, 0, -2).reshape(*blocks.shape[1:-1], -1)


def _ends_by_block(walk: Walk, track_scale: Array | None, lanes: Lanes) -> Ends | None:
    walk, track_scale = lax.stop_gradient((walk, track_scale))  # `log_terms` accounts for the ends

    def matrices(block: Lanes) -> Array:
        return recursion.lane_matrices(_chain(walk, block, emission(walk, block, track_scale)))

    if not _has_memory(walk):
        return None
    return recursion.link(_joined(_map_blocks(matrices, lanes)), walk.n_states)


def total_log_likelihood(
    walk: Walk, lanes: Lanes, track_scale: Array | None = None, linked: bool = True
) -> Array:
    """The log-likelihood of all tracks, each counted by its weight in `lanes`.

    `track_scale` is as in `emission`. Without `linked`, every lane must begin with a start.
    """
    if not _needs_blocks(lanes):
        return _slot_terms(walk, track_scale, lanes, None, linked).sum()
    ends = _ends_by_block(walk, track_scale, lanes)
    return _map_blocks(partial(_block_total, walk, track_scale), lanes, ends).sum()


def track_log_likelihood(
    walk: Walk, lanes: Lanes, n_tracks: int, track_scale: Array | None = None
) -> Array:
    """The weighted log-likelihood of each track, filled up with zeros to (n_tracks,)."""
    of = partial(_slot_terms, walk, track_scale)
    if _needs_blocks(lanes):
        ends = _ends_by_block(walk, track_scale, lanes)
        terms = _joined(_map_blocks(jax.checkpoint(of), lanes, ends))
    else:
        terms = of(lanes, None)
    return jax.ops.segment_sum(terms.ravel(), lanes.track.ravel(), n_tracks)


def smoothed(walk: Walk, lanes: Lanes) -> Smoothed:
    """Smoothed probabilities of each step's state, of its being mislinked, and of its sign."""
    parts = emission(walk, lanes)
    chain = _chain(walk, lanes, parts)
    # The likelihood is linear in each emission, so value × slope is that term's share of it.
    slope = jax.grad(lambda b: _log_terms(walk, chain._replace(emission=b)).sum())(chain.emission)
    share = slope * chain.emission
    outlier = (slope * parts.outlier).sum((1, 2, 3))
    return Smoothed(share.sum((2, 3)), outlier, share[:, :, :, 1:].sum((1, 2, 3)))


def viterbi(walk: Walk, lanes: Lanes) -> Array:
    """The most likely sequence of states (slot, lane), counted from 0."""
    return recursion.most_likely_states(_chain(walk, lanes, emission(walk, lanes)))


def predicted(walk: Walk, lanes: Lanes) -> Array:
    """The law of the state and previous sign given earlier steps: (slot, state, sign, lane)."""
    return recursion.predicted(_chain(walk, lanes, emission(walk, lanes)))
