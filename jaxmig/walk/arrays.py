"""Arithmetic that the host and the kernels share."""

import math
from collections.abc import Callable
from functools import reduce
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmig.plan import plan

type Numbers = Any
"""A NumPy array on the host, or a JAX array in a kernel. Type checkers cannot follow the two."""

type Values = dict[str, Numbers]
"""Parameters by name."""

type Add = Callable[[Array, Array], Array]
"""``jnp.add`` for probabilities, ``jnp.maximum`` for the most likely path."""


def namespace(array: Numbers) -> ModuleType:
    """NumPy for a NumPy array and ``jax.numpy`` for a JAX one, so the host compiles nothing."""
    return array.__array_namespace__()


def is_traced(tree: object) -> bool:
    """Whether any array in `tree` stands for values that ``jit``, ``grad`` or ``vmap`` supply."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def over(array: Array, *axes: int, add: Add = jnp.add) -> Array:
    """Reduce short `axes`, keeping them. Unlike a sum, this fuses with the work around it."""
    for axis in axes:
        array = reduce(
            add, (lax.index_in_dim(array, i, axis % array.ndim) for i in range(array.shape[axis]))
        )
    return array


@jax.custom_jvp
def log(x: Array) -> Array:
    """The logarithm of positive numbers, four times faster on a CPU than XLA's float64 one."""
    if x.dtype != jnp.float64 or not plan().own_logarithm:
        return jnp.log(x)
    bits = lax.bitcast_convert_type(x, jnp.int64)
    mantissa = lax.bitcast_convert_type(bits & (2**52 - 1) | 1022 << 52, x.dtype) + 0 * x  # NaN
    exponent = (bits >> 52) - 1022
    t = (mantissa - 0.5**0.5) / (mantissa + 0.5**0.5)
    square = t * t
    series = reduce(lambda total, n: total * square + 2 / n, range(19, 0, -2), 0.0)  # 2 artanh(t)/t
    return t * series + (exponent.astype(x.dtype) - 0.5) * math.log(2)


log.defjvps(lambda change, _, x: change / x)
