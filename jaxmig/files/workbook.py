"""The sheets of an Excel workbook, as cells."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from jaxmig.files.header import SAMPLE_ROWS, Row, filled_rows, find_header, gather_columns
from jaxmig.files.saved import StrPath
from jaxmig.files.source import ZIP, check_size, library_errors, read_bytes

_XLS = b"\xd0\xcf\x11\xe0"
_Rows = Iterable[Iterable[Any]]


def _text(cell: Any) -> str:
    if isinstance(cell, datetime) and cell < datetime(1900, 3, 1):  # a time past 24 hours
        cell -= datetime(1899, 12, 31)
    return "" if cell is None else str(cell)


class Sheet:
    """One worksheet: its header, a sample of its rows, and its cells."""

    separator = ""

    def __init__(self, path: StrPath, name: str, values: Callable[[], _Rows]) -> None:
        self.source = f"{path} (sheet {name})"
        self._values = values
        with library_errors(path, "a worksheet"):
            self.sample = list(islice(filled_rows(self.rows()), SAMPLE_ROWS))
        self.header = find_header(self.sample)

    def rows(self) -> Iterator[Row]:
        """Every row, with its number."""
        for line, cells in enumerate(self._values(), 1):
            yield line, list(map(_text, cells))

    def columns(self) -> list[pa.ChunkedArray]:
        """The cells below the header."""
        with library_errors(self.source, "a worksheet"):
            rows = list(filled_rows(self.rows(), self.header.last_line))
        width = max([len(self.header.names), *(len(cells) for _, cells in rows)])
        return gather_columns(rows, width, self.source)


def is_workbook(path: StrPath) -> bool:
    """Whether the file starts as an xlsx or xls workbook does."""
    return read_bytes(path, 4) in (ZIP, _XLS)


def read_sheets(path: StrPath) -> dict[str, Sheet]:
    """The sheets that hold anything, by name."""
    data = read_bytes(path)
    with library_errors(path, "an Excel workbook without a password"):
        found = _xls_sheets(data) if data.startswith(_XLS) else _xlsx_sheets(path, data)
        sheets = {name: Sheet(path, name, values) for name, values in found.items()}
    return {name: sheet for name, sheet in sheets.items() if sheet.sample}


def _xlsx_sheets(path: StrPath, data: bytes) -> dict[str, Callable[[], _Rows]]:
    import openpyxl

    stream = io.BytesIO(data)
    check_size(path, sum(part.file_size for part in zipfile.ZipFile(stream).infolist()))
    sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table
    return {sheet.title: partial(sheet.iter_rows, values_only=True) for sheet in sheets}


def _xls_sheets(data: bytes) -> dict[str, Callable[[], _Rows]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), ragged_rows=True)

    def value(cell: xlrd.sheet.Cell) -> Any:
        match cell.ctype:
            case xlrd.XL_CELL_NUMBER if cell.value.is_integer():
                return int(cell.value)
            case xlrd.XL_CELL_DATE:
                return xlrd.xldate_as_datetime(cell.value, book.datemode)
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
        return cell.value

    def values(sheet: xlrd.sheet.Sheet) -> _Rows:
        return (map(value, row) for row in sheet.get_rows())

    return {sheet.name: partial(values, sheet) for sheet in book.sheets()}
