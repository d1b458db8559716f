"""Whether a column of ids follows cells, and which column does."""

from typing import Any

import numpy as np
import pandas as pd

from jaxmig.files.table import flat_columns
from jaxmig.tracks.experiments import label_columns, prefix_ids
from jaxmig.tracks.names import name_words
from jaxmig.tracks.plausibility import Motion
from jaxmig.tracks.table import Tracks

# The share of steps that may go from one cell to another. Less is allowed for a column called
# label or ID, because labels given in reading order often stay with a cell by chance, and next to
# none if such labels also run from 1 up in every frame.
_SWAPS, _SWAPS_OF_LABELS, _SWAPS_OF_COUNTS = 0.2, 0.04, 0.005
_MEASURES = {"area", "volume", "size", "radius", "length", "intensity", "quality", "speed"}


def joins_cells(tracks: Tracks, motion: Motion, guessed: bool, movies: bool) -> bool:
    """Whether too many steps go from one cell to another for these to be tracks.

    `guessed` says that the ids may number single spots, and `movies` that each follows its movie.
    """
    if motion.is_scattered():
        return True
    movie = np.zeros(tracks.n_points, np.int8)
    if movies:
        prefixes = [str(name).rpartition("/")[0] for name in tracks.ids]
        movie = pd.factorize(pd.Index(prefixes))[0][motion.track]
    if not guessed:
        return motion.swaps(movie, _SWAPS)
    if not motion.swaps(movie, _SWAPS_OF_COUNTS):
        return False
    return motion.swaps(movie, _SWAPS_OF_LABELS) or _count_spots(tracks)


def _count_spots(tracks: Tracks) -> bool:
    """Whether each frame holds the first so many ids, and no later one."""
    track, frame, _, _ = tracks.point_arrays()
    frames = pd.Series(track).groupby(frame)
    return bool((frames.max() + 1 == frames.size()).all())


def linking_column(table: pd.DataFrame, roles: dict[str, Any], spots: pd.DataFrame) -> Any:
    """A column that is not the track's by its name, but does link the spots. Or None.

    `spots` holds the frame, x and y of each row of `table`.
    """
    table = table.reset_index(drop=True)
    movies = label_columns(table)
    used = [label for role, label in roles.items() if role != "within"]
    used += [label for label in table.columns if _MEASURES.intersection(name_words(label))]
    frame = spots["frame"].rank(method="dense")
    for label in [label for label in flat_columns(table) if label not in used + movies][:40]:
        if not 1 < table[label].nunique() <= len(table) / 2:
            continue
        points = spots[["x", "y"]].assign(frame=frame, track=table[label])
        points = prefix_ids(points, table[movies]) if movies else points
        if points.dropna().empty or points[["track", "frame"]].duplicated().mean() > 0.1:
            continue
        tracks = Tracks(points)
        motion = Motion(tracks)
        linked = motion.is_step.sum() + tracks.n_tracks > 0.75 * len(table)
        if linked and not joins_cells(tracks, motion, guessed=True, movies=bool(movies)):
            return label
    return None
