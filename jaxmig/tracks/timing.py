"""Frames and the frame interval from a table's times, which must keep one pace."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import numeric_column
from jaxmig.tracks import clock
from jaxmig.tracks.experiments import joined, movie_columns
from jaxmig.tracks.names import column_unit, name_key
from jaxmig.tracks.points import coordinate_column, decimal_step
from jaxmig.tracks.units import CANONICAL, SECONDS

IGNORE_TIMES = 'if the times are wrong, give columns={"time": None} or --columns time=none'
_MISTIMED = "links left out because they do not take one frame interval"
_OTHER_PACE = 0.15  # relative; above the jitter of a clock from one link to the next
_OTHER_PACE_SHARE = 0.1
_MISTIMED_SHARE = 0.25


class Times(NamedTuple):
    """A column of times as numbers."""

    name: str  # the source and the column, for messages
    values: np.ndarray
    unit: str | None

    def text(self, duration: float) -> str:
        """A duration with its unit, for a message."""
        return f"{duration:.4g} {self.unit or ''}".strip()


def read_times(
    table: pd.DataFrame, roles: dict[str, Any], source: str, needed: bool
) -> Times | None:
    """The column of times. Beside frames, one with no unit that cannot be read is passed over."""
    if "time" not in roles:
        return None
    label = roles["time"]
    name = f"{source}: {label}"
    unit = column_unit(table, label)
    unit = {"m": "min"}.get(unit or "", unit) or CANONICAL.get(name_key(label))
    unit = unit if unit in SECONDS else None
    with suppress(*([] if needed or unit or "frame" not in roles else [InputError])):
        if (seconds := clock.clock_seconds(table[label], name)) is not None:
            return Times(name, seconds, "s")
        read = numeric_column if "frame" in roles else coordinate_column
        return Times(name, read(table, label), unit)
    return None


def frames_from_times(
    points: pd.DataFrame, times: Times, notes: Counter[str], unit_given: bool
) -> tuple[np.ndarray, float]:
    """Frames and their interval, for a table that does not count frames."""
    track = pd.factorize(points["track"])[0]
    if times.unit is None and clock.counts_frames(track, times.values):
        return times.values, 1.0
    links = clock.find_links(track, times.values)
    interval = clock.spacing(links.pace, gaps=True)
    if interval is None:
        raise InputError(f"{times.name} never advances within a track")
    _check_one_pace(points, times, links, interval, counted=False)
    frame = clock.clock_frames(track, times.values, interval, times.name)
    notes[_MISTIMED] += int((frame[links.end] - frame[links.start] > 1).sum())
    if times.unit is None and not unit_given:
        text = f"points put in frames {interval:g} apart in time, whose unit is not stated"
        notes[text] = len(points)
    return frame, interval


def frames_beside_times(
    points: pd.DataFrame, times: Times, notes: Counter[str]
) -> tuple[np.ndarray, float | None]:
    """Frames, with a gap at each pause, and their interval. It is None if time stands still."""
    frame = points["frame"].to_numpy()
    time = np.where(np.isfinite(times.values), times.values, np.nan)
    if (slope := _even_slope(frame, time, 0)) is not None:
        return frame, slope or None
    track = pd.factorize(points["track"])[0]
    links = clock.find_links(track, time, frame)
    interval = clock.spacing(links.pace, gaps=False)
    if interval is None:
        return frame, None
    mistimed = (links.frames == 1) & (np.abs(links.pace / interval - 1) > clock.JITTER)
    if mistimed.any() and (slope := _even_slope(frame, time, decimal_step(time))):
        return frame, slope  # the times were rounded, as 1.5 min is to 2, 3, 5, 6
    _check_one_pace(points, times, links, interval, counted=True)
    if not mistimed.any():
        return frame, interval
    if mistimed.mean() > _MISTIMED_SHARE and len(np.unique(frame[links.end[mistimed]])) > 1:
        raise InputError(
            f"{times.name} is not evenly spaced: most frames are about {times.text(interval)} "
            f"apart, but {mistimed.sum():,} links are not; {IGNORE_TIMES}"
        )
    labels = movie_columns(points)
    movie = pd.factorize(joined(points[labels]))[0] if labels else np.zeros(len(frame))
    skipping = clock.with_pauses([movie, track], frame, time, interval)
    cut = (links.frames == 1) & (skipping[links.end] - skipping[links.start] > 1)
    notes[_MISTIMED] += int(cut.sum())
    return skipping, clock.spacing(links.pace[~cut], gaps=False)


def _even_slope(frame: np.ndarray, time: np.ndarray, rounding: float) -> float | None:
    """The time per frame, if one line gives every point's time to within `rounding`."""
    first, last = frame.argmin(), frame.argmax()
    span = frame[last] - frame[first]
    if not span > (4 if rounding else 0):
        return None
    slope = (time[last] - time[first]) / span
    scatter = np.ptp(time - slope * frame)
    even = slope >= 0 and scatter <= 1.5 * rounding + 1e-6 * slope
    return float(f"{slope:.10g}") if even else None


