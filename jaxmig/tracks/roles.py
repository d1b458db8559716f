"""Which column of a table plays which role."""

import json
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import find_column, flat_columns, list_columns
from jaxmig.tracks.experiments import plate_columns
from jaxmig.tracks.formats import (
    LAST_RESORT_FRAME,
    NAMES,
    VAGUE_IDS,
    find_format,
    has_positions,
    named,
)
from jaxmig.tracks.names import matching, name_and_unit
from jaxmig.tracks.units import SECONDS

_LABELS = ("condition", "replicate")  # these may be a part of the track id as well


class _Match(NamedTuple):
    group: int  # the lower, the better the name
    labels: list[Any]


def find_roles(table: pd.DataFrame, columns: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Map each role to its column's label. ``"within"`` lists further parts of the track id.

    Positions and a frame or time are certain to be among the roles. A track is not.
    """
    roles, within = _given_roles(table, columns)
    kind = find_format(table.columns)
    if kind.refusal and "x" not in roles and not has_positions(list(table.columns)):
        raise InputError(f"{source} {kind.refusal}")
    wells = plate_columns(table)
    usable = [label for label in flat_columns(table) if label not in wells]
    names = NAMES | dict(kind.names)
    timed = "time" in roles or ("time" not in columns and named(usable, " ".join(names["time"])))
    if not timed:
        names["frame"] = names["frame"] + LAST_RESORT_FRAME
    if "time" in roles:
        names["frame"] = []

    disputed: dict[str, list[Any]] = {}
    matches: dict[str, _Match] = {}
    for role, groups in names.items():
        if role in columns:
            continue
        taken = [*roles.values(), *(label for each in disputed.values() for label in each)]
        taken += [] if role in _LABELS else within
        matches[role] = _best_match(table, usable, taken, role, groups)
        found = matches[role].labels
        if role in ("y", "z") and "x" in roles and len(found) > 1:
            twin = str(roles["x"]).lower()[::-1].replace("x", role, 1)[::-1]
            found = [label for label in found if str(label).lower() == twin] or found
        if len(found) > 1 and role in ("track", "frame", "x", "y"):
            disputed[role] = found
        elif len(found) == 1 and not (role == "track" and _numbers_spots(table, found[0])):
            roles[role] = found[0]
    if disputed:
        problems = [
            f"{role} could be {' or '.join(map(repr, disputed[role]))}" for role in disputed
        ]
        raise unsettled(table, source, "; ".join(problems), dict.fromkeys(disputed))
    if {"x", "y"} <= roles.keys() & matches.keys() and matches["x"].group != matches["y"].group:
        # Half of one pair of coordinates and half of another.
        del roles[max("xy", key=lambda axis: matches[axis].group)]
    _check_complete(table, usable, roles, source)
    return roles | {"within": within}


def is_vague(label: Any) -> bool:
    """Whether a column of this name numbers tracks in some tools and single spots in others."""
    return bool(matching([label], " ".join(VAGUE_IDS)))


def _numbers_spots(table: pd.DataFrame, label: Any) -> bool:
    return is_vague(label) and len(table) > 1 and table[label].is_unique


def _given_roles(
    table: pd.DataFrame, columns: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Any]]:
    if unknown := [role for role in columns if role not in NAMES]:
        raise InputError(f"columns: {unknown[0]!r} is not one of {', '.join(NAMES)}")
    given = {role: name for role, name in columns.items() if name is not None}
    within: list[Any] = []
    if isinstance(given.get("track"), list) and given["track"]:
        *within, given["track"] = given["track"]
    roles = {role: _given(table, name) for role, name in given.items()}
    within = [_given(table, name) for name in within]
    labels = [roles[role] for role in _LABELS if role in roles]
    used = [*roles.values(), *(label for label in within if label not in labels)]
    if len(set(used)) < len(used):
        raise InputError(f"columns: one column is given two roles in {dict(columns)}")
    if lists := [label for label in used if label not in flat_columns(table)]:
        raise InputError(f"columns: {lists[0]} holds lists, and not one value in each row")
    return roles, within


def _given(table: pd.DataFrame, name: Any) -> Any:
    if (isinstance(name, Integral) or str(name).isdecimal()) and name not in list(table.columns):
        if not 0 <= int(name) < table.shape[1]:
            raise InputError(f"columns: position {name} is not from 0 to {table.shape[1] - 1}")
        return table.columns[int(name)]
    return find_column(table, name)


def _best_match(
    table: pd.DataFrame, usable: list[Any], taken: list[Any], role: str, groups: list[str]
) -> _Match:
    """The free columns with the best name for `role`, of which no two are equal."""
    free = [label for label in usable if label not in taken]
    if role != "time":  # x_min is no position, and "Time [s]" no frame
        free = [label for label in free if name_and_unit(label)[1] not in SECONDS]
    by_group = [[label for label in named(usable, keys) if label in free] for keys in groups]
    for found in filter(None, by_group):
        found += [label for label in free if label == f"{found[0]}.1"]  # a name that was repeated
    if role == "x" and sum(map(len, by_group)) > 1:  # R calls a column of row numbers X
        by_group = [[each for each in found if not _counts_rows(table, each)] for found in by_group]
    group, found = next(((i, each) for i, each in enumerate(by_group) if each), (len(groups), []))
    if plain := [label for label in found if str(label).lower() == role]:
        found = [label for label in found if label in plain or label == f"{plain[0]}.1"]
    if role == "time" and len(found) > 1:  # one clock in two units, most likely
        found = [min(found, key=lambda label: _clock_rank(table, label))]
    if all(table[label].equals(table[found[0]]) for label in found[1:]):
        found = found[:1]
    return _Match(group, found)


def _counts_rows(table: pd.DataFrame, label: Any) -> bool:
    column = table[label]
    if label not in ("X", "X.1") or column.dtype.kind != "i" or column.hasnans:
        return False
    return len(column) > 2 and bool(np.mean(np.diff(column) == 1) > 0.8)


def _clock_rank(table: pd.DataFrame, label: Any) -> tuple[int, bool, str]:
    return -table[label].nunique(), name_and_unit(label)[1] is None, str(label)


def _check_complete(
    table: pd.DataFrame, usable: list[Any], roles: dict[str, Any], source: str
) -> None:
    """Refuse a table without positions or times, with advice only where a column could serve."""
    timed = roles.keys() | ({"frame"} if "time" in roles else set())
    missing = [role for role in ("frame", "x", "y") if role not in timed]
    if not missing:
        return
    spare = [label for label in usable if label not in roles.values()]
    # Text may be numbers with a slip among them, or the time of day.
    numeric = [
        label for label in spare if table[label].head(50).astype(str).str.match(r"-?\d").any()
    ]
    bare = all(isinstance(label, int) for label in table.columns)
    if bare and _lists_lifetimes(table):
        raise InputError(
            f"{source} holds no positions: it lists each track's first and last frame, as the Cell "
            "Tracking Challenge does. Measure the centroids in its label images"
        )
    if "track" in roles and len(table) > 1 and table[roles["track"]].is_unique:
        problem = "holds no positions over time, but one row for each track"
    elif len(numeric) < len(missing):
        problem = "holds no frames or times" if missing == ["frame"] else "holds no positions"
    else:
        missing = missing if "track" in roles else ["track", *missing]
        problem = f"no column for {', '.join(missing)}"
        if bare:
            problem = "no header, so give column positions, counted from 0"
        if len(spare) < len(missing):
            missing.remove("track")
        raise unsettled(table, source, problem, dict.fromkeys(missing))
    raise InputError(f"{source} {problem}. Its columns are {list_columns(table)}")


def _lists_lifetimes(table: pd.DataFrame) -> bool:
    """Whether the columns are a label, its first frame, its last frame and its parent."""
    if [dtype.kind for dtype in table.dtypes] != ["i"] * 4:
        return False
    label, first, last, parent = (table[name] for name in table)
    return label.is_unique and (first <= last).all() and parent.isin([0, *label]).all()


def columns_advice(roles: Mapping[str, Any]) -> str:
    """How to name the columns of `roles`, in Python and on the command line. None is any column."""
    argument = json.dumps(roles, ensure_ascii=False, default=str).replace(": null", ": ...")
    flag = ",".join(
        f"{role}={'...' if label is None else label}"
        for role, labels in roles.items()
        for label in (labels if isinstance(labels, list) else [labels])
    )
    flag = flag if re.fullmatch(r"[\w=,.-]+", flag) else f'"{flag}"'
    return f"columns={argument} or --columns {flag}"


def unsettled(table: pd.DataFrame, source: str, problem: str, roles: dict[str, Any]) -> InputError:
    """The error for a `problem` that naming the columns of `roles` settles."""
    return InputError(
        f"{source}: {problem}. Its columns are {list_columns(table)}. "
        f"Settle it with {columns_advice(roles)}"
    )
