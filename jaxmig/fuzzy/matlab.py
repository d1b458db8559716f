"""Find a window × frame array in a MATLAB file."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat

from jaxmig.errors import InputError
from jaxmig.files.source import check_size
from jaxmig.files.workbook import library_errors

# What the Danuser lab's windowing package saves: velocities, and intensities by layer.
_KNOWN = ("protSamples.avgNormal", "samples.avg")


def _walk(name: str, value: object) -> Iterator[tuple[str, np.ndarray]]:
    """The numeric arrays under a variable, by dotted name and with MATLAB's order of axes."""
    if isinstance(value, h5py.Group):
        for field in value:
            if isinstance(value.get(field, getlink=True), h5py.HardLink) and field[0] != "#":
                yield from _walk(f"{name}.{field}".lstrip("."), value[field])
    elif isinstance(value, h5py.Dataset):
        if value.attrs.get("MATLAB_class") != b"char" and not (value.external or value.is_virtual):
            check_size(value.file.filename, value.nbytes)
            yield from _walk(name, np.asarray(value).T)
    elif isinstance(value, np.ndarray):
        if value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield from _walk(f"{name}.{field}", value[field].item())
        elif value.dtype.kind in "iuf" and value.ndim in (2, 3) and value.size > 1:
            yield name, value


def read_mat_array(path: Path, variable: str | None) -> np.ndarray:
    """Return `variable`, or else the windowing package's array, or else the file's only one."""
    with library_errors(path, "a MATLAB file"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                arrays = dict(_walk("", file))
        else:
            arrays = dict(pair for item in loadmat(path).items() for pair in _walk(*item))
    names = [variable] if variable else [name for name in _KNOWN if name in arrays] or list(arrays)
    if len(names) != 1 or names[0] not in arrays:
        raise InputError(
            f"{path} holds {', '.join(arrays) or 'no numeric array'}; "
            f"name the one to read as {path.name}:VARIABLE"
        )
    return arrays[names[0]]
