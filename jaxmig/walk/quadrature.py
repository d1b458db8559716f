"""The laws of a step's components along (Δx∥) and across (Δy⊥) the heading, by quadrature.

A component x of a step of length r = |x| cosh u makes the angle φ = gd(u) with its axis. In u the
integrands have no singular endpoint. Forward (r > 0) and backward (r < 0) steps each get a
Gauss-Legendre rule on the window where they carry mass.

A caller who knows that `is_narrow` is the same for every σθ passes it as `narrow`, to save work.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmig.walk.circle import is_narrow, wrapped_normal, wrapped_normal_within


class _Rule(NamedTuple):
    nodes: int
    reach: float  # half-width of a window, in standard deviations
    arctan_degree: int


_RULES = {"float64": _Rule(64, 6.9, 12), "float32": _Rule(36, 5.1, 6)}
# The densities diverge like -log|x|. Below this share of σr they are held at their value there.
_SMALLEST = 1e-10
_POWER = 12


class _Rays(NamedTuple):
    """Each point twice, as (2 · point,): for the steps that reach it turning by under a right
    angle (`side` 1), then for those that turn by more (`side` −1)."""

    size: Array  # |x|
    mean: Array  # of the distance along the ray
    sigma_r: Array
    sigma_theta: Array
    side: Array


class _Nodes(NamedTuple):
    """Each has the shape (node, ray)."""

    mass: Array  # g(±r) du
    sinh: Array
    angle: Array
    cosine: Array
    sine: Array


@cache
def _legendre(n: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (nodes[:, None] + 1) / 2, weights[:, None] / 2


@cache
def _arctan_coefficients(degree: int) -> list[Any]:
    """arctan(t) / t on [0, 1] as a polynomial in 2t² − 1, lowest power first."""
    fitted = np.polynomial.Chebyshev.interpolate(
        lambda s: np.arctan(np.sqrt((s + 1) / 2)) / np.sqrt((s + 1) / 2), degree
    )
    return np.polynomial.chebyshev.cheb2poly(fitted.coef).tolist()


def _arctan(t: Array, degree: int) -> Array:
    # XLA calls the C library's arctan point by point, which costs more than the rest of a node.
    s, terms = 2 * t * t - 1, _arctan_coefficients(degree)
    while len(terms) > 1:  # Estrin's scheme: unlike Horner's, its products do not wait in line
        pairs = [low + high * s for low, high in zip(terms[::2], terms[1::2], strict=False)]
        s, terms = s * s, pairs + terms[2 * len(pairs) :]
    return terms[0] * t


def _sinh(cosh: Array) -> Array:
    return jnp.sqrt(jnp.maximum((cosh - 1) * (cosh + 1), 0))


def _rays(x: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array) -> _Rays:
    far = 1e3 * sigma_r + jnp.abs(mu_r)  # nothing reaches here; keeps ±inf from giving NaN
    size, toward = jnp.clip(jnp.abs(x), _SMALLEST * sigma_r, far), jnp.where(x < 0, -mu_r, mu_r)
    pairs = (size, size), (toward, -toward), (sigma_r, sigma_r), (sigma_theta, sigma_theta)
    side = jnp.asarray(np.repeat([1, -1], len(x)), x.dtype)
    return _Rays._make([*map(jnp.concatenate, pairs), side])


def _nodes(rays: _Rays, refinement: float, along: bool = False) -> _Nodes:
    """Place `refinement` times the usual number of nodes on each ray.

    `along` the heading, a narrow turn reaches only small angles, which shortens the window.
    """
    size, mean, sigma_r, sigma_theta, side = rays
    rule = _RULES[size.dtype.name]
    longest = mean + jnp.sqrt(jnp.maximum(size - mean, 0) ** 2 + (rule.reach * sigma_r) ** 2)
    low, high = (jnp.maximum(r / size, 1) for r in (mean - rule.reach * sigma_r, longest))
    if along:
        # cos(φ_low + δ) with δ the reach of the turn, while that stays under a right angle.
        half = rule.reach * sigma_theta / 2
        tangent = jnp.minimum(half * (1 + 0.443 * half**2), 1)  # just over tan(δ / 2), and cheap
        cosine = (1 - tangent * (tangent + 2 * _sinh(low))) / ((1 + tangent**2) * low)
        high = jnp.where((side > 0) & (cosine * high > 1), 1 / cosine, high)
    # The integrand is negligible where a window's end moves, so the ends carry no gradient.
    first, last = (lax.stop_gradient(end + _sinh(end))[None] for end in (low, high))

    # eᵘ = first · (1 + growth · node)^power needs no exponential, and draws the nodes toward the
    # far end of a long window, where the peak of g is narrow.
    growth = jnp.exp(jnp.log(last / first) / _POWER) - 1
    nodes, weights = (jnp.asarray(a, size.dtype) for a in _legendre(round(rule.nodes * refinement)))
    root = 1 + growth * nodes
    inverse = 1 / root
    grown, shrunk = first / 2 * root**_POWER, 0.5 / first * inverse**_POWER
    cosh, sinh = grown + shrunk, grown - shrunk
    z = (size / sigma_r)[None] * cosh - (mean / sigma_r)[None]
    height = _POWER * growth / (math.sqrt(2 * math.pi) * sigma_r[None])
    mass = jnp.exp(-0.5 * z * z) * (weights * height) * inverse
    shared = 1 / (cosh * (cosh + 1))  # one division for both cos φ and tan(φ / 2)
    cosine, angle = (cosh + 1) * shared, 2 * _arctan(sinh * cosh * shared, rule.arctan_degree)
    return _Nodes(mass, sinh, angle, cosine, sinh * cosine)


def _total(terms: Array) -> Array:
    """The sum over nodes and over each point's two rays."""
    # On a CPU, XLA splits up the work that feeds a plain sum, but not a product's.
    by_ray = jnp.dot(jnp.ones(len(terms), terms.dtype), terms, precision="highest")
    return jnp.add(*jnp.split(by_ray, 2))


