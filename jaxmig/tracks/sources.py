"""Open a file of any supported kind as a table of spots."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.cells import is_number
from jaxmig.files.saved import StrPath
from jaxmig.files.source import read_bytes, read_utf8
from jaxmig.files.table import find_column, index_as_columns, numeric_column, read_table
from jaxmig.files.workbook import read_sheets
from jaxmig.tracks.clock import spacing
from jaxmig.tracks.formats import column_unit, find_format, has_positions, matching
from jaxmig.tracks.spots import Spots
from jaxmig.tracks.units import CANONICAL, SECONDS, Calibration


def open_spots(source: StrPath | pd.DataFrame, sheet: str | None = None) -> Spots:
    """Read `source`. Its first bytes decide how, not its extension."""
    if isinstance(source, pd.DataFrame):
        table = index_as_columns(source).copy(deep=False)
        # The rows may have changed since `read_table` read them, so their lines are unknown.
        table.attrs = {"units": source.attrs.get("units", {})} if "path" in source.attrs else {}
        return Spots("the table", table)
    start = read_bytes(source, 256).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if re.match(rb"<(\?xml|!|\w+[ >\r\n])", start):
        from jaxmig.tracks.trackmate import read_xml

        return read_xml(source)
    if re.match(rb"MATLAB \d\.\d MAT-file", start):
        return Spots(str(source), _read_mat(source))
    if re.match(rb"MTrackJ \S+ Data File", start):
        return Spots(str(source), _read_mdf(source))
    table = read_table(source, sheet=sheet or has_positions)
    spots = Spots(str(source), table)
    if find_format(table.columns).name == "Imaris":
        spots.calibration = _imaris_clock(Path(source), table)
    return spots


def companion(path: Path, word: str, other: str) -> Path | None:
    """The path with `other` for the last `word` in its name, whatever the case of either."""
    before, found, after = path.name.lower().rpartition(word)
    siblings = path.expanduser().parent.iterdir() if found else []
    return next((each for each in siblings if each.name.lower() == before + other + after), None)


def _imaris_clock(path: Path, positions: pd.DataFrame) -> Calibration:
    """The frame interval, from the Time table or sheet that Imaris writes beside Position."""
    if positions.attrs.get("sheet") and "Time" in read_sheets(path):
        table = read_table(path, sheet="Time")
    elif beside := companion(path, "position", "time"):
        table = read_table(beside)
    else:
        return Calibration()
    # The first column holds clock times. It may be called Time, like the column of frames.
    value, rest = table.columns[0], table.columns[1:]
    frames = matching(rest, "timeindex") or matching(rest, "time time1")
    unit = column_unit(table, value)
    for label in matching(rest, "unit"):
        unit = CANONICAL.get(str(table[label].iloc[0]).casefold(), unit)
    if not frames or unit not in SECONDS:
        return Calibration()
    frame, first = np.unique(
        numeric_column(table, find_column(table, frames[0])), return_index=True
    )
    interval = spacing(np.zeros(len(frame)), numeric_column(table, value)[first], frame)
    return Calibration(time_unit=unit, frame_interval=interval)


def _read_mat(path: StrPath) -> pd.DataFrame:
    """The layout of Allen et al. (2020): one matrix with columns frame, x, y, dx, dy, cell."""
    from jaxmig.files.matlab import read_arrays

    found = {name: each for name, each in read_arrays(path).items() if each.shape[1:] == (6,)}
    names = ["controldata"] if "controldata" in found else list(found)
    if len(names) != 1:
        raise InputError(
            f"{path} must hold one matrix with the columns frame, x, y, dx, dy, cell, "
            f"and has {len(names)} with six columns"
        )
    frame, x, y, _, _, cell = found[names[0]].astype(float).T
    table = pd.DataFrame({"track": np.rint(cell), "frame": np.rint(frame), "x": x, "y": y})
    table.attrs["path"] = str(path)
    return table


def _read_mdf(path: StrPath) -> pd.DataFrame:
    """MTrackJ's data file. Positions are in pixels, and track numbers restart in each cluster."""
    rows: list[list[float]] = []
    within, line = {"Cluster": 1.0, "Track": 1.0}, 0
    for line, text in enumerate(read_utf8(path).decode().splitlines(), 1):
        word, *cells = text.split() or [""]
        if word == "End":
            table = pd.DataFrame(rows, columns=["cid", "track", "x", "y", "z", "frame"])
            table.attrs["path"] = str(path)
            return table.astype({"cid": int})
        if word == "Point" or word in within:
            count = 5 if word == "Point" else 1
            if sum(map(is_number, cells[:count])) < count or not cells[0][:9].isdecimal():
                raise InputError(f"{path}, line {line}: {word} is cut short or holds text")
            numbers = [float(cell.replace(",", ".").replace("−", "-")) for cell in cells[:count]]
            if word == "Point":
                rows.append([*within.values(), *numbers[1:]])
            else:
                within[word] = numbers[0]
    raise InputError(f"{path}, line {line}: the file is cut short; its End line is missing")
