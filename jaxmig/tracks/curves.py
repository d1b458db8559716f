"""Motility as a function of lag: the MSD, its Fürth fit, and the direction autocorrelation."""

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count
from jaxmig.tracks.lags import Spectrum, dot_products, lagged_sums, squared_distances
from jaxmig.tracks.table import Tracks, check_tracks

_MAX_LAG = 100_000
_GRID = 17
_ZOOMS = 8


def _curve(
    tracks: Tracks,
    name: str,
    samples: tuple[np.ndarray, np.ndarray, np.ndarray],
    spectrum: Spectrum,
    max_lag: int,
    per_track: bool,
) -> pd.DataFrame:
    max_lag = check_count("max_lag", max_lag, 1, _MAX_LAG)
    track, lag, total, pairs = lagged_sums(*samples, spectrum, max_lag)
    labels = {"track": tracks.ids.take(track)} if per_track else {}
    if not per_track:
        lag, where = np.unique(lag, return_inverse=True)
        total, pairs = np.bincount(where, total), np.bincount(where, pairs).astype(int)
    time = lag * tracks.frame_interval
    return pd.DataFrame(labels | {"lag": lag, "time": time, name: total / pairs, "pairs": pairs})


def msd(tracks: Tracks, max_lag: int = 100, *, per_track: bool = False) -> pd.DataFrame:
    """Mean squared displacement over all pairs of points that are 1 to `max_lag` frames apart.

    Returns
    -------
    DataFrame
        lag (frames), time (time unit), msd (length unit squared) and pairs, after track if
        `per_track`. Otherwise all pairs weigh the same. A lag with no pair has no row.

    Examples
    --------
    >>> jm.msd(tracks, max_lag=20).plot(x="time", y="msd", loglog=True)
    """
    track, frame, x, y = check_tracks(tracks).point_arrays()
    samples = track, frame, np.stack([x, y])
    curve = _curve(tracks, "msd", samples, squared_distances, max_lag, per_track)
    curve["msd"] = np.maximum(curve["msd"].to_numpy(), 0)  # rounding can leave -1e-16
    return curve


def direction_autocorrelation(
    tracks: Tracks, max_lag: int = 100, *, per_track: bool = False
) -> pd.DataFrame:
    """Mean cosine of the angle between steps 1 to `max_lag` frames apart, zero steps left out.

    Returns
    -------
    DataFrame
        lag (frames), time (time unit), autocorrelation and pairs, after track if `per_track`.

    Examples
    --------
    >>> jm.direction_autocorrelation(tracks, max_lag=10)
    """
    steps = check_tracks(tracks).step_arrays()
    moved = steps.length > 0
    direction = np.stack([steps.dx[moved], steps.dy[moved]]) / steps.length[moved]
    samples = steps.track[moved], steps.frame[moved], direction
    return _curve(tracks, "autocorrelation", samples, dot_products, max_lag, per_track)


def fit_furth(curve: pd.DataFrame) -> pd.DataFrame:
    """Fit Fürth's persistent random walk, MSD(t) = 4D (t − P (1 − exp(−t/P))), to a curve.

    Least squares on relative errors, each lag weighted by pairs / lag, which is about its number
    of independent pairs.

    Parameters
    ----------
    curve
        From `msd`, pooled or per track.

    Returns
    -------
    DataFrame
        One row, or one per track: diffusion D (length² per time), persistence_time P and
        furth_r2. D and P are NaN with under three lags, or if the curve is still ballistic at its
        end, which fixes only their ratio. P is 0 if the curve shows no persistence.

    Examples
    --------
    >>> jm.fit_furth(jm.msd(tracks, max_lag=20))
    """
    if not isinstance(curve, pd.DataFrame) or not {"lag", "time", "msd", "pairs"} <= set(curve):
        raise InputError("fit_furth takes the table that msd returns")
    group, ids = (
        pd.factorize(curve["track"]) if "track" in curve else (np.zeros(len(curve), int), [0])
    )
    time, value = curve["time"].to_numpy(float), curve["msd"].to_numpy(float)
    weight = (curve["pairs"] / curve["lag"]).to_numpy(float) * (value > 0)
    inverse = 1 / np.where(value > 0, value, np.inf)

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(group, terms, len(ids))

    def solve(log_p: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a given P the model is linear in D: the best D, its misfit, and its curve."""
        p = np.exp(log_p)[group]
        shape = 4 * (time + p * np.expm1(-time / p))
        d = total(weight * shape * inverse) / total(weight * (shape * inverse) ** 2)
        fitted = d[group] * shape
        return d, total(weight * (fitted * inverse - 1) ** 2), fitted

    low, high = np.log([time.min() / 1000, time.max() * 100]) if len(time) else (0.0, 1.0)
    best, width = np.full(len(ids), (low + high) / 2), (high - low) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        for _ in range(_ZOOMS):
            grid = np.clip(best + width * np.linspace(-1, 1, _GRID)[:, None], low, high)
            best = grid[np.argmin([solve(row)[1] for row in grid], axis=0), np.arange(len(ids))]
            width *= 2 / (_GRID - 1)
        diffusion, _, fitted = solve(best)
        mean = total(value) / total(np.ones(len(value)))
        r2 = 1 - total((value - fitted) ** 2) / total((value - mean[group]) ** 2)
    enough = total(weight > 0) >= 3
    known = enough & (best < high - 1e-3)
    columns = {
        "diffusion": np.where(known, diffusion, np.nan),
        "persistence_time": np.where(known, np.exp(best) * (best > low + 1e-3), np.nan),
        "furth_r2": np.where(enough & np.isfinite(r2), r2, np.nan),
    }
    return pd.DataFrame(columns, pd.Index(ids, name="track") if "track" in curve else None)
