"""Open a file of any supported kind as tables of spots."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath
from jaxmig.files.source import HDF5, read_bytes
from jaxmig.files.table import (
    Cells,
    index_as_columns,
    is_parquet,
    numeric_column,
    open_tables,
    read_table,
    typed_table,
    with_plain_types,
)
from jaxmig.tracks.formats import find_format, has_positions
from jaxmig.tracks.names import ending_in
from jaxmig.tracks.spots import Spots
from jaxmig.tracks.trackers.geff import is_zarr, read_geff
from jaxmig.tracks.trackers.imagej import is_mtrack2, read_mdf, read_mtrack2
from jaxmig.tracks.trackers.imaris import with_times
from jaxmig.tracks.wide import cell_columns


def open_spots(
    source: StrPath | pd.DataFrame, sheets: Sequence[str] = ()
) -> dict[str | None, Spots]:
    """The spots on each of a workbook's `sheets`, or of any other source under the name None.

    By default, the sheets are all that hold positions. First bytes decide how to read a file.
    """
    if isinstance(source, pd.DataFrame):
        table = with_plain_types(index_as_columns(source))
        # The rows may have changed since `read_table` read them, so their lines are unknown.
        table.attrs = {"units": source.attrs.get("units", {})} if "path" in source.attrs else {}
        return {None: Spots("the table", table)}
    if (spots := _own_format(source)) is not None:
        return {None: spots}
    if sheets:
        found = {
            name: cells for sheet in sheets for name, cells in open_tables(source, sheet).items()
        }
        return {name: _from_cells(source, name, cells) for name, cells in found.items()}
    found = open_tables(source, lambda labels: True)
    tables = {name: cells for name, cells in found.items() if cells.header.n_numeric > 1}
    chosen = [name for name, cells in tables.items() if _holds_positions(cells.header.names)]
    if not chosen and len(tables) > 1:
        raise InputError(
            f"{source} has tables on several sheets ({', '.join(map(str, tables))}), and none "
            "names its positions; choose with sheet= (--sheet)"
        )
    chosen = chosen or list(tables or found)[:1]
    read = {name: _from_cells(source, name, found[name]) for name in chosen}
    first = read[chosen[0]]
    if find_format(first.table.columns).name != "Imaris":  # which has a sheet for each statistic
        first.notes["sheets left out because they name no positions"] = len(tables.keys() - chosen)
    return read


def _holds_positions(labels: list[str]) -> bool:
    return has_positions(labels) or bool(cell_columns(labels))


def _own_format(path: StrPath) -> Spots | None:
    """The spots of a file that is not a text table or a workbook. Heavy readers load on demand."""
    if is_zarr(path):
        return read_geff(path)
    start = read_bytes(path, 256)
    if start.startswith(HDF5):
        from jaxmig.tracks.trackers.btrack import read_btrack

        return read_btrack(path)
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if re.match(rb"<(\?xml|!|\w+[ >\r\n])", text):
        from jaxmig.tracks.trackers.xml import read_xml

        return read_xml(path)
    if re.match(rb"MATLAB \d\.\d MAT-file", text):
        from jaxmig.tracks.trackers.matlab import read_mat

        return read_mat(path)
    if re.match(rb"MTrackJ \S+ Data File", text):
        return read_mdf(path)
    return Spots(str(path), read_table(path)) if is_parquet(path) else None


def _from_cells(path: StrPath, sheet: str | None, cells: Cells) -> Spots:
    if is_mtrack2(cells):
        return read_mtrack2(cells)
    table = typed_table(path, sheet, cells)
    if find_format(table.columns).name == "Imaris":
        table = with_times(Path(path), table)
    return Spots(cells.source, table)


def read_edges(source: StrPath | pd.DataFrame) -> pd.DataFrame:
    """The two columns of spot ids in TrackMate's edge table or Mastodon's link table."""
    table = source if isinstance(source, pd.DataFrame) else read_table(source)
    ends = {
        end: next(iter(ending_in(table.columns, f"{end}spotid")), f"SPOT_{end.upper()}_ID")
        for end in ("source", "target")
    }
    return pd.DataFrame({end: numeric_column(table, label) for end, label in ends.items()})
