"""The one path from any table of spots to Tracks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import exact_labels, numeric_column, text_column, with_distinct_labels
from jaxmig.tracks import clock
from jaxmig.tracks.experiments import (
    joined,
    naming_columns,
    prefix_ids,
    restarting_columns,
    whole_as_int,
)
from jaxmig.tracks.formats import column_unit, find_format, find_roles, matching, name_key
from jaxmig.tracks.lineage import split_at_branches
from jaxmig.tracks.points import REQUIRED, coordinate_column, frame_column
from jaxmig.tracks.table import Tracks
from jaxmig.tracks.units import CANONICAL, SECONDS, Calibration, length_scale, time_scale


@dataclass
class Spots:
    """What a source holds, before its columns are understood."""

    name: str
    table: pd.DataFrame
    links: pd.DataFrame | None = None  # two columns of spot ids
    calibration: Calibration = field(default_factory=Calibration)
    notes: Counter[str] = field(default_factory=Counter)


def spots_to_tracks(spots: Spots, columns: Mapping[str, Any], user: Calibration) -> Tracks:
    """Find the columns, frames, units and lineages of `spots`."""
    table, notes = spots.table, Counter(spots.notes)
    if table.empty:
        raise InputError(f"{spots.name} has no tracked points")
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{spots.name} has two columns called {twice}")
    roles = find_roles(table, columns, spots.name)
    table = with_distinct_labels(table, [*roles["within"], *naming_columns(table)])
    if "frame" in columns and "time" not in columns and "frame" not in name_key(roles["frame"]):
        roles["time"] = roles.pop("frame")  # the user's choice may count frames or tell the time
    when = roles["frame" if "frame" in roles else "time"]
    seconds = None if "frame" in roles else clock.clock_seconds(table[when])
    read_when = frame_column if "frame" in roles else coordinate_column
    core = {
        "track": _track_ids(table, roles["track"]),
        "frame": read_when(table, when) if seconds is None else seconds,
        "x": coordinate_column(table, roles["x"]),
        "y": coordinate_column(table, roles["y"]),
    }
    points = pd.DataFrame(core, copy=False).reset_index(drop=True)
    others, renamed = _other_columns(table, roles, points["track"])
    links = _parent_links(table, roles) if spots.links is None else spots.links
    lineages = links is not None or find_format(table.columns).name == "TrackMate"

    within = [renamed.get(label, label) for label in roles["within"]]
    within = within or restarting_columns(points, others, lineages, spots.name, roles["track"])
    points = pd.concat([points, others], axis=1)
    if within:
        points = prefix_ids(points, others[within])
        text = f"tracks whose ids restart in each {' and '.join(map(str, within))}, kept apart"
        notes[text] = points["track"].nunique()

    stated = spots.calibration._replace(
        length_unit=spots.calibration.length_unit or _length_unit(table, roles, spots.name)
    )
    if "time" in roles and stated.frame_interval is None:
        groups = joined(others[within]) if within else None
        points["frame"], interval, unit = _timing(spots, roles, points, groups, user, notes)
        stated = stated._replace(frame_interval=interval, time_unit=unit)
    if links is not None:
        if "spot" not in roles:
            raise InputError(f"{spots.name} has no column of spot ids for the edges to refer to")
        points = split_at_branches(points, table[roles["spot"]], links, notes, spots.name)
    if "z" in roles and table[roles["z"]].nunique() > 1:
        notes["points projected from 3D onto xy"] = len(points)

    try:
        scale, length_unit = length_scale(stated, user)
        frame_interval, time_unit = time_scale(stated, user)
        if scale != 1:
            points["x"], points["y"] = points["x"] * scale, points["y"] * scale
        return Tracks(
            points,
            length_unit=length_unit,
            time_unit=time_unit,
            frame_interval=frame_interval,
            notes=notes,
        )
    except InputError as error:
        raise InputError(f"{spots.name}: {error}") from None


def _track_ids(table: pd.DataFrame, label: Any) -> pd.Series:
    ids = whole_as_int(exact_labels(table, label))
    if ids.dtype.kind == "i" and ids.notna().any() and ids.min() == -1:
        # Several trackers give the id -1 to every spot that is in no track.
        ids = ids.astype("Int64").mask(ids == -1)
    return ids


def _other_columns(
    table: pd.DataFrame, roles: dict[str, Any], track: pd.Series
) -> tuple[pd.DataFrame, dict[Any, str]]:
    """The columns to carry along, with standard names for those that jaxmig knows."""
    known = {roles[role]: role for role in ("parent", "condition", "replicate") if role in roles}
    taken = {*REQUIRED, "parent", *known.values()}
    renamed = {label: f"source_{label}" for label in table.columns if label in taken} | known
    used = [roles[role] for role in REQUIRED if role in roles]
    if set(used) & set(roles["within"]):
        raise InputError("columns: one column is given two roles")
    others = table.drop(columns=used).rename(columns=renamed).reset_index(drop=True)
    others.attrs = {}
    if "parent" in others:
        # Trackers mark "no parent" with the track's own id, or with one that no track has.
        parent = whole_as_int(others["parent"]).astype(object)
        if (
            track.dtype.kind == "O"
            and others["parent"].dtype.kind in "if"
            and "labels" in table.attrs
        ):
            parent = text_column(table, roles["parent"]).reset_index(drop=True).astype(object)
        own = parent.astype(str) == track.astype(str)
        others["parent"] = parent.where(
            ~own & ~(parent.isin([0, -1, "0", "-1"]) & ~parent.isin(track))
        )
    return others, renamed


def _parent_links(table: pd.DataFrame, roles: dict[str, Any]) -> pd.DataFrame | None:
    """Links from a column that names each spot's previous spot, as motile and ultrack write."""
    found = matching(table.columns, "parentid")
    if not found or "spot" not in roles or not table[roles["spot"]].is_unique:
        return None
    spot, parent = table[roles["spot"]], table[found[0]]
    links = pd.DataFrame({"from": parent, "to": spot})[parent.isin(spot)]
    return links if 3 * links["from"].nunique() > len(table) else None  # else they name tracks


