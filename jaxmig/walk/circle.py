"""The normal distribution wrapped on the circle."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erf, erfc

# Two images below this σ, and eight Fourier terms above, agree with the full sum to 1e-10.
_SWITCH = 0.9
_ORDERS = np.arange(1, 9)


def _cosine_polynomials() -> np.ndarray:
    """Row n - 1 holds cos(nφ) as a polynomial in cos φ, lowest power first."""
    rows = [np.polynomial.chebyshev.cheb2poly([0] * n + [1]) for n in _ORDERS]
    return np.array([np.pad(row, (0, len(_ORDERS) + 1 - len(row))) for row in rows])


_COSINES = _cosine_polynomials()
# sin(nφ) / n = sin φ · T'ₙ(cos φ) / n²
_SINES = _COSINES[:, 1:] * _ORDERS / _ORDERS[:, None] ** 2


def _series(table: np.ndarray, cosine: Array, sigma: Array) -> Array:
    """Σₙ exp(−n²σ²/2) · table[n - 1](cos φ), by Horner's rule: no transcendental per angle."""
    column = (1,) * sigma.ndim
    decay = jnp.asarray(-(_ORDERS**2) / 2, sigma.dtype).reshape(-1, 1, *column)
    rows = jnp.asarray(table, sigma.dtype).reshape(*table.shape, *column)
    coefficients = (rows * jnp.exp(decay * sigma[None, None] ** 2)).sum(0)
    total = coefficients[-1]
    for power in reversed(range(table.shape[1] - 1)):
        total = total * cosine + coefficients[power]
    return total


def _images(angle: Array, sigma: Array) -> tuple[Array, Array]:
    exponent, height = -0.5 / sigma**2, 1 / (math.sqrt(2 * math.pi) * sigma)
    near, far = angle**2, (2 * math.pi - angle) ** 2
    return jnp.exp(exponent * near) * height, jnp.exp(exponent * far) * height


@jax.custom_jvp
def wrapped_normal(angle: Array, cosine: Array, sigma: Array) -> Array:
    """The density at `angle` in [0, π], whose `cosine` the caller has at hand."""
    near, far = _images(angle, sigma)
    fourier = (0.5 + _series(_COSINES, cosine, sigma)) * (1 / math.pi)
    return jnp.where(sigma < _SWITCH, near + far, fourier)


def _wrapped_normal_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # One slope per argument, taken forward. Reverse mode through the series would instead sum
    # over all angles once for each of its coefficients.
    change: Any = 0.0
    for position, tangent in enumerate(tangents):
        if not isinstance(tangent, jax.custom_derivatives.SymbolicZero):

            def along(moved: Array, at: int = position) -> Array:
                return wrapped_normal.fun(*primals[:at], moved, *primals[at + 1 :])

            value, slope = jax.jvp(along, (primals[position],), (jnp.ones_like(primals[position]),))
            change = change + slope * tangent
    return value, change


wrapped_normal.defjvp(_wrapped_normal_jvp, symbolic_zeros=True)


def wrapped_normal_within(angle: Array, cosine: Array, sine: Array, sigma: Array) -> Array:
    """The probability of a turn of at most `angle` in [0, π], to either side."""
    width = math.sqrt(2) * sigma
    images = erf(angle / width) + erfc((2 * math.pi - angle) / width)
    fourier = (angle + 2 * sine * _series(_SINES, cosine, sigma)) / math.pi
    return jnp.where(sigma < _SWITCH, images, fourier)
