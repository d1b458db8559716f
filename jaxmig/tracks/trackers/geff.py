"""GEFF, the graph exchange format of motile, TrackMate, ultrack and others, in a Zarr folder.

Zarr reads it. The `geff` package would refuse the stores that predate its own version.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath
from jaxmig.files.source import check_size, library_errors
from jaxmig.tracks.names import name_words
from jaxmig.tracks.spots import Spots
from jaxmig.tracks.units import CANONICAL, SECONDS, Calibration

_Axis = dict[str, Any]


def is_zarr(path: StrPath) -> bool:
    """Whether `path` is the folder of a Zarr group."""
    return any(
        Path(path).expanduser().joinpath(name).is_file() for name in (".zgroup", "zarr.json")
    )


def read_geff(path: StrPath) -> Spots:
    """Read the nodes as spots and the edges as their links."""
    try:
        import zarr
    except ImportError:
        raise InputError(f"reading {path} needs Zarr: pip install 'jaxmig[geff]'") from None
    with library_errors(path, "a GEFF folder"):
        root = zarr.open_group(Path(path).expanduser(), mode="r")
        inside = [] if "geff" in root.attrs else [group for _, group in root.groups()]
        graphs = [group for group in (root, *inside) if "geff" in group.attrs]
        if len(graphs) != 1:
            raise InputError(f"{path} holds {len(graphs)} GEFF graphs; name the folder of one")
        return _spots(path, graphs[0])


def _spots(path: StrPath, graph: Any) -> Spots:
    def array(stored: Any) -> np.ndarray:
        check_size(path, stored.nbytes)
        return np.asarray(stored[...])

    table = pd.DataFrame({"node_id": array(graph["nodes/ids"]).astype(np.int64)})
    for name, prop in sorted(graph["nodes/props"].groups()):
        if prop["values"].ndim == 1 and "data" not in prop and name not in table:
            table[name] = array(prop["values"])
            if "missing" in prop:
                table[name] = table[name].mask(array(prop["missing"]).astype(bool))
    links = pd.DataFrame(array(graph["edges/ids"]).astype(np.int64).reshape(-1, 2))

    about = graph.attrs["geff"]
    axes = _axes(path, about.get("axes") or [])
    roles: dict[str, Any] = {"spot": "node_id", "parent": None}
    if tracklet := (about.get("track_node_props") or {}).get("tracklet"):
        roles["track"] = tracklet
    units, calibration = {}, Calibration()
    for role, axis in axes.items():
        name, scale = axis["name"], axis.get("scale")
        unit = (axis.get("scaled_unit") if scale else None) or axis.get("unit") or ""
        unit = CANONICAL.get(unit.casefold(), unit)
        if role == "time" and axis.get("unit") in (None, "frame") and unit in SECONDS:
            role, calibration = "frame", Calibration(time_unit=unit, frame_interval=scale)
        elif scale:
            table[name] = table[name] * float(scale)
        roles[role], units[name] = name, "" if role == "frame" else unit
    table.attrs = {"path": str(path), "units": units}
    return Spots(str(path), table, links, calibration, roles=roles)


def _axes(path: StrPath, axes: list[_Axis]) -> dict[str, _Axis]:
    """The axes by role. Those whose names do not tell are in the order z, y, x."""
    space = [axis for axis in axes if axis.get("type") == "space"]
    if 0 < len(space) < 2 or len(space) > 3:
        raise InputError(f"{path} has {len(space)} axes of space, and tracks need two or three")
    by_name = {"".join(name_words(axis["name"])[-1:]): axis for axis in space}
    if by_name.keys() != set("xyz"[: len(space)]):
        by_name = dict(zip("xyz", reversed(space), strict=False))
    time = [axis for axis in axes if axis.get("type") == "time"]
    return by_name | ({"time": time[0]} if time else {})
