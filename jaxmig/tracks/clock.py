"""Frames and the frame interval from a column of times."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError

JITTER = 0.3  # of an interval; a link further than this from one interval is not a step
_IRREGULAR_SHARE = 0.1
_YEAR_LAST = r"([0-9]{1,2})[/.-]([0-9]{1,2})[/.-][0-9]{2,4}\b"


def clock_seconds(column: pd.Series, name: str) -> np.ndarray | None:
    """Seconds, if `column` holds durations, h:mm:ss or dates. Otherwise None."""
    if column.dtype.kind in "biuf":
        return None
    if column.dtype.kind not in "mM":
        text = column.astype("string")
        try:
            if text.str.fullmatch(r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?").all():
                column = pd.to_timedelta(text.str.replace(",", ""))
            elif text.str.match(r"\d{4}-\d\d-\d\d").all():
                column = pd.to_datetime(text, format="ISO8601", utc=True)
            elif text.str.match(_YEAR_LAST).all():
                column = _day_first_or_second(text, name)
            else:
                return None
        except InputError:
            raise
        except ValueError, OverflowError:
            return None
    return (column - column.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _day_first_or_second(text: pd.Series, name: str) -> pd.Series:
    """Dates that end in the year, if a day past the 12th shows their order."""
    parts = text.str.extract(_YEAR_LAST)
    fits = [not (parts[month].astype(float) > 12).any() for month in (0, 1)]
    if fits[0] == fits[1]:
        raise InputError(
            f"{name} holds dates with day and month in an unknown order, such as "
            f"{text.dropna().iloc[0][:30]}; write them year first, as in 2020-01-31 14:05"
        )
    return pd.to_datetime(text, format="mixed", dayfirst=bool(fits[1]), utc=True)


class Links(NamedTuple):
    """Each pair of points that are neighbours in a track, in order of track and time."""

    start: np.ndarray  # rows
    end: np.ndarray
    track: np.ndarray
    frames: np.ndarray  # how many frames apart; 1 if frames are not known
    pace: np.ndarray  # the time from start to end, per frame

    def where(self, keep: np.ndarray) -> Links:
        """The links that `keep` selects."""
        return Links(*(field[keep] for field in self))


def find_links(track: np.ndarray, time: np.ndarray, frame: np.ndarray | None = None) -> Links:
    """The links among the points that have a time and a track (a code of at least 0)."""
    when = time if frame is None else frame
    rows = np.flatnonzero((track >= 0) & ~np.isnan(time + when))
    next_track, apart = np.diff(track[rows]), np.diff(when[rows])
    if ((next_track < 0) | ((next_track == 0) & (apart < 0))).any():
        rows = rows[np.lexsort((when[rows], track[rows]))]
        next_track, apart = np.diff(track[rows]), np.diff(when[rows])
    linked = (next_track == 0) & (apart > 0)
    start, end = rows[:-1][linked], rows[1:][linked]
    frames = np.ones(len(start)) if frame is None else apart[linked]
    return Links(start, end, track[start], frames, (time[end] - time[start]) / frames)


def spacing(pace: np.ndarray, gaps: bool) -> float | None:
    """The mean time from one frame to the next, or None if time never advances.

    With `gaps`, a link may span frames that nothing counts.
    """
    pace = pace[pace > 0]
    if not len(pace):
        return None
    # Gaps can outnumber steps, so start from the short links and not from the median of all.
    short = pace[pace < 1.6 * np.quantile(pace, 0.1, method="lower")] if gaps else pace
    typical = np.quantile(short, 0.5, method="lower")
    return float(f"{pace[np.abs(pace / typical - 1) < 0.45].mean():.10g}")


def counts_frames(track: np.ndarray, time: np.ndarray) -> bool:
    """Whether times of unknown unit are frame numbers: whole, and somewhere one apart."""
    if (np.abs(time - np.rint(time)) > 1e-6).any():
        return False
    if ((np.diff(time) == 1) & (np.diff(track) == 0)).any():  # spares sorted tables a sort
        return True
    pace = find_links(track, np.rint(time)).pace
    return not len(pace) or pace.min() == 1


def clock_frames(track: np.ndarray, time: np.ndarray, interval: float, name: str) -> np.ndarray:
    """Frame numbers, NaN where there is no time. Rounding each link keeps jitter from adding up."""
    rows = np.flatnonzero(~np.isnan(time))
    ticks = (time[rows] - time[rows].min()) / interval
    # Where all points of a frame share one time stamp, one clock serves every track.
    shared = (np.diff(np.unique(ticks)) > 1 - JITTER).all()
    clock = np.zeros(len(rows), int) if shared else track[rows]
    order = np.lexsort((ticks, clock))
    rows, ticks, clock = rows[order], ticks[order], clock[order]
    first = np.append(True, np.diff(clock) != 0)
    rise = np.where(first, 0, np.diff(ticks, prepend=0))
    near = (rise > 0) & (rise < 3.5) & (clock >= 0)
    irregular = near & (np.abs(rise - np.maximum(np.rint(rise), 1)) > JITTER)
    if irregular.sum() > max(_IRREGULAR_SHARE * near.sum(), 1):
        raise InputError(
            f"{name} is not evenly spaced: most links take about {interval:g}, but "
            f"{irregular.sum():,} do not, such as {rise[irregular][0] * interval:g}"
        )
    advance = np.where(irregular & (rise > JITTER), np.maximum(np.rint(rise), 2), np.rint(rise))
    frames = np.full(len(time), np.nan)
    frames[rows] = pd.Series(np.where(first, np.rint(ticks), advance)).groupby(clock).cumsum()
    return frames


def with_pauses(
    clocks: list[np.ndarray], frame: np.ndarray, time: np.ndarray, interval: float
) -> np.ndarray:
    """Frame numbers that skip ahead wherever the next frame is not one interval later.

    `clocks` are ever finer codes of the rows. The first in which a frame has one time is used.
    """
    for clock in clocks:
        moments = pd.Series(time / interval).groupby([clock, frame])
        ticks = moments.min()
        if (moments.max() - ticks).max() <= JITTER:
            break
    rise = ticks.groupby(level=0).diff()
    next_frame = np.diff(ticks.index.get_level_values(1), prepend=np.nan) == 1
    paused = next_frame & ((rise - 1).abs() > JITTER)
    skipped = (rise.round().clip(2, 10**6) - 1).where(paused, 0).groupby(level=0).cumsum()
    moment = moments.ngroup().fillna(-1).to_numpy(int)
    return frame + np.append(skipped, 0)[moment]
