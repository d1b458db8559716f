"""Public densities and distribution functions of Δx∥ and Δy⊥, for NumPy and JAX arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxmig.batch import run_batch
from jaxmig.errors import InputError
from jaxmig.plan import plan
from jaxmig.walk import quadrature
from jaxmig.walk.arrays import Numbers, namespace
from jaxmig.walk.circle import is_narrow
from jaxmig.walk.model import Walk


def _blocks(arguments: Sequence[Any]) -> Any:
    """Stack arrays of one shape as (block, argument, point), repeating the last point to fill."""
    xp, block = namespace(arguments[0]), plan().block_points
    flat = xp.stack([argument.ravel() for argument in arguments])
    filled = xp.pad(flat, ((0, 0), (0, -flat.shape[1] % block)), mode="edge")
    return filled.reshape(len(arguments), -1, block).swapaxes(0, 1)


def _one_block(law: Callable, narrow: bool | None, block: Array) -> Array:
    return law(*block, narrow)


@partial(jax.jit, static_argnums=0)
def _on_device(law: Callable, *arguments: Any) -> Array:
    dtype = jnp.result_type(jnp.result_type(*arguments, 0.0), jnp.float32)
    arrays = jnp.broadcast_arrays(*(jnp.asarray(argument, dtype) for argument in arguments))
    shape, size = arrays[0].shape, arrays[0].size
    if size <= plan().most_unblocked_points:
        # A length that fills whole vector registers leaves no slow remainder.
        filled = (jnp.pad(array.ravel(), (0, -size % 16), constant_values=1) for array in arrays)
        return law(*filled)[:size].reshape(shape)
    # Recomputing a block's nodes for its gradient is cheaper than storing those of every block.
    values = jax.lax.map(jax.checkpoint(partial(_one_block, law, None)), _blocks(arrays))
    return values.ravel()[:size].reshape(shape)


def _on_host(law: Callable, *arguments: Any) -> np.ndarray:
    single = getattr(arguments[0], "dtype", None) == np.float32
    try:
        arrays = [np.asarray(value, np.float32 if single else float) for value in arguments]
        x, *_ = broadcast = np.broadcast_arrays(*arrays)
    except (TypeError, ValueError) as error:
        raise InputError(f"the arguments must be numbers whose shapes broadcast: {error}") from None
    if np.isnan(arrays[0]).any() or not np.isfinite(arrays[1]).all():
        raise InputError("the points must not be NaN, and mu_r must be finite")
    for name, sigma in zip(("sigma_r", "sigma_theta"), arrays[2:], strict=True):
        if not np.all(np.isfinite(sigma) & (sigma > 0)):
            raise InputError(f"{name} must be positive and finite")
    if x.size == 0:
        return x.copy()
    block = plan().block_points
    few, narrow = x.size <= 8 * block, is_narrow(arrays[3])
    chunk = 1 if few else 64
    static = law, None if few or narrow.any() != narrow.all() else bool(narrow.all())
    values = run_batch(
        _one_block, _blocks(broadcast), static=static, item_size=160 * block, cpu_chunk=chunk
    )
    return values.ravel()[: x.size].reshape(x.shape)[()]


def _evaluate(law: Callable, *arguments: Any) -> Any:
    if any(isinstance(argument, Array) for argument in arguments):
        return _on_device(
            law, *(a if isinstance(a, Array | float) else jnp.asarray(a) for a in arguments)
        )
    return _on_host(law, *arguments)


def gaussian_values(walk: Walk, purpose: str) -> list[Numbers]:
    """The last three arguments of the densities below, from a `walk` that has them."""
    names = ("mu_r", "sigma_r", "sigma_theta")
    if not set(names) <= set(walk.values):
        raise InputError(f'{purpose} needs the gaussian law (law="gaussian"), not {walk.law.name}')
    return [walk.values[name] for name in names]


def parallel_pdf(x: ArrayLike, mu_r: ArrayLike, sigma_r: ArrayLike, sigma_theta: ArrayLike) -> Any:
    """The density of Δx∥, the part of a step that lies along the heading.

    Parameters
    ----------
    x
        Where to evaluate it, in any length unit. The density diverges like −log|x| at 0; within
        1e-10 σr of 0 it is held at its value there.
    mu_r, sigma_r
        Mean and standard deviation of the signed distance per frame, in the unit of `x`.
    sigma_theta
        Standard deviation of the turn, in radians.

    Returns
    -------
    array
        The broadcast shape of the arguments, per unit of length. If any argument is a JAX array,
        so is the result, in that precision, and ``jit``, ``vmap``, ``grad`` and ``hessian`` apply.
        Otherwise it is NumPy float64, or float32 if `x` is.

    Examples
    --------
    >>> jm.parallel_pdf([-2.0, 2.0], 7.59, 6.62, 1.3185).round(4)
    array([0.0418, 0.0669])
    """
    return _evaluate(quadrature.parallel_density, x, mu_r, sigma_r, sigma_theta)


def perpendicular_pdf(
    x: ArrayLike, mu_r: ArrayLike, sigma_r: ArrayLike, sigma_theta: ArrayLike
) -> Any:
    """The density of Δy⊥, the part of a step across the heading. Called like `parallel_pdf`."""
    return _evaluate(quadrature.perpendicular_density, x, mu_r, sigma_r, sigma_theta)


def parallel_cdf(x: ArrayLike, mu_r: ArrayLike, sigma_r: ArrayLike, sigma_theta: ArrayLike) -> Any:
    """The probability that Δx∥ is at most `x`. Called like `parallel_pdf`."""
    return _evaluate(quadrature.parallel_distribution, x, mu_r, sigma_r, sigma_theta)


def perpendicular_cdf(
    x: ArrayLike, mu_r: ArrayLike, sigma_r: ArrayLike, sigma_theta: ArrayLike
) -> Any:
    """The probability that Δy⊥ is at most `x`. Called like `parallel_pdf`."""
    return _evaluate(quadrature.perpendicular_distribution, x, mu_r, sigma_r, sigma_theta)
