"""Stage drift: the motion that the cells of one movie share."""

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.tracks.experiments import movie_columns
from jaxmig.tracks.steps import follows

# With fewer cells, their median step is mostly their own motion.
MIN_CELLS = 5


def subtract_drift(table: pd.DataFrame, track: np.ndarray) -> tuple[pd.DataFrame, dict[str, int]]:
    """Subtract the running sum of each movie's median step from a sorted table, and count it."""
    names = movie_columns(table)
    movie = table.groupby(names, dropna=False).ngroup() if names else 0
    moves = table[["x", "y"]].diff()
    moves[~follows(track, table["frame"].to_numpy())] = np.nan
    moments = moves.assign(movie=movie, frame=table["frame"]).groupby(["movie", "frame"])
    cells = moments["x"].count()
    if cells.max() < MIN_CELLS:
        raise InputError(f"drift needs {MIN_CELLS} cells that step in one frame of one movie")
    drift = moments.median().where(cells >= MIN_CELLS, 0, axis=0).groupby("movie").cumsum()
    shift = drift.to_numpy()[moments.ngroup()]
    notes = {
        "steps corrected for stage drift": int(cells[cells >= MIN_CELLS].sum()),
        f"steps left with their drift, in frames with under {MIN_CELLS} cells": int(
            cells[cells < MIN_CELLS].sum()
        ),
    }
    return table.assign(x=table["x"] - shift[:, 0], y=table["y"] - shift[:, 1]), notes
