"""Does a signal lead or follow the output? Cross-correlation by lag."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_level
from jaxmig.fuzzy.blocks import jackknife_margin
from jaxmig.fuzzy.correlation import chance_of
from jaxmig.fuzzy.findings import Findings
from jaxmig.fuzzy.layout import check_signals
from jaxmig.fuzzy.panel import Panel, Series, read_panel

_USUAL_MAX_LAG = 15
_FEWEST_PAIRS = 10


def _anomalies(panel: Panel, signals: Sequence[str]) -> np.ndarray:
    """The signals less each window's mean, in each cell's standard deviations."""
    values = pd.DataFrame(panel.values.T)
    by_window = values.groupby(panel.series)
    varies = by_window.transform("max") > by_window.transform("min")
    for name, column in zip(signals, varies, strict=True):
        if not varies[column].any():
            raise InputError(f"{name} does not change over time in any window")
    centred = (values - by_window.transform("mean")) * varies
    spread = (centred**2).groupby(panel.cells).transform("mean") ** 0.5
    return (centred / spread).to_numpy().T


def _correlation(sums: np.ndarray) -> np.ndarray:
    """From the sums (6, lags) of 1, x, y, xx, yy and xy."""
    x, y, xx, yy, xy = sums[1:] / np.maximum(sums[0], 1)
    return np.clip((xy - x * y) / np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 1e-300)), -1, 1)


def _lagged_sums(
    panel: Panel, x: np.ndarray, y: np.ndarray, lags: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """For pairs of `y` and the `x` a lag earlier, the sums (blocks, 6, lags) of `_correlation`."""
    # On this clock, windows and long gaps lie just too far apart for any lag.
    apart = lags.max() + 1
    steps = np.where(np.diff(panel.series) == 0, np.minimum(np.diff(panel.frames), apart), apart)
    clock = apart + np.r_[0, steps.cumsum()]
    by_clock = np.full(clock[-1] + apart, np.nan)
    by_clock[clock] = x
    sums = np.empty((blocks.max() + 1, 6, len(lags)))
    for i, lag in enumerate(lags):
        at = ~np.isnan(by_clock[clock - lag] + y)
        a, b = by_clock[clock[at] - lag], y[at]
        for j, term in enumerate([None, a, b, a * a, b * b, a * b]):
            sums[:, j, i] = np.bincount(blocks[at], term, len(sums))
    return sums


def _peak_lags(lags: np.ndarray, totals: list[np.ndarray], level: float) -> tuple[int, int]:
    """The first and last of the lags around the peak that the data cannot tell from it."""
    correlation = _correlation(totals[0].sum(axis=0))
    peak = np.abs(correlation).argmax()

    def shortfall(sums: np.ndarray) -> np.ndarray:
        found = np.sign(correlation[peak]) * _correlation(sums)
        return found[peak] - found

    lower = shortfall(totals[0].sum(axis=0)) > jackknife_margin(shortfall, totals, level)
    stretch = lags[(np.cumsum(lower) == lower[:peak].sum()) & ~lower]
    return int(stretch[0]), int(stretch[-1])


def _frames(first: int, last: int) -> str:
    near, far = sorted([abs(first), abs(last)])
    return f"{near} to {far} frames" if near < far else f"{far} frame{'' if far == 1 else 's'}"


def _sentence(name: str, output: str, rows: pd.DataFrame, first: int, last: int) -> str:
    """Word a peak that may lie anywhere from lag `first` to `last`."""
    strength = rows["correlation"].abs().to_numpy()
    peak = rows.iloc[top := strength.argmax()]
    best = [peak["lag"], peak["lag"]]
    if 0 < top < len(rows) - 1:
        # The top of a parabola through three lags: is it nearer to a half than to a whole frame?
        before, after = strength[top] - strength[[top - 1, top + 1]]
        if abs(before - after) > (before + after) / 2:
            best[1] = int(np.clip(best[0] + np.sign(before - after), first, last))
    details = "correlation {correlation:.2f}, interval {lower:.2f} to {upper:.2f}".format(**peak)
    if first == last == 0:
        claim = f"{name} moves with {output}, in the same frame"
    elif first <= 0 <= last:
        claim = f"{name} moves with {output}, and the data cannot tell which comes first"
        details += f"; the peak is at lag {peak['lag']}, but could be from {first} to {last}"
    else:
        claim = f"{name} {'leads' if first > 0 else 'follows'} {output} by {_frames(*best)}"
        if [first, last] != sorted(best):
            details += f"; the delay could be {_frames(first, last)}"
            details += " or more" if max(-first, last) == rows["lag"].max() else ""
    sign = ", with the opposite sign" if peak["correlation"] < 0 else ""
    at_edge = abs(peak["lag"]) == rows["lag"].max()
    return f"{claim}{sign} ({details})." + (
        " That is the last lag tried: raise max_lag." if at_edge else ""
    )


def lead_lag(
    table: Any,
    output: str,
    inputs: Sequence[str],
    max_lag: int | None = None,
    *,
    level: float = 0.95,
    series: Series = "auto",
    time: str | None = "frame",
) -> Findings:
    """Correlate each input with the output at earlier and later frames.

    Each window's mean is removed first. The intervals allow for correlation in time and between
    the windows of a cell. `table`, `series` and `time` are as for `FuzzyARX.fit`.

    Parameters
    ----------
    max_lag
        In frames. By default 15, or a quarter of the frames if that is fewer.
    level
        The coverage of each interval.

    Returns
    -------
    A row per input and lag: input, lag, correlation, lower, upper. At a positive lag the input
    comes first, so it leads. The table's `sentences` give each input's timing in words, and claim
    a relation only if its peak stands out among all the lags tried.

    Examples
    --------
    >>> jm.fuzzy.lead_lag(table, "velocity", ["rac"]).sentences
    """
    signals = check_signals((output, inputs) if isinstance(inputs, str) else (output, *inputs))
    if len(signals) < 2:
        raise InputError("name at least one input to compare with the output")
    panel, level = read_panel(table, signals, series, time), check_level(level)
    n_frames = int(np.median(np.bincount(panel.series)))
    if n_frames < 4 or not panel.before.any():
        raise InputError(
            "lags need at least 4 consecutive frames; frames must count up in steps of 1"
        )
    max_lag = min(_USUAL_MAX_LAG, n_frames // 4) if max_lag is None else max_lag
    max_lag = check_count(f"max_lag, for windows of {n_frames} frames,", max_lag, 1, n_frames // 2)
    lags, places = np.arange(-max_lag, max_lag + 1), panel.places(np.arange(len(panel.rows)))
    (y, *others), blockings = _anomalies(panel, signals), places.blockings()
    tables, sentences = [], []
    for name, x in zip(signals[1:], others, strict=True):
        totals = [_lagged_sums(panel, x, y, lags, blocks) for blocks in blockings]
        sums, both = totals[0].sum(axis=0), ~np.isnan(x + y)
        if sums[0].min() < _FEWEST_PAIRS:
            raise InputError(
                f"at lag {lags[sums[0].argmin()]}, {name} and {output} have fewer than "
                f"{_FEWEST_PAIRS} pairs of values; lower max_lag, or use more frames"
            )
        chance = chance_of(x[both], y[both], places.take(both))
        correlation, share = _correlation(sums), sums[0] / both.sum()
        lower, upper = chance.interval(correlation, level, share)
        rows = pd.DataFrame(
            {"input": name, "lag": lags, "correlation": correlation, "lower": lower, "upper": upper}
        )
        tables.append(rows)
        if chance.p_value(correlation, share) < 1 - level:
            sentences.append(_sentence(name, output, rows, *_peak_lags(lags, totals, level)))
        else:
            sentences.append(
                f"{name} has no clear relation to {output} within {max_lag} frames: its strongest "
                f"correlation, {correlation[np.abs(correlation).argmax()]:.2f}, could be chance."
            )
    return Findings.of(pd.concat(tables, ignore_index=True), sentences)
