"""Steps and turns of positions that are sorted by track and frame."""

from typing import NamedTuple

import numpy as np


class StepArrays(NamedTuple):
    """One entry per link between consecutive frames, in (track, frame) order. Read-only."""

    track: np.ndarray  # position in Tracks.ids
    frame: np.ndarray  # the frame the step ends in
    dx: np.ndarray
    dy: np.ndarray
    length: np.ndarray
    turn: np.ndarray  # radians in [-π, π]; NaN for a zero step or with no heading


def follows(track: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Whether each entry is one frame after the entry before it, in the same track."""
    linked = np.zeros(len(track), bool)
    linked[1:] = (track[1:] == track[:-1]) & (np.diff(frame) == 1)
    return linked


def has_heading(track: np.ndarray, frame: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Whether each step directly follows a step that moved."""
    return follows(track, frame) & np.roll(length > 0, 1)


def find_steps(track: np.ndarray, frame: np.ndarray, x: np.ndarray, y: np.ndarray) -> StepArrays:
    """The steps between points, which must be sorted and unique in (track, frame)."""
    end = follows(track, frame)
    track, frame, dx, dy = track[end], frame[end], np.diff(x)[end[1:]], np.diff(y)[end[1:]]
    length = np.sqrt(dx * dx + dy * dy)
    turn = np.empty(len(length))
    turn[1:] = np.arctan2(dx[:-1] * dy[1:] - dy[:-1] * dx[1:], dx[:-1] * dx[1:] + dy[:-1] * dy[1:])
    turn[~has_heading(track, frame, length) | (length == 0)] = np.nan
    steps = StepArrays(track, frame, dx, dy, length, turn)
    for array in steps:
        array.flags.writeable = False
    return steps
