"""Check a table of positions and put it in (track, frame) order."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import numeric_column, row_name, with_plain_types

REQUIRED = ("track", "frame", "x", "y")
AMBIGUOUS = "points left out because their track has several spots in that frame"
_LARGEST_FRAME = 2**53  # whole numbers are exact as floats up to here
_LARGEST_COORDINATE = 1e100  # squares and their sums stay finite


def refuse_first(table: pd.DataFrame, bad: np.ndarray, column: Any, cause: str) -> None:
    """Raise for the first row where `bad` holds, naming its line and its cell in `column`."""
    if bad.any():
        row = int(bad.argmax())
        raise InputError(f"{row_name(table, row)}: {column} is {table[column].iloc[row]}, {cause}")


def coordinate_column(table: pd.DataFrame, column: Any) -> np.ndarray:
    """Floats that are finite or missing."""
    values = numeric_column(table, column)
    absurd = (values > _LARGEST_COORDINATE) | (values < -_LARGEST_COORDINATE)
    refuse_first(table, absurd, column, "which is infinite or absurd")
    return values


def frame_column(table: pd.DataFrame, column: Any) -> np.ndarray:
    """Floats that are whole or missing."""
    values = numeric_column(table, column)
    huge = (values >= _LARGEST_FRAME) | (values <= -_LARGEST_FRAME)
    refuse_first(table, huge, column, "too large for a frame number")
    whole = np.rint(values)
    if (whole != values).any():
        refuse_first(table, np.abs(values - whole) > 1e-3, column, "but frames are whole numbers")
    return whole


def decimal_step(values: np.ndarray) -> float:
    """The last decimal place that `values` use, such as 0.01, or 0 if they use over six."""
    some = np.nan_to_num(values[:: len(values) // 1000 + 1])
    places = (n for n in range(7) if np.allclose(some.round(n), some, rtol=1e-12, atol=0))
    return next((10.0**-n for n in places), 0.0)


def sorted_codes(labels: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Positions of `labels` among their sorted distinct values (-1 if missing), and the values."""
    codes, found = pd.factorize(labels)
    # Through a list, so that categorical, nullable and object columns give the same plain index.
    ids = pd.Index(found.tolist(), tupleize_cols=False)
    try:
        order = ids.argsort()
    except TypeError:
        order = np.argsort([f"{type(name).__name__} {name}" for name in ids])
    return np.append(np.argsort(order), -1)[codes], ids[order].rename("track")


def point_order(track: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The permutation that sorts by track, then frame."""
    span = int(frame.max()) - int(frame.min()) + 1
    if span * (int(track.max()) + 1) >= 2**62:
        return np.lexsort((frame, track))
    return np.argsort(track * span + (frame - frame.min()))


def tidy_points(table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, pd.Index, Counter[str]]:
    """The usable rows in order, their positions in the ids, the ids, and what was left out."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Tracks takes a DataFrame, not {type(table).__name__}; see read_tracks")
    if any(list(table.columns).count(name) != 1 for name in REQUIRED):
        raise InputError(f"need one column each of track, frame, x, y; found {list(table.columns)}")
    if table.empty:
        raise InputError("the table has no rows")
    table = with_plain_types(table)
    frame = frame_column(table, "frame")
    x, y = coordinate_column(table, "x"), coordinate_column(table, "y")
    track, ids = sorted_codes(table["track"])

    notes: Counter[str] = Counter()
    usable = np.ones(len(table), bool)
    lacks = {"track": track < 0, "frame": np.isnan(frame), "position": np.isnan(x) | np.isnan(y)}
    for what, missing in lacks.items():
        notes[f"points left out because they have no {what}"] = int((missing & usable).sum())
        usable &= ~missing
    rows = np.flatnonzero(usable)
    if not len(rows):
        raise _unusable(notes)
    if len(rows) < len(table):
        track, frame = track[rows], frame[rows]
    frame = frame.astype(np.int64)
    if not _in_order(track, frame):
        order = point_order(track, frame)
        rows, track, frame = rows[order], track[order], frame[order]
    x, y = x[rows], y[rows]
    if (kept := _certain_points(rows, track, frame, x, y, notes)) is not None:
        rows, track, frame, x, y = (each[kept] for each in (rows, track, frame, x, y))
        if not len(rows):
            raise _unusable(notes)
    if len(rows) < len(table):
        present = np.bincount(track, minlength=len(ids)) > 0
        track, ids = (np.cumsum(present) - 1)[track], ids[present]
    core = {"track": ids.take(track), "frame": frame, "x": x, "y": y}
    others = table.drop(columns=list(REQUIRED)).take(rows).reset_index(drop=True)
    others.attrs = {}
    return pd.concat([pd.DataFrame(core, copy=False), others], axis=1), track, ids, +notes


def _unusable(notes: Counter[str]) -> InputError:
    return InputError("no usable points: " + "; ".join(f"{n:,} {t}" for t, n in (+notes).items()))


def _in_order(track: np.ndarray, frame: np.ndarray) -> bool:
    later = (track[1:] == track[:-1]) & (frame[1:] >= frame[:-1])
    return bool((later | (track[1:] > track[:-1])).all())


def _certain_points(
    rows: np.ndarray,
    track: np.ndarray,
    frame: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    notes: Counter[str],
) -> np.ndarray | None:
    """Which sorted points to keep, or None for all.

    Of identical points that is the first in `rows`, and none where a track is in two places.
    """
    first = np.append(True, (track[1:] != track[:-1]) | (frame[1:] != frame[:-1]))
    if first.all():
        return None
    starts, moment = np.flatnonzero(first), np.cumsum(first) - 1
    leader = starts[moment]
    disputed = (np.bincount(moment, (x != x[leader]) | (y != y[leader])) > 0)[moment]
    notes[AMBIGUOUS] = int(disputed.sum())
    notes["repeated rows left out"] = int((~first & ~disputed).sum())
    return ~disputed & (rows == np.minimum.reduceat(rows, starts)[moment])
