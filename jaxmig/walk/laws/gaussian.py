"""The step law of Allen et al. (2020)."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy import special

from jaxmig.walk.arrays import Values
from jaxmig.walk.circle import is_narrow, wrapped_normal
from jaxmig.walk.laws.polar import StepLaw
from jaxmig.walk.parameters import Parameter, TurnSpread


class Gaussian(StepLaw):
    """A normal signed distance and a wrapped normal turn (Allen et al., 2020)."""

    name = "gaussian"
    signed = True
    parameters = (
        Parameter("mu_r", 0.0, 1e4, (0.3, 1.3), is_length=True, offset=0.2),
        Parameter("sigma_r", 0.005, 1e4, (0.15, 1.0), is_length=True, is_spread=True),
        TurnSpread("sigma_theta", 0.1, 3.5, (0.3, 2.5)),
    )

    def distance_log_density(self, p: Values, r: Array) -> Array:
        z = (r - p["mu_r"]) * (1 / p["sigma_r"])
        return -0.5 * z * z - jnp.log(math.sqrt(2 * math.pi) * p["sigma_r"])

    def distance_cdf(self, p: Values, r: Array) -> Array:
        return special.erfc((p["mu_r"] - r) / (math.sqrt(2) * p["sigma_r"])) / 2

    def turn_density(self, p: Values, angle: Array, cosine: Array) -> Array:
        return wrapped_normal(angle, cosine, p["sigma_theta"], is_narrow(p["sigma_theta"]))

    def mean_length(self, p: Values) -> Array:
        z = p["mu_r"] / (math.sqrt(2) * p["sigma_r"])
        return p["mu_r"] * special.erf(z) + p["sigma_r"] * math.sqrt(2 / math.pi) * jnp.exp(-z * z)

    def mean_cosine(self, p: Values) -> Array:
        return jnp.exp(-(p["sigma_theta"] ** 2) / 2)

    def sample(self, key: Array, p: Values) -> tuple[Array, Array]:
        distance, turn = jax.random.normal(key, (2, *p["mu_r"].shape), p["mu_r"].dtype)
        return p["mu_r"] + p["sigma_r"] * distance, p["sigma_theta"] * turn
