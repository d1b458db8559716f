"""The columns of a table as JSON values that keep their type."""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

_MOST_RUNS = 1000  # of a column of numbers


def pack_column(column: pd.Series) -> dict[str, Any]:
    """Labels as runs of their distinct values, and measurements as compressed bytes."""
    try:
        codes, values = pd.factorize(column)
    except TypeError, NotImplementedError:  # lists and the like are kept as their text
        codes, values = pd.factorize(column.map(str, na_action="ignore").astype(object))
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    if len(starts) > _MOST_RUNS and (array := column.to_numpy()).dtype.kind in "biuf":
        packed = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
        return {"dtype": array.dtype.str, "bytes": packed}
    return {
        "values": [_pack(value) for value in values],
        "codes": codes[starts],
        "runs": np.diff(starts, append=len(codes)),
    }


def unpack_column(packed: dict[str, Any], n_rows: int) -> pd.Series:
    """Undo `pack_column`."""
    if "bytes" in packed:
        dtype = np.dtype(packed["dtype"])
        try:
            raw = zlib.decompressobj().decompress(
                base64.b64decode(packed["bytes"]), n_rows * dtype.itemsize
            )
        except zlib.error as error:
            raise ValueError(error) from None
        return pd.Series(np.frombuffer(raw, dtype, n_rows))
    if sum(packed["runs"]) != n_rows:
        raise ValueError("the labels and the positions differ in number")
    codes = np.repeat(packed["codes"], packed["runs"])
    values = [_unpack(value) for value in packed["values"]]
    if (codes < 0).any():
        kind = float if values and all(isinstance(v, float) for v in values) else object
        return pd.Series([*values, None], dtype=kind).take(codes).reset_index(drop=True)
    return pd.Series(pd.Index(values, tupleize_cols=False).take(codes))


def _pack(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_pack(part) for part in value]
    if isinstance(value, pd.Timestamp):
        return {"timestamp": value.isoformat()}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    return value if isinstance(value, int | float | str) else str(value)


def _unpack(value: Any) -> Any:
    if isinstance(value, dict):
        return float(value["float"]) if "float" in value else pd.Timestamp(value["timestamp"])
    return tuple(map(_unpack, value)) if isinstance(value, list) else value
