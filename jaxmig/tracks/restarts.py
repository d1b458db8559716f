"""Find where the track ids of one table start again, because it holds several movies."""

from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import flat_columns
from jaxmig.tracks.experiments import (
    EXPERIMENTS,
    MAYBE_EXPERIMENTS,
    plate_columns,
    prefix_ids,
    varies,
)
from jaxmig.tracks.names import matching
from jaxmig.tracks.roles import columns_advice

_STEPS_KEPT = 0.7  # the share of steps that survives a cut between movies
_FEWEST_ROWS = 3  # in a pasted movie, on average
_SAMPLE_ROWS = 20_000
_MOST_TRIED = 30  # columns


def has_clashes(points: pd.DataFrame) -> bool:
    """Whether any track has two rows in one frame."""
    ids, frame = points["track"], points["frame"].to_numpy()
    plain = ids.dtype == np.int64 and not np.isnan(frame).any()
    if not plain:
        codes = pd.factorize(ids)[0]
        known = (codes >= 0) & ~np.isnan(frame)
        frame = frame[known]
    track = ids.to_numpy() if plain else codes[known]
    # Most tables are in order, which shows the answer far sooner than a sort does.
    for major, minor in (track, frame), (frame, track):
        rises = (major[1:] == major[:-1]) & (minor[1:] > minor[:-1])
        if (rises | (major[1:] > major[:-1])).all():
            return False
    # Rounding may make two keys equal, which costs the caller a closer look and nothing else.
    keys = track * (np.ptp(frame) + 1) + frame
    keys.sort()
    return bool((keys[1:] == keys[:-1]).any())


class _Moments:
    """The distinct points of a table, to test what keeping its ids apart by some labels does."""

    def __init__(self, points: pd.DataFrame) -> None:
        core = points[["track", "frame", "x", "y"]]
        self.rows = np.flatnonzero(core.notna().all(axis=1) & ~core.duplicated())
        self.track = pd.factorize(core["track"])[0][self.rows]
        self.frame = core["frame"].to_numpy()[self.rows]

    def _rises(self, labels: list[pd.Series]) -> np.ndarray:
        track = self.track
        for column in labels:
            codes = pd.factorize(column)[0][self.rows] + 1
            track = pd.factorize(track * (codes.max(initial=0) + 1) + codes)[0]
        order = np.lexsort((self.frame, track))
        return np.diff(self.frame[order])[np.diff(track[order]) == 0]

    def clashes(self, labels: list[pd.Series]) -> int:
        return int((self._rises(labels) == 0).sum())

    def steps(self, labels: list[pd.Series]) -> int:
        return int((self._rises(labels) == 1).sum())


