"""Tracks with known steps, from which tests write the files of many trackers."""

import numpy as np
import pandas as pd


def walks(cells=4, frames=12, seed=0):
    """Cells about 100 apart that take steps of about 3, track after track."""
    rng = np.random.default_rng(seed)
    track, frame = np.indices((cells, frames)).reshape(2, -1)
    moves = rng.normal(0, 2, (cells, frames, 2)).cumsum(axis=1)
    x, y = (rng.uniform(100, 900, (cells, 1, 2)) + moves).reshape(-1, 2).round(2).T
    return pd.DataFrame({"track": track + 1, "frame": frame, "x": x, "y": y})


def true_lengths(*tables):
    """The sorted lengths of the links between consecutive frames, found without jaxmig."""
    moves = pd.concat([table.groupby("track")[["frame", "x", "y"]].diff() for table in tables])
    moves = moves[moves["frame"] == 1]
    return np.sort(np.hypot(moves["x"], moves["y"]))


def assert_steps(tracks, *tables):
    """Check that `tracks` has the steps of `tables`, and no other."""
    np.testing.assert_allclose(np.sort(tracks.steps()["length"]), true_lengths(*tables), atol=1e-3)


def by_frame(table):
    """The rows frame after frame, as most trackers write them."""
    return table.sort_values(["frame", "track"], ignore_index=True)


def shuffled_labels(table, seed=0):
    """A number from 1 for each spot of a frame, which says nothing of its track."""
    order = pd.Series(np.random.default_rng(seed).random(len(table)), table.index)
    return order.groupby(table["frame"]).rank().astype(int)
