"""Turn window × frame arrays into the long table that the models read."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count
from jaxmig.files.source import library_errors
from jaxmig.fuzzy.layout import MOVED
from jaxmig.fuzzy.map_files import read_map
from jaxmig.fuzzy.panel import read_panel
from jaxmig.fuzzy.quirks import warn_of_smoothing, warn_of_transposition


def _array(name: str, source: Any, layer: int, transpose: bool) -> np.ndarray:
    with library_errors(name, "a rectangular array"):
        array = read_map(source) if _is_path(source) else np.ma.asarray(source)
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or not array.size:
        raise InputError(
            f"{name} must be numbers, window × frame or window × layer × frame, "
            f"not {array.dtype} of shape {array.shape}"
        )
    array = array.T if transpose else array
    if array.ndim == 3:
        array = array[:, check_count(f"the layer of {name}", layer, 1, array.shape[1]) - 1]
    return np.ma.filled(array.astype(float), np.nan)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def windows_table(arrays: dict[str, np.ndarray]) -> pd.DataFrame:
    """Stack arrays (windows, frames) as columns, with windows and frames numbered from 1."""
    window, frame = np.indices(next(iter(arrays.values())).shape) + 1
    columns = {"window": window, "frame": frame} | arrays
    return pd.DataFrame({name: array.ravel() for name, array in columns.items()})


def _check_shapes(maps: dict[str, np.ndarray]) -> None:
    def agree(shapes: Any) -> bool:
        return bool((np.ptp(shapes, axis=0) <= [0, 1]).all())

    sizes = np.array([array.shape for array in maps.values()])
    if agree(sizes):
        return
    shapes = ", ".join(f"{name} {a.shape[0]} × {a.shape[1]}" for name, a in maps.items())
    hint = ""
    if agree(sizes[:, ::-1]):
        hint = "; if each row is a frame, the maps are transposed: use transpose=True (--transpose)"
    elif (np.ptp(np.sort(sizes), axis=0) <= 1).all():
        hint = "; one looks transposed, so save each with a row per window"
    raise InputError(f"the signals must cover the same windows × frames, not {shapes}{hint}")


def _forward_maps(maps: dict[str, np.ndarray]) -> list[str]:
    """The maps that lack the last frame, as a move from each image to the next does."""
    n_frames = max(array.shape[1] for array in maps.values())
    return [name for name, array in maps.items() if np.isnan(array[:, n_frames - 1 :]).all()]


def _aligned(maps: dict[str, np.ndarray], forward: Collection[str]) -> dict[str, np.ndarray]:
    """Put each move of the `forward` maps in the frame where it ends, and pad all alike."""
    shifted = {}
    for name, array in maps.items():
        if name in forward:
            known = array[:, :-1] if np.isnan(array[:, -1]).all() else array
            array = np.pad(known, ((0, 0), (1, 0)), constant_values=np.nan)
        shifted[name] = array
    n_frames = max(array.shape[1] for array in shifted.values())
    return {
        name: np.pad(array, ((0, 0), (0, n_frames - array.shape[1])), constant_values=np.nan)
        for name, array in shifted.items()
    }


def read_windows(
    signals: Mapping[str, Any],
    layer: int = 1,
    *,
    transpose: bool = False,
    forward: str | Collection[str] | None = None,
) -> pd.DataFrame:
    """Build a long table from a map per signal.

    A velocity lies between two images. The table has it in the frame where the move ends, so that
    a forecast sees every image taken before the move begins, and none after. A `MapWarning` points
    out maps that look transposed or smoothed over time.

    Parameters
    ----------
    signals
        By name, a window × frame or window × layer × frame array, or the path of a ``.mat``,
        ``.npy``, TIFF, CSV or TSV file (``"file.mat:variable"`` picks a variable). For several
        cells, a list.
    layer
        Which layer to take, from 1 at the edge.
    transpose
        Whether the maps have a row per frame.
    forward
        The signals whose frame t is the move from image t to image t + 1. By default, those whose
        last frame is absent or empty.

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
    forward = [forward] if isinstance(forward, str) else forward
    if unknown := set(forward or ()) - set(signals):
        raise InputError(f"forward names {min(unknown)!r}, which is not among the signals")
    tables, moved = {}, dict[str, list[int]]()
    for cell, sources in enumerate(zip(*cells.values(), strict=True), 1):
        pairs = zip(cells, sources, strict=True)
        maps = {name: _array(name, source, layer, transpose) for name, source in pairs}
        _check_shapes(maps)
        if not transpose:
            warn_of_transposition(maps)
        names = _forward_maps(maps) if forward is None else forward
        tables[cell] = windows_table(_aligned(maps, names))
        for name in names:
            moved.setdefault(name, []).append(cell)
    table = pd.concat(tables, names=["cell"]).reset_index(0).reset_index(drop=True)
    table.attrs[MOVED] = moved
    warn_of_smoothing(read_panel(table, list(signals), "auto", "frame"), list(signals))
    return table
