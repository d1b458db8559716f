"""Find a table's header among titles, unit rows and data."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxmig.errors import InputError
from jaxmig.files.cells import clean_text, is_blank, is_number, is_text

SAMPLE_ROWS = 200
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median", "sd"}
Row = tuple[int, list[str]]  # line number, cells


class Header(NamedTuple):
    """What the first rows of a table say."""

    names: list[str]  # empty for a table without a header
    units: list[str]  # the last row between the names and the data, if any
    last_line: int
    n_numeric: int


def find_header(rows: list[Row]) -> Header:
    """Read the header from the first rows that are not blank."""
    with_numbers = [cells for _, cells in rows if any(map(is_number, cells))]
    body = with_numbers[len(with_numbers) // 2 :]
    votes: Counter[int] = Counter()
    for cells in body:
        votes.update({i: is_number(cell) - is_text(cell) for i, cell in enumerate(cells)})
    numeric = set(+votes)

    def among_numbers(cells: list[str]) -> list[str]:
        return [cell for i, cell in enumerate(cells) if i in numeric]

    def has_words(cells: list[str]) -> bool:
        return any(map(is_text, among_numbers(cells))) or not numeric

    def is_data(cells: list[str]) -> bool:
        return not has_words(cells) and 2 * sum(map(is_number, among_numbers(cells))) > len(numeric)

    start = next((i for i, (_, cells) in enumerate(rows) if is_data(cells)), len(rows))
    filled = min((sum(bool(cell.strip()) for cell in cells) for cells in body), default=0)
    candidates = [
        i
        for i, (_, cells) in enumerate(rows[:start])
        if has_words(cells) and 2 * sum(bool(cell.strip()) for cell in cells) > filled
    ]
    if not candidates:
        titles = [line for line, cells in rows[:start] if not any(map(is_number, cells))]
        return Header([], [], max(titles, default=0), len(numeric))

    # A title can be as wide as the table, but seldom has as many distinct words over numbers.
    # Failing that, it has another number of cells, or a blank line below it.
    def rank(i: int) -> tuple[int, bool, bool]:
        (line, cells), (next_line, next_cells) = rows[i], rows[min(i + 1, len(rows) - 1)]
        return _score(cells, numeric), len(cells) == len(next_cells), next_line == line + 1

    best = max(candidates, key=rank)
    (last_line, names), units = rows[best], []
    for upper in best, best - 1:
        pair = [cells for _, cells in rows[upper : upper + 2]] if 0 <= upper < start - 1 else []
        if pair and (joined := _joined_names(names, pair[0], pair[1], numeric)):
            names = joined
            break
    for line, cells in rows[best + 1 : start]:
        if not numeric or any(map(is_number, cells)) or not has_words(cells):
            break
        last_line, units = line, cells
    return Header([clean_text(name) for name in names], units, last_line, len(numeric))


def _joined_names(
    names: list[str], upper: list[str], lower: list[str], numeric: set[int]
) -> list[str] | None:
    """`names` made distinct by a header of two rows, such as ``Cell 1`` above ``x`` and ``y``.

    None if they are distinct already, or if the two rows do not make them so.
    """

    def distinct(cells: list[str]) -> bool:
        words = [cell.strip() for i, cell in enumerate(cells) if i and i in numeric]
        return all(words) and len(set(words)) == len(words)

    if distinct(names) or any(cell.strip().startswith(("(", "[")) for cell in lower):
        return None
    pairs = [(a.strip(), b.strip()) for a, b in zip_longest(upper, lower, fillvalue="")]
    tops: list[str] = []
    for top, _ in pairs:  # a merged cell has its text in its first column
        tops.append(top or (tops[-1] if tops else ""))
    joined = [
        f"{top} {below}".strip() if below and tops.count(top) > 1 else above or below
        for top, (above, below) in zip(tops, pairs, strict=True)
    ]
    return joined if distinct(joined) and len(set(tops) - {""}) > 1 else None


def repeated_header(columns: list[pa.ChunkedArray], head: list[Row]) -> np.ndarray:
    """Which rows equal one in `head`, the title and header, as when files are pasted together."""
    found = np.zeros(len(columns[0]), bool)
    cleaned = [pc.utf8_lower(pc.utf8_trim(column, " \t\ufeff")) for column in columns]
    for _, cells in head:
        same = np.ones(len(found), bool)
        for column, cell in zip(cleaned, chain(cells, repeat("")), strict=False):
            same &= pc.equal(column, pc.utf8_lower(cell.strip())).to_numpy()
        found |= same
    return found


def _score(cells: list[str], numeric: set[int]) -> int:
    if not numeric:
        return sum(bool(cell.strip()) for cell in cells)
    # The first column's name may be blank, for row numbers, or a stray word of a title.
    return len({cell for i, cell in enumerate(cells) if i and i in numeric and is_text(cell)})


def filled_rows(rows: Iterable[Row], after: int = 0) -> Iterator[Row]:
    """The rows below line `after` that are not blank."""
    return (row for row in rows if row[0] > after and not is_blank(row[1]))


def gather_columns(rows: Iterable[Row], width: int, source: Any) -> list[pa.ChunkedArray]:
    """Columns of cells. Short rows are padded, as spreadsheets leave out trailing empty cells."""
    columns: list[list[str]] = [[] for _ in range(width)]
    for line, cells in rows:
        if not is_blank(cells[width:]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells in a table of {width} columns; "
                "look for a stray separator, or a decimal comma between commas"
            )
        for column, cell in zip(columns, cells + [""] * (width - len(cells)), strict=False):
            column.append(cell)
    return [pa.chunked_array([column], pa.string()) for column in columns]


def without_summary(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Cut off last rows that start with a word such as "Total", which no row above starts with."""
    tail = list(zip(*(column[-20:].to_pylist() for column in columns), strict=True))
    starts = [next((cell.strip(" :").lower() for cell in row if cell.strip()), "") for row in tail]
    keep = len(starts)
    while keep and starts[keep - 1] in _SUMMARIES | {""}:
        keep -= 1
    if not keep or any(word and starts.count(word) > 1 for word in starts[keep:]):
        return columns
    return [column[: len(column) - len(starts) + keep] for column in columns]
