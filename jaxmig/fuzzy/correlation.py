"""How far the correlation of two maps strays by chance.

Two smooth maps that have nothing to do with each other can correlate strongly. The variance of
their correlation is the sum, over all offsets in frames and windows, of the product of their own
autocorrelations (Bartlett's formula).
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from jaxmig.fuzzy.blocks import Places

_MOST_PADDING = 8  # grid points for each row, beyond which the windows hardly share their frames
_FEWEST_DEGREES = 0.5


class Chance(NamedTuple):
    """The law of a correlation between unrelated maps."""

    degrees: float  # of freedom: the number of independent rows that would do as well, less 2
    smoothness: float  # how the correlation at one lag correlates with that at the next

    def interval(self, correlation: np.ndarray, level: float, share: np.ndarray) -> np.ndarray:
        """The lower and upper bound of correlations that each come from a `share` of the rows."""
        degrees = np.maximum(self.degrees * share, _FEWEST_DEGREES)
        margin = np.arcsinh(stdtrit(degrees, (1 + level) / 2) / np.sqrt(degrees))
        centre = np.arctanh(np.clip(correlation, -1 + 1e-15, 1 - 1e-15))
        return np.tanh([centre - margin, centre + margin])

    def p_value(self, correlation: np.ndarray, share: np.ndarray) -> float:
        """A bound on the chance of so strong a peak, anywhere among these consecutive lags."""
        degrees = np.maximum(self.degrees * share, _FEWEST_DEGREES)
        t = np.abs(correlation) * np.sqrt(degrees / np.maximum(1 - correlation**2, 1e-15))
        z = -ndtri(stdtr(degrees, -t).min())
        # Either the first lag is beyond z, or the curve crosses z between two lags.
        crossing = np.exp(-(z**2) / 2) * np.arccos(self.smoothness) / (2 * np.pi)
        return float(min(1.0, 2 * (ndtr(-z) + (len(t) - 1) * min(crossing, ndtr(-z)))))


def as_maps(values: np.ndarray, places: Places) -> list[np.ndarray]:
    """Lay `values` (k, n) out as (k, windows, frames) for each cell, with 0 for no row."""
    maps = []
    for cell in np.unique(places.cell):
        own = np.flatnonzero(places.cell == cell)
        _, first, window = np.unique(places.window[own], return_index=True, return_inverse=True)
        frame = np.unique(places.frame[own], return_inverse=True)[1]
        if len(first) * (frame.max() + 1) > _MOST_PADDING * len(own):
            frame = np.arange(len(own)) - first[window]
        grid = np.zeros((len(values), len(first), frame.max() + 1))
        grid[:, window, frame] = values[:, own]
        maps.append(grid)
    return maps


def chance_of(x: np.ndarray, y: np.ndarray, places: Places) -> Chance:
    """The law for centred values `x` and `y` at `places`, sorted by window and frame."""
    same_lag = next_lag = 0.0
    for grid in as_maps(np.stack([x, y, np.ones(len(x))]), places):
        shape = [fft.next_fast_len(2 * size, real=True) for size in grid.shape[1:]]
        of_x, of_y, pairs = fft.irfft2(np.abs(fft.rfft2(grid, shape)) ** 2, shape)
        of_x = np.where(pairs > 0.5, of_x / np.maximum(pairs, 0.5), 0)
        same_lag += (of_x * of_y).sum()
        next_lag += (of_x * np.roll(of_y, 1, axis=1)).sum()
    independent = (x @ x) * (y @ y) / len(x)
    if same_lag <= 0:
        return Chance(len(x) - 2, 0.0)
    rows = len(x) * min(1.0, independent / same_lag)
    return Chance(max(rows - 2, _FEWEST_DEGREES), float(np.clip(next_lag / same_lag, -1, 1)))
