"""Rows that hold a position but are not measurements."""

from collections import Counter

import numpy as np
import pandas as pd

from jaxmig.files.cells import is_number
from jaxmig.files.table import flat_columns
from jaxmig.tracks.names import matching
from jaxmig.tracks.steps import follows
from jaxmig.tracks.table import Tracks

PREDICTED = "points left out because the tracker predicted them and did not see them"
_PREDICTED_COLUMNS = "dummy isdummy interpolated isinterpolated virtual isvirtual"
# Excel translates TRUE and FALSE when it saves text.
_TRUE = ["true", "1", "1.0", "yes", "wahr", "vrai", "verdadero", "vero", "waar"]
_FALSE = ["false", "0", "0.0", "no", "falsch", "faux", "falso", "onwaar"]
_LOST_MARKS = (0, -1, -999, -9999, 999, 9999)  # written for both x and y


def _flags(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Where a column says yes, and where no. Both are nowhere if it holds other numbers."""
    codes, values = pd.factorize(column)
    words = pd.Index(values.astype(str)).str.lower()
    if any(map(is_number, words.difference(_TRUE + _FALSE))):
        return np.zeros(len(codes), bool), np.zeros(len(codes), bool)
    yes, no = (np.append(words.isin(each), False)[codes] for each in (_TRUE, _FALSE))
    return yes, no


def without_flagged(points: pd.DataFrame, notes: Counter[str]) -> pd.DataFrame:
    """`points` without those that a column marks as predicted, or as in a hidden track."""
    for label in matching(flat_columns(points), _PREDICTED_COLUMNS):
        predicted, _ = _flags(points[label])
        # No track is predicted throughout. A column that says so is the user's own variable.
        if predicted.any() and points["track"][predicted].isin(points["track"][~predicted]).all():
            notes[PREDICTED] += int(predicted.sum())
            points = points[~predicted]
    for label in matching(flat_columns(points), "trackvisible trackvisibility"):
        hidden = _flags(points[label])[1] & points["track"].notna()
        notes["tracks left out by TrackMate's track filter"] += points["track"][hidden].nunique()
        points = points[~hidden]
    return points


def lost_points(tracks: Tracks) -> np.ndarray:
    """Which points stand for a lost cell, by a position such as (0, 0) far from its track."""
    track, frame, x, y = tracks.point_arrays()
    lost = np.zeros(len(x), bool)
    for mark in np.intersect1d(x[x == y], _LOST_MARKS):
        marked = (x == mark) & (y == mark)
        rows = np.flatnonzero(marked)
        # Tracks are often moved to start at the origin, and may pass it again.
        before = np.concatenate([rows - 1, rows])
        before = before[(before >= 0) & (before < len(x) - 1)]
        before = before[
            (marked[before] != marked[before + 1]) & (track[before] == track[before + 1])
        ]
        some = slice(0, 20_000)
        plain = (follows(track[some], frame[some]) & ~marked[some])[1:] & ~marked[some][:-1]
        steps = np.hypot(np.diff(x[some]), np.diff(y[some]))[plain]
        if not len(before) or not steps.any():
            continue
        jumps = np.hypot(x[before + 1] - x[before], y[before + 1] - y[before])
        only_starts = marked[before].all()
        if only_starts and len(rows) == len(before) == tracks.n_tracks:
            continue
        far = max(
            np.median(steps[steps > 0]) * (20 if only_starts else 5), 2 * np.quantile(steps, 0.95)
        )
        if np.median(jumps) > far:
            lost |= marked
    return lost
