"""The laws of a step's components along (Δx∥) and across (Δy⊥) the heading, by quadrature.

A component x of a step of length r = |x| cosh u makes the angle φ = gd(u) with its axis. In u the
integrands have no singular endpoint. Forward (r > 0) and backward (r < 0) steps each get a
Gauss-Legendre rule on the window where they carry mass.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmig.walk.circle import wrapped_normal, wrapped_normal_within


class _Rule(NamedTuple):
    nodes: int
    reach: float  # half-width of a window, in standard deviations
    arctan_degree: int


_RULES = {"float64": _Rule(64, 6.9, 12), "float32": _Rule(36, 5.1, 6)}
# The densities diverge like -log|x|. Below this share of σr they are held at their value there.
_SMALLEST = 1e-10


class _Nodes(NamedTuple):
    """Each has the shape (node, direction of the step, point)."""

    mass: Array  # g(±r) du
    sinh: Array
    angle: Array
    cosine: Array
    sine: Array


@cache
def _legendre(n: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (nodes[:, None, None] + 1) / 2, weights[:, None, None] / 2


@cache
def _arctan_coefficients(degree: int) -> list[float]:
    """arctan(t) / t on [0, 1] as a polynomial in 2t² − 1, highest power first."""
    fitted = np.polynomial.Chebyshev.interpolate(
        lambda s: np.arctan(np.sqrt((s + 1) / 2)) / np.sqrt((s + 1) / 2), degree
    )
    return np.polynomial.chebyshev.cheb2poly(fitted.coef)[::-1].tolist()


def _arctan(t: Array, degree: int) -> Array:
    # XLA calls the C library's arctan point by point, which costs more than the rest of a node.
    s, total = 2 * t * t - 1, jnp.zeros_like(t)
    for coefficient in _arctan_coefficients(degree):
        total = total * s + coefficient
    return total * t


def _sinh(cosh: Array) -> Array:
    return jnp.sqrt(jnp.maximum((cosh - 1) * (cosh + 1), 0))


def _nodes(
    size: Array, mean: Array, sigma_r: Array, rule: _Rule, sigma_theta: Array | None
) -> _Nodes:
    """Place the rule for |x| = `size` (point,) and the two `mean`s (direction, point).

    `sigma_theta` shortens the first direction's window to the angles that a narrow turn reaches.
    """
    size, sigma_r = size[None], sigma_r[None]
    shortest = jnp.maximum(size, mean - rule.reach * sigma_r)
    longest = mean + jnp.sqrt(jnp.maximum(size - mean, 0) ** 2 + (rule.reach * sigma_r) ** 2)
    low, high = jnp.maximum(shortest / size, 1), jnp.maximum(longest / size, 1)
    if sigma_theta is not None:
        # cos(φ_low + δ) with δ the reach of the turn, while that stays under a right angle.
        delta = jnp.minimum(rule.reach * sigma_theta, math.pi / 2)[None]
        cosine = (jnp.cos(delta) - _sinh(low) * jnp.sin(delta)) / low
        is_first = jnp.array([[True], [False]])
        high = jnp.where(is_first & (cosine * high > 1), 1 / cosine, high)
    # The integrand is negligible where a window's end moves, so the ends carry no gradient.
    first, last = (lax.stop_gradient(end + _sinh(end))[None] for end in (low, high))
    span = jnp.log(last / first)

    nodes, weights = (jnp.asarray(part, size.dtype) for part in _legendre(rule.nodes))
    # In a long window the peak of g is narrow and at the far end, so nodes are drawn toward it.
    bend = span / (span + 7)
    grown = first * jnp.exp(span * (nodes + bend * nodes * (1 - nodes)))  # eᵘ
    weights = weights * (1 + bend * (1 - 2 * nodes))
    shrunk = 1 / grown
    cosh, sinh = (grown + shrunk) / 2, (grown - shrunk) / 2
    z = (size / sigma_r)[None] * cosh - (mean / sigma_r)[None]
    mass = jnp.exp(-0.5 * z * z) * weights * (span / (math.sqrt(2 * math.pi) * sigma_r[None]))
    angle = 2 * _arctan((grown - 1) / (grown + 1), rule.arctan_degree)
    return _Nodes(mass, sinh, angle, 1 / cosh, sinh / cosh)


def _folded(x: Array, mu_r: Array, sigma_r: Array) -> tuple[Array, Array]:
    """|x|, and the mean of r for steps that reach x turning by under, then over, a right angle."""
    toward = jnp.where(x < 0, -mu_r, mu_r)
    far = 1e3 * sigma_r + jnp.abs(mu_r)  # nothing reaches here; keeps ±inf from giving NaN
    return jnp.clip(jnp.abs(x), _SMALLEST * sigma_r, far), jnp.stack([toward, -toward])


def _mirrored(at: _Nodes) -> tuple[Array, Array]:
    """The turn and its cosine: φ for the first direction and π − φ for the second."""
    sign = jnp.array([[[1], [-1]]], at.angle.dtype)
    return (1 - sign) * (math.pi / 2) + sign * at.angle, sign * at.cosine


def _both_sides(at: _Nodes, law: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
    """`law` at the two turns that make the angle φ with the axis across the heading."""
    return law(math.pi / 2 - at.angle, at.sine), law(math.pi / 2 + at.angle, -at.sine)


def _rule(x: Array, refinement: float = 1) -> _Rule:
    rule = _RULES[x.dtype.name]
    return rule._replace(nodes=round(rule.nodes * refinement))


def parallel_density(x: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array) -> Array:
    """f∥ for arguments that all have the shape (point,)."""
    size, mean = _folded(x, mu_r, sigma_r)
    at = _nodes(size, mean, sigma_r, _rule(x), sigma_theta)
    return 2 * (at.mass * wrapped_normal(*_mirrored(at), sigma_theta[None, None])).sum((0, 1))


def perpendicular_density(y: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array) -> Array:
    """f⊥ for arguments that all have the shape (point,)."""
    size, mean = _folded(y, mu_r, sigma_r)
    at = _nodes(size, mean, sigma_r, _rule(y, 1.25), None)
    ahead, behind = _both_sides(at, lambda *turn: wrapped_normal(*turn, sigma_theta[None, None]))
    return (at.mass * (ahead + behind)).sum((0, 1))


def parallel_distribution(x: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array) -> Array:
    """P(Δx∥ ≤ x) for arguments that all have the shape (point,)."""
    size, mean = _folded(x, mu_r, sigma_r)
    at = _nodes(size, mean, sigma_r, _rule(x, 2), None)
    within = wrapped_normal_within(*_mirrored(at), at.sine, sigma_theta[None, None])
    beyond = jnp.where(jnp.array([[[True], [False]]]), within, 1 - within)
    return _from_tail(x, size * (at.mass * at.sinh * beyond).sum((0, 1)))


def perpendicular_distribution(y: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array) -> Array:
    """P(Δy⊥ ≤ y) for arguments that all have the shape (point,)."""
    size, mean = _folded(y, mu_r, sigma_r)
    at = _nodes(size, mean, sigma_r, _rule(y, 2), None)
    ahead, behind = _both_sides(
        at, lambda turn, cos: wrapped_normal_within(turn, cos, at.cosine, sigma_theta[None, None])
    )
    return _from_tail(y, size * (at.mass * at.sinh * (behind - ahead)).sum((0, 1)) / 2)


def _from_tail(x: Array, tail: Array) -> Array:
    return jnp.clip(jnp.where(x < 0, tail, 1 - tail), 0, 1)
