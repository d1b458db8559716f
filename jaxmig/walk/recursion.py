"""Forward and backward recursions of a hidden Markov chain, over lanes.

The hidden variable is the state and a sign, the direction of the last step. A model that does not
remember it has one sign. The recursions see only these arrays:

========== ========================================= =========================================
emission   (slot, state, sign before, sign, lane)    likelihoods, each slot on any scale
start      (slot, lane)                              where the chain starts again
weight     (state,)                                  the law that it starts from
transition (state, state)
========== ========================================= =========================================

A lane continues the one before it. A first scan finds the matrix that carries a message through
each lane, a second passes messages from lane to lane, and then all lanes run side by side. No scan
is longer than about the square root of the number of steps.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

Reduce = Callable[..., Array]
"""``jnp.sum`` for probabilities, ``jnp.max`` for the most likely path."""


class Chain(NamedTuple):
    emission: Array
    start: Array
    weight: Array
    transition: Array


def _predict(message: Array, start: Array, chain: Chain, reduce: Reduce) -> Array:
    """Move a message (state, sign, lane) on by one frame."""
    moved = reduce(message[:, None] * chain.transition[:, :, None, None], axis=0)
    fresh = chain.weight[:, None, None] * reduce(message, axis=0, keepdims=True)
    return jnp.where(start[None, None], fresh, moved)


def _advance(message: Array, emission: Array, start: Array, chain: Chain, reduce: Reduce) -> Array:
    return reduce(_predict(message, start, chain, reduce)[:, :, None] * emission, axis=1)


def _retreat(message: Array, emission: Array, start: Array, chain: Chain, reduce: Reduce) -> Array:
    seen = reduce(emission * message[:, None], axis=2)
    moved = reduce(chain.transition[:, :, None, None] * seen[None], axis=1)
    # What follows a start does not depend on what came before it.
    return jnp.where(start[None, None], 1, moved)


def _normalised(message: Array) -> Array:
    """Scale each lane to sum to 1."""
    return message * (1 / message.sum(tuple(range(message.ndim - 1)), keepdims=True))


def _at_lane_ends(chain: Chain, reduce: Reduce) -> tuple[Array, Array]:
    """The forward message that enters each lane, and the backward one that enters at its end."""
    _, n_states, n_signs, _, n_lanes = chain.emission.shape
    size = n_states * n_signs
    identity = jnp.eye(size, dtype=chain.emission.dtype).reshape(size, n_states, n_signs, 1)

    def extend(rows: Array, slot: tuple[Array, Array]) -> tuple[Array, None]:
        return _normalised(jax.vmap(lambda row: _advance(row, *slot, chain, reduce))(rows)), None

    rows = jnp.broadcast_to(identity, (size, n_states, n_signs, n_lanes))
    through = lax.scan(extend, rows, (chain.emission, chain.start))[0].reshape(size, size, n_lanes)
    # Both directions share one scan: backward, the lanes are reversed and the matrices transposed.
    matrices = jnp.stack([through, through.swapaxes(0, 1)[..., ::-1]], axis=-1)

    def cross(message: Array, matrix: Array) -> tuple[Array, Array]:
        return _normalised(reduce(message[:, None] * matrix, axis=0)), message

    flat = jnp.full((size, 2), 1 / size, through.dtype)
    entering = lax.scan(cross, flat, jnp.moveaxis(matrices, 2, 0))[1]
    shape = n_states, n_signs, n_lanes
    return entering[:, :, 0].T.reshape(shape), entering[::-1, :, 1].T.reshape(shape)


def messages(chain: Chain, reduce: Reduce = jnp.sum, linked: bool = True) -> tuple[Array, Array]:
    """The forward message before each slot and the backward one after: (slot, state, sign, lane).

    Without `linked`, every lane must begin with a start, and two scans are saved.
    """
    if linked:
        first, last = _at_lane_ends(chain, reduce)
    else:
        first = last = _normalised(jnp.ones_like(chain.emission[0, :, 0]))

    def scan(step: Callable, entering: Array, reverse: bool) -> Array:
        def body(message: Array, slot: tuple[Array, Array]) -> tuple[Array, Array]:
            return _normalised(step(message, *slot, chain, reduce)), message

        return lax.scan(body, entering, (chain.emission, chain.start), reverse=reverse)[1]

    return scan(_advance, first, False), scan(_retreat, last, True)


def _advance_all(chain: Chain, before: Array, reduce: Reduce = jnp.sum) -> Array:
    return jax.vmap(partial(_advance, chain=chain, reduce=reduce))(
        before, chain.emission, chain.start
    )


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def log_terms(chain: Chain, linked: bool = True) -> Array:
    """The log-likelihood of each slot given those before it: (slot, lane).

    Its derivative comes from the backward messages instead of differentiating through the scans.
    It is the derivative of any sum in which all slots of a track have the same weight.
    """
    return jnp.log(_advance_all(chain, messages(chain, linked=linked)[0]).sum((1, 2)))


@log_terms.defjvp
def _log_terms_jvp(
    linked: bool, primals: tuple[Chain], tangents: tuple[Chain]
) -> tuple[Array, Array]:
    before, after = messages(primals[0], linked=linked)
    joint, change = jax.jvp(lambda chain: _advance_all(chain, before), primals, tangents)
    share = after * (1 / (joint * after).sum((1, 2), keepdims=True))
    return jnp.log(joint.sum((1, 2))), (change * share).sum((1, 2))


def predicted(chain: Chain) -> Array:
    """The law of the state and the previous sign given earlier slots: (slot, state, sign, lane)."""
    return jax.vmap(partial(_predict, chain=chain, reduce=jnp.sum))(messages(chain)[0], chain.start)


def most_likely_states(chain: Chain) -> Array:
    """The Viterbi path (slot, lane): at each slot, the state that the best path goes through."""
    before, after = messages(chain, jnp.max)
    return (_advance_all(chain, before, jnp.max) * after).max(2).argmax(1)
