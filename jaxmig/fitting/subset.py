"""The part of large data that is enough to choose or check a model."""

from typing import NamedTuple

import numpy as np

from jaxmig.errors import check_count
from jaxmig.fitting.data import Data
from jaxmig.tracks import Tracks
from jaxmig.tracks.steps import StepArrays, follows
from jaxmig.walk.simulation import frames_since

_LEAST_PIECES = 10
_LONGEST_GAP = 20  # frames that one gap counts for


class Subset(NamedTuple):
    tracks: Tracks
    source: np.ndarray  # for each of its tracks, the position in the whole data's Tracks.ids


def _pieces(
    track: np.ndarray, frame: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of random tracks that span `most` frames together, and each one's piece.

    Tracks that span over a tenth of that are first cut into pieces that do not.
    """
    span = frames_since(track, frame, _LONGEST_GAP)
    first, elapsed = np.diff(track, prepend=-1) != 0, span.cumsum()
    stretch = (elapsed - elapsed[first][first.cumsum() - 1]) // (most // _LEAST_PIECES)
    piece = (first | (np.diff(stretch, prepend=0) != 0)).cumsum() - 1
    order = rng.permutation(np.flatnonzero(np.bincount(piece, follows(piece, frame))))
    rows = np.flatnonzero(np.isin(piece, order[np.bincount(piece, span)[order].cumsum() <= most]))
    return rows, piece[rows]


def subset(tracks: Tracks, max_frames: int | None, rng: np.random.Generator) -> Subset:
    """All of `tracks`, or random pieces that span `max_frames` together, each as a track."""
    track, frame, *_ = tracks.point_arrays()
    span = frames_since(track, frame, _LONGEST_GAP).sum()
    if max_frames is None or span <= check_count("max_frames", max_frames, 500):
        return Subset(tracks, np.arange(tracks.n_tracks))
    rows, piece = _pieces(track, frame, max_frames, rng)
    table = tracks.take(rows).to_frame().assign(track=piece).drop(columns="parent", errors="ignore")
    return Subset(Tracks(table), track[rows][np.diff(piece, prepend=-1) != 0])


def some_tracks(tracks: Tracks, most: int, seed: int) -> Tracks:
    """Like `subset`, but the pieces of a cell stay one track, with its relatives."""
    track, frame, *_ = tracks.point_arrays()
    if frames_since(track, frame, _LONGEST_GAP).sum() <= most:
        return tracks
    return tracks.take(_pieces(track, frame, most, np.random.default_rng(seed))[0])


def some_steps(data: Data, most: int, rng: np.random.Generator) -> Data:
    """All of `data`, or about `most` of its steps. The pieces of a cell stay one cell."""
    if data.n_steps <= most:
        return data
    rows = _pieces(data.steps.track, data.steps.frame, most, rng)[0]
    if not len(rows):  # no two steps are consecutive
        return data
    steps = StepArrays(*(array[rows] for array in data.steps))
    cells, track = np.unique(steps.track, return_inverse=True)
    turn = np.where(follows(track, steps.frame), steps.turn, np.nan)
    return Data(steps._replace(track=track, turn=turn), len(cells), data.observation)


def describe_subset(n_steps: int, of: int) -> str:
    return f"{n_steps:,} steps" + f", drawn at random from {of:,}" * (n_steps < of)
