"""Track ids and other labels as JSON values that keep their type."""

from typing import Any

import numpy as np
import pandas as pd


def pack_labels(labels: pd.Series) -> dict[str, Any]:
    """The distinct values of `labels`, as runs, because they seldom change between rows."""
    codes, values = pd.factorize(labels)
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    return {
        "values": [_pack(value) for value in values],
        "codes": codes[starts],
        "runs": np.diff(starts, append=len(codes)),
    }


def unpack_labels(packed: dict[str, Any], n_rows: int) -> pd.Series:
    """Undo `pack_labels`."""
    if sum(packed["runs"]) != n_rows:
        raise ValueError("the labels and the positions differ in number")
    codes = np.repeat(packed["codes"], packed["runs"])
    values = [_unpack(value) for value in packed["values"]]
    if (codes < 0).any():
        return pd.Series([*values, None], dtype=object).take(codes).reset_index(drop=True)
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