def _length_unit(table: pd.DataFrame, roles: dict[str, Any], source: str) -> str | None:
    units = {column_unit(table, roles["x"]), column_unit(table, roles["y"])}
    for label in matching(table.columns, "unit units"):
        units |= {CANONICAL.get(str(unit).casefold()) for unit in table[label].unique()}
    lengths = sorted(unit for unit in units if unit and unit not in SECONDS and unit != "frame")
    if len(lengths) > 1:
        raise InputError(f"{source} mixes positions in {' and '.join(lengths)}")
    return lengths[0] if lengths else None


def _timing(
    spots: Spots,
    roles: dict[str, Any],
    points: pd.DataFrame,
    groups: pd.Series | None,
    user: Calibration,
    notes: Counter[str],
) -> tuple[np.ndarray, float | None, str | None]:
    """Frames, the frame interval and its unit, for a table with a column of times."""
    table, label = spots.table, roles["time"]
    seconds = clock.clock_seconds(table[label])
    unit = "s" if seconds is not None else column_unit(table, label)
    unit = {"m": "min"}.get(unit or "", unit) or CANONICAL.get(name_key(label))
    unit = unit if unit in SECONDS else None
    time, frame = points["frame"].to_numpy(), None
    if "frame" in roles:
        if user.frame_interval is not None or not (unit or user.time_unit):
            return time, None, None
        frame, time = time, numeric_column(table, label) if seconds is None else seconds
    track = pd.factorize(points["track"])[0]
    if frame is None and "point" in roles and table[label].nunique() <= 1:
        notes["points with no times, whose point numbers were taken as frames"] = len(points)
        return frame_column(table, roles["point"]), None, None
    if frame is None and unit is None and clock.counts_frames(track, time):
        return time, 1.0, None

    if groups is not None:
        each = {
            str(name): clock.spacing(
                track[rows], time[rows], None if frame is None else frame[rows]
            )
            for name, rows in groups.groupby(groups).indices.items()
        }
        clock.check_one_spacing(each, spots.name)
    interval = clock.spacing(track, time, frame)
    if frame is None:
        if interval is None:
            raise InputError(f"{spots.name}: {label} never advances within a track")
        frame = clock.clock_frames(track, time, interval, f"{spots.name}: {label}")
        if unit is None and user.time_unit is None:
            notes[f"points put in frames {interval:g} apart in time, whose unit is not stated"] = (
                len(points)
            )
    return frame, interval, unit
