"""The files of ImageJ's MTrackJ and MTrack2."""

import re

import pandas as pd
import pyarrow as pa

from jaxmig.errors import InputError
from jaxmig.files.cells import as_numbers, decimal_mark, is_number, is_text
from jaxmig.files.header import filled_rows
from jaxmig.files.saved import StrPath
from jaxmig.files.source import read_utf8
from jaxmig.files.table import Cells
from jaxmig.tracks.names import name_key
from jaxmig.tracks.spots import Spots


def read_mdf(path: StrPath) -> Spots:
    """MTrackJ's data file. Positions are in pixels, and track numbers restart in each cluster."""
    rows: list[list[float]] = []
    within, line = {"Cluster": 1.0, "Track": 1.0}, 0
    for line, text in enumerate(read_utf8(path).decode().splitlines(), 1):
        word, *cells = text.split() or [""]
        if word == "End":
            table = pd.DataFrame(rows, columns=["cid", "track", "x", "y", "z", "frame"])
            table.attrs["path"] = str(path)
            return Spots(str(path), table.astype({"cid": int}))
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


def is_mtrack2(cells: Cells) -> bool:
    """Whether a table starts with MTrack2's columns."""
    return list(map(name_key, cells.header.names[:4])) == ["frame", "x1", "y1", "flag1"]


def read_mtrack2(cells: Cells) -> Spots:
    """X, Y and Flag for each track, in blocks under lines such as ``Tracks 76 to 150``."""
    points: list[tuple[int, str, str, str, bool]] = []
    first = 1
    for line, row in filled_rows(cells.rows(), cells.header.last_line):
        text = " ".join(row).strip()
        if block := re.fullmatch(r"Tracks ([0-9]{1,9}) to [0-9]+", text):
            first = int(block[1])
        elif re.match(r"Track\s+Length", text):  # the path lengths follow
            break
        else:
            frame, rest = row[0], [*row[1:], "", ""]
            for i, (x, y, flag) in enumerate(zip(rest[::3], rest[1::3], rest[2::3], strict=False)):
                if word := next(filter(is_text, (frame, x, y)), None):
                    raise InputError(f"{cells.source}, line {line}: {word[:60]!r} is not a number")
                if x.strip() or y.strip():
                    points.append((first + i, frame, x, y, flag.strip() == "*"))
    table = pd.DataFrame(points, columns=["track", "frame", "x", "y", "flag"])
    decimal = decimal_mark(table["x"][:1000], cells.separator)
    for name in ("frame", "x", "y"):
        numbers = as_numbers(pa.chunked_array([table[name].tolist()], pa.string()), decimal)
        table[name] = table[name] if numbers is None else numbers.to_numpy()
    table.attrs["path"] = cells.source
    return Spots(cells.source, table)
