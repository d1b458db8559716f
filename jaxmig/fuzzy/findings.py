"""A table that carries what it shows in words."""

import html
from collections.abc import Iterable

import pandas as pd


class Findings(pd.DataFrame):
    """A DataFrame that prints its `sentences` below it. Tables derived from it are plain ones."""

    _metadata = ["sentences"]  # noqa: RUF012 - pandas reads this list
    sentences: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: pd.DataFrame, sentences: Iterable[str]) -> Findings:
        """Attach `sentences` to `table`."""
        findings = cls(table)
        findings.sentences = tuple(sentences)
        return findings

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), "", *self.sentences]).rstrip()

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and table + "".join(f"<p>{html.escape(text)}</p>" for text in self.sentences)
