"""A step law with memory, under which a persistent random walk needs only one state."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmig.walk.arrays import Values, log
from jaxmig.walk.laws.base import Hidden, Law, Motion, Steps, TurnForecast
from jaxmig.walk.parameters import Parameter, Signed

type Vector = Sequence[Array]  # by axis

# The simulation that gives the states' means: cells for each state, and frames.
_CELLS, _WINDOW, _KEPT = 512, 12, 24
_LEAVING = np.array([0, 0.05, 0.15, 0.35, 0.6])  # the chances of a switch in its paths
_ANGLES = 128  # of the integrals over a circle


def _squared(vector: Vector) -> Array:
    return vector[0] ** 2 + vector[1] ** 2


def _forecast(p: Values, earlier: Sequence[Vector], is_first: Array) -> tuple[Vector, Array]:
    """The centre and the squared scale of a step, given the three before it."""
    centre = [
        p["inertia"] * (one + p["lag_2"] * two + p["lag_3"] * three) + p[drift]
        for one, two, three, drift in zip(*earlier, ("drift_x", "drift_y"), strict=True)
    ]
    later = p["spread"] ** 2 + p["growth"] ** 2 * _squared(earlier[0])
    return centre, jnp.where(is_first, (p["first_factor"] * p["spread"]) ** 2, later)


def _log_t(distance_squared: Array, variance: Array, nu: Array) -> Array:
    """The log density of a Student-t vector in the plane."""
    return -log(2 * math.pi * variance) - (nu / 2 + 1) * log(1 + distance_squared / (nu * variance))


def _run(p: Values, start: Array, tail: Array, direction: Vector) -> Vector:
    """Steps in order along the first axis. Noise of the radial tail probability exp(−`tail`)."""
    radius = jnp.sqrt(p["nu"] * jnp.expm1(2 * tail / p["nu"]))

    def advance(earlier: Sequence[Vector], now: tuple) -> tuple[Sequence[Vector], Vector]:
        own, is_first, noise = now
        earlier = jax.tree.map(lambda part: jnp.where(is_first, 0, part), earlier)
        centre, variance = _forecast(own, earlier, is_first)
        step = [c + jnp.sqrt(variance) * e for c, e in zip(centre, noise, strict=True)]
        # As in the likelihood, a first step stands in for those before it.
        older = [jax.tree.map(lambda a, b: jnp.where(is_first, a, b), step, v) for v in earlier[:2]]
        return [step, *older], step

    nothing: Sequence[Vector] = [[jnp.zeros_like(radius[0])] * 2] * 3
    return lax.scan(advance, nothing, (p, start, [radius * part for part in direction]))[1]


class _Paths(NamedTuple):
    """Fixed draws, each (frame, cell), from which the means of any walk are estimated."""

    state: np.ndarray
    log_chance: np.ndarray  # of the `_WINDOW` switches and stays that lead to each kept frame
    tail: np.ndarray
    angle: np.ndarray


@cache
def _paths(n_states: int) -> _Paths:
    """Paths that stay for very different times, with noise that is spread evenly in each frame."""
    rng, cell = np.random.default_rng(0), np.arange(_CELLS * n_states)
    order = rng.permuted(np.tile(cell, (_WINDOW + _KEPT, 1)), axis=1)
    golden = order * (math.sqrt(5) - 1) / 2 + rng.random((len(order), 1))
    others = max(n_states - 1, 1)
    leaves = rng.random(order.shape) < _LEAVING[cell // n_states % len(_LEAVING)]
    state = (cell + (leaves * rng.integers(1, others + 1, order.shape)).cumsum(0)) % n_states
    so_far = leaves.cumsum(0)
    switches = (so_far[_WINDOW:] - so_far[:-_WINDOW])[..., None]
    chance = ((_LEAVING / others) ** switches * (1 - _LEAVING) ** (_WINDOW - switches)).mean(-1)
    log_chance = np.log(chance) * (n_states > 1)
    return _Paths(state, log_chance, -np.log((order + 0.5) / len(cell)), 2 * math.pi * golden)


class _Sample(NamedTuple):
    """Steps (frame, cell) of a walk."""

    length: Array
    along: Array
    across: Array
    share: Array  # (state, frame, cell), of each step in the mean of each state


def _sample(p: Values, hidden: Hidden) -> _Sample:
    """The paths are fixed and then weighted by their chance, so the sample is smooth in the walk."""
    n, dtype = len(hidden.weight), p["spread"].dtype
    state, log_chance, tail, angle = _paths(n)
    direction = [jnp.asarray(part, dtype) for part in (np.cos(angle), np.sin(angle))]
    own = {name: jnp.asarray(value)[state] for name, value in p.items()}
    x, y = _run(own, jnp.arange(len(state)) == 0, jnp.asarray(tail, dtype), direction)
    x, y = x[_WINDOW - 1 :], y[_WINDOW - 1 :]
    length = jnp.sqrt(x * x + y * y)
    along, across = x[1:] * x[:-1] + y[1:] * y[:-1], y[1:] * x[:-1] - x[1:] * y[:-1]
    so_far = jnp.log(hidden.transition + 1e-20)[np.roll(state, 1, 0), state].cumsum(0)
    log_ratio = so_far[_WINDOW:] - so_far[:-_WINDOW] - jnp.asarray(log_chance, dtype)
    log_ratio += jnp.log(hidden.weight + 1e-20)[state[:-_WINDOW]]
    is_in = state[None, _WINDOW:] == np.arange(n)[:, None, None]
    share = jax.nn.softmax(jnp.where(is_in, log_ratio[None], -jnp.inf), axis=(1, 2))
    return _Sample(length[1:], along / length[:-1], across / length[:-1], share)


class Autoregressive(Law):
    """The displacement is Student-t about a blend of the last three.

    dₜ ~ t_ν(inertia · (dₜ₋₁ + lag_2 dₜ₋₂ + lag_3 dₜ₋₃) + drift, (spread² + growth² |dₜ₋₁|²) I).
    Only `inertia` and `spread` depend on the state. A step with none before it has the scale
    first_factor · spread.
    """

    name = "autoregressive"
    memory = 3
    motion_size = 8 * _CELLS * (_WINDOW + _KEPT)
    parameters = (
        Signed("inertia", -1.0, 1.5, (0.0, 0.8), offset=1.0),
        Parameter("spread", 0.005, 1e4, (0.2, 0.8), is_length=True, is_spread=True),
        Signed("lag_2", -3.0, 3.0, (-0.2, 0.4), offset=1.0, shared=True, default=0.0),
        Signed("lag_3", -3.0, 3.0, (-0.1, 0.2), offset=1.0, shared=True, default=0.0),
        Parameter("growth", 0.0, 1.5, (0.1, 0.4), offset=0.5, shared=True, default=0.0),
        Parameter("nu", 2.0, 200.0, (4.0, 30.0), shared=True, default=200.0),
        Parameter("first_factor", 0.1, 30.0, (1.0, 2.0), shared=True, default=1.0),
        Signed("drift_x", -10.0, 10.0, (-0.01, 0.01), True, offset=0.5, shared=True, default=0.0),
        Signed("drift_y", -10.0, 10.0, (-0.01, 0.01), True, offset=0.5, shared=True, default=0.0),
    )

    @staticmethod
    def _ahead(p: Values, steps: Steps) -> tuple[Vector, Array]:
        return _forecast(p, steps.history.vectors[1:], steps.history.is_first)

    def log_densities(self, p: Values, steps: Steps) -> list[Array]:
        centre, variance = self._ahead(p, steps)
        miss = [own - c for own, c in zip(steps.history.vectors[0], centre, strict=True)]
        return [_log_t(_squared(miss), variance, p["nu"])]

    def moving(self, p: Values, steps: Steps, densities: list[Array], polarity: bool) -> Array:
        # The plane's measure is length · d(length) · d(turn). Where the other laws leave out a
        # direction as uniform, this one is scored against that.
        measure = jnp.where(steps.turned, steps.length, 2 * math.pi * steps.length)
        return (densities[0] * measure)[:, :, None, None]

    def resting(self, p: Values, steps: Steps) -> Array:
        # The disc's area times the density at 0, widened by the disc. That is exact for a small
        # disc, and tends to 1 for a large one.
        (centre, variance), disc = self._ahead(p, steps), steps.by_slot(steps.resolution**2)
        return math.pi * disc * jnp.exp(_log_t(_squared(centre), variance + disc / 2, p["nu"]))

    def within(self, p: Values, steps: Steps, limit: Array) -> Array:
        centre, variance = self._ahead(p, steps)
        offset = jnp.sqrt(_squared(centre))

        def add(i: Array, total: Array) -> Array:
            # Green's theorem: the radial CDF about the centre, over the angle that the rim sweeps.
            overlap = limit * offset * jnp.cos((i + 0.5) * (math.pi / _ANGLES))
            squared = limit**2 + offset**2 - 2 * overlap
            inside = 1 - jnp.exp(-p["nu"] / 2 * log(1 + squared / (p["nu"] * variance)))
            return total + inside * (limit**2 - overlap) / squared

        return jnp.clip(lax.fori_loop(0, _ANGLES, add, jnp.zeros_like(variance)) / _ANGLES, 0, 1)

    def turn_forecast(self, p: Values, steps: Steps, turn: Array, polarity: bool) -> TurnForecast:
        centre, variance = self._ahead(p, steps)
        offset, length, (x, y) = jnp.sqrt(_squared(centre)), steps.length, steps.history.vectors[0]
        bearing = jnp.arctan2(y, x) - jnp.arctan2(centre[1], centre[0])
        nearest = _log_t((length - offset) ** 2, variance, p["nu"])

        def arc(span: Array) -> Array:
            """The integral over the turns from the observed one to `span` beyond it."""

            def add(i: Array, total: Array) -> Array:
                overlap = length * offset * jnp.cos(bearing + span * (i + 0.5) / _ANGLES)
                squared = length**2 + offset**2 - 2 * overlap
                return total + jnp.exp(_log_t(squared, variance, p["nu"]) - nearest)

            return lax.fori_loop(0, _ANGLES, add, jnp.zeros_like(variance)) * abs(span) / _ANGLES

        below, above = arc(-math.pi - turn), arc(math.pi - turn)
        log_density = jnp.log(length * (below + above)) + nearest
        return TurnForecast(log_density[:, :, None], (below / (below + above))[:, :, None, None])

    def motion(self, p: Values, hidden: Hidden) -> Motion:
        length, along, _, share = _sample(p, hidden)
        return Motion(*((share * each[None]).sum((1, 2)) for each in (length, along / length)))

    def component_cdfs(self, p: Values, x: Array, hidden: Hidden) -> Array:
        _, along, across, share = _sample(p, hidden)
        below = jnp.stack([along, across])[..., None] <= x[None, None, None]
        return jnp.einsum("kfc,afcx->akx", share, below.astype(x.dtype))

    def draw(self, key: Array, p: Values, start: Array, polarity: bool) -> tuple[Array, Array]:
        tail, angle = jax.random.uniform(key, (2, *start.shape), p["spread"].dtype)
        angle *= 2 * math.pi
        x, y = _run(p, start, -jnp.log1p(-tail), [jnp.cos(angle), jnp.sin(angle)])
        return jnp.hypot(x, y), jnp.arctan2(y, x)
