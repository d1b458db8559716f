"""Sums over all pairs of a track's points at each lag, by batched FFT."""

from collections.abc import Callable

import numpy as np

# Takes values (2, segments, n), zero where absent, and the mask (segments, n).
Spectrum = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _power(values: np.ndarray) -> np.ndarray:
    transform = np.fft.rfft(values)
    return transform.real**2 + transform.imag**2


def dot_products(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The spectrum of Σᵢ vᵢ · vᵢ₊ₗ."""
    return _power(values).sum(axis=0)


def squared_distances(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The spectrum of Σᵢ |vᵢ₊ₗ − vᵢ|² = Σᵢ |vᵢ|² + |vᵢ₊ₗ|² − 2 vᵢ · vᵢ₊ₗ over present pairs."""
    values = (values - values[..., :1]) * present  # a far origin would cost digits
    cross = np.fft.rfft((values**2).sum(axis=0)) * np.fft.rfft(present).conj()
    return 2 * (cross.real - dot_products(values, present))


def lagged_sums(
    track: np.ndarray, frame: np.ndarray, values: np.ndarray, spectrum: Spectrum, max_lag: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Track, lag, sum and number of pairs, sorted, for each track and lag that has a pair.

    `track` and `frame` have shape (n,) and are sorted; `values` has shape (2, n).
    """
    if not len(track):
        return track, frame, np.empty(0), np.empty(0, int)
    # No pair spans a gap longer than max_lag, so tracks are cut there and the gap costs nothing.
    first = np.append(True, (np.diff(track) != 0) | (np.diff(frame) > max_lag))
    segment = np.cumsum(first) - 1
    offset = frame - frame[first][segment]
    reach = offset[np.roll(first, -1)]
    # Padding by the largest lag stops wrap-around. Segments of like size share one transform.
    needed = reach + np.minimum(reach, max_lag) + 1
    sizes = 2 ** np.ceil(np.log2(needed + 1)).astype(int)
    keys, sums, pairs = [], [], []
    for size in np.unique(sizes):
        chosen = sizes == size
        points = chosen[segment]
        slot = (np.cumsum(chosen) - 1)[segment[points]] * size + offset[points]
        dense = np.zeros((3, chosen.sum() * size))
        dense[0, slot], dense[1, slot], dense[2, slot] = values[0, points], values[1, points], 1
        dense = dense.reshape(3, -1, size)
        lags = np.arange(1, min(max_lag, reach[chosen].max()) + 1)
        total = np.fft.irfft(spectrum(dense[:2], dense[2]), size)[:, lags]
        count = np.rint(np.fft.irfft(_power(dense[2]), size)[:, lags])
        found = (count > 0) & (lags <= reach[chosen, None])
        keys.append((track[first][chosen, None] * (max_lag + 1) + lags)[found])
        sums.append(total[found])
        pairs.append(count[found])
    key, where = np.unique(np.concatenate(keys), return_inverse=True)
    summed, counted = (np.bincount(where, np.concatenate(parts)) for parts in (sums, pairs))
    return key // (max_lag + 1), key % (max_lag + 1), summed, counted.astype(int)
