"""A step law with memory, under which a persistent random walk needs only one state."""

import math
from collections.abc import Sequence
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmig.walk.arrays import Values, log, over
from jaxmig.walk.laws.base import Hidden, Law, Motion, Steps, TurnForecast
from jaxmig.walk.parameters import Parameter, Signed

type Vector = Sequence[Array]  # by axis

# The simulation that gives the states' means: cells for each state, and frames.
_CELLS, _SETTLING, _KEPT, _BLUR = 512, 16, 48, 0.03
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


def _noise(nu: Array, tail: Array, angle: Array) -> Vector:
    """Student-t vectors whose radii have the tail probability exp(−`tail`)."""
    radius = jnp.sqrt(nu * jnp.expm1(2 * tail / nu))
    return [radius * jnp.cos(angle), radius * jnp.sin(angle)]


def _advance(p: Values, earlier: list[Vector], is_first: Array, noise: Vector) -> list[Vector]:
    """The last three steps after one more."""
    earlier = jax.tree.map(lambda part: jnp.where(is_first, 0, part), earlier)
    centre, variance = _forecast(p, earlier, is_first)
    step = [c + jnp.sqrt(variance) * e for c, e in zip(centre, noise, strict=True)]
    # As in the likelihood, a first step stands in for those before it.
    older = [jax.tree.map(lambda a, b: jnp.where(is_first, a, b), step, v) for v in earlier[:2]]
    return [step, *older]


@cache
def _fixed_draws(n_states: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tails and angles (frame, 1, cell), even in each frame, and Gumbel (frame, state, 1, cell)."""
    rng, frames = np.random.default_rng(0), _SETTLING + _KEPT
    order = rng.permuted(np.tile(np.arange(_CELLS), (frames, 1, 1)), axis=2)
    golden = order * (math.sqrt(5) - 1) / 2 + rng.random((frames, 1, 1))
    gumbel = rng.gumbel(size=(frames, n_states, 1, _CELLS))
    return -np.log((order + 0.5) / _CELLS), 2 * math.pi * (golden % 1), gumbel


def _sample(p: Values, hidden: Hidden) -> tuple[Array, Array, Array]:
    """Length, Δx∥ and Δy⊥ (frame, state, cell) of typical steps in each state.

    Each state has cells of its own. In every frame they take over the past of a cell in the state
    that they came from. That choice is slightly blurred, so the sample is smooth in the walk.
    """
    n, dtype = len(hidden.weight), p["spread"].dtype
    tail, angle, gumbel = (jnp.asarray(part, dtype) for part in _fixed_draws(n))
    flow = jnp.log(hidden.weight[:, None] * hidden.transition + 1e-30 * jnp.eye(n) + 1e-36)
    wide = {name: value[:, None] for name, value in p.items()}

    def frame(earlier: list[Vector], now: tuple) -> tuple[list[Vector], tuple[Vector, Vector]]:
        is_first, noise, luck = now
        came_from = jax.nn.softmax((flow[..., None].astype(dtype) + luck) / _BLUR, axis=0)
        earlier = jax.tree.map(lambda part: over(came_from * part[:, None], 0)[0], earlier)
        later = _advance(wide, earlier, is_first, noise)
        return later, (later[0], earlier[0])

    nothing: list[Vector] = [[jnp.zeros((n, _CELLS), dtype)] * 2] * 3
    frames = jnp.arange(len(tail)) == 0, _noise(p["nu"][0], tail, angle), gumbel
    steps = lax.scan(frame, nothing, frames)[1]
    (x, y), (last_x, last_y) = jax.tree.map(lambda part: part[_SETTLING:], steps)
    last = jnp.sqrt(last_x**2 + last_y**2)
    along, across = x * last_x + y * last_y, y * last_x - x * last_y
    return jnp.sqrt(x * x + y * y), along / last, across / last


class Autoregressive(Law):
    """The displacement is Student-t about a blend of the last three.

    dₜ ~ t_ν(inertia · (dₜ₋₁ + lag_2 dₜ₋₂ + lag_3 dₜ₋₃) + drift, (spread² + growth² |dₜ₋₁|²) I).
    Only `inertia` and `spread` depend on the state. A step with none before it has the scale
    first_factor · spread.
    """

    name = "autoregressive"
    memory = 3
    motion_size = 8 * _CELLS * (_SETTLING + _KEPT)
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
        length, along, _ = _sample(p, hidden)
        return Motion(length.mean((0, 2)), (along / length).mean((0, 2)))

    def component_cdfs(self, p: Values, x: Array, hidden: Hidden) -> Array:
        components = jnp.stack(_sample(p, hidden)[1:])
        return (components[..., None] <= x[None, None, None, None]).mean((1, 3), dtype=x.dtype)

    def draw(self, key: Array, p: Values, start: Array, polarity: bool) -> tuple[Array, Array]:
        tail, angle = jax.random.uniform(key, (2, *start.shape), p["spread"].dtype)

        def step(earlier: list[Vector], now: tuple) -> tuple[list[Vector], Vector]:
            own, is_first, noise = now
            later = _advance(own, earlier, is_first, noise)
            return later, later[0]

        nothing: list[Vector] = [[jnp.zeros((), tail.dtype)] * 2] * 3
        noise = _noise(p["nu"], -jnp.log1p(-tail), 2 * math.pi * angle)
        x, y = lax.scan(step, nothing, (p, start, noise))[1]
        return jnp.hypot(x, y), jnp.arctan2(y, x)
