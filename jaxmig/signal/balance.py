"""The paper's rule for giving each cell the same weight."""

import numpy as np
import pandas as pd


def equal_frames(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the first n rows of each of the m tracks that have n, where n × m is largest.

    Each track's rows are in the order of their frames. A tie goes to the larger number of cells.
    """
    tracks = table.groupby("track", sort=False)["frame"]
    lengths = np.sort(tracks.size().to_numpy())
    n = lengths[np.argmax(lengths * np.arange(len(lengths), 0, -1))]
    return table[(tracks.transform("size") >= n) & (tracks.cumcount() < n)]
