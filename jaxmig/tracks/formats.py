"""What trackers call their columns, and which column of a table plays which role."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import find_column, list_columns, split_unit
from jaxmig.tracks.units import CANONICAL, SECONDS


def _numbered(*stems: str) -> str:
    return " ".join(s + end for s in stems for end in ["", "id", "n", "no", "nr", "num", "number"])


def _axis(axis: str) -> str:
    words = "position pos centroid center centre coord coordinate location locationcenter"
    return " ".join(f"{word}{axis} {axis}{word}" for word in words.split())


# Names as `name_key` writes them. For each role, the first group with a match decides.
_NAMES: dict[str, list[str]] = {
    "track": [
        _numbered("track") + " idoftrack",
        _numbered("particle", "trajectory", "traj", "tracklet") + " trackindex trackname tid",
        "trackobjectslabel",
        _numbered("cell") + " cellname",
        "id",
        "object objectid label",
    ],
    "frame": [_numbered("frame") + " frames frameindex", "timeindex timepoint timestep"],
    "time": ["t time positiont", "timestamp elapsedtime seconds minutes hours"],
    "x": ["x", _axis("x"), "xm", "cellcol col column", "centroid2", "centroid1"],
    "y": ["y", _axis("y"), "ym", "cellrow row"],
    "z": ["z", _axis("z")],
    "spot": ["spotid nodeid", "id"],
    "parent": ["parenttrackid parenttrack", "parent"],
    "condition": ["condition"],
    "replicate": ["replicate"],
}
# A slice is a frame only where nothing else tells the time; otherwise it is a depth.
_LAST_RESORT_FRAME = [_numbered("slice"), "imagenumber"]


class Format(NamedTuple):
    """A tracker's table, known by its `signature` columns. `names` replaces the usual names."""

    name: str
    signature: str
    names: dict[str, list[str]]
    refusal: str = ""


_FORMATS = [
    Format(
        "edges",
        "spotsourceid spottargetid",
        {},
        "is a TrackMate edge table; read the spot table, and give this one as edges= (--edges)",
    ),
    Format(
        "Imaris",
        "positionx category",
        {"track": ["trackid", "parent"], "frame": ["timeindex", "time"], "parent": []},
    ),
    Format(
        "Imaris statistic",
        "unit category id",
        {},
        "is an Imaris table with no positions; read the Position table, with its Time table beside",
    ),
    Format("TrackMate", "positionx positiont", {"track": _NAMES["track"][:4]}),
    Format("MTrackJ", "tid pid", {"point": ["pid"]}),
    Format("scikit-image 3D", "centroid0 centroid2", {"y": ["y", "centroid1"], "z": ["centroid0"]}),
    Format("scikit-image", "centroid0", {"y": ["y", "centroid0"]}),
    Format("plain", "", {}),
]


def name_and_unit(label: Any) -> tuple[str, str | None]:
    """The name in a label such as ``X (µm)`` or ``time_min``, and its unit if that is known."""
    name, unit = split_unit(label)
    bare = re.fullmatch(r"(.+?)[\s_./,]+(?:in[\s_])?([^\s_./,]+)", name[:200])
    if not unit and bare and bare[2].casefold() in CANONICAL.keys() - {"m", "frame"}:
        name, unit = bare.groups()
    return name, CANONICAL.get(unit.casefold())


def name_key(label: Any) -> str:
    """A label's name in lower-case letters and digits, without its unit."""
    key = re.sub(r"[^a-z0-9]", "", name_and_unit(label)[0].lower())
    return re.sub(r"^(trackobjectslabel)\d+$", r"\1", key)  # CellProfiler appends a distance


def column_unit(table: pd.DataFrame, label: Any) -> str | None:
    """The unit that a column's label, or the row of units below it, states."""
    below = table.attrs.get("units", {}).get(label, "")
    return name_and_unit(label)[1] or CANONICAL.get(below.strip("()[] ").casefold())


def matching(labels: Iterable[Any], keys: str) -> list[Any]:
    """The labels whose name is one of the space-separated `keys`."""
    wanted = keys.split()
    return [label for label in labels if name_key(label) in wanted]


