"""Turn columns of text cells into numbers or clean text."""

import re
import unicodedata
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>"]
# These can be names, such as the condition "None", so they are missing only among numbers.
_MISSING_NUMBERS = {word.lower() for word in _MISSING} | {"none", "null", "-", "–", "#nv"}
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.I | re.ASCII)
_GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 and 1,234 can each be read in two ways
_ESCAPED_FORMULA = r"^'( *[-=+@\t\r])"


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return len(cell) < 400 and _NUMBER.fullmatch(cell.strip()) is not None


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark for a missing one."""
    return cell.strip().lower() not in _MISSING_NUMBERS and not is_number(cell)


def is_blank(row: Iterable[str]) -> bool:
    """Whether a row holds no value."""
    return all(cell.strip() in _MISSING for cell in row)


def clean_text(cell: str) -> str:
    """One spelling for text that looks the same, without the apostrophe that `write_csv` adds."""
    cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\0", "")
    return re.sub(_ESCAPED_FORMULA, r"\1", cell.strip())


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The decimal mark that a sample of a table's cells points to."""
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    certain = "".join(cell for cell in numbers if not re.match(_GROUPED, cell))
    if "." in certain or "," in certain:
        return "." if certain.count(".") >= certain.count(",") else ","
    marks = "".join(numbers)
    return "," if "," in marks and "." not in marks and separator != "," else "."


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            cells[:256].cast(kind)  # a cast that fails is slow, so fail on a few cells
            return cells.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _has(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _without(cells: pa.ChunkedArray, missing: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(missing, pa.scalar(None, cells.type), cells)


def as_numbers(cells: pa.ChunkedArray, decimal: str = ".") -> pa.ChunkedArray | None:
    """Integers or floats, or None if a cell is text or could be read as two numbers."""
    if decimal == "." and (numbers := _cast(cells)) is not None:
        return numbers
    if any(is_text(cell) for cell in cells[:16].drop_null().to_pylist()):
        return None
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    cells = _without(cells, pc.is_in(pc.utf8_lower(cells), pa.array(_MISSING_NUMBERS)))
    foreign = cells.filter(pc.match_substring(cells, "," if decimal == "." else "."))
    if len(foreign):
        all_grouped = pc.all(pc.match_substring_regex(foreign, _GROUPED)).as_py()
        both_marks = _has(cells, re.escape(decimal))
        if all_grouped or (both_marks and _has(foreign, _GROUPED)):
            return None
    return _cast(pc.replace_substring(cells, ",", "."))


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Clean text, or booleans if every cell is one."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = _without(cells, pc.is_in(cells, pa.array(_MISSING)))
    names = pc.unique(cells).drop_null()
    if 0 < len(names) <= 2 and set(names.to_pylist()) <= {"True", "False", "TRUE", "FALSE"}:
        return cells.cast(pa.bool_())
    if not _has(names, r"^'|[^ -~]"):
        return cells
    cleaned = pa.array(map(clean_text, names.to_pylist()), pa.string())
    return pc.take(cleaned, pc.index_in(cells, names))
