"""Simulated annealing in a box: Gaussian proposals, Metropolis acceptance, geometric cooling."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmig.fitting.space import Box
from jaxmig.walk.arrays import Numbers

_FIRST_STEP = 0.2
_ACCEPTANCE = 0.25


class Noise(NamedTuple):
    """The randomness of one chain. Drawing it on the host saves compiling a generator."""

    proposal: Numbers  # (iteration, coordinate), standard normal
    slack: Numbers  # (iteration,), the rise in the objective that is still accepted


class Annealed(NamedTuple):
    position: Numbers  # the best that the chain visited
    value: Array
    trace: Array  # (iteration,), the value where the chain stood


class _State(NamedTuple):
    position: Array
    value: Array
    step: Array
    best_position: Array
    best_value: Array


def draw_noise(
    rng: np.random.Generator, chains: int, iterations: int, size: int, hot: float, cold: float
) -> Noise:
    """Noise for `chains` chains that cool from `hot` to `cold`, in the objective's unit."""
    proposal = rng.standard_normal((chains, iterations, size), np.float32)
    proposal[:, 0] = 0  # the first iteration evaluates the start
    temperature = np.geomspace(hot, cold, iterations, dtype=np.float32)
    # Accepting a rise Δ with probability exp(−Δ/T) is accepting it when Δ < T · Exponential(1).
    slack = temperature * rng.standard_exponential((chains, iterations), np.float32)
    return Noise(proposal, slack)


def anneal(objective: Callable[[Array], Array], start: Array, box: Box, noise: Noise) -> Annealed:
    """Run one chain downhill on `objective`. The proposals' width adapts to the acceptance rate."""

    def move(state: _State, draw: Noise) -> tuple[_State, Array]:
        proposal = jnp.clip(state.position + state.step * draw.proposal, *box)
        value = objective(proposal)
        accepted, best = value < state.value + draw.slack, value < state.best_value  # NaN: neither
        state = _State(
            jnp.where(accepted, proposal, state.position),
            jnp.where(accepted, value, state.value),
            jnp.minimum(
                state.step * jnp.where(accepted, 1.2 ** (1 - _ACCEPTANCE), 1.2**-_ACCEPTANCE), 1
            ),
            jnp.where(best, proposal, state.best_position),
            jnp.where(best, value, state.best_value),
        )
        return state, state.value

    unknown, step = jnp.array(jnp.inf, start.dtype), jnp.array(_FIRST_STEP, start.dtype)
    end, trace = lax.scan(move, _State(start, unknown, step, start, unknown), noise)
    return Annealed(end.best_position, end.best_value, trace)
