"""Read one window × frame map from a MATLAB, NumPy, TIFF or delimited text file."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from jaxmig.errors import InputError
from jaxmig.files.cells import as_numbers, decimal_mark, is_number, is_text
from jaxmig.files.delimited import DelimitedText
from jaxmig.files.header import Row, without_summary
from jaxmig.files.source import check_size, library_errors

# What the Danuser lab's windowing package saves: velocities, and intensities by layer.
_KNOWN = ("protSamples.avgNormal", "samples.avg")
_FEWEST_LABELS = 4


def read_map(source: str | os.PathLike) -> np.ndarray:
    """The array in a file, or the one that ``"file.mat:variable"`` names."""
    stem, colon, variable = str(source).rpartition(":")
    named = colon and stem.lower().endswith(".mat")
    path = Path(stem if named else source).expanduser()
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    check_size(path, path.stat().st_size)
    match path.suffix.lower():
        case ".mat":
            return _read_mat(path, variable if named else None)
        case ".npy":
            with library_errors(path, "a .npy file"), path.open("rb") as file:
                return np.lib.format.read_array(file)
        case ".tif" | ".tiff":
            return _read_tiff(path)
        case ".csv" | ".tsv" | ".txt" | ".dat":
            return _read_text(path)
    raise InputError(f"{path}: a map must be a .mat, .npy, .tif, .csv, .tsv or .txt file")


def _read_mat(path: Path, variable: str | None) -> np.ndarray:
    """Return `variable`, or else the windowing package's array, or else the file's only one."""
    from jaxmig.files.matlab import read_arrays

    arrays = read_arrays(path)
    names = [variable] if variable else [name for name in _KNOWN if name in arrays] or list(arrays)
    if len(names) != 1 or names[0] not in arrays:
        raise InputError(
            f"{path} holds {', '.join(arrays) or 'no numeric array'}; "
            f"name the one to read as {path.name}:VARIABLE"
        )
    return arrays[names[0]]


def _read_tiff(path: Path) -> np.ndarray:
    """One image with a row per window. The pages of a stack are layers."""
    try:
        import tifffile
    except ImportError:
        raise InputError(f"reading {path} needs tifffile: pip install 'jaxmig[images]'") from None
    with library_errors(path, "a TIFF image"), tifffile.TiffFile(path) as file:
        image, page = file.series[0], file.pages.first
        check_size(path, image.nbytes)
        if page.samplesperpixel > 1:
            raise InputError(f"{path} is a colour picture; save the map's values as one grey image")
        array = image.asarray().squeeze()
    return array.swapaxes(0, 1) if array.ndim == 3 else array


def _read_text(path: Path) -> np.ndarray:
    """A row per window, without the titles and the labels of rows and columns around them.

    A row or column of missing values is a window or frame, so `read_table`, which drops those,
    would shift the rest.
    """
    text = DelimitedText(path)
    if {"window", "frame"} <= {name.casefold() for name in text.header.names}:
        raise InputError(f"{path} is a long table, not a map; give its path alone, with no signal")
    rows = _body([row for row in text.rows() if len(row[1]) > 1], path)
    width = len(rows[len(rows) // 2][1])
    for line, cells in rows:
        if len(cells) != width:
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, where other rows have {width}; "
                "a map needs a value, or NaN, for every window and frame"
            )
    columns = [
        pa.chunked_array([column], pa.string())
        for column in zip(*(r for _, r in rows), strict=True)
    ]
    rows = rows[: len(without_summary(columns)[0])]
    labels = [cells[0] for _, cells in rows]
    named = any(map(is_text, labels)) and not any(map(is_number, labels))
    if named:  # then a row with neither a name nor a value, such as one of units, is no window
        rows = [row for row in rows if is_text(row[1][0]) or any(map(is_number, row[1]))]
    width -= not any(cells[-1].strip() for _, cells in rows)  # a separator at the end of each line
    cells = [cell for _, row in rows for cell in row[named:width]]
    decimal = decimal_mark(cells[:10_000], text.separator)
    numbers = as_numbers(pa.chunked_array([cells], pa.string()), decimal)
    if numbers is None:
        odd = next((i for i, cell in enumerate(cells) if is_text(cell)), None)
        if odd is None:
            raise InputError(f"{path} mixes points and commas; save it with one decimal mark only")
        line = rows[odd // (width - named)][0]
        raise InputError(f"{path}, line {line}: {cells[odd][:60]!r} is not a number")
    return _without_numbering(numbers.to_numpy().astype(float).reshape(len(rows), -1))


def _body(rows: list[Row], path: Path) -> list[Row]:
    """The rows below the columns' names, or else from the first row of values."""

    def has_values(cells: list[str]) -> bool:
        return any(map(str.strip, cells[1:])) and not any(map(is_text, cells[1:]))

    filled = [i for i, (_, cells) in enumerate(rows) if has_values(cells)]
    if not filled:
        raise InputError(
            f"{path} holds no map: each window needs a row with only numbers after its name"
        )
    last = max(i for i, (_, cells) in enumerate(rows) if any(map(str.strip, cells)))
    headers = [
        i for i in range(filled[0]) if sum(map(is_text, rows[i][1])) > len(rows[last][1]) / 2
    ]
    return rows[headers[-1] + 1 if headers else filled[0] : last + 1]


def _counts_up(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(steps) >= _FEWEST_LABELS - 1 and steps[0] > 0 and np.allclose(steps, steps[0], 0.02)


def _without_numbering(array: np.ndarray) -> np.ndarray:
    """Drop a first row or column that rises in equal steps, where the next one does not."""
    if len(array) > 1 and _counts_up(array[0, 1:]) and not _counts_up(array[1, 1:]):
        array = array[1:]
    if array.shape[1] > 1 and _counts_up(array[:, 0]) and not _counts_up(array[:, 1]):
        array = array[:, 1:]
    return array
