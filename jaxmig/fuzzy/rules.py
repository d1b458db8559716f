"""A Takagi-Sugeno rule base as a pytree, and the kernels that evaluate it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax

from jaxmig.errors import InputError, check_choice
from jaxmig.plan import bucket

MEMBERSHIPS = ("gaussian", "triangular")
_LOG_FLOOR = -20.0
_FEW_RULES = 12
_BLOCK_ROWS = bucket(8192)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rules:
    """R rules over D regressors. Prediction works under ``jit``, ``vmap`` and ``grad``.

    Attributes
    ----------
    centres, widths
        (R, D): mean and standard deviation of each membership, in the regressors' units.
    coefficients
        (R, D + 1): each rule's linear model, intercept last.
    membership
        ``"gaussian"`` or ``"triangular"``.

    Examples
    --------
    >>> sensitivity = jax.vmap(jax.grad(model.rules_.predict))(X)
    """

    centres: Any
    widths: Any
    coefficients: Any
    membership: str = field(default="gaussian", metadata={"static": True})

    def predict(self, x: Any) -> jax.Array:
        """Return the output (...) for regressors `x` (..., D)."""
        x = jnp.asarray(x)
        if x.shape[-1:] != self.centres.shape[-1:]:
            raise InputError(
                f"x has shape {x.shape}; the rules take {self.centres.shape[-1]} values"
            )
        return blend(self, x.reshape(-1, x.shape[-1]).T).reshape(x.shape[:-1])

    def take(self, chosen: Any) -> Rules:
        """Keep the rules that the index `chosen` picks."""
        return jax.tree.map(lambda leaf: leaf[chosen], self)

    @classmethod
    def from_saved(cls, content: dict[str, Any]) -> Rules:
        """Rebuild rules from their fields as lists, refusing what would predict NaN."""
        arrays = [np.array(content[name], float) for name in ("centres", "widths", "coefficients")]
        centres, widths, coefficients = arrays
        n_rules, size = centres.shape
        if widths.shape != centres.shape or coefficients.shape != (n_rules, size + 1):
            raise ValueError("the rules' shapes disagree")
        if not all(np.isfinite(array).all() for array in arrays) or (widths <= 0).any():
            raise ValueError("the rules hold impossible values")
        check_choice("membership", content["membership"], MEMBERSHIPS)
        return cls(centres, widths, coefficients, content["membership"])


def dot(a: Any, b: Any) -> jax.Array:
    """Matrix product at full precision, which an accelerator does not give by default."""
    return jnp.matmul(a, b, precision="highest")


def log_membership(distance: Any, membership: str) -> Any:
    """The log of a membership at `distance` widths from its centre, for NumPy and JAX arrays."""
    gaussian = -0.5 * distance * distance
    if membership == "gaussian":
        return gaussian
    # A triangle of unit variance has half-width √6. A faint Gaussian under it hands the points
    # that no triangle covers to the nearest rule.
    xp = distance.__array_namespace__()
    height = 1 - xp.abs(distance) / 6**0.5
    inside = height > 0
    triangle = xp.where(inside, xp.log(xp.where(inside, height, 1)), -xp.inf)
    return xp.maximum(triangle, gaussian + _LOG_FLOOR)


def _over_rules(pairwise: Callable, whole: Callable, array: jax.Array) -> jax.Array:
    """Reduce the first axis. Unlike a sum, a few pairwise steps fuse with the work around."""
    return reduce(pairwise, array) if len(array) <= _FEW_RULES else whole(array, axis=0)


def _log_firing(rules: Rules, x: Any) -> Any:
    """Log firing strengths (R, n), for NumPy and JAX arrays. Strengths would underflow."""
    centres, sharpness = rules.centres[..., None], 1 / rules.widths[..., None]
    # A Python sum fuses into one loop over the rows, with no (R, D, n) array.
    total: Any = sum(
        log_membership((x[d] - centres[:, d]) * sharpness[:, d], rules.membership)
        for d in range(len(x))
    )
    xp = total.__array_namespace__()
    return xp.maximum(total, xp.finfo(total.dtype).min)  # if squares overflow


def activation(rules: Rules, x: np.ndarray) -> np.ndarray:
    """Each rule's share α (R, n) of the regressors `x` (D, n), on the host."""
    if len(rules.centres) == 1:
        return np.ones((1, x.shape[1]))
    with np.errstate(over="ignore"):
        return softmax(_log_firing(rules, x), axis=0)


@jax.jit
def blend(rules: Rules, x: jax.Array) -> jax.Array:
    """The prediction Σ αⱼ θⱼᵀ[x, 1] (n,) for regressors `x` (D, n)."""
    log_firing = _log_firing(rules, x)
    strongest = _over_rules(jnp.maximum, jnp.max, jax.lax.stop_gradient(log_firing))
    firing = jnp.exp(log_firing - strongest)
    if len(firing) <= _FEW_RULES:  # then these fuse too
        slopes = rules.coefficients[..., None]
        consequents = sum(slopes[:, d] * x[d] for d in range(len(x))) + slopes[:, -1]
    else:
        consequents = dot(rules.coefficients[:, :-1], x) + rules.coefficients[:, -1:]
    total = partial(_over_rules, jnp.add, jnp.sum)
    return total(firing * consequents) / total(firing)


def blend_by_products(rules: Rules, x: jax.Array) -> jax.Array:
    """`blend` from matrix products, whose gradient is up to ten times cheaper.

    It expands (x − c)², so it needs float64 and regressors in standard units.
    """
    if rules.membership != "gaussian":
        return blend(rules, x)
    precision = rules.widths**-2
    weights = jnp.hstack([precision * rules.centres, -0.5 * precision])
    offset = 0.5 * (precision * rules.centres**2).sum(axis=1, keepdims=True)
    shares = jax.nn.softmax(dot(weights, jnp.vstack([x, x * x])) - offset, axis=0)
    consequents = dot(rules.coefficients[:, :-1], x) + rules.coefficients[:, -1:]
    return (shares * consequents).sum(axis=0)


def pad_last(array: np.ndarray, size: int) -> np.ndarray:
    """Lengthen the last axis to `size` with zeros."""
    padded = np.zeros((*array.shape[:-1], size), array.dtype)
    padded[..., : array.shape[-1]] = array
    return padded


def predict_rows(rules: Rules, x: np.ndarray) -> np.ndarray:
    """Apply `blend` in float64 to `x` (D, n), in blocks that fit the cache."""
    n = x.shape[1]
    size = min(bucket(n), _BLOCK_ROWS)
    with jax.enable_x64():
        blocks = [
            blend(rules, pad_last(x[:, first : first + size], size))
            for first in range(0, max(n, 1), size)
        ]
        return np.concatenate(blocks)[:n]