def _turn(rays: _Rays, at: _Nodes) -> tuple[Array, Array]:
    """The turn, φ or π − φ, and its cosine."""
    side = rays.side[None]
    return (1 - side) * (math.pi / 2) + side * at.angle, side * at.cosine


def _spread(rays: _Rays, narrow: bool | None) -> tuple[Array, Any]:
    """The last two arguments of `wrapped_normal`."""
    sigma = rays.sigma_theta[None]
    return sigma, is_narrow(sigma) if narrow is None else narrow


def _turns_across(at: _Nodes) -> list[tuple[Array, Array]]:
    """The two turns that make the angle φ with the axis across the heading, and their cosines."""
    return [(math.pi / 2 - at.angle, at.sine), (math.pi / 2 + at.angle, -at.sine)]


def _from_tail(x: Array, tail: Array) -> Array:
    return jnp.clip(jnp.where(x < 0, tail, 1 - tail), 0, 1)


def parallel_density(
    x: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array, narrow: bool | None = None
) -> Array:
    """f∥ for arguments that all have the shape (point,)."""
    rays = _rays(x, mu_r, sigma_r, sigma_theta)
    at = _nodes(rays, 1, along=True)
    return 2 * _total(at.mass * wrapped_normal(*_turn(rays, at), *_spread(rays, narrow)))


def perpendicular_density(
    y: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array, narrow: bool | None = None
) -> Array:
    """f⊥ for arguments that all have the shape (point,)."""
    rays = _rays(y, mu_r, sigma_r, sigma_theta)
    at = _nodes(rays, 1.25)
    ahead, behind = (wrapped_normal(*turn, *_spread(rays, narrow)) for turn in _turns_across(at))
    return _total(at.mass * (ahead + behind))


def parallel_distribution(
    x: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array, narrow: bool | None = None
) -> Array:
    """P(Δx∥ ≤ x) for arguments that all have the shape (point,)."""
    rays = _rays(x, mu_r, sigma_r, sigma_theta)
    at = _nodes(rays, 1.25)
    within = wrapped_normal_within(*_turn(rays, at), at.sine, *_spread(rays, narrow))
    beyond = jnp.where(rays.side[None] > 0, within, 1 - within)
    return _from_tail(x, _total(rays.size[None] * at.sinh * at.mass * beyond))


def perpendicular_distribution(
    y: Array, mu_r: Array, sigma_r: Array, sigma_theta: Array, narrow: bool | None = None
) -> Array:
    """P(Δy⊥ ≤ y) for arguments that all have the shape (point,)."""
    rays = _rays(y, mu_r, sigma_r, sigma_theta)
    at = _nodes(rays, 1.25)
    ahead, behind = (
        wrapped_normal_within(angle, cosine, at.cosine, *_spread(rays, narrow))
        for angle, cosine in _turns_across(at)
    )
    return _from_tail(y, _total(rays.size[None] * at.sinh * at.mass * (behind - ahead)) / 2)
