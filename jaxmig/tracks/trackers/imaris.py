"""The clock that Imaris writes beside its table of positions."""

from pathlib import Path

import pandas as pd

from jaxmig.files.source import companion
from jaxmig.files.table import numeric_column, read_table, typed_table
from jaxmig.files.workbook import read_sheets
from jaxmig.tracks.names import column_unit, matching
from jaxmig.tracks.units import CANONICAL, SECONDS


def with_times(path: Path, positions: pd.DataFrame) -> pd.DataFrame:
    """`positions` with a column of times, if a Time table or sheet lies beside it."""
    if positions.attrs.get("sheet") and "Time" in (sheets := read_sheets(path)):
        table = typed_table(path, "Time", sheets["Time"])
    elif beside := companion(path, "position", "time"):
        table = read_table(beside)
    else:
        return positions
    # The first column holds clock times. It may be called Time, like the column of frames.
    value, rest = table.columns[0], table.columns[1:]
    frames = matching(rest, "timeindex") or matching(rest, "time time1")
    own = matching(positions.columns, "timeindex") or matching(positions.columns, "time")
    unit = column_unit(table, value)
    for label in matching(rest, "unit"):
        unit = CANONICAL.get(str(table[label].iloc[0]).casefold(), unit)
    if not frames or not own or unit not in SECONDS:
        return positions
    times = (
        pd.Series(numeric_column(table, value)).groupby(numeric_column(table, frames[0])).first()
    )
    clock = times.reindex(numeric_column(positions, own[0])).to_numpy()
    return positions.assign(**{f"Elapsed time ({unit})": clock})
