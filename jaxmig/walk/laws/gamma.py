"""The step law of animal movement."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy import special

from jaxmig.walk.arrays import Values, log
from jaxmig.walk.laws.base import Steps
from jaxmig.walk.laws.polar import StepLaw
from jaxmig.walk.parameters import Parameter, Signed

_TERMS = 32


class Gamma(StepLaw):
    """A gamma length and a von Mises turn. With a negative `kappa` the cell tends to turn back."""

    name = "gamma"
    parameters = (
        Parameter("mean_r", 0.001, 1e4, (0.7, 1.4), is_length=True),
        Parameter("sd_r", 0.005, 1e4, (0.25, 1.0), is_length=True, is_spread=True),
        Signed("kappa", -100.0, 100.0, (-0.5, 8.0), offset=2.0),
    )

    @staticmethod
    def _shape_and_rate(p: Values) -> tuple[Array, Array]:
        return (p["mean_r"] / p["sd_r"]) ** 2, p["mean_r"] / p["sd_r"] ** 2

    def distance_log_density(self, p: Values, r: Array) -> Array:
        shape, rate = self._shape_and_rate(p)
        return (shape - 1) * log(r) - rate * r + (shape * jnp.log(rate) - special.gammaln(shape))

    def distance_cdf(self, p: Values, r: Array) -> Array:
        shape, rate = self._shape_and_rate(p)
        return special.gammainc(shape, rate * r)

    def resting(self, p: Values, steps: Steps) -> Array:
        shape, rate = self._shape_and_rate(p)
        return steps.by_slot(_lower_tail(shape, rate * steps.resolution))

    def turn_density(self, p: Values, angle: Array, cosine: Array) -> Array:
        size = jnp.abs(p["kappa"]) + 1e-30  # at 0 the slopes of abs and i0e would not cancel
        return jnp.exp(p["kappa"] * cosine - size) * (1 / (2 * math.pi * special.i0e(size)))

    def mean_length(self, p: Values) -> Array:
        return p["mean_r"]

    def sample(self, key: Array, p: Values) -> tuple[Array, Array]:
        length_key, turn_key = jax.random.split(key)
        shape, rate = self._shape_and_rate(p)
        length = jax.random.gamma(length_key, shape, dtype=shape.dtype) / rate
        turn = _von_mises(turn_key, jnp.abs(p["kappa"]))
        return length, jnp.where(p["kappa"] < 0, turn - jnp.copysign(math.pi, turn), turn)


def _lower_tail(shape: Array, x: Array) -> Array:
    """``gammainc`` without its loops, whose gradient takes as long to compile as all else.

    The series is exact for any state whose steps are mostly longer than the resolution. For the
    rest, Wilson and Hilferty's normal approximation stands in.
    """
    n = jnp.arange(_TERMS, dtype=x.dtype)[:, None, None, None]
    terms = jnp.exp(
        (shape[None] + n) * log(x)[None] - x[None] - special.gammaln(shape[None] + n + 1)
    )
    normal = special.erfc(
        (1 - 1 / (9 * shape) - jnp.exp(log(x / shape) / 3)) * (4.5 * shape) ** 0.5
    )
    return jnp.where(x < 10 + shape / 2, terms.sum(0), normal / 2)


def _von_mises(key: Array, kappa: Array) -> Array:
    """Draw by rejection from a wrapped Cauchy envelope (Best and Fisher, 1979)."""
    tau = 1 + jnp.sqrt(1 + 4 * kappa**2)
    rho = 2 * kappa / (tau + jnp.sqrt(2 * tau))

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        key, turn = carry
        key, draw = jax.random.split(key)
        position, height = jax.random.uniform(draw, (2, *kappa.shape), kappa.dtype)
        proposal = 2 * jnp.arctan((1 - rho) / (1 + rho) * jnp.tan(math.pi * (position - 0.5)))
        # The ratio of the two densities is proportional to c·exp(−c), which peaks at c = 1.
        c = (1 + rho**2 - 2 * rho * jnp.cos(proposal)) * (tau + jnp.sqrt(2 * tau)) / 4
        accepted = ~(height > c * jnp.exp(1 - c))
        return key, jnp.where(jnp.isinf(turn) & accepted, proposal, turn)

    waiting = jnp.full_like(kappa, jnp.inf)
    return jax.lax.while_loop(lambda carry: jnp.isinf(carry[1]).any(), attempt, (key, waiting))[1]
