"""A Takagi-Sugeno rule base as a pytree, and the kernels that evaluate it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmig.batch import bucket
from jaxmig.errors import InputError, check_choice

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


def log_membership(distance: jax.Array, membership: str) -> jax.Array:
    gaussian = -0.5 * distance * distance
    if membership == "gaussian":
        return gaussian
    # A triangle of unit variance has half-width √6. A faint Gaussian under it hands the points
    # that no triangle covers to the nearest rule.
    height = 1 - jnp.abs(distance) / 6**0.5
    inside = height > 0
    triangle = jnp.where(inside, jnp.log(jnp.where(inside, height, 1)), -jnp.inf)
    return jnp.maximum(triangle, gaussian + _LOG_FLOOR)


def _over_rules(pairwise: Callable, whole: Callable, array: jax.Array) -> jax.Array:
    """Reduce the first axis. Unlike a sum, a few pairwise steps fuse with the work around."""
    return reduce(pairwise, array) if len(array) <= _FEW_RULES else whole(array, axis=0)


def _relative_firing(rules: Rules, x: jax.Array) -> jax.Array:
    """Firing strengths (R, n) over the strongest, formed in log space so that none underflows."""
    centres, sharpness = rules.centres[..., None], 1 / rules.widths[..., None]
    # A Python sum fuses into one loop over the rows, with no (R, D, n) array.
    log_firing: Any = sum(
        log_membership((x[d] - centres[:, d]) * sharpness[:, d], rules.membership)
        for d in range(len(x))
    )
    log_firing = jnp.maximum(log_firing, jnp.finfo(log_firing.dtype).min)  # if squares overflow
    return jnp.exp(
        log_firing - _over_rules(jnp.maximum, jnp.max, jax.lax.stop_gradient(log_firing))
    )


@jax.jit
def activation(rules: Rules, x: jax.Array) -> jax.Array:
    """Each rule's share α (R, n) of the regressors `x` (D, n)."""
    firing = _relative_firing(rules, x)
    return firing / firing.sum(axis=0)


@jax.jit
def blend(rules: Rules, x: jax.Array) -> jax.Array:
    """The prediction Σ αⱼ θⱼᵀ[x, 1] (n,) for regressors `x` (D, n)."""
    firing = _relative_firing(rules, x)
    if len(firing) <= _FEW_RULES:  # then these fuse too
        slopes = rules.coefficients[..., None]
        consequents = sum(slopes[:, d] * x[d] for d in range(len(x))) + slopes[:, -1]
    else:
        consequents = dot(rules.coefficients[:, :-1], x) + rules.coefficients[:, -1:]
    total = partial(_over_rules, jnp.add, jnp.sum)
    return total(firing * consequents) / total(firing)


def pad_last(array: np.ndarray, size: int) -> np.ndarray:
    """Lengthen the last axis to `size` with zeros."""
    padded = np.zeros((*array.shape[:-1], size), array.dtype)
    padded[..., : array.shape[-1]] = array
    return padded


def over_rows(kernel: Callable, rules: Rules, x: np.ndarray) -> np.ndarray:
    """Apply `activation` or `blend` in float64 to `x` (D, n), in blocks that fit the cache."""
    n = x.shape[1]
    size = min(bucket(n), _BLOCK_ROWS)
    with jax.enable_x64():
        blocks = [
            kernel(rules, pad_last(x[:, first : first + size], size))
            for first in range(0, max(n, 1), size)
        ]
        return np.concatenate(blocks, axis=-1)[..., :n]
