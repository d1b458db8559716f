"""Read a long table as people save it, and find and check its columns."""

import re
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxmig.errors import InputError
from jaxmig.files.cells import as_numbers, as_text, decimal_mark, is_text
from jaxmig.files.delimited import DelimitedText
from jaxmig.files.header import filled_rows, repeated_header, without_summary
from jaxmig.files.saved import StrPath
from jaxmig.files.source import check_size, library_errors, read_bytes
from jaxmig.files.workbook import Sheet, is_workbook, read_sheets

type Cells = DelimitedText | Sheet


def read_table(
    path: StrPath,
    *,
    sheet: str | Callable[[list[str]], bool] | None = None,
    text: Collection[Any] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, space-separated, Excel or Parquet table. The content decides which.

    Parameters
    ----------
    path
        The file. Its separator, decimal mark, encoding and header row are worked out.
    sheet
        A sheet's name, or a test of a sheet's column names. By default, the one with numbers.
    text
        Labels of columns to leave as text.

    Returns
    -------
    DataFrame
        Without a header, columns are labelled 0, 1, ... ``attrs["units"]`` holds the row of units
        below the header, if any. The other ``attrs`` let errors name a row's file and line.

    Examples
    --------
    >>> table = read_table("edge.csv")
    >>> velocity = numeric_column(table, "velocity")
    """
    if is_parquet(path):
        return _read_parquet(path)
    return typed_table(path, *_open(path, sheet), text)


def is_parquet(path: StrPath) -> bool:
    """Whether the file starts as Parquet does."""
    return read_bytes(path, 4) == b"PAR1"


def typed_table(
    path: StrPath, sheet_name: str | None, cells: Cells, text: Collection[Any] = ()
) -> pd.DataFrame:
    """What `read_table` gives, from a text file or a sheet that is open already."""
    header = cells.header
    body = [cell for _, row in filled_rows(cells.sample, header.last_line) for cell in row]
    if not body:
        raise InputError(f"{cells.source} has no rows of data")
    decimal = decimal_mark(body, cells.separator)
    raw = without_summary(cells.columns())
    names = header.names + [""] * (len(raw) - len(header.names))
    labels: list[Any] = _distinct(names) if header.names else list(range(len(raw)))

    def convert(label: Any, column: pa.ChunkedArray) -> pa.ChunkedArray:
        numbers = None if label in text else as_numbers(column, decimal)
        return as_text(column) if numbers is None else numbers

    rows = None
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(convert, labels, raw))
        if sum(column.type != pa.string() for column in columns) < header.n_numeric:
            head = [row for row in cells.sample if row[0] <= header.last_line]
            if (again := repeated_header(raw, head)).any():
                rows, raw = np.flatnonzero(~again), [column.filter(~again) for column in raw]
                columns = list(pool.map(convert, labels, raw))
    used = [i for i, column in enumerate(columns) if names[i] or column.null_count < len(column)]
    if not used:
        raise InputError(f"{cells.source} has no rows of data")
    typed = pa.table({str(i): columns[i] for i in used})
    if all(column.null_count for column in typed.columns):
        filled = reduce(pc.or_, map(pc.is_valid, typed.columns))
        typed, rows = typed.filter(filled), None if rows is None else rows[filled.to_numpy()]
    table = typed.to_pandas()
    if rows is not None:  # `row_name` counts the repeated headers too
        table.index = pd.Index(np.arange(len(rows)) + np.cumsum(again)[rows])
    table.columns = pd.Index([labels[i] for i in used] if header.names else range(len(used)))
    units = {label: unit.strip() for label, unit in zip(labels, header.units, strict=False)}
    table.attrs = {"path": str(path), "sheet": sheet_name, "decimal": decimal, "units": units}
    kept = dict(zip(table.columns, used, strict=True))
    table.attrs["labels"] = {label: labels[i] for label, i in kept.items() if label != labels[i]}
    table.attrs["merged"] = [label for label, i in kept.items() if _merges(raw[i], columns[i])]
    return table


def _merges(cells: pa.ChunkedArray, values: pa.ChunkedArray) -> bool:
    """Whether cells such as 1 and 01 have become one integer."""
    if values.type != pa.int64():
        return False
    if not values.null_count and (whole := values.to_numpy()).min() >= 0:
        # With no character beyond the digits that each number needs, there is nothing to merge.
        digits = sum(np.count_nonzero(whole >= 10**n) for n in range(1, len(str(whole.max()))))
        if pc.sum(pc.binary_length(cells)).as_py() == len(whole) + digits:
            return False
    texts = pa.chunked_array([pc.unique(cells)])
    numbers = as_numbers(texts)
    texts, distinct = texts.filter(pc.is_valid(numbers)), pc.count_distinct(numbers).as_py()
    return len(texts) > distinct and pc.count_distinct(as_text(texts)).as_py() > distinct


def _open(path: StrPath, sheet: Any) -> tuple[str | None, Cells]:
    found = open_tables(path, sheet)
    if len(found) > 1:
        raise InputError(
            f"{path} has tables on several sheets ({', '.join(map(str, found))}); "
            "save the one you want by itself"
        )
    return found.popitem()


def open_tables(
    path: StrPath, sheet: str | Callable[[list[str]], bool] | None = None
) -> dict[str | None, Cells]:
    """A text file under the name None, or the sheets that `read_table` chooses from, by name."""
    if not is_workbook(path):
        return {None: DelimitedText(path)}
    sheets = read_sheets(path)
    if not sheets:
        raise InputError(f"{path} has no rows of data")
    if isinstance(sheet, str):
        if sheet not in sheets:
            raise InputError(f"{path} has no sheet {sheet!r}; its sheets are {', '.join(sheets)}")
        return {sheet: sheets[sheet]}
    names = (
        [name for name, each in sheets.items() if sheet and sheet(each.header.names)]
        or [name for name, each in sheets.items() if each.header.n_numeric > 1]
        or list(sheets)
    )
    return {name: sheets[name] for name in names}


def _read_parquet(path: StrPath) -> pd.DataFrame:
    import pyarrow.parquet

    with (
        library_errors(path, "a Parquet file"),
        pyarrow.parquet.ParquetFile(pa.BufferReader(read_bytes(path))) as file,
    ):
        check_size(path, 8 * file.metadata.num_rows * file.metadata.num_columns)
        content = file.read()
        content.validate(full=True)
        # pandas cannot restore every type that it notes in a file, so each column's own is used.
        table = content.to_pandas(types_mapper=pd.ArrowDtype)
        table = with_plain_types(index_as_columns(table).reset_index(drop=True))
    table.attrs = {"path": str(path)}
    return table


def with_plain_types(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with NumPy's types or text for Arrow's, on which much of pandas fails."""
    plain = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if isinstance(dtype, pd.ArrowDtype):
            cells = pa.array(table.iloc[:, position])
            if pa.types.is_string_view(cells.type):
                cells = cells.cast(pa.large_string())
            elif pa.types.is_decimal(cells.type):
                cells = cells.cast(pa.float64())
            exact = (
                {cells.type: pd.Int64Dtype()}
                if cells.type == pa.int64() and cells.null_count
                else {}
            )
            plain.isetitem(position, cells.to_pandas(types_mapper=exact.get).array)
    return plain


def flat_columns(table: pd.DataFrame) -> list[Any]:
    """The labels of the columns that hold one value in a row, and not a list or a record."""

    def is_flat(column: pd.Series) -> bool:
        first = next((cell for cell in column.array if pd.isna(cell) is not True), None)
        return isinstance(first, Hashable)

    return [
        label
        for position, (label, dtype) in enumerate(zip(table.columns, table.dtypes, strict=True))
        if dtype != np.dtype(object) or is_flat(table.iloc[:, position])
    ]


def index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the named levels of its index among its columns."""
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    return table.reset_index(levels) if levels else table


def _distinct(names: list[str]) -> list[str]:
    """Label blank and repeated names as pandas does."""
    labels: dict[str, None] = {}
    for position, name in enumerate(names):
        label, repeat = name or f"Unnamed: {position}", 0
        while label in labels:
            repeat += 1
            label = f"{name}.{repeat}"
        labels[label] = None
    return list(labels)


def row_name(table: pd.DataFrame, row: int, source: str = "") -> str:
    """The file and line, or else the index label, of the row at position `row`.

    The file is read again to count lines, so this is for error messages only.
    """
    label, path = table.index[row], table.attrs.get("path")
    if "decimal" in table.attrs and isinstance(label, int | np.integer) and label >= 0:
        _, cells = _open(table.attrs["path"], table.attrs["sheet"])
        rows = filled_rows(cells.rows(), cells.header.last_line)
        for line, _ in islice(rows, int(label), None):
            return f"{cells.source}, line {line}"
    return f"{source or path or 'the table'}, row {label}"


def split_unit(label: Any) -> tuple[str, str]:
    """Split a column label such as ``x (µm)`` or ``t [s]`` into its name and its unit."""
    match = re.fullmatch(r"(.+)[(\[]([^()\[\]]*)[)\]]", str(label).strip(), re.DOTALL)
    return (match[1].strip(), match[2].strip()) if match else (str(label).strip(), "")


def list_columns(table: pd.DataFrame) -> str:
    """The column labels, for a one-line message."""
    labels = [repr(str(label)[:60])[1:-1] for label in table.columns[:40]]
    return ", ".join(labels) + (", ..." if table.shape[1] > 40 else "")


def find_column(table: pd.DataFrame, name: Any) -> Any:
    """The label of the column called `name`, ignoring case, spaces and a unit in brackets."""

    def simplified(label: Any) -> str:
        return re.sub(r"^# |[\s_]", "", str(label)).casefold()

    found = (
        [label for label in table.columns if label == name]
        or [label for label in table.columns if simplified(label) == simplified(name)]
        or [
            label for label in table.columns if simplified(split_unit(label)[0]) == simplified(name)
        ]
    )
    if len(found) != 1:
        source = table.attrs.get("path", "the table")
        problem = "several columns that match" if found else "no column"
        raise InputError(f"{source} has {problem} {name!r}; its columns are {list_columns(table)}")
    return found[0]


def exact_labels(table: pd.DataFrame, label: Any, is_as_read: bool = True) -> pd.Series:
    """A column of names. A file's 1.1 and 1.10, or 1 and 01, are read again as text."""
    column = table[label]
    inexact = column.dtype.kind == "f" and ((column % 1 > 0) | (column.abs() >= 2**53)).any()
    inexact = inexact or label in table.attrs.get("merged", ())
    if inexact and is_as_read and "decimal" in table.attrs:
        return text_column(table, label)
    return column


def text_column(table: pd.DataFrame, label: Any) -> pd.Series:
    """A column of a table from `read_table`, read again as text."""
    in_file = table.attrs["labels"].get(label, label)
    return read_table(table.attrs["path"], sheet=table.attrs["sheet"], text=[in_file])[label]


def with_distinct_labels(table: pd.DataFrame, labels: Collection[Any]) -> pd.DataFrame:
    """`table` with those of the columns `labels` as text in which numbers would merge two names."""
    table = table.copy(deep=False)
    for label in labels:
        exact = exact_labels(table, label)
        if exact.dtype != table[label].dtype and exact.nunique() > table[label].nunique():
            table[label] = exact
    return table


def numeric_column(table: pd.DataFrame, name: Any, source: str = "") -> np.ndarray:
    """The column `name` as floats of shape (rows,), with NaN for missing cells.

    A cell that is not a number is refused with its file and line. `source` names a table that
    `read_table` did not read.
    """
    label = find_column(table, name)
    column = table[label]
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    cells = column.astype(object).where(column.notna(), "").map(str).tolist()
    decimal = table.attrs.get("decimal", ".")
    numbers = as_numbers(pa.chunked_array([cells], pa.string()), decimal)
    if numbers is not None:
        return numbers.to_numpy().astype(float)
    row = next((i for i, cell in enumerate(cells) if is_text(cell)), None)
    cause = "which is not a number"
    if row is None:
        mark = "," if decimal == "." else "."
        row = next((i for i, cell in enumerate(cells) if mark in cell), 0)
        cause = f"where {mark!r} may mark decimals or thousands; save it with one decimal mark only"
    raise InputError(f"{row_name(table, row, source)}: {label} is {cells[row][:60]!r}, {cause}")
