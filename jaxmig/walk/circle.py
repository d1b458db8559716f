"""The normal distribution wrapped on the circle."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc

from jaxmig.walk.arrays import Numbers

# Two images below this σ, and eight Fourier terms above, agree with the full sum to 1e-10.
_SWITCH = 0.9
_ORDERS = np.arange(1, 9)


def is_narrow(sigma: Numbers) -> Numbers:
    """Whether images are summed for this σ, and not a Fourier series."""
    return sigma < _SWITCH


def _clenshaw(cosine: Array, sigma: Array, factors: np.ndarray) -> tuple[Array, Array]:
    """b₁ and b₂ for cₙ = factors[n] · exp(−n²σ²/2), with no transcendental per angle.

    Σ cₙ cos nφ = b₁ cos φ − b₂, and Σ cₙ sin nφ = b₁ sin φ.
    """
    column = (-1,) + (1,) * sigma.ndim
    decay, scale = (
        jnp.asarray(a, sigma.dtype).reshape(column) for a in (-(_ORDERS**2) / 2, factors)
    )
    coefficients = scale * jnp.exp(decay * sigma[None] ** 2)
    first, second, twice = coefficients[-1], jnp.zeros_like(sigma), 2 * cosine
    for n in reversed(range(len(_ORDERS) - 1)):
        first, second = coefficients[n] - second + twice * first, first
    return first, second


def _images(angle: Array, sigma: Array) -> tuple[Array, Array]:
    exponent, height = -0.5 / sigma**2, 1 / (math.sqrt(2 * math.pi) * sigma)
    near, far = angle**2, (2 * math.pi - angle) ** 2
    return jnp.exp(exponent * near) * height, jnp.exp(exponent * far) * height


@jax.custom_jvp
def wrapped_normal(angle: Array, cosine: Array, sigma: Array, narrow: Numbers) -> Array:
    """The density at `angle` in [0, π], whose `cosine` the caller has at hand.

    `narrow` is ``is_narrow(sigma)``. If it is a constant, only one of the two sums is compiled.
    """
    near, far = _images(angle, sigma)
    first, second = _clenshaw(cosine, sigma, np.full(len(_ORDERS), 1 / math.pi))
    fourier = 0.5 / math.pi + first * cosine - second
    return jnp.where(narrow, near + far, fourier)


def _wrapped_normal_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # One slope per argument, taken forward. Reverse mode through the series would instead sum
    # over all angles once for each of its coefficients.
    change: Numbers = 0.0
    for position, tangent in enumerate(tangents):
        if not isinstance(tangent, jax.custom_derivatives.SymbolicZero):

            def along(moved: Array, at: int = position) -> Array:
                return wrapped_normal.fun(*primals[:at], moved, *primals[at + 1 :])

            value, slope = jax.jvp(along, (primals[position],), (jnp.ones_like(primals[position]),))
            change = change + slope * tangent
    return value, change


wrapped_normal.defjvp(_wrapped_normal_jvp, symbolic_zeros=True)


def wrapped_normal_within(
    angle: Array, cosine: Array, sine: Array, sigma: Array, narrow: Numbers
) -> Array:
    """The probability of a turn of at most `angle` in [0, π], to either side."""
    width = math.sqrt(2) * sigma
    # Not erf, which a CPU computes point by point.
    images = 1 - erfc(angle / width) + erfc((2 * math.pi - angle) / width)
    fourier = (angle + 2 * sine * _clenshaw(cosine, sigma, 1 / _ORDERS)[0]) / math.pi
    return jnp.where(narrow, images, fourier)
