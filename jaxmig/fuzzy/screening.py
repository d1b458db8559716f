"""Which inputs are worth keeping: correlation and partial correlation with the future output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.fuzzy.blocks import Places
from jaxmig.fuzzy.correlation import chance_of
from jaxmig.fuzzy.layout import Layout
from jaxmig.fuzzy.panel import Series, terms
from jaxmig.fuzzy.training import prepare

_LEVEL = 0.95
_NOTHING_LEFT = 1e-10  # of a standardised column's variance


def _partial(columns: np.ndarray, own: np.ndarray, given: np.ndarray, places: Places) -> np.ndarray:
    """The correlation of the columns `own` with the last, once those `given` are regressed out.

    Returns it with the ends of intervals that hold for all of `own` together, as (3, lags).
    """
    known, asked = columns[given], columns[np.append(own, -1)]
    inverse = np.linalg.pinv(known @ known.T, 1e-12, hermitian=True)
    *inputs, output = asked - asked @ known.T @ inverse @ known
    found = np.zeros((3, len(own)))
    for lag, rest in enumerate(inputs):
        if min(rest.var(), output.var()) > _NOTHING_LEFT:
            correlation = np.corrcoef(rest, output)[0, 1]
            level, chance = 1 - (1 - _LEVEL) / len(own), chance_of(rest, output, places)
            found[:, lag] = correlation, *chance.interval(correlation, level, np.array(1.0))
    return found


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
    `threshold` and whose interval excludes zero. Of two copies of a useful signal, the first thus
    stays. The other arguments are those of `FuzzyARX` and its `fit`.

    Returns
    -------
    A row per input and lag: input, lag (frames before the forecast), correlation,
    partial_correlation (given the output's past and the other inputs still kept), lower, upper,
    keep. An input's intervals hold together with a chance of 95%, and allow for correlation in time
    and between windows.

    Examples
    --------
    >>> jm.fuzzy.screen_inputs(table, "velocity", ["mdia1", "actin"])
    """
    signals = (output, inputs) if isinstance(inputs, str) else (output, *inputs)
    if not isinstance(threshold, float | int) or not 0 <= threshold < 1:
        raise InputError(f"threshold must be a correlation from 0 to 1, not {threshold!r}")
    layout = Layout(signals, (lags,) * len(signals), horizon, series, time)
    data = layout.training_data(table)
    examples, origins = layout.examples(data)
    rows = prepare(examples, "robust")
    columns, places = rows.examples.columns, data.panel.places(origins[~rows.spikes])
    signal, back = terms(layout.lags)
    partial, kept = np.zeros((3, len(signal))), list(range(len(signals) - 1, 0, -1))
    while kept:
        for one in kept:
            given = np.flatnonzero(np.isin(signal, [0, *kept]) & (signal != one))
            own = np.flatnonzero(signal == one)
            partial[:, own] = _partial(columns, own, given, places)
        size = np.abs(partial[0])
        counts = (size >= threshold) & (partial[1] * partial[2] > 0)
        weak = [one for one in kept if not counts[signal == one].any()]
        if not weak:
            break
        kept.remove(min(weak, key=lambda one: size[signal == one].max()))
    found = {
        "input": np.take(signals, signal),
        "lag": back + horizon,
        "correlation": columns[:-1] @ columns[-1] / columns.shape[1],
        "partial_correlation": partial[0],
        "lower": partial[1],
        "upper": partial[2],
        "keep": np.isin(signal, kept),
    }
    return pd.DataFrame(found)[signal > 0].reset_index(drop=True)
