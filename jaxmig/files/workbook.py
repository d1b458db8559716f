"""The sheets of an xlsx workbook, as cells."""

import io
import zipfile
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

import pyarrow as pa

from jaxmig.files.header import SAMPLE_ROWS, Row, filled_rows, find_header, gather_columns
from jaxmig.files.saved import StrPath
from jaxmig.files.source import check_size, library_errors, read_bytes


def _text(cell: Any) -> str:
    if isinstance(cell, datetime) and cell < datetime(1900, 3, 1):  # a time past 24 hours
        cell -= datetime(1899, 12, 31)
    return "" if cell is None else str(cell)


class Sheet:
    """One worksheet: its header, a sample of its rows, and its cells."""

    separator = ""

    def __init__(self, path: StrPath, sheet: Any) -> None:
        self.source = f"{path} (sheet {sheet.title})"
        self._sheet = sheet
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table
        with library_errors(path, "a worksheet"):
            self.sample = list(islice(filled_rows(self.rows()), SAMPLE_ROWS))
        self.header = find_header(self.sample)

    def rows(self) -> Iterator[Row]:
        """Every row, with its number."""
        for line, cells in enumerate(self._sheet.iter_rows(values_only=True), 1):
            yield line, list(map(_text, cells))

    def columns(self) -> list[pa.ChunkedArray]:
        """The cells below the header."""
        with library_errors(self.source, "a worksheet"):
            rows = list(filled_rows(self.rows(), self.header.last_line))
        width = max([len(self.header.names), *(len(cells) for _, cells in rows)])
        return gather_columns(rows, width, self.source)


def read_sheets(path: StrPath) -> dict[str, Sheet]:
    """The sheets that hold anything, by name."""
    import openpyxl

    data = io.BytesIO(read_bytes(path))
    with library_errors(path, "an xlsx workbook"):
        check_size(path, sum(part.file_size for part in zipfile.ZipFile(data).infolist()))
        book = openpyxl.load_workbook(data, read_only=True, data_only=True)
        sheets = {sheet.title: Sheet(path, sheet) for sheet in book.worksheets}
    return {name: sheet for name, sheet in sheets.items() if sheet.sample}
