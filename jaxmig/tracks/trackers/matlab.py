"""The MATLAB files of the published analysis."""

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.matlab import read_arrays
from jaxmig.files.saved import StrPath
from jaxmig.tracks.spots import Spots


def read_mat(path: StrPath) -> Spots:
    """The layout of Allen et al. (2020): one matrix with columns frame, x, y, dx, dy, cell."""
    found = {name: each for name, each in read_arrays(path).items() if each.shape[1:] == (6,)}
    names = ["controldata"] if "controldata" in found else list(found)
    if len(names) != 1:
        raise InputError(
            f"{path} must hold one matrix with the columns frame, x, y, dx, dy, cell, "
            f"and has {len(names)} with six columns"
        )
    frame, x, y, _, _, cell = found[names[0]].astype(float).T
    table = pd.DataFrame({"track": np.rint(cell), "frame": np.rint(frame), "x": x, "y": y})
    table.attrs["path"] = str(path)
    return Spots(str(path), table)
