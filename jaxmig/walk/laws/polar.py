"""`StepLaw`: a law whose distance and turn are independent, and which has no memory."""

import math
from abc import abstractmethod
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmig.errors import InputError
from jaxmig.walk.arrays import Values
from jaxmig.walk.laws.base import Hidden, Law, Motion, Steps, TurnForecast

_KNOTS, _REACH = 8193, 16.0  # of the table of a distance's CDF, even in its asinh
_ARCS = 1024  # turn densities are integrated over so many parts of a half circle


def _angles(n: int, like: Array) -> Array:
    """The middles of `n` equal arcs from 0 to π."""
    return (jnp.arange(n, dtype=like.dtype) + 0.5) * (math.pi / n)


class StepLaw(Law):
    """Independent laws of a distance r and of a turn θ that is symmetric about 0.

    A subclass is known by its `name` wherever a ``law=`` is taken. Its methods are pure JAX
    functions of `p`, a dict of the parameters, and broadcast `p` against their other arguments.
    """

    @abstractmethod
    def distance_log_density(self, p: Values, r: Array) -> Array:
        """The log density of r."""

    @abstractmethod
    def distance_cdf(self, p: Values, r: Array) -> Array:
        """The probability of a distance of at most r."""

    @abstractmethod
    def turn_density(self, p: Values, angle: Array, cosine: Array) -> Array:
        """The density on the circle at `angle` in [0, π], whose `cosine` is given too."""

    @abstractmethod
    def mean_length(self, p: Values) -> Array:
        """The mean of |r|."""

    @abstractmethod
    def sample(self, key: Array, p: Values) -> tuple[Array, Array]:
        """One distance and one turn for each element of the parameters, which share a shape."""

    def length_cdf(self, p: Values, length: Array) -> Array:
        """The probability that |r| is at most `length`."""
        below = self.distance_cdf(p, length)
        return below - self.distance_cdf(p, -length) if self.signed else below

    def mean_cosine(self, p: Values) -> Array:
        """The mean of cos θ, by the midpoint rule, which converges geometrically on a circle."""
        p = {name: value[..., None] for name, value in p.items()}
        like = next(iter(p.values()))
        angle = _angles(256, like).reshape((1,) * (like.ndim - 1) + (-1,))
        density = self.turn_density(p, angle, jnp.cos(angle))
        return (density * jnp.cos(angle)).sum(-1) / density.sum(-1)

    @property
    def _signs(self) -> tuple[int, ...]:
        return (1, -1) if self.signed else (1,)

    def log_densities(self, p: Values, steps: Steps) -> list[Array]:
        return [self.distance_log_density(p, sign * steps.length) for sign in self._signs]

    def moving(self, p: Values, steps: Steps, densities: list[Array], polarity: bool) -> Array:
        ways = [(steps.angle, steps.cosine), (math.pi - steps.angle, -steps.cosine)]
        turns = [
            jnp.where(steps.turned, self.turn_density(p, *way), 1) for way in ways[: len(densities)]
        ]
        if polarity:
            # p = g(s ρ) w(φ + π [s ≠ s before])
            rows = [[densities[s] * turns[s != before] for s in (0, 1)] for before in (0, 1)]
            return jnp.stack([jnp.stack(row, axis=2) for row in rows], axis=2)
        # p = g(ρ) w(φ) + g(−ρ) w(φ + π)
        return reduce(jnp.add, map(jnp.multiply, densities, turns, strict=True))[:, :, None, None]

    def resting(self, p: Values, steps: Steps) -> Array:
        return steps.by_slot(self.length_cdf(p, steps.resolution))

    def within(self, p: Values, steps: Steps, limit: Array) -> Array:
        return self.length_cdf(p, limit)

    def turn_forecast(self, p: Values, steps: Steps, turn: Array, polarity: bool) -> TurnForecast:
        middle = _angles(_ARCS, turn)[:, None, None]
        density = self.turn_density(p, middle, jnp.cos(middle))
        density = jnp.broadcast_to(density, (_ARCS, next(iter(p.values())).shape[1], 1))[:, :, 0]
        table = jnp.pad(density.cumsum(0) / density.sum(0), ((1, 0), (0, 0)))

        def share_within(angle: Array) -> Array:
            place = angle[:, 0] * (_ARCS / math.pi)
            arc = jnp.minimum(place.astype(int), _ARCS - 1)
            found = table[arc] + (place - arc)[..., None] * (table[arc + 1] - table[arc])
            return found.swapaxes(1, 2)

        ways = share_within(jnp.abs(turn)), 1 - share_within(math.pi - jnp.abs(turn))
        signs = range(len(self._signs))
        rows = [[ways[s ^ before] for s in signs] for before in range(1 + polarity)]
        within = jnp.stack([jnp.stack(row, axis=2) for row in rows], axis=2)
        below = (1 + jnp.sign(turn)[:, :, None, None] * within) / 2
        return TurnForecast(jnp.stack(self.log_densities(p, steps), 2), below)

    def motion(self, p: Values, hidden: Hidden) -> Motion:
        length, persistence = self.mean_length(p), self.mean_cosine(p)
        if self.signed:
            mean_sign = 1 - 2 * self.distance_cdf(p, jnp.zeros_like(length))
            persistence *= mean_sign**2 if hidden.polarity else mean_sign
        return Motion(length, persistence)

    def component_cdfs(self, p: Values, x: Array, hidden: Hidden) -> Array:
        wide = {name: value[None, :, None, None] for name, value in p.items()}
        angle = _angles(720, x)[None, None, None]
        turn = self.turn_density(wide, angle, jnp.cos(angle))
        factor = jnp.concatenate([jnp.cos(angle), jnp.sin(angle), -jnp.cos(angle), -jnp.sin(angle)])
        distance = x[None, None, :, None] / factor
        # A table stands in for the CDF, which would take many seconds at all these distances.
        unit = self.mean_length(p).min() / 100
        knots = unit * jnp.sinh(jnp.linspace(-_REACH, _REACH, _KNOTS, dtype=x.dtype))
        knots = (knots if self.signed else jnp.maximum(knots, 0))[None, None, None]
        table = self.distance_cdf(wide, knots)[0, :, 0]
        place = (jnp.arcsinh(distance[:, 0] / unit) + _REACH) * ((_KNOTS - 1) / (2 * _REACH))
        knot = jnp.clip(place.astype(int), 0, _KNOTS - 2)
        low, high = table[:, knot], table[:, knot + 1]
        below = (low + jnp.clip(place - knot, 0, 1)[None] * (high - low)).swapaxes(0, 1)
        cdf = (jnp.where(factor > 0, below, 1 - below) * turn).sum(-1) / turn.sum(-1)
        along = cdf[0]
        if hidden.polarity:
            before = hidden.weight[:, None] * hidden.transition / hidden.weight[None]
            # After a backward step, a polarity points against the displacement.
            backward = self.distance_cdf(p, jnp.zeros(len(before), x.dtype))
            along += (backward[:, None] * before).sum(0)[:, None] * (cdf[2] - cdf[0])
        return jnp.stack([along, (cdf[1] + cdf[3]) / 2])

    def draw(self, key: Array, p: Values, start: Array, polarity: bool) -> tuple[Array, Array]:
        distance, turn = self.sample(key, p)
        reverses = distance < 0
        if polarity:
            reverses ^= jnp.roll(reverses, 1)
        turn = jnp.where(reverses, turn, turn + math.pi) % (2 * math.pi) - math.pi
        return jnp.abs(distance), turn

    def check_normalised(self, p: Values) -> None:
        with jax.enable_x64():
            totals = np.asarray(_totals(self, p))
        faults = (
            "turn_density must integrate to 1 over the circle",
            "distance_cdf must rise to 1",
            "distance_log_density must be the log of the slope of distance_cdf",
        )
        for fault, total in zip(faults, totals, strict=True):
            if not np.allclose(total, 1, atol=0.005):
                raise InputError(f"the {self.name} law cannot be compared with others: its {fault}")

    def fingerprint(self) -> list[object]:
        with jax.enable_x64():
            p = {each.name: jnp.linspace(*each.typical, 3) for each in self.parameters}
            at = jnp.array([0.3, 1.1, 2.3])
            probes = [self.distance_log_density(p, at), self.distance_cdf(p, at)]
            probes += [self.mean_length(p), self.turn_density(p, at, jnp.cos(at))]
            probes += self.sample(jax.random.key(0), p)
        values = " ".join(f"{value:.5g}" for value in np.hstack(probes))
        return [repr(self.parameters), self.signed, values]


@partial(jax.jit, static_argnums=0)
def _totals(law: StepLaw, values: Values) -> Array:
    """Three numbers for each state that are 1 in a proper law."""
    p = {name: value[None] for name, value in values.items()}
    angle = (jnp.arange(4096)[:, None] + 0.5) * (math.pi / 4096)
    turns = 2 * math.pi * law.turn_density(p, angle, jnp.cos(angle)).mean(0)
    r = law.mean_length(p)
    below, above, all_ = law.length_cdf(p, r * jnp.array([[1 - 1e-7], [1 + 1e-7], [1e12]]))
    density = sum(jnp.exp(law.distance_log_density(p, s * r)) for s in (1, -1)[: 1 + law.signed])
    # The constant passes a state that has next to no density at its mean.
    ratio = ((2 * r * density)[0] + 1e-4) / ((above - below) / 1e-7 + 1e-4)
    return jnp.stack(jnp.broadcast_arrays(turns, all_, ratio))
