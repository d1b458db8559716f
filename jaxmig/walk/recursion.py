"""Forward and backward recursions of a hidden Markov chain, over lanes.

The hidden variable is the state and a sign, the direction of the last step. A model that does not
remember it has one sign. The recursions see only these arrays:

========== ========================================= =========================================
emission   (slot, state, sign before, sign, lane)    likelihoods, each slot on any scale
start      (slot, lane)                              where the chain starts again
weight     (state, 1)                                the law that it starts from
transition (state, state, 1)
========== ========================================= =========================================

Where `weight` and `transition` differ by step, both have the slot first and the lane last.

A lane continues the one before it. A first scan finds the matrix that carries a message through
each lane, a second passes messages from lane to lane, and then all lanes run side by side. No scan
is longer than about the square root of the number of steps.

Messages have the axes (..., state, sign, lane).
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmig.walk.arrays import Add, log, over


class Chain(NamedTuple):
    emission: Array
    start: Array
    weight: Array
    transition: Array

    def scan[Carry, Out](
        self,
        step: Callable[..., tuple[Carry, Out]],
        carry: Carry,
        *others: Array,
        reverse: bool = False,
    ) -> tuple[Carry, Out]:
        """Scan ``step(carry, one slot of the chain, *that slot of others)`` over the slots."""
        constant = self.weight.ndim == 2
        varying = self[:2] if constant else tuple(self)

        def at_slot(carry: Carry, slot: tuple) -> tuple[Carry, Out]:
            return step(carry, Chain(*slot[0], *self[len(varying) :]), *slot[1:])

        return lax.scan(at_slot, carry, (varying, *others), reverse=reverse)


class Ends(NamedTuple):
    """The forward message that enters each lane, and the backward one that enters at its end."""

    forward: Array
    backward: Array


def _like(message: Array, array: Array) -> Array:
    return jnp.expand_dims(array, tuple(range(message.ndim - array.ndim)))


def _mix(matrix: Array, message: Array, add: Add) -> Array:
    """Σⱼ matrix[j, k] · message[j], over states."""
    terms = (
        _like(message, matrix[..., j, :, None, :]) * message[..., j : j + 1, :, :]
        for j in range(message.shape[-3])
    )
    return reduce(add, terms)


def _predict(message: Array, chain: Chain, add: Add) -> Array:
    """Move a forward message on by one frame."""
    fresh = _like(message, chain.weight[..., None, :]) * over(message, -3, add=add)
    start = _like(message, chain.start[..., None, None, :])
    return jnp.where(start, fresh, _mix(chain.transition, message, add))


def _emit(predicted: Array, emission: Array, add: Add) -> Array:
    terms = predicted[..., None, :]
    return over(terms * _like(terms, emission), -3, add=add)[..., 0, :, :]


def _absorb(message: Array, emission: Array, add: Add) -> Array:
    """Take a slot's own emission into the backward message that follows it."""
    return over(emission * message[..., None, :, :], -2, add=add)[..., 0, :]


def _advance(message: Array, chain: Chain, add: Add) -> Array:
    return _emit(_predict(message, chain, add), chain.emission, add)


def _shrink(message: Array) -> Array:
    """What scales each lane of a message to sum to 1."""
    return 1 / over(message, *range(message.ndim - 1))


def lane_matrices(chain: Chain, add: Add = jnp.add) -> Array:
    """What each lane does to a forward message, up to a factor: (hidden, hidden, lane)."""
    _, n_states, n_signs, _, n_lanes = chain.emission.shape
    size = n_states * n_signs
    identity = jnp.eye(size, dtype=chain.emission.dtype).reshape(size, n_states, n_signs, 1)

    def extend(rows: Array, slot: Chain) -> tuple[Array, None]:
        return _advance(rows, slot, add) * _shrink(rows), None

    rows = jnp.broadcast_to(identity, (size, n_states, n_signs, n_lanes))
    rows = chain.scan(extend, rows)[0]
    return (rows * _shrink(rows)).reshape(size, size, n_lanes)


