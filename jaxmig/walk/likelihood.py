"""The exact likelihood of steps under a walk, and the hidden states that it implies.

Every function is a pure kernel. The walk's lengths are in the unit of the lanes. A `factor`
(track,) multiplies all lengths of the walk in each cell; `cells` integrates it out.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmig.batch import map_carried
from jaxmig.plan import plan
from jaxmig.walk import recursion
from jaxmig.walk.arrays import Numbers, Values, log, namespace, over
from jaxmig.walk.lanes import EMPTY, LENGTH_AND_TURN, LENGTH_ONLY, MISLINKED, ZERO, Lanes
from jaxmig.walk.laws import Steps
from jaxmig.walk.model import Walk
from jaxmig.walk.recursion import Chain, Ends

# A mislinked step has any direction, and a half-Cauchy length of this many median steps.
_OUTLIER_SCALE = 10.0
_MISLINKED_RATE = 1e-3  # a step that is mislinked for certain scores alike under every model


class Emission(NamedTuple):
    """The likelihood of each slot's step is ``(regular + outlier) * exp(offset)``."""

    regular: Array  # (slot, state, sign before, sign, lane)
    outlier: Array  # (slot, 1, 1, 1, lane)
    offset: Array  # (slot, lane)


class Smoothed(NamedTuple):
    """Probabilities for each step, given its whole track."""

    state: Numbers  # (slot, state, lane)
    outlier: Numbers  # (slot, lane)
    backward: Numbers  # (slot, lane); zero unless the heading is a polarity
    factor: Numbers  # `state` times the cell's factor, whose mean may depend on the state


def outlier_pdf(length: Numbers) -> Numbers:
    """The density of a mislinked step's length."""
    return 2 / (math.pi * _OUTLIER_SCALE) / (1 + (length / _OUTLIER_SCALE) ** 2)


def outlier_cdf(length: Numbers) -> Numbers:
    """The integral of `outlier_pdf`."""
    return 2 / math.pi * namespace(length).atan(length / _OUTLIER_SCALE)


def _outlier_density(lanes: Lanes) -> Array:
    length, zero = outlier_pdf(lanes.length), outlier_cdf(lanes.resolution)
    moved = jnp.where(lanes.kind == LENGTH_AND_TURN, length * (0.5 / math.pi), length)
    rate = jnp.where(lanes.kind == MISLINKED, _MISLINKED_RATE, lanes.outlier_rate)
    return rate * jnp.where(lanes.kind == ZERO, zero, moved)


def _predicted_values(walk: Walk, lanes: Lanes) -> Values:
    """The parameters that differ by step: each (slot, its own axes, lane)."""
    values = walk.parameters
    return {
        name: each.by_step(values[name], values[each.name], lanes.design[name], walk.n_states)
        for each in walk.kind.predictors
        for name in [each.target.name]
    }


def law_view(walk: Walk, lanes: Lanes, factor: Array | None = None) -> tuple[Values, Steps]:
    """The law's parameters at each step, and the steps as they would be in a cell of factor 1."""
    p = {name: value[None, :, None] for name, value in walk.by_state.items()}
    varying = {name: v for name, v in _predicted_values(walk, lanes).items() if name in p}
    p |= {name: value if value.ndim == 3 else value[:, None] for name, value in varying.items()}
    resolution, track = lanes.resolution[None, None, None], None
    if factor is not None:
        lanes = lanes.shrunk((1 / factor)[lanes.track])
        resolution, track = resolution / factor[None, None], lanes.track
    length, angle, cosine, turned, history = jax.tree.map(
        lambda array: array[:, None],
        (lanes.length, lanes.angle, lanes.cosine, lanes.kind == LENGTH_AND_TURN, lanes.history),
    )
    steps = Steps(length, angle, cosine, turned, history, resolution, track)
    if varying:
        steps = steps._replace(resolution=steps.by_slot(resolution), track=None)
    return p, steps


