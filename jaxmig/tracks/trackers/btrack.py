"""btrack's HDF5 files."""

import io
import operator
import re
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath
from jaxmig.files.source import check_size, library_errors, read_bytes
from jaxmig.tracks.placeholders import PREDICTED
from jaxmig.tracks.spots import Spots

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


def read_btrack(path: StrPath) -> Spots:
    """Read the tracks of every type of object. The images in the file are never loaded."""
    plain = Path(path).expanduser()
    with (
        library_errors(path, "btrack's HDF5 file"),
        h5py.File(plain if h5py.is_hdf5(plain) else io.BytesIO(read_bytes(path))) as file,
    ):
        if "objects" not in file:
            raise InputError(f"{path} is an HDF5 file, but not btrack's; export the table as CSV")
        if not len(file.get("tracks", ())):
            raise InputError(f"{path} holds btrack's objects but no tracks; track and export them")
        notes: Counter[str] = Counter()
        tables = {
            kind: _points(path, file["objects"][kind], tracks, notes)
            for kind, tracks in file["tracks"].items()
        }
        table = pd.concat(tables, names=["object_type", None]).reset_index(0)
    if len(tables) == 1:
        del table["object_type"]
    table = table.reset_index(drop=True)
    table.attrs["path"] = str(path)
    track = ["object_type", "track"] if len(tables) > 1 else "track"
    return Spots(str(path), table, notes=notes, roles={"track": track, "frame": "frame"})


def _points(
    path: StrPath, objects: h5py.Group, tracks: h5py.Group, notes: Counter[str]
) -> pd.DataFrame:
    def array(dataset: h5py.Dataset) -> np.ndarray:
        if dataset.external or dataset.is_virtual:
            raise ValueError(f"{dataset.name} is stored in another file")
        check_size(path, dataset.nbytes)
        return dataset[()]

    table = pd.DataFrame(array(objects["coords"])[:, :4], columns=["frame", "x", "y", "z"])
    table["object"] = np.arange(len(table))
    for name, dataset in objects.get("properties", {}).items():
        if dataset.shape == (len(table),) and name not in ("track", "parent", *table.columns):
            table[name] = array(dataset)
    # Tracks refer to the objects that passed this filter, such as "area>100", by their position.
    if (kept := tracks.attrs.get("f_expr")) is not None:
        rule = re.match(r"(\w+)([<>=]+)([0-9]+)", kept)
        if rule is None:
            raise ValueError(f"its filter {kept!r} is not understood")
        table = table[_COMPARISONS[rule[2]](table[rule[1]], int(rule[3]))]
    rows, spans, lineage = (array(tracks[name]).astype(int) for name in ("tracks", "map", "LBEPR"))
    sizes = spans[:, 1] - spans[:, 0]
    if sizes.sum() != len(rows) or (spans[:, 1] != np.cumsum(sizes)).any():
        raise ValueError("its map of tracks does not fit their points")
    track, parent = (np.repeat(lineage[:, column], sizes) for column in (0, 3))
    seen = rows >= 0  # the others are btrack's dummies
    notes[PREDICTED] += int((~seen).sum())
    return table.iloc[rows[seen]].assign(track=track[seen], parent=parent[seen])
