"""Write tables that a spreadsheet opens safely."""

from typing import Any

import pandas as pd

from jaxmig.files.saved import StrPath, atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    """Write the columns of `table` atomically, with an apostrophe before formula-like text."""
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(_as_text)
    with atomic_path(path) as scratch:
        safe.to_csv(scratch, index=False, encoding="utf-8")
