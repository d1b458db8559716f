"""Which inputs are worth keeping: correlation and partial correlation with the future output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.fuzzy.layout import Layout
from jaxmig.fuzzy.panel import Series, terms
from jaxmig.fuzzy.training import prepare


def _partial(correlation: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Each column's correlation with the last, once the columns `given` are regressed out."""
    inverse = np.linalg.pinv(correlation[np.ix_(given, given)], 1e-12, hermitian=True)
    rest = correlation - correlation[:, given] @ inverse @ correlation[given]
    variance = np.where(rest.diagonal() > 1e-10, rest.diagonal(), np.inf)
    return (rest[-1] / np.sqrt(variance * variance[-1]))[:-1]


def screen_inputs(
    table: Any,
    output: str,
    inputs: Sequence[str],
    lags: int = 3,
    *,
    horizon: int = 1,
    threshold: float = 0.1,
    series: Series = "auto",
    time: str | None = "frame",
) -> pd.DataFrame:
    """Rank candidate inputs by what they add to the output's own past and to each other.

    The weakest input is dropped while none of its lags has a partial correlation that reaches
    `threshold` or, in n rows, 3 / √n. Of two copies of a useful signal, the first thus stays. The
    other arguments are those of `FuzzyARX` and its `fit`.

    Returns
    -------
    A row per input and lag: input, lag (frames before the forecast), correlation,
    partial_correlation (given the output's past and the other inputs still kept), keep.

    Examples
    --------
    >>> jm.fuzzy.screen_inputs(table, "velocity", ["mdia1", "actin"])
    """
    signals = (output, inputs) if isinstance(inputs, str) else (output, *inputs)
    if not isinstance(threshold, float | int) or not 0 <= threshold < 1:
        raise InputError(f"threshold must be a correlation from 0 to 1, not {threshold!r}")
    layout = Layout(signals, (lags,) * len(signals), horizon, series, time)
    columns = prepare(layout.training_data(table).examples, "robust").examples.columns
    correlation = columns @ columns.T / columns.shape[1]
    threshold = max(threshold, 3 / columns.shape[1] ** 0.5)
    signal, back = terms(layout.lags)
    partial, kept = np.zeros(len(signal)), list(range(len(signals) - 1, 0, -1))
    while kept:
        for one in kept:
            given = np.flatnonzero(np.isin(signal, [0, *kept]) & (signal != one))
            partial[signal == one] = _partial(correlation, given)[signal == one]
        strengths = [np.abs(partial[signal == one]).max() for one in kept]
        if min(strengths) >= threshold:
            break
        del kept[int(np.argmin(strengths))]
    found = {
        "input": np.take(signals, signal),
        "lag": back + horizon,
        "correlation": correlation[-1, :-1],
        "partial_correlation": partial,
        "keep": np.isin(signal, kept),
    }
    return pd.DataFrame(found)[signal > 0].reset_index(drop=True)