def emission(walk: Walk, lanes: Lanes, factor: Array | None = None) -> Emission:
    """The likelihood of every step in every state."""
    law, (p, steps), kind = walk.law, law_view(walk, lanes, factor), lanes.kind[:, None]
    moved, regular_rate = kind >= LENGTH_ONLY, 1 - lanes.outlier_rate
    at_rest = regular_rate * law.resting(p, steps)
    if factor is not None:
        regular_rate *= (1 / factor)[lanes.track][:, None]

    def largest() -> Array:
        likeliest = over(reduce(jnp.maximum, law.log_densities(p, steps)), 1, add=jnp.maximum)
        return lax.stop_gradient(jnp.where(moved, likeliest, 0))

    # The outlier law keeps every slot's likelihood representable. Without it, a jump far beyond
    # all states would underflow, so the likeliest state's length is factored out.
    offset = lax.cond(lanes.outlier_rate == 0, largest, lambda: jnp.zeros_like(steps.length))
    densities = [regular_rate * jnp.exp(each - offset) for each in law.log_densities(p, steps)]
    step = law.moving(p, steps, densities, walk.kind.polarity)
    per_sign = 1 / step.shape[3]
    unmoved = jnp.where(kind == ZERO, at_rest, kind != MISLINKED)[:, :, None, None] * per_sign
    # A step that no state can make still needs a likelihood whose reciprocal is finite.
    least = jnp.finfo(lanes.length.dtype).tiny ** 0.8
    regular = jnp.where(moved[:, :, None, None], step, unmoved) + least
    outlier = jnp.where(lanes.kind == EMPTY, 0, _outlier_density(lanes)) * per_sign
    return Emission(regular, outlier[:, None, None, None], offset[:, 0])


def _switching(walk: Walk, lanes: Lanes) -> tuple[Array, Array]:
    """The `weight` and `transition` of a `Chain`."""
    rule, n, varying = walk.kind.rule, walk.n_states, _predicted_values(walk, lanes)
    constant = {block.name: walk.parameters[block.name] for block in rule.parameters}
    varying = {name: value for name, value in varying.items() if name in constant}

    def at(own: Values) -> tuple[Array, Array]:
        return rule.weight(constant | own, n), rule.transition(constant | own, n)

    if varying:
        return jax.vmap(jax.vmap(at, -1, -1))(varying)
    return jax.tree.map(lambda array: array.astype(lanes.length.dtype)[..., None], at({}))


def chain_of(walk: Walk, lanes: Lanes, parts: Emission) -> Chain:
    """The arrays that the recursions see."""
    # A state that can never be entered again would give 0/0 once its message underflows.
    leak, (weight, transition) = jnp.finfo(lanes.length.dtype).tiny ** 0.4, _switching(walk, lanes)
    return Chain(parts.regular + parts.outlier, lanes.start, weight + leak, transition + leak)


def _needs_recursion(walk: Walk) -> bool:
    return walk.kind.polarity or (walk.kind.rule.persists and walk.n_states > 1)


def _log_terms(walk: Walk, chain: Chain, ends: Ends | None = None, linked: bool = True) -> Array:
    if _needs_recursion(walk):
        return recursion.log_terms(chain, ends or recursion.ends_of(chain, linked=linked))
    weight = chain.weight.reshape(-1, *chain.weight.shape[-2:])
    return log(over(chain.emission[:, :, 0, 0] * weight, 1)[:, 0])


def _slot_terms(
    walk: Walk, factor: Array | None, lanes: Lanes, ends: Ends | None, linked: bool = True
) -> Array:
    """The weighted log-likelihood of each slot: (slot, lane)."""
    parts = emission(walk, lanes, factor)
    terms = _log_terms(walk, chain_of(walk, lanes, parts), ends, linked)
    # The selection keeps this arithmetic out of the sum that follows, where a CPU runs it slowly.
    return jnp.where(lanes.weight != 0, lanes.weight * (terms + parts.offset), 0)


@jax.custom_jvp
def _block_total(
    parameters: Values, factor: Array | None, walk: Walk, block: Lanes, ends: Ends | None
) -> Array:
    return _slot_terms(Walk.of(walk.kind, parameters), factor, block, ends).sum()


@_block_total.defjvp
def _block_total_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # Taking the gradient while the block is in the cache leaves nothing else to store.
    value, gradient = jax.value_and_grad(_block_total.fun, (0, 1))(*primals)
    products = jax.tree.map(lambda slope, change: (slope * change).sum(), gradient, tangents[:2])
    return value, jax.tree.reduce(jnp.add, products)


def _needs_blocks(lanes: Lanes) -> bool:
    return lanes.kind.size > plan().most_unblocked_slots


