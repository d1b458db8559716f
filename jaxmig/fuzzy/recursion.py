"""Feed a model its own forecasts, for many windows at once."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmig.fuzzy.panel import Lags, Panel
from jaxmig.fuzzy.rules import Rules, blend, pad_last
from jaxmig.plan import bucket, on_cpu

_REACH_SD = 20
_CPU_WINDOWS = bucket(1000)
_BLOCK_ELEMENTS = 2**22


@partial(jax.jit, static_argnames="lags")
def rollout(rules: Rules, lags: Lags, history: Any, inputs: Any, reach: Any = jnp.inf) -> jax.Array:
    """Forecast T frames of W windows. Works under ``jit``, ``vmap`` and ``grad``.

    Parameters
    ----------
    rules
        A model with a horizon of one frame.
    lags
        How many past values of each signal the rules take, the output first.
    history
        (D, W): the regressors of the first forecast.
    inputs
        (T, Q, W): the Q inputs in each forecast frame, which only later forecasts see.
    reach
        Forecasts are fed back at most this far from the last measured output, so that an unstable
        model cannot overflow.

    Returns
    -------
    (T, W) forecasts.

    Examples
    --------
    >>> velocity = jm.fuzzy.rollout(model.rules_, (3, 3, 3), history, inputs)
    """
    firsts = np.cumsum((0, *lags))

    def advance(x: jax.Array, measured: jax.Array) -> tuple[jax.Array, jax.Array]:
        forecast = blend(rules, x)
        newest = [jnp.clip(forecast, history[0] - reach, history[0] + reach), *measured]
        parts = [
            part
            for value, first, n in zip(newest, firsts, lags, strict=False)
            for part in (value[None], x[first : first + n - 1])
        ]
        return jnp.concatenate(parts), forecast

    return jax.lax.scan(advance, history, inputs)[1]


def paths(
    rules: Rules, lags: Lags, panel: Panel, origins: np.ndarray, steps: int, held: bool, sd: float
) -> np.ndarray:
    """Forecasts (steps, len(origins)), with the inputs `held` at the origin or as measured.

    `sd` is that of the output in training. With measured inputs, steps past the end of an origin's
    stretch or past a missing input mean nothing.
    """
    length = bucket(steps)
    width = _CPU_WINDOWS if on_cpu() else _BLOCK_ELEMENTS
    width = min(bucket(len(origins)), width, bucket(_BLOCK_ELEMENTS // length))
    offsets = np.zeros((length, 1), int) if held else np.arange(1, length + 1)[:, None]
    blocks = []
    with jax.enable_x64():
        for first in range(0, max(1, len(origins)), width):
            block = origins[first : first + width]
            inputs = panel.values[1:].take(block + offsets, axis=1, mode="clip").swapaxes(0, 1)
            arrays = pad_last(panel.regressors(lags, block), width), pad_last(inputs, width)
            blocks.append(rollout(rules, lags, *arrays, _REACH_SD * float(sd)))
        return np.concatenate(blocks, axis=1)[:steps, : len(origins)]
