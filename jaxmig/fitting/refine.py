"""Gradient refinement in a box: BFGS on the coordinates that no bound holds.

The line search is folded into the one loop, so the objective is compiled once, and starts that
run side by side never wait for each other's backtracking.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmig.fitting.space import Box
from jaxmig.walk.arrays import Numbers

TOLERANCE = 1e-11
_LONGEST_MOVE = 1.5
_SUFFICIENT_DECREASE = 1e-4
# A start gives up when it trails by this many times what it can still hope to gain. On public
# tracks, a tenth of it loses optima that lie beyond a plateau.
_HOPELESS = 10_000


class Refined(NamedTuple):
    position: Numbers
    value: Numbers
    inverse_hessian: Numbers  # the BFGS estimate: a warm start for a nearby problem
    converged: Numbers
    evaluations: Numbers


class _State(NamedTuple):
    position: Array
    value: Array
    gradient: Array
    inverse_hessian: Array
    free: Array
    direction: Array
    remaining: Array  # how far the objective is thought to be above its minimum


def _times(matrix: Array, vector: Array) -> Array:
    return (matrix * vector[None]).sum(1)


def _updated(inverse: Array, moved: Array, change: Array) -> Array:
    """The BFGS update. Where the objective curves downward, lengthen the move instead."""
    curvature, mapped = (moved * change).sum(), _times(inverse, change)
    usable = curvature > 1e-10 * jnp.sqrt((moved**2).sum() * (change**2).sum())
    curvature = jnp.where(usable, curvature, 1)
    part = (1 + (change * mapped).sum() / curvature) / 2 * moved - mapped
    update = (jnp.outer(part, moved) + jnp.outer(moved, part)) / curvature
    return jnp.where(usable, inverse + update, inverse * jnp.where(moved.any(), 1.5, 1))


def _arrive(position: Array, value: Array, gradient: Array, inverse: Array, box: Box) -> _State:
    # A coordinate that is pushed against a bound nearby moves by itself. Otherwise the others
    # would follow a move that it cannot make (Bertsekas, 1982).
    alone = jnp.clip(position - jnp.diag(inverse) * gradient, *box)
    free = ~(((alone == box.lower) | (alone == box.upper)) & (jnp.abs(alone - position) < 1e-2))
    downhill = jnp.where(free, -gradient, 0)
    direction = jnp.where(free, _times(inverse, downhill), alone - position)
    remaining = jnp.maximum(-(gradient * direction).sum() / 2, jnp.abs(downhill).max() ** 2 / 100)
    direction *= jnp.minimum(1, _LONGEST_MOVE / jnp.abs(direction).max())
    return _State(position, value, gradient, inverse, free, direction, remaining)


def refine(
    objective: Callable[[Array], Array],
    start: Array,
    inverse_hessian: Array,
    box: Box,
    tolerance: float | Array = TOLERANCE,
    to_beat: float | Array = jnp.inf,
    max_evaluations: int | Array = 1000,
) -> Refined:
    """Descend from `start` (size,) until the objective is within `tolerance` of a local minimum.

    The objective should be of order one, such as a mean per step. `inverse_hessian` (size, size)
    is any positive definite guess. A coordinate whose two bounds are equal is held fixed.
    A descent that is settling well above the value `to_beat` stops early, unconverged.
    """

    def attempt(carry: tuple[_State, Array, Array]) -> tuple[_State, Array, Array]:
        state, step, evaluations = carry
        trial = jnp.clip(state.position + step * state.direction, *box)
        value, gradient = jax.value_and_grad(objective)(trial)
        moved = trial - state.position
        slope = jnp.minimum((state.gradient * moved).sum(), 0)
        accepted = (value < state.value + _SUFFICIENT_DECREASE * slope) & jnp.isfinite(
            gradient
        ).all()
        change = jnp.where(state.free, gradient - state.gradient, 0)
        inverse = _updated(state.inverse_hessian, jnp.where(state.free, moved, 0), change)
        arrived = _arrive(trial, value, gradient, inverse, box)
        # The minimum of the parabola through the two values and the slope.
        shorter = jnp.fmin(jnp.fmax(slope / (2 * (slope - (value - state.value))), 0.1), 0.5)
        state = jax.tree.map(lambda new, old: jnp.where(accepted, new, old), arrived, state)
        return state, jnp.where(accepted, 1, step * shorter), evaluations + 1

    def unfinished(carry: tuple[_State, Array, Array]) -> Array:
        state, step, evaluations = carry
        hopeless = state.value - to_beat > _HOPELESS * state.remaining
        return (
            (state.remaining > tolerance)
            & ~hopeless
            & (step > 1e-8)
            & (evaluations < max_evaluations)
        )

    zero, unknown = jnp.zeros_like(start), jnp.array(jnp.inf, start.dtype)
    first = _State(jnp.clip(start, *box), unknown, zero, inverse_hessian, zero > 0, zero, unknown)
    end, _, evaluations = lax.while_loop(
        unfinished, attempt, (first, jnp.ones_like(unknown), jnp.array(0))
    )
    # Rounding in the objective can end the line search just short of the tolerance.
    converged = end.remaining < 100 * tolerance
    return Refined(end.position, end.value, end.inverse_hessian, converged, evaluations)
