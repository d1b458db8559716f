"""Frames and the frame interval from a column of times."""

import math

import numpy as np
import pandas as pd

from jaxmig.errors import InputError

_JITTER = 0.3  # of an interval; a link further than this from one interval is not a step
_IRREGULAR_SHARE = 0.1


def clock_seconds(column: pd.Series) -> np.ndarray | None:
    """Seconds, if `column` holds durations, h:mm:ss or ISO dates. Otherwise None."""
    if column.dtype.kind in "biuf":
        return None
    if column.dtype.kind not in "mM":
        text = column.astype("string")
        try:
            if text.str.fullmatch(r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?").all():
                column = pd.to_timedelta(text.str.replace(",", ""))
            elif text.str.match(r"\d{4}-\d\d-\d\d").all():
                column = pd.to_datetime(text, format="ISO8601", utc=True)
            else:
                return None
        except ValueError, OverflowError:
            return None
    return (column - column.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _rises(track: np.ndarray, time: np.ndarray, frame: np.ndarray | None) -> np.ndarray:
    """Positive times between neighbouring points of a track, per frame if frames are known."""
    order = np.lexsort((time if frame is None else frame, track))
    rises = np.diff(time[order])
    apart = np.ones(len(rises)) if frame is None else np.diff(frame[order])
    linked = (np.diff(track[order]) == 0) & (track[order][1:] >= 0) & (rises > 0) & (apart > 0)
    return rises[linked] / apart[linked]


def spacing(track: np.ndarray, time: np.ndarray, frame: np.ndarray | None = None) -> float | None:
    """The mean time from one frame to the next, or None if time never advances."""
    rises = _rises(track, time, frame)
    if not len(rises):
        return None
    # Gaps can outnumber steps, so start from the short links and not from the median of all.
    short = rises[rises < 1.6 * np.quantile(rises, 0.1, method="lower")]
    typical = np.quantile(short, 0.5, method="lower")
    return float(f"{rises[np.abs(rises / typical - 1) < 0.45].mean():.10g}")


def counts_frames(track: np.ndarray, time: np.ndarray) -> bool:
    """Whether times of unknown unit are frame numbers: whole, and somewhere one apart."""
    if (np.abs(time - np.rint(time)) > 1e-6).any():
        return False
    if ((np.diff(time) == 1) & (np.diff(track) == 0)).any():  # spares sorted tables a sort
        return True
    rises = _rises(track, np.rint(time), None)
    return not len(rises) or rises.min() == 1


def clock_frames(track: np.ndarray, time: np.ndarray, interval: float, name: str) -> np.ndarray:
    """Frame numbers, NaN where there is no time. Rounding each link keeps jitter from adding up."""
    rows = np.flatnonzero(~np.isnan(time))
    ticks = (time[rows] - time[rows].min()) / interval
    # Where all points of a frame share one time stamp, one clock serves every track.
    shared = (np.diff(np.unique(ticks)) > 1 - _JITTER).all()
    clock = np.zeros(len(rows), int) if shared else track[rows]
    order = np.lexsort((ticks, clock))
    rows, ticks, clock = rows[order], ticks[order], clock[order]
    first = np.append(True, np.diff(clock) != 0)
    rise = np.where(first, 0, np.diff(ticks, prepend=0))
    near = (rise > 0) & (rise < 3.5) & (clock >= 0)
    irregular = near & (np.abs(rise - np.maximum(np.rint(rise), 1)) > _JITTER)
    if irregular.sum() > max(_IRREGULAR_SHARE * near.sum(), 1):
        raise InputError(
            f"{name} is not evenly spaced: most links take about {interval:g}, but "
            f"{irregular.sum():,} do not, such as {rise[irregular][0] * interval:g}; "
            "give a column of frame numbers with columns= (--columns frame=...)"
        )
    advance = np.where(irregular & (rise > _JITTER), np.maximum(np.rint(rise), 2), np.rint(rise))
    frames = np.full(len(time), np.nan)
    frames[rows] = pd.Series(np.where(first, np.rint(ticks), advance)).groupby(clock).cumsum()
    return frames


def check_one_spacing(spacings: dict[str, float | None], source: str) -> None:
    """Refuse experiments in one table that were filmed at different intervals."""
    known = sorted((value, name) for name, value in spacings.items() if value)
    if known and not math.isclose(known[0][0], known[-1][0], rel_tol=0.1):
        (low, one), (high, other) = known[0], known[-1]
        raise InputError(f"{source}: frame intervals differ: {low:g} in {one}, {high:g} in {other}")
