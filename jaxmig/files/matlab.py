"""The numeric arrays in a MATLAB file."""

import io
import math
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
from scipy.io import whosmat
from scipy.io.matlab import MatlabFunction, MatlabOpaque

from jaxmig.files.saved import StrPath
from jaxmig.files.source import check_size, library_errors, read_bytes

# One damaged byte can crash SciPy's reader, so it runs in its own process and not in a notebook's.
_LOAD = """
import io, pickle, sys, scipy.io
pickle.dump(scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read())), sys.stdout.buffer)
"""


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
    elif isinstance(value, MatlabFunction | MatlabOpaque) or name.startswith("__"):
        return
    elif isinstance(value, np.ndarray):
        if value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield from _walk(f"{name}.{field}", value[field].item())
        elif value.dtype.kind in "iuf" and value.ndim in (2, 3) and value.size > 1:
            yield name, value


def read_arrays(path: StrPath) -> dict[str, np.ndarray]:
    """Every matrix and 3D array, by a name such as ``samples.avg``."""
    with library_errors(path, "a MATLAB file"):
        if h5py.is_hdf5(Path(path).expanduser()):
            with h5py.File(Path(path).expanduser()) as file:
                return dict(_walk("", file))
        data = read_bytes(path)
        with suppress(TypeError):  # SciPy cannot list a string, table or other MATLAB object
            listed = whosmat(io.BytesIO(data))
            check_size(path, sum(8 * math.prod(shape) for _, shape, _ in listed))
        loaded = subprocess.run(
            [sys.executable, "-P", "-c", _LOAD], input=data, capture_output=True
        )
        if loaded.returncode:
            raise ValueError("SciPy cannot read its arrays")
        check_size(path, len(loaded.stdout))  # the listing counts neither objects nor fields
        return dict(pair for item in pickle.loads(loaded.stdout).items() for pair in _walk(*item))