def _map_blocks(function: Callable[..., Array], lanes: Lanes, *others: Ends | None) -> Array:
    """Stack `function` of each block of `lanes`, and of `others`, whose last axis is the lane."""
    width = plan().block_lanes

    def block(i: Array | int) -> tuple:
        def cut(array: Array) -> Array:
            return lax.dynamic_slice_in_dim(array, i * width, width, -1)

        return lanes.map_slots(cut), *jax.tree.map(cut, others)

    return map_carried(lambda now: function(*now), block, lanes.kind.shape[1] // width)


def _joined(blocks: Array) -> Array:
    return jnp.moveaxis(blocks, 0, -2).reshape(*blocks.shape[1:-1], -1)


def _ends_by_block(walk: Walk, factor: Array | None, lanes: Lanes) -> Ends | None:
    walk, factor = lax.stop_gradient((walk, factor))  # `log_terms` accounts for the ends

    def matrices(block: Lanes) -> Array:
        return recursion.lane_matrices(chain_of(walk, block, emission(walk, block, factor)))

    if not _needs_recursion(walk):
        return None
    return recursion.link(_joined(_map_blocks(matrices, lanes)), walk.n_states)


def total_log_likelihood(
    walk: Walk, lanes: Lanes, factor: Array | None = None, linked: bool = True
) -> Array:
    """The log-likelihood of all tracks, each counted by its weight in `lanes`.

    Without `linked`, every lane must begin with a start.
    """
    if not _needs_blocks(lanes):
        return _slot_terms(walk, factor, lanes, None, linked).sum()
    ends = _ends_by_block(walk, factor, lanes)
    return _map_blocks(partial(_block_total, walk.parameters, factor, walk), lanes, ends).sum()


def track_log_likelihood(
    walk: Walk, lanes: Lanes, n_tracks: int, factor: Array | None = None
) -> Array:
    """The weighted log-likelihood of each track, filled up with zeros to (n_tracks,)."""
    of = partial(_slot_terms, walk, factor)
    if _needs_blocks(lanes):
        ends = _ends_by_block(walk, factor, lanes)
        terms = _joined(_map_blocks(jax.checkpoint(of), lanes, ends))
    else:
        terms = of(lanes, None)
    return jax.ops.segment_sum(terms.ravel(), lanes.track.ravel(), n_tracks)


def smoothed(walk: Walk, lanes: Lanes, factor: Array | None = None) -> Smoothed:
    """Smoothed probabilities of each step's state, of its being mislinked, and of its sign."""
    parts = emission(walk, lanes, factor)
    chain = chain_of(walk, lanes, parts)
    # The likelihood is linear in each emission, so value × slope is that term's share of it.
    slope = jax.grad(lambda b: _log_terms(walk, chain._replace(emission=b)).sum())(chain.emission)
    share = slope * chain.emission
    outlier = (slope * parts.outlier).sum((1, 2, 3))
    state, backward = share.sum((2, 3)), share[:, :, :, 1:].sum((1, 2, 3))
    scaled = state if factor is None else state * factor[lanes.track][:, None]
    return Smoothed(state, outlier, backward, scaled)


def expected_switches(walk: Walk, lanes: Lanes, factor: Array | None = None) -> Array:
    """The expected switches (slot, lane) since the step before, given the whole track."""
    chain = chain_of(walk, lanes, emission(walk, lanes, factor))

    # A path's probability has a factor for each switch, so scaling those counts them.
    def terms(transition: Array) -> Array:
        changed = chain._replace(transition=transition)
        return recursion.log_terms(changed, recursion.ends_of(chain))

    stays = jnp.eye(walk.n_states, dtype=bool)[..., None]
    each = jax.jvp(terms, (chain.transition,), (jnp.where(stays, 0, chain.transition),))[1]
    # Those in a gap count toward the step that ends it.
    stream, seen = each.T.ravel(), (lanes.kind != EMPTY).T.ravel()
    step = seen.cumsum() - seen
    return jax.ops.segment_sum(stream, step, len(step))[step].reshape(each.T.shape).T


def viterbi(walk: Walk, lanes: Lanes, factor: Array | None = None) -> Array:
    """The most likely sequence of states (slot, lane), counted from 0."""
    return recursion.most_likely_states(chain_of(walk, lanes, emission(walk, lanes, factor)))


def predicted(walk: Walk, lanes: Lanes, factor: Array | None = None) -> Array:
    """The law of the state and previous sign given earlier steps: (slot, state, sign, lane)."""
    return recursion.predicted(chain_of(walk, lanes, emission(walk, lanes, factor)))
