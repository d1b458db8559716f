"""Tables that have a row for each frame and a pair of columns for each cell."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd

from jaxmig.files.table import flat_columns, numeric_column
from jaxmig.tracks.formats import NAMES, has_positions, named
from jaxmig.tracks.ids import restarting_frames
from jaxmig.tracks.names import column_unit, name_and_unit

# The cell's number or letter in a label: x1, X_1, "Cell 1 x", x.1, "A x".
_CELL = re.compile(
    r"(?i:cell|track|particle|object|spot)?[\s_.#-]*([0-9]+)|(?<![A-Za-z])([A-W])(?![A-Za-z])"
)


def _cell_and_name(label: Any) -> tuple[str, str]:
    """Which cell a column is of ("" if it does not say), and its label without that."""
    if repeated := re.fullmatch(r"(.*[)\]])\.([0-9]+)", str(label)):
        return repeated[2], repeated[1]
    name, unit = name_and_unit(label)
    found = list(_CELL.finditer(name[:200]))
    cell = "_".join(each[1] or each[2] for each in found)
    rest = _CELL.sub(" ", name[:200]).strip(" _.-:") if found else name
    return cell, f"{rest} ({unit})" if unit else rest


def _is_pair(names: list[str]) -> bool:
    return all(named(names, " ".join(NAMES[axis][:2])) for axis in "xy")


def cell_columns(labels: list[Any]) -> dict[str, dict[str, Any]]:
    """Each cell's columns by their common names, if these are the labels of a wide table."""
    cells: dict[str, dict[str, Any]] = defaultdict(dict)
    for label in labels:
        cell, name = _cell_and_name(label)
        cells[cell][name] = label
    rest = cells.pop("", {})
    cells = {cell: names for cell, names in cells.items() if _is_pair(list(names))}
    if not cells or named(list(rest), " ".join(NAMES["track"])):
        return {}
    if not has_positions(list(rest)):
        return cells
    # The first cell's columns are x and y, and those of the others x.1, y.1 and so on.
    if all(label.endswith(f".{cell}") for cell, names in cells.items() for label in names.values()):
        first = {name: rest[name] for name in next(iter(cells.values())) if name in rest}
        return {str(i): names for i, names in enumerate([first, *cells.values()], 1)}
    return {}


def as_long(table: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each cell and frame, if `table` is wide and the user's `columns` do not deny it."""
    track = columns.get("track")
    own_ids = track is not None and (track[-1:] if isinstance(track, list) else [track]) != [
        "track"
    ]
    cells = cell_columns(flat_columns(table))
    if not cells or own_ids or columns.keys() & {"x", "y"}:
        return table
    shared = table.drop(columns=[label for names in cells.values() for label in names.values()])
    clocks = named(list(shared.columns), " ".join([*NAMES["frame"], *NAMES["time"]]))
    if clocks and not shared[clocks[0]].is_unique:
        when = pd.factorize(shared[clocks[0]], sort=True)[0].astype(float)
        if restarting_frames(when) is None:  # boxes x1, y1, x2, y2 of objects, perhaps
            return table
    numbered = all(cell.isdecimal() and str(int(cell)) == cell for cell in cells)
    parts, units = [], dict(table.attrs.get("units", {}))
    for cell, names in cells.items():
        own = {name: table[label] for name, label in names.items()}
        axes = named(list(names), " ".join(NAMES["x"][:2] + NAMES["y"][:2]))
        own |= {name: numeric_column(table, names[name]) for name in axes}
        part = shared.assign(**own, track=int(cell) if numbered else cell)
        parts.append(part.dropna(subset=axes, how="all"))
        units |= {name: column_unit(table, label) or "" for name, label in names.items()}
    long = pd.concat(parts)  # the index still names each point's row in the file
    long.attrs = table.attrs | {"units": units, "merged": []}
    return long
