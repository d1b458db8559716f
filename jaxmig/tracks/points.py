"""Check a table of positions and put it in (track, frame) order."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import numeric_column, row_name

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
    refuse_first(table, np.abs(values) > _LARGEST_COORDINATE, column, "which is infinite or absurd")
    return values


def frame_column(table: pd.DataFrame, column: Any) -> np.ndarray:
    """Floats that are whole or missing."""
    values = numeric_column(table, column)
    refuse_first(table, np.abs(values) >= _LARGEST_FRAME, column, "too large for a frame number")
    whole = np.rint(values)
    refuse_first(table, np.abs(values - whole) > 1e-3, column, "but frames are whole numbers")
    return whole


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
    key = track * span + (frame - frame.min())
    return np.arange(len(key)) if (key[1:] >= key[:-1]).all() else np.argsort(key)


def tidy_points(table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, pd.Index, Counter[str]]:
    """The usable rows in order, their positions in the ids, the ids, and what was left out."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Tracks takes a DataFrame, not {type(table).__name__}; see read_tracks")
    if any(list(table.columns).count(name) != 1 for name in REQUIRED):
        raise InputError(f"need one column each of track, frame, x, y; found {list(table.columns)}")
    if table.empty:
        raise InputError("the table has no rows")
    frame = frame_column(table, "frame")
    x, y = coordinate_column(table, "x"), coordinate_column(table, "y")
    track, ids = sorted_codes(table["track"])

    notes: Counter[str] = Counter()
    usable = np.ones(len(table), bool)
    lacks = {"track": track < 0, "frame": np.isnan(frame), "position": np.isnan(x + y)}
    for what, missing in lacks.items():
        notes[f"points left out because they have no {what}"] = int((missing & usable).sum())
        usable &= ~missing
    rows = np.flatnonzero(usable)
    frame = np.where(usable, frame, 0).astype(np.int64)
    if len(rows):
        rows = rows[point_order(track[rows], frame[rows])]
        rows = _certain_rows(rows, track, frame, x, y, notes)
    if not len(rows):
        raise InputError(
            "no usable points: " + "; ".join(f"{n:,} {t}" for t, n in (+notes).items())
        )

    track = track[rows]
    present = np.bincount(track, minlength=len(ids)) > 0
    track, ids = (np.cumsum(present) - 1)[track], ids[present]
    core = {"track": ids.take(track), "frame": frame[rows], "x": x[rows], "y": y[rows]}
    others = table.drop(columns=list(REQUIRED)).take(rows).reset_index(drop=True)
    others.attrs = {}
    return pd.concat([pd.DataFrame(core, copy=False), others], axis=1), track, ids, +notes


def _certain_rows(
    rows: np.ndarray,
    track: np.ndarray,
    frame: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    notes: Counter[str],
) -> np.ndarray:
    """Keep one of identical points, and none where a track is in two places in one frame."""
    first = np.append(True, (np.diff(track[rows]) != 0) | (np.diff(frame[rows]) != 0))
    if first.all():
        return rows
    moment = np.cumsum(first) - 1
    leader = rows[first][moment]
    disputed = np.bincount(moment, (x[rows] != x[leader]) | (y[rows] != y[leader])) > 0
    notes[AMBIGUOUS] = int(disputed[moment].sum())
    notes["repeated rows left out"] = int((~first & ~disputed[moment]).sum())
    return np.minimum.reduceat(rows, np.flatnonzero(first))[~disputed]
