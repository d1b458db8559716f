"""Turn window × frame arrays into the long table that the models read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count
from jaxmig.files.source import check_size, library_errors

# What the Danuser lab's windowing package saves: velocities, and intensities by layer.
_KNOWN = ("protSamples.avgNormal", "samples.avg")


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


def _load(source: str | os.PathLike) -> np.ndarray:
    stem, colon, variable = str(source).rpartition(":")
    named = colon and stem.lower().endswith(".mat")
    path = Path(stem if named else source).expanduser()
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    check_size(path, path.stat().st_size)
    if path.suffix.lower() == ".mat":
        return _read_mat(path, variable if named else None)
    with library_errors(path, "a .mat or .npy file"), path.open("rb") as file:
        return np.lib.format.read_array(file)


def _array(name: str, source: Any, layer: int) -> np.ndarray:
    with library_errors(name, "a rectangular array"):
        array = _load(source) if _is_path(source) else np.ma.asarray(source)
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
        raise InputError(
            f"{name} must be numbers, window × frame or window × layer × frame, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if array.ndim == 3:
        array = array[:, check_count(f"the layer of {name}", layer, 1, array.shape[1]) - 1]
    return np.ma.filled(array.astype(float), np.nan)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def windows_table(arrays: dict[str, np.ndarray]) -> pd.DataFrame:
    """Stack arrays (windows, frames) as columns, with windows and frames numbered from 1."""
    sizes: np.ndarray = np.array([array.shape for array in arrays.values()])
    if (np.ptp(sizes, axis=0) > [0, 1]).any():
        shapes = ", ".join(f"{name} {a.shape[0]} × {a.shape[1]}" for name, a in arrays.items())
        raise InputError(f"the signals must cover the same windows × frames, not {shapes}")
    window, frame = np.indices((sizes[:, 0].max(), sizes[:, 1].max())) + 1
    columns = {"window": window, "frame": frame}
    for name, array in arrays.items():
        # Velocity lies between two images, so it has one frame fewer than an intensity.
        short = array.shape != frame.shape
        columns[name] = np.column_stack([array, np.full(len(array), np.nan)]) if short else array
    return pd.DataFrame({name: array.ravel() for name, array in columns.items()})


def read_windows(signals: Mapping[str, Any], layer: int = 1) -> pd.DataFrame:
    """Build a long table from an array per signal.

    Parameters
    ----------
    signals
        By name, a window × frame or window × layer × frame array, or the path of a ``.npy`` or
        ``.mat`` file (``"file.mat:variable"`` picks a variable). For several cells, a list.
        A signal may be one frame shorter than the others; its last frame is then missing.
    layer
        Which layer to take, from 1 at the edge.

    Returns
    -------
    cell, window and frame, each from 1, and a column per signal.

    Examples
    --------
    >>> jm.fuzzy.read_windows({"velocity": "protrusion_samples.mat", "actin": "channel_1.mat"})
    """
    if (
        not isinstance(signals, Mapping)
        or not signals
        or {"cell", "window", "frame"} & set(signals)
    ):
        raise InputError(
            "signals must map names, other than cell, window and frame, to arrays or paths"
        )
    cells = {}
    for name, source in signals.items():
        listed = isinstance(source, list | tuple) and all(
            _is_path(s) or np.ndim(s) > 1 for s in source
        )
        cells[name] = source if listed else [source]
    if len({len(sources) for sources in cells.values()}) > 1 or not all(cells.values()):
        counts = ", ".join(f"{name} {len(sources)}" for name, sources in cells.items())
        raise InputError(f"every signal needs one array for each cell, not {counts}")
    tables = {
        cell: windows_table(
            {name: _array(name, s, layer) for name, s in zip(cells, sources, strict=True)}
        )
        for cell, sources in enumerate(zip(*cells.values(), strict=True), 1)
    }
    return pd.concat(tables, names=["cell"]).reset_index(0).reset_index(drop=True)
