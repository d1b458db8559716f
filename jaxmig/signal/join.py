"""Put each frame's state beside its value, and count the rows that find no partner."""

import os
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import exact_labels, find_column, read_table
from jaxmig.tracks.points import coordinate_column, frame_column, sorted_codes

_KEY = ["id", "frame"]
_WHOLE = re.compile(r"'?([+-]?\d{1,100})(?:[.,]0*)?")


def _plain(label: Any) -> Any:
    """One spelling for 3, 3.0, "3" and "003", with no apostrophe from a spreadsheet-safe CSV."""
    text = str(label).strip()
    whole = _WHOLE.fullmatch(text)
    return int(whole[1]) if whole else text.removeprefix("'") or None


def _plain_column(labels: pd.Series) -> pd.Series:
    codes, found = pd.factorize(labels)
    return pd.Series(np.array([*map(_plain, found), None], object)[codes], dtype=object)


def _check_padding(track: pd.Series) -> None:
    seen: dict[int, str] = {}
    for label in track.dropna().unique():
        if whole := _WHOLE.fullmatch(str(label).strip()):
            first = seen.setdefault(int(whole[1]), whole[1])
            if first.lstrip("+") != whole[1].lstrip("+"):
                raise InputError(f"it has the tracks {first} and {whole[1]}; rename one of them")


def _states(labels: pd.Series) -> pd.Series:
    """States as an ordered category: by number, by name, or as the user ordered them."""
    plain = _plain_column(labels)
    if isinstance(labels.dtype, pd.CategoricalDtype):
        order = pd.Index(_plain_column(pd.Series(labels.cat.categories)).dropna().unique().tolist())
    else:
        order = sorted_codes(plain)[1].rename(None)
    return pd.Series(pd.Categorical(plain, order, ordered=True))


def _read(source: Any, name: str, roles: dict[str, Any], left_out: Counter[str]) -> pd.DataFrame:
    """Return track, id, frame and the `roles` (state, value) of a table, one row for each frame."""
    if isinstance(source, str | os.PathLike):
        table, where = read_table(source), str(source)
    elif isinstance(source, pd.DataFrame):
        table, where = source, f"the {name} table"
        if {"track", "frame"} & set(table.index.names) - set(table.columns):
            table = table.reset_index()
    else:
        raise InputError(f"the {name} table must be a DataFrame or a file, not {type(source)}")
    try:
        if table.empty:
            raise InputError("it has no rows")
        if not table.columns.is_unique:
            raise InputError(
                f"two columns are named {table.columns[table.columns.duplicated()][0]}"
            )
        track = exact_labels(table, find_column(table, "track"), table is not source)
        track = track.reset_index(drop=True)
        _check_padding(track)
        rows = pd.DataFrame({"track": track, "id": _plain_column(track)})
        # After a pause in a movie, only the source's own numbers agree with other files.
        frame = "source_frame" if "source_frame" in table else find_column(table, "frame")
        rows["frame"] = frame_column(table, frame)
        for role, column in roles.items():
            label = find_column(table, column)
            is_state = role == "state"
            rows[role] = _states(table[label]) if is_state else coordinate_column(table, label)
    except InputError as error:
        cause = str(error)
        raise InputError(cause if where in cause else f"{where}: {cause}") from None

    placed = rows.dropna(subset=_KEY).astype({"frame": np.int64})
    left_out[f"{name} rows with no track or frame"] = len(rows) - len(placed)
    distinct = placed.drop_duplicates([*_KEY, *roles])
    left_out[f"repeated {name} rows"] = len(placed) - len(distinct)
    clashes = distinct[distinct.duplicated(_KEY)]
    if len(clashes):
        raise InputError(
            f"{where} has different rows for track {clashes['track'].iloc[0]}, frame "
            f"{clashes['frame'].iloc[0]}; give one row per frame, and each cell its own track id"
        )
    return distinct