def find_format(labels: Iterable[Any]) -> Format:
    """The first format whose signature is among `labels`."""
    keys = set(map(name_key, labels))
    return next(each for each in _FORMATS if keys.issuperset(each.signature.split()))


def has_positions(labels: list[str]) -> bool:
    """Whether these are the column names of a table of positions."""
    return bool(matching(labels, " ".join(_NAMES["x"])))


def _given(table: pd.DataFrame, name: Any) -> Any:
    if (isinstance(name, Integral) or str(name).isdecimal()) and name not in list(table.columns):
        if not 0 <= int(name) < table.shape[1]:
            raise InputError(f"columns: position {name} is not from 0 to {table.shape[1] - 1}")
        return table.columns[int(name)]
    return find_column(table, name)


def find_roles(table: pd.DataFrame, columns: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Map each role to its column's label. ``"within"`` lists further parts of the track id."""
    if unknown := [role for role in columns if role not in _NAMES]:
        raise InputError(f"columns: {unknown[0]!r} is not one of {', '.join(_NAMES)}")
    within = columns.get("track", [])[:-1] if isinstance(columns.get("track"), list) else []
    roles = {
        role: _given(
            table, name[-1] if role == "track" and isinstance(name, list) and name else name
        )
        for role, name in columns.items()
    }
    if len(set(roles.values())) < len(roles):
        raise InputError(f"columns: one column is given two roles in {dict(columns)}")
    kind = find_format(table.columns)
    if kind.refusal and "x" not in roles and not has_positions(list(table.columns)):
        raise InputError(f"{source} {kind.refusal}")
    names = _NAMES | kind.names
    if not matching(table.columns, " ".join(names["time"])) and "time" not in roles:
        names["frame"] = names["frame"] + _LAST_RESORT_FRAME
    if "time" in columns and "frame" not in columns:
        names["frame"] = []
    for role, groups in names.items():
        free = [label for label in table.columns if label not in roles.values()]
        if role != "time":  # x_min is no position, and "Time [s]" no frame
            free = [label for label in free if name_and_unit(label)[1] not in SECONDS]
        found = next(filter(None, (matching(free, keys) for keys in groups)), [])
        if role in roles or not found:
            continue
        found = [label for label in found if str(label).lower() == role] or found
        found += [label for label in free if label == f"{found[0]}.1"]  # a name that was repeated
        if any(not table[label].equals(table[found[0]]) for label in found[1:]):
            if role in ("track", "frame", "x", "y"):
                choices = " or ".join(map(repr, found))
                raise _unsettled(table, source, f"{role} could be {choices}", [role])
            if role != "time":  # one clock in two units, most likely
                continue
        # "ID" and "label" name the track in some tools, and in others each single spot.
        vague = role == "track" and name_key(found[0]) in " ".join(_NAMES["track"][-2:]).split()
        if not (vague and len(table) > 1 and table[found[0]].is_unique):
            roles[role] = found[0]

    timed = roles.keys() | ({"frame"} if "time" in roles else set())
    if missing := [role for role in ("track", "frame", "x", "y") if role not in timed]:
        problem = f"no column for {', '.join(missing)}"
        if all(isinstance(label, int) for label in table.columns):
            problem = "no header, so give column positions, counted from 0"
        elif missing == ["track"] and "spot" in roles:
            problem = f"no track column ({roles['spot']} numbers single spots); were they tracked?"
        raise _unsettled(table, source, problem, missing)
    return roles | {"within": [_given(table, name) for name in within]}


def _unsettled(table: pd.DataFrame, source: str, problem: str, roles: list[str]) -> InputError:
    argument = ", ".join(f'"{role}": ...' for role in roles)
    flag = ",".join(f"{role}=..." for role in roles)
    return InputError(
        f"{source}: {problem.rstrip('?')}{'?' if problem.endswith('?') else '.'} Its columns are "
        f"{list_columns(table)}. Settle it with columns={{{argument}}} or --columns {flag}"
    )