def link(matrices: Array, n_states: int, add: Add = jnp.add) -> Ends:
    """Pass messages from lane to lane through `lane_matrices`."""
    size, _, n_lanes = matrices.shape
    # Both directions share one scan: backward, the lanes are reversed and the matrices transposed.
    both = jnp.stack([matrices, matrices.swapaxes(0, 1)[..., ::-1]], axis=-1)

    def cross(message: Array, matrix: Array) -> tuple[Array, Array]:
        crossed = over(message[:, None] * matrix, 0, add=add)[0]
        return crossed * _shrink(crossed), message

    flat = jnp.full((size, 2), 1 / size, matrices.dtype)
    entering = lax.scan(cross, flat, jnp.moveaxis(both, 2, 0))[1]
    shape = n_states, -1, n_lanes
    return Ends(entering[:, :, 0].T.reshape(shape), entering[::-1, :, 1].T.reshape(shape))


def ends_of(chain: Chain, add: Add = jnp.add, linked: bool = True) -> Ends:
    """The messages at the lanes' ends. Without `linked`, every lane must begin with a start."""
    if linked:
        return link(lane_matrices(chain, add), chain.emission.shape[1], add)
    flat = jnp.ones_like(chain.emission[0, :, 0])
    return Ends(flat, flat)


class _Passes(NamedTuple):
    before: Array  # the forward message before each slot, summing to 1
    gain: Array  # (slot, 1, 1, lane), the likelihood of each slot given those before it
    after: Array  # the backward message after each slot, divided by the gain


def _passes(chain: Chain, ends: Ends, add: Add = jnp.add) -> _Passes:
    def advance(message: Array, slot: Chain) -> tuple[Array, Array]:
        return _advance(message, slot, add) * _shrink(message), message

    last, before = chain.scan(advance, ends.forward)
    sums = over(before, 1, 2)
    gain = jnp.concatenate([sums[1:], over(last, 0, 1)[None]])

    def retreat(message: Array, slot: Chain, shrink: Array) -> tuple[Array, Array]:
        seen = _absorb(message, slot.emission, add)
        earlier = _mix(slot.transition.swapaxes(0, 1), seen, add) * shrink
        # What follows a start does not depend on what came before it.
        return jnp.where(slot.start[None, None], 1, earlier), message

    # Scaled so, the product of the two messages sums to 1 after every slot.
    entering = ends.backward * over(last, 0, 1) * _shrink(last * ends.backward)
    shrink = 1 / gain
    after = chain.scan(retreat, entering, shrink, reverse=True)[1]
    return _Passes(before * (1 / sums), gain, after * shrink)


@jax.custom_jvp
def log_terms(chain: Chain, ends: Ends) -> Array:
    """The log-likelihood of each slot given those before it: (slot, lane).

    Its derivative comes from the backward messages instead of differentiating through the scans.
    It is the derivative of any sum in which all slots of a track have the same weight, and
    includes what passes through `ends`.
    """
    return log(_passes(chain, ends).gain[:, 0, 0])


@log_terms.defjvp
def _log_terms_jvp(
    primals: tuple[Chain, Ends], tangents: tuple[Chain, Ends]
) -> tuple[Array, Array]:
    # A track's likelihood is Σ before · transition · emission · after, at any one of its slots.
    chain, change = primals[0], tangents[0]
    before, gain, after = _passes(*primals)
    ahead, seen = _predict(before, chain, jnp.add), _absorb(after, chain.emission, jnp.add)
    start = chain.start[:, None, None]
    moving, fresh = jnp.where(start, 0, seen), jnp.where(start, seen * over(before, 1), 0)
    emitted, switched = (
        ahead[:, :, :, None] * after[:, :, None],
        before[:, :, None] * moving[:, None],
    )
    slope = (
        (emitted * change.emission).sum((1, 2, 3))
        + (switched * _like(switched, change.transition[..., None, :])).sum((1, 2, 3))
        + (fresh * _like(fresh, change.weight[..., None, :])).sum((1, 2))
    )
    return log(gain[:, 0, 0]), slope


def predicted(chain: Chain) -> Array:
    """The law of the state and previous sign given earlier slots: (slot, state, sign, lane)."""
    return _predict(_passes(chain, ends_of(chain)).before, chain, jnp.add)


def most_likely_states(chain: Chain) -> Array:
    """The Viterbi path (slot, lane): at each slot, the state that the best path goes through."""
    before, _, after = _passes(chain, ends_of(chain, jnp.maximum), jnp.maximum)
    return (_advance(before, chain, jnp.maximum) * after).max(2).argmax(1)
