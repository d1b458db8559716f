"""Signs that a map was smoothed over time, or lies on its side."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxmig.fuzzy.panel import Panel
from jaxmig.fuzzy.training import thinned

_SEGMENT_FRAMES = (48, 24, 16)
_MOST_SEGMENTS = 2000
_FEWEST_SEGMENTS = 4
_SLOWEST_COMPARED = 1 / 8  # cycles per frame; a cell's own rhythms may stand out below that
# Of the power of differences. Measurement noise keeps it near 1, and even a signal that is summed
# twice stays above 0.14.
_DEEPEST_DIP = 0.05
_FEWEST_LINES = 12


class MapWarning(UserWarning):
    """A map looks transposed or smoothed over time."""


def _warn(message: str) -> None:
    warnings.warn(message, MapWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def looks_smoothed(panel: Panel, signal: int) -> bool:
    """Whether the signal's changes lack the fast part that any raw measurement has."""
    lags = np.zeros(len(panel.values), int)
    for length in _SEGMENT_FRAMES:
        lags[signal] = length + 1
        ends = panel.origins(tuple(lags))
        ends = ends[panel.before[ends] % (length // 2) == 0]
        if len(ends) >= _FEWEST_SEGMENTS:
            break
    else:
        return False
    segments = np.diff(
        panel.regressors(tuple(lags), ends[thinned(len(ends), _MOST_SEGMENTS)]), axis=0
    )
    segments = (segments - segments.mean(axis=0)) * np.hanning(length)[:, None]
    power = (np.abs(np.fft.rfft(segments, axis=0)) ** 2).mean(axis=1)
    power = power[np.fft.rfftfreq(length) >= _SLOWEST_COMPARED]
    # With few segments the estimate is rough, and a dip must be deeper.
    dip = _DEEPEST_DIP ** (1 + _FEWEST_SEGMENTS / len(ends))
    return bool((power < dip * np.maximum.accumulate(power)).any())


def warn_of_smoothing(panel: Panel, signals: Sequence[str]) -> None:
    """Name the `signals` of `panel` that look smoothed."""
    if names := [name for i, name in enumerate(signals) if looks_smoothed(panel, i)]:
        _warn(
            f"{' and '.join(names)} {'looks' if len(names) == 1 else 'look'} smoothed over time. "
            "Smoothing mixes later frames into earlier ones, so even noise can be forecast well, "
            "and lags are blurred. Use the raw maps if you have them."
        )


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of the values that both have, or 0."""
    both = np.isfinite(a + b)
    if both.sum() < _FEWEST_LINES or not (np.ptp(a[both]) and np.ptp(b[both])):
        return 0.0
    return float(np.corrcoef(a[both], b[both])[0, 1])


def _orientation(array: np.ndarray) -> int:
    """1 if the rows of a map look like windows, −1 if they look like frames, and else 0."""
    if min(array.shape) < _FEWEST_LINES:
        return 0

    def closes(lines: np.ndarray) -> bool:
        """A cell's outline ends where it began, after differing on the way. A movie does not."""
        ends = _likeness(lines[0], lines[-1])
        return ends > 0.8 and ends > 0.4 + _likeness(lines[0], lines[len(lines) // 2])

    if closes(array) != closes(array.T):
        return 1 if closes(array) else -1
    # Failing that: a signal has some memory from frame to frame.
    in_rows, in_columns = (_likeness(each[:, 1:], each[:, :-1]) for each in (array, array.T))
    return -1 if in_columns > max(0.4, 4 * in_rows) else int(in_rows > 0.15)


def warn_of_transposition(maps: Mapping[str, np.ndarray]) -> None:
    """Warn if one cell's `maps` mostly look like frames × windows."""
    if sum(map(_orientation, maps.values())) < 0:
        n_rows, n_columns = next(iter(maps.values())).shape
        _warn(
            f"The maps of {' and '.join(maps)} look transposed. They were read as {n_rows} windows "
            f"× {n_columns} frames; if each row is a frame, use transpose=True (--transpose)."
        )
