"""Split delimited text into cells."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from jaxmig.errors import InputError
from jaxmig.files.cells import is_number
from jaxmig.files.header import SAMPLE_ROWS, Row, filled_rows, find_header, gather_columns
from jaxmig.files.saved import StrPath
from jaxmig.files.source import read_utf8

_END = "\ufffe"  # not a character of any text; it is lost only inside an open quote


class DelimitedText:
    """A CSV, TSV or space-separated file: its header, a sample of its rows, and its cells."""

    def __init__(self, path: StrPath) -> None:
        self.source = str(path)
        self._data = read_utf8(path)
        self.separator = self._find_separator()
        self.sample = list(islice(filled_rows(self.rows()), SAMPLE_ROWS))
        self.header = find_header(self.sample)
        body = [cells for _, cells in filled_rows(self.sample, self.header.last_line)]
        names, units = self.header[:2]
        if names[:1] == ["#"] and all(len(cells) == len(names) - 1 for cells in body):
            self.header = self.header._replace(names=names[1:], units=units[1:])  # as np.savetxt
        self._width = len(self.header.names) or max(map(len, body), default=0)
        # R and ImageJ write row numbers with no name above them.
        numbered = all(len(cells) == self._width + 1 and cells[-1].strip() for cells in body)
        if body and numbered and self.separator != ",":
            units = self.header.units
            self.header = self.header._replace(names=["", *self.header.names], units=["", *units])
            self._width += 1

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._data), "utf-8", newline="")

    def _find_separator(self) -> str:
        lines = list(islice(filter(str.strip, self._lines()), SAMPLE_ROWS))
        lines = [line[:10_000] for line in lines[len(lines) // 2 :]]

        def score(separator: str) -> tuple[float, bool, int]:
            cells = [cell.strip(' "\r\n') for line in lines for cell in line.split(separator)]
            # Spaces also occur inside names, so they have to win by a wide margin.
            weight, numbers = 0.5 if separator == " " else 1, sum(map(is_number, cells))
            return weight * numbers, numbers == len(cells), 0 if separator == " " else len(cells)

        return max(",\t;| ", key=score)

    def rows(self) -> Iterator[Row]:
        """Every row, with the line it starts on."""
        lines = self._lines()
        if self.separator == " ":
            lines = (" ".join(line.split()) for line in lines)
        reader = csv.reader(chain(lines, [_END]), delimiter=self.separator, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                if cells and cells[-1].endswith(_END):
                    if cells == [_END]:
                        return
                    raise csv.Error("the file ends inside it")
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.source}, line {line}: a quote is never closed or a cell is huge ({error})"
            ) from None

    def columns(self) -> list[pa.ChunkedArray]:
        """The cells below the header."""
        columns = self._regular_columns()
        if columns is None:
            columns = gather_columns(self._checked_rows(), self._width, self.source)
        if columns and len(columns[-1]) > 1 and self._data.endswith(self.separator.encode()):
            *earlier, last = columns[-1][-SAMPLE_ROWS:].to_pylist()
            if all(earlier) and not last and columns[0][-1].as_py():
                raise self._cut_short(len(self._data.splitlines()), self._width - 1)
        return columns

    def _regular_columns(self) -> list[pa.ChunkedArray] | None:
        """Arrow's parser is many times faster, but takes only rows of equal length."""
        data, quoted = self._data, b'"' in self._data
        loose_quotes = quoted and (data.count(b'"') % 2 or f'{self.separator} "'.encode() in data)
        if self.separator == " " or loose_quotes or not self._width:
            return None
        start = sum(len(line.encode()) for line in islice(self._lines(), self.header.last_line))
        names = [str(i) for i in range(self._width)]
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(data)[start:],
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ).columns
        except pa.ArrowInvalid:
            return None

    def _checked_rows(self) -> Iterator[Row]:
        line, count, shortest = 0, self._width, self._width
        for line, cells in filled_rows(self.rows(), self.header.last_line):
            shortest, count = min(shortest, count), len(cells)
            if count < self._width and self.separator == " ":
                raise self._cut_short(line, count)  # spaces do not show which cell is missing
            yield line, cells
        if count < shortest:
            raise self._cut_short(line, count)

    def _cut_short(self, line: int, count: int) -> InputError:
        return InputError(
            f"{self.source}, line {line}: only {count} of {self._width} cells; "
            "the file is cut short (truncated), or this line is not part of the table"
        )