def _check_numbering(states: pd.DataFrame, signal: pd.DataFrame) -> None:
    """Refuse tables of which one seems to count frames from 0 and the other from 1."""
    # A step is labelled by the frame it ends in, so the track is also in the frame before.
    tracked = pd.MultiIndex.from_frame(
        pd.concat([states, states.assign(frame=states["frame"] - 1)])[_KEY]
    )
    first_tracked, first_measured = states["frame"].min() - 1, signal["frame"].min()

    def overlap(offset: int) -> int:
        return (
            pd.MultiIndex.from_arrays([signal["id"], signal["frame"] + offset]).isin(tracked).sum()
        )

    if first_measured == 0 and first_tracked >= 1:
        offset = 1 if first_tracked == 1 or overlap(1) > overlap(0) else 0
    else:
        offset = -1 if (first_measured, first_tracked) == (1, 0) and overlap(-1) > overlap(0) else 0
    if offset:
        raise InputError(
            f"the signal starts at frame {first_measured} and the tracks at {first_tracked} (their "
            f"first step ends in {first_tracked + 1}), so one may count from 0 and the other "
            f"from 1; give a frame offset of {offset} to add to the signal's frames, "
            "or 0 if they already agree"
        )


def _check_pace(states: pd.DataFrame, signal: pd.DataFrame) -> None:
    """Refuse states whose frames seem renumbered by `Tracks.subsample`."""
    last_state, last_signal = (t.groupby("id", sort=False)["frame"].max() for t in (states, signal))
    if (last_signal.reindex(last_state.index) >= 2 * last_state).all():
        raise InputError(
            "in every track the signal runs at least twice as long as the states; if the tracks "
            "were subsampled, renumber the signal's frames alike, or else give a frame offset of 0"
        )


def _examples(rows: pd.DataFrame) -> str:
    ids = rows["track"].unique()
    return ", ".join(map(str, ids[:4])) + (", ..." if len(ids) > 4 else "")


def _merge(
    states: pd.DataFrame, signal: pd.DataFrame, frame_offset: int | None, left_out: Counter[str]
) -> pd.DataFrame:
    has_signal, has_states = states["id"].isin(signal["id"]), signal["id"].isin(states["id"])
    if not has_signal.any():
        raise InputError(
            f"no track is in both tables: the states have {_examples(states)} "
            f"and the signal has {_examples(signal)}"
        )
    for lone, kind, lacking in (
        (states[~has_signal], "states", "signal"),
        (signal[~has_states], "signal", "states"),
    ):
        left_out[f"{kind} rows of tracks with no {lacking} ({_examples(lone)})"] = len(lone)
    if frame_offset is None:
        _check_numbering(states, signal)
    states, signal = states[has_signal], signal[has_states]
    signal = signal.assign(frame=signal["frame"] + (frame_offset or 0))
    joined = states.merge(signal.drop(columns="track"), on=_KEY)
    if joined.empty:
        first, second = (f"{t['frame'].min()} to {t['frame'].max()}" for t in (states, signal))
        raise InputError(
            f"no frame of a track is in both tables: the states have frames {first} "
            f"and the signal has {second}"
        )
    if frame_offset is None:
        _check_pace(states, signal)
    left_out["states rows with no signal in their frame"] = len(states) - len(joined)
    stateless = "signal rows with no state in their frame (a track's first has none)"
    left_out[stateless] = len(signal) - len(joined)
    return joined


def join_signal(
    states: Any, value: Any, signal: Any, frame_offset: int | None
) -> tuple[pd.DataFrame, Counter[str]]:
    """Return track, frame, state and value, sorted by track and frame, and the rows left out."""
    left_out: Counter[str] = Counter()
    if signal is None:
        rows = _read(states, "states", {"state": "state", "value": value}, left_out)
    else:
        rows = _merge(
            _read(states, "states", {"state": "state"}, left_out),
            _read(signal, "signal", {"value": value}, left_out),
            frame_offset,
            left_out,
        )
    for role, what in (("state", "state"), ("value", value)):
        left_out[f"rows with {what} missing"] = int(rows[role].isna().sum())
        rows = rows.dropna(subset=role)
    if rows.empty:
        raise InputError(f"no row has a track, a frame, a state and a value of {value}")
    cells = sorted_codes(rows["id"])[0]
    rows = rows.assign(track=rows["track"].groupby(cells).transform("first"))
    rows = rows.take(np.lexsort((rows["frame"], cells))).drop(columns="id")
    return rows.reset_index(drop=True), +left_out