def _check_one_pace(
    points: pd.DataFrame, times: Times, links: clock.Links, interval: float, counted: bool
) -> None:
    """Refuse intervals that differ between groups or tracks, or that change during a movie."""
    off = np.abs(links.pace / interval - 1)
    if off.max() < 0.01:
        return
    # The mean of two paces is near both, so measure from the commoner one.
    interval = np.quantile(links.pace[off <= max(0.45, off.min())], 0.5, method="lower")
    off = np.abs(links.pace / interval - 1)
    advice = f"; save each part by itself or, {IGNORE_TIMES}" if counted else ""
    if labels := movie_columns(points):
        groups = joined(points[labels]).iloc[links.start].reset_index(drop=True)
        each, jitter = [], 0.0
        for name, rows in groups.groupby(groups).indices.items():
            if pace := clock.spacing(links.pace[rows], gaps=not counted):
                each.append((pace, str(name)))
                jitter = max(jitter, np.median(np.abs(links.pace[rows] / pace - 1)))
        (low, one), (high, other) = min(each), max(each)
        if not math.isclose(low, high, rel_tol=min(0.02 + 3 * jitter, 0.1)):
            raise InputError(
                f"{times.name}: frame intervals differ: {times.text(low)} in {one}, "
                f"{times.text(high)} in {other}{advice}"
            )

    # A stretch is a run of links that share another pace. Gaps and pauses seldom make one.
    other_pace = (off > _OTHER_PACE) & (links.pace > 0)
    opens, closes = (np.diff(links.track, **{end: -1}) != 0 for end in ("prepend", "append"))
    alike = np.abs(np.diff(links.pace, prepend=0)) < _OTHER_PACE * links.pace
    first = np.flatnonzero(opens | ~(alike & other_pace & np.roll(other_pace, 1)))
    last = np.append(first[1:], len(off)) - 1
    length = last - first + 1
    lasting = other_pace[first] & (length >= np.where(opens[first] | closes[last], 3, 5))
    if length[lasting].sum() <= _OTHER_PACE_SHARE * len(off):
        return
    first, last = first[lasting], last[lasting]
    shown = np.argmin(opens[first] & closes[last])  # a change within a track, if there is one
    begin, end = first[shown], last[shown]
    pace = links.pace[begin : end + 1].mean()
    if opens[begin] and closes[end]:
        usual, odd = points["track"].iloc[links.start[[off.argmin(), begin]]]
        raise InputError(
            f"{times.name}: frame intervals differ: {times.text(interval)} in track {usual}, "
            f"{times.text(pace)} in track {odd}{advice}"
        )
    row = links.end[end] if opens[begin] else links.start[begin]
    before, after = (pace, interval) if opens[begin] else (interval, pace)
    moment = f"frame {points['frame'].iloc[row]:.0f}" if counted else times.text(times.values[row])
    raise InputError(
        f"{times.name}: the interval changes from {before:.4g} to {times.text(after)} "
        f"at {moment}{advice}"
    )
