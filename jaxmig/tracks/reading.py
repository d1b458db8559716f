"""Read tracks."""

from typing import Any

import pandas as pd

from jaxmig.files.table import find_column, read_table
from jaxmig.tracks.points import REQUIRED
from jaxmig.tracks.table import Tracks
from jaxmig.tracks.units import Calibration, length_scale, time_scale


def read_tracks(
    source: Any,
    columns: Any = None,
    pixel_size: float | None = None,
    frame_interval: float | None = None,
    *,
    length_unit: str | None = None,
    time_unit: str | None = None,
) -> Tracks:
    """Read tracks from a DataFrame or a CSV file."""
    table = source if isinstance(source, pd.DataFrame) else read_table(source)
    table = table.rename(
        columns={find_column(table, (columns or {}).get(role, role)): role for role in REQUIRED}
    )
    user = Calibration(length_unit, time_unit, frame_interval, pixel_size)
    scale, length_unit = length_scale(Calibration(), user)
    interval, time_unit = time_scale(Calibration(), user)
    table = table.assign(x=table["x"] * scale, y=table["y"] * scale)
    return Tracks(table, length_unit=length_unit, time_unit=time_unit, frame_interval=interval)