def restarting_columns(points: pd.DataFrame, others: pd.DataFrame, given: list[Any]) -> list[Any]:
    """The columns of `others`, `given` ones too, in each of whose values the ids start again."""
    labels = [name for name in flat_columns(others) if name not in given]
    track = prefix_ids(points[["track"]], others[given])["track"] if given else points["track"]
    sure = [name for name in matching(labels, EXPERIMENTS) if varies(track, others[name])]
    maybe = [*matching(labels, MAYBE_EXPERIMENTS), *plate_columns(others[labels])]
    points = points.assign(track=track)
    maybe = maybe if maybe and has_clashes(points) else []
    if not sure and not maybe:
        return given
    some = pd.factorize(track)[0] % (len(track) // _SAMPLE_ROWS + 1) == 0
    sample = _Moments(points[some])
    steps = sample.steps([])

    def keeps_steps(name: Any) -> bool:  # a column that flickers along tracks names no movie
        return sample.steps([others[name][some]]) >= min(_STEPS_KEPT * steps, steps - 3)

    found = list(filter(keeps_steps, sure))
    if maybe:
        moments = _Moments(points)
        for name in filter(keeps_steps, maybe):
            columns = [others[each] for each in found]
            if moments.clashes([*columns, others[name]]) < moments.clashes(columns):
                found.append(name)
    return [*found, *given]


def check_unnamed_movies(points: pd.DataFrame, source: str, track: list[Any]) -> None:
    """Refuse clashes that a column of an unknown name explains. `track` is the id's columns."""
    moments = _Moments(points)
    if moments.clashes([]) <= 0.1 * len(points):
        return
    steps = moments.steps([])
    names = [name for name in flat_columns(points)[4:] if 2 * points[name].nunique() <= len(points)]
    names = sorted(names[:_MOST_TRIED], key=lambda name: points[name].dtype.kind == "f")
    found: list[Any] = []
    for name in names:
        columns = [points[each] for each in found]
        after = [*columns, points[name]]
        fewer = moments.clashes(after) < 0.9 * moments.clashes(columns)
        if fewer and moments.steps(after) >= _STEPS_KEPT * steps:
            found.append(name)
    if found and not moments.clashes([points[name] for name in found]):
        raise InputError(
            f"{source}: track ids repeat for each {' and '.join(map(str, found))}. If those are "
            f"different cells, give {columns_advice({'track': [*found, *track]})}"
        )


def pasted_movies(points: pd.DataFrame, lineages: bool) -> np.ndarray | None:
    """Each row's movie, from 1, if the order of rows shows tables that were pasted together.

    With `lineages`, a track's rows are in no order and may share a frame.
    """
    known = points[["track", "frame"]].ffill().bfill()
    track, frame = pd.factorize(known["track"])[0], known["frame"].to_numpy()
    moments = _Moments(points)
    clashes = moments.clashes([])
    for starts in _ids_restart(track, frame, lineages), np.flatnonzero(np.diff(frame) < 0) + 1:
        if not len(starts) or _FEWEST_ROWS * (len(starts) + 1) > len(points):
            continue
        movie = pd.Series(np.searchsorted(starts, np.arange(len(points)), side="right") + 1)
        left = moments.clashes([movie])
        explained = left < 0.5 * clashes if lineages else left <= 0.1 * clashes
        # A few rows typed again are a correction, and not a movie.
        many = clashes - left >= max(2, 0.2 * min(starts[0], len(points) - starts[0]))
        few_left = left <= clashes / 2 and _FEWEST_ROWS**2 * (len(starts) + 1) <= len(points)
        if (explained and many) or (few_left and _reappear_far(points, movie)):
            return movie.to_numpy()
    return None


def ids_recur(track: pd.Series) -> bool:
    """Whether rows come track after track, and an id comes back after another."""
    ids = track.to_numpy() if track.dtype == np.int64 else pd.factorize(track)[0]
    changes = ids[1:] != ids[:-1]
    if _FEWEST_ROWS * np.count_nonzero(changes) > len(ids):
        return False
    runs = np.append(ids[:1], ids[1:][changes])
    return not pd.Index(runs[runs != -1]).is_unique


def _reappear_far(points: pd.DataFrame, movie: pd.Series) -> bool:
    """Whether the first movie's ids come back in the second far from all their earlier points."""
    core = points[["track", "x", "y"]].assign(movie=movie.to_numpy()).dropna()
    moves = core.groupby(["movie", "track"])[["x", "y"]].diff()
    steps = np.hypot(moves["x"], moves["y"])
    later = core[core["movie"] == 2].groupby("track")
    starts = later[["x", "y"]].first()[later.size() >= _FEWEST_ROWS]
    pairs = core[core["movie"] == 1].merge(
        starts.reset_index(), on="track", suffixes=("", "_later")
    )
    apart = np.hypot(pairs["x"] - pairs["x_later"], pairs["y"] - pairs["y_later"])
    return bool(apart.groupby(pairs["track"]).min().median() > 15 * steps[steps > 0].median())


def unlinked_movies(points: pd.DataFrame, ends: np.ndarray) -> np.ndarray | None:
    """Each row's movie, from 1, if ids are used again after a frame that no link reaches.

    CellProfiler numbers the images of all movies in one series. `ends` holds each link's rows.
    """
    frame, frames = pd.factorize(points["frame"], sort=True)
    first, last = np.sort(frame[ends], axis=1).T + 1
    size = len(frames) + 1
    spanning = np.cumsum(np.bincount(first, minlength=size) - np.bincount(last, minlength=size))
    movie = np.cumsum(spanning == 0)[frame]
    return movie if movie.max() > 1 and varies(points["track"], pd.Series(movie)) else None


def _ids_restart(track: np.ndarray, frame: np.ndarray, lineages: bool) -> np.ndarray:
    """In a table that lists track after track, the rows at which an id is used again."""
    begins = np.diff(track, prepend=-1) != 0
    if not lineages:  # the same id, back at its first frame
        first = frame[np.flatnonzero(begins)][np.cumsum(begins) - 1]
        begins |= (frame <= first) & (np.diff(frame, prepend=np.inf) < 0)
    if 2 * begins.sum() > len(track):
        return np.array([], int)
    starts, seen = [], set[int]()
    for row in np.flatnonzero(begins):
        if track[row] in seen:
            starts.append(row)
            seen = set()
        seen.add(track[row])
    return np.array(starts, int)


def check_one_start(points: pd.DataFrame, source: str) -> None:
    """Refuse tracks that mostly begin in several places at once, as no dividing cell does."""
    core = points[["track", "frame", "x", "y"]].dropna().drop_duplicates()
    at_start = core["track"][core["frame"] == core.groupby("track")["frame"].transform("min")]
    several = at_start[at_start.duplicated()].nunique()
    if 2 * several > at_start.nunique() and _Moments(core).clashes([]) > max(9, 0.2 * len(core)):
        raise InputError(
            f"{source}: most tracks are in several places in one frame, so it seems to hold "
            "several movies whose ids start again; add a column called movie, or save each alone"
        )
