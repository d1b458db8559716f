"""How the results of this package print."""

import html
from abc import ABC, abstractmethod

import pandas as pd

_FORMATS = {
    **dict.fromkeys(["held_out", "difference", "standard_error"], "{:z.4f}"),
    **dict.fromkeys(["log_likelihood", "aic", "bic"], "{:.1f}"),
    **dict.fromkeys(["smallest_occupancy", "separation", "statistic", "tolerance"], "{:.3f}"),
    "p_value": "{:.2g}",
}


class Shown(ABC):
    """A headline, a table and remarks."""

    @abstractmethod
    def _text(self) -> tuple[str, pd.DataFrame, list[str]]: ...

    def _parts(self) -> tuple[str, pd.DataFrame, str]:
        head, table, remarks = self._text()
        table = table.reset_index()
        for name in table.columns.intersection(list(_FORMATS)):
            table[name] = table[name].map(_FORMATS[name].format, na_action="ignore")
        return head, table.astype(object).where(table.notna(), ""), "\n".join(remarks)

    def __repr__(self) -> str:
        head, table, foot = self._parts()
        return f"{head}\n\n{table.to_string(index=False)}\n\n{foot}".rstrip()

    def _repr_html_(self) -> str:
        head, table, foot = self._parts()
        body = table.to_html(index=False)
        return f"<pre>{html.escape(head)}</pre>{body}<pre>{html.escape(foot)}</pre>"
