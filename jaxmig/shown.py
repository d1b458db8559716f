"""How results print, in a terminal and in a notebook."""

import html
from abc import ABC, abstractmethod
from typing import Any

import pandas as pd

_MOST_ROWS = 40
_FORMATS = {
    **dict.fromkeys(["held_out", "gain", "difference", "standard_error"], "{:z.4f}"),
    **dict.fromkeys(["log_likelihood", "aic", "bic"], "{:.1f}"),
    **dict.fromkeys(["smallest_weight", "separation", "statistic", "tolerance"], "{:.3f}"),
    "p_value": "{:.2g}",
}


def for_printing(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table with its numbers rounded for reading, and the options that print it."""
    text = table.reset_index() if any(table.index.names) else table.copy()
    for name in text.select_dtypes(float):
        text[name] = text[name].map(_FORMATS.get(name, "{:.4g}").format, na_action="ignore")
    style = {"index": not isinstance(text.index, pd.RangeIndex)}
    return text.astype(object).where(text.notna(), ""), style


class Shown(ABC):
    """A result that prints as a heading, a table and remarks."""

    @abstractmethod
    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        """The heading, the table and the remarks."""

    def _parts(self) -> tuple[str, pd.DataFrame, dict[str, Any], str]:
        head, table, remarks = self.shown()
        if len(table) > _MOST_ROWS:
            remarks = [f"The first {_MOST_ROWS} of {len(table):,} rows are shown.", *remarks]
        return head, *for_printing(table.head(_MOST_ROWS)), "\n".join(remarks)

    def __repr__(self) -> str:
        head, table, style, foot = self._parts()
        return f"{head}\n\n{table.to_string(**style)}\n\n{foot}".rstrip()

    def _repr_html_(self) -> str:
        head, table, style, foot = self._parts()
        body = table.to_html(**style)
        return f"<pre>{html.escape(head)}</pre>{body}<pre>{html.escape(foot)}</pre>"
