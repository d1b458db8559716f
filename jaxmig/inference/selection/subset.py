"""The part of large data that a fit is checked against."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import check_count
from jaxmig.tracks import Tracks
from jaxmig.tracks.steps import follows
from jaxmig.walk.simulation import frames_since

_LEAST_PIECES = 10
_LONGEST_GAP = 20  # frames that one gap counts for


class Subset(NamedTuple):
    tracks: Tracks
    source: np.ndarray  # for each of its tracks, the position in the whole data's Tracks.ids


def subset(tracks: Tracks, max_frames: int | None, rng: np.random.Generator) -> Subset:
    """All of `tracks`, or random ones that span `max_frames` together.

    Tracks that span over a tenth of that are first cut into stretches that do not.
    """
    track, frame, x, y = tracks.point_arrays()
    span = frames_since(track, frame, _LONGEST_GAP)
    if max_frames is None or span.sum() <= check_count("max_frames", max_frames, 500):
        return Subset(tracks, np.arange(tracks.n_tracks))
    first, elapsed = np.diff(track, prepend=-1) != 0, span.cumsum()
    stretch = (elapsed - elapsed[first][track]) // (max_frames // _LEAST_PIECES)
    first |= np.diff(stretch, prepend=0) != 0
    piece = first.cumsum() - 1
    order = rng.permutation(np.flatnonzero(np.bincount(piece, follows(piece, frame))))
    taken = np.sort(order[np.bincount(piece, span)[order].cumsum() <= max_frames])
    rows = np.isin(piece, taken)
    table = pd.DataFrame({"track": piece[rows], "frame": frame[rows], "x": x[rows], "y": y[rows]})
    return Subset(Tracks(table), track[first][taken])


def describe_subset(n_steps: int, of: int) -> str:
    return f"{n_steps:,} steps" + f", drawn at random from {of:,}" * (n_steps < of)
