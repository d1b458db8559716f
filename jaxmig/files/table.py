"""Read a table."""

from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath


def read_table(path: StrPath) -> pd.DataFrame:
    """Read a comma-separated table."""
    return pd.read_csv(path)


def row_name(table: pd.DataFrame, row: int, source: str = "") -> str:
    """Where the row at position `row` came from."""
    return f"{source} row {table.index[row]}".strip()


def find_column(table: pd.DataFrame, name: Any) -> Any:
    """The label of the column called `name`, whatever its case."""
    for label in table.columns:
        if str(label).strip().casefold() == str(name).casefold():
            return label
    raise InputError(f"no column {name!r}; the columns are {list(table.columns)}")


def numeric_column(table: pd.DataFrame, name: Any, source: str = "") -> np.ndarray:
    """A column as floats."""
    try:
        return table[find_column(table, name)].to_numpy(float, na_value=np.nan)
    except ValueError as error:
        raise InputError(f"{source} {name}: {error}") from None
