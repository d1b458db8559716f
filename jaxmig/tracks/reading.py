"""Read tracks from one source or from the files of an experiment."""

import math
import os
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.source import companion, read_bytes
from jaxmig.tracks.experiments import prefix_ids
from jaxmig.tracks.plausibility import COPIES, Motion
from jaxmig.tracks.sources import open_spots, read_edges
from jaxmig.tracks.spots import Reading, spots_to_tracks
from jaxmig.tracks.table import INTERVAL_TOLERANCE, Tracks, calibrated
from jaxmig.tracks.timing import IGNORE_TIMES
from jaxmig.tracks.trackers.geff import is_zarr
from jaxmig.tracks.units import SECONDS, Calibration, in_seconds

_ONE_SOURCE = str | os.PathLike | pd.DataFrame
# How TrackMate, now and before version 7, and Mastodon name a spot table and its edge table.
_EDGE_NAMES = [("spots", "edges"), ("spots", "links"), ("spot", "link")]


class _Movie(NamedTuple):
    source: Any
    condition: Any = None
    edges: Any = None


def read_tracks(
    source: Any,
    columns: Mapping[str, Any] | None = None,
    pixel_size: float | None = None,
    frame_interval: float | None = None,
    *,
    length_unit: str | None = None,
    time_unit: str | None = None,
    edges: Any = None,
    sheet: str | Sequence[str] | None = None,
) -> Tracks:
    """Read what a tracker saved.

    Parameters
    ----------
    source
        A path or a DataFrame, a list of them, or a mapping of condition to either. With a list or
        a mapping, ids become ``condition/file/id`` and each file is a ``replicate``.
    columns
        Names, or positions from 0, for the roles that are not found by name: track, frame (or
        time), x, y, z, spot, parent, condition, replicate. ``track`` may be a list of columns.
        None says that no column plays a role: ``{"time": None}`` sets the file's times aside.
    pixel_size
        Micrometres per unit of the file's coordinates. For a file that is already calibrated it
        is refused, so that nothing is scaled twice, unless `length_unit` is given too.
    frame_interval
        Minutes per frame. It replaces the file's. One that is the file's own in another unit, such
        as 60 for 60 s, is refused unless `time_unit` is given too.
    length_unit, time_unit
        The units of `pixel_size` and `frame_interval`. Given alone, they name the unit of the
        file's positions and times, or the unit to convert to if the file states one.
    edges
        TrackMate's edge table or Mastodon's link table, as a path or DataFrame, for divisions.
    sheet
        The sheet or sheets to read. By default all that hold positions, each as a ``condition``.

    Returns
    -------
    Tracks
        In "px" and "frame" unless the file or the arguments say otherwise. Its ``notes`` count
        whatever was left out.

    Examples
    --------
    >>> jm.read_tracks("spots.csv", pixel_size=0.465, frame_interval=10)
    >>> jm.read_tracks({"control": ["day1.xml", "day2.xml"], "knockdown": "day3.xml"})
    """
    user = Calibration(length_unit, time_unit, frame_interval, pixel_size)
    return read_source(source, columns, user, edges, sheet).tracks


def read_source(
    source: Any,
    columns: Mapping[str, Any] | None,
    user: Calibration,
    edges: Any = None,
    sheet: str | Sequence[str] | None = None,
) -> Reading:
    """`read_tracks`, with what the source itself says about units."""
    if not isinstance(columns, Mapping | None):
        raise InputError('columns must map roles to columns, such as {"track": "Cell"}')
    sheets = [] if sheet is None else [sheet] if isinstance(sheet, str) else sheet
    if not isinstance(sheets, Sequence) or not all(isinstance(name, str) for name in sheets):
        raise InputError(f"sheet must be a sheet's name or a list of names, not {sheet!r}")

    def read(movie: _Movie) -> Reading:
        found = open_spots(movie.source, sheets)
        if movie.edges is not None:
            for spots in found.values():
                spots.links = read_edges(movie.edges)
        parts = [spots_to_tracks(spots, columns or {}, user) for spots in found.values()]
        if len(parts) == 1:
            return parts[0]
        # Sheets that list their own conditions keep them.
        label = "sheet" if "condition" in parts[0].tracks.to_frame() else "condition"
        return _combine(parts, [f"sheet {name}" for name in found], [{label: n} for n in found])

    if isinstance(source, _ONE_SOURCE):
        return read(_Movie(source, edges=edges))
    if edges is not None:
        raise InputError("edges goes with one spot table; list several beside their spot tables")
    groups = source.items() if isinstance(source, Mapping) else [(None, source)]
    movies = [movie for condition, files in groups for movie in _movies(files, condition)]
    if not movies:
        raise InputError("no files to read")
    names = short_names([movie.source for movie in movies])
    labels = [
        ({} if movie.condition is None else {"condition": movie.condition}) | {"replicate": name}
        for movie, name in zip(movies, names, strict=True)
    ]
    return _combine([read(movie) for movie in movies], names, labels)


def _movies(files: Any, condition: Any) -> list[_Movie]:
    """The sources in `files`, with each edge or Time table attached to its table of positions."""
    one = isinstance(files, _ONE_SOURCE) or not isinstance(files, Iterable)
    sources = [files] if one else list(files)
    for each in sources:
        if not isinstance(each, _ONE_SOURCE):
            raise InputError(f"tracks come from paths or DataFrames, not {type(each).__name__}")
    if not sources and condition is not None:
        raise InputError(f"no files to read for {condition}")
    paths = {_resolved(each) for each in sources if not isinstance(each, pd.DataFrame)}

    def listed(source: Any, names: list[tuple[str, str]]) -> Path | None:
        found = (
            [] if isinstance(source, pd.DataFrame) else [companion(Path(source), *n) for n in names]
        )
        return next((_resolved(path) for path in found if path and _resolved(path) in paths), None)

    attached = {listed(each, [*_EDGE_NAMES, ("position", "time")]) for each in sources}
    return [
        _Movie(each, condition, listed(each, _EDGE_NAMES))
        for each in sources
        if isinstance(each, pd.DataFrame) or _resolved(each) not in attached
    ]


def _resolved(path: Any) -> Path:
    if not is_zarr(path):
        read_bytes(path, 1)
    return Path(path).expanduser().resolve()


def short_names(sources: list[Any]) -> list[str]:
    """A distinct name for each source: the file's stem, with folders only if needed."""
    paths = {
        i: _resolved(each) for i, each in enumerate(sources) if isinstance(each, str | os.PathLike)
    }
    for path, count in Counter(paths.values()).items():
        if count > 1:
            raise InputError(f"{path} is listed twice, which would count its cells twice")
    names = {i: re.sub(r"(?<=.)\.[^.]+(\.(gz|xz|bz2|zip))?$", "", p.name) for i, p in paths.items()}
    if len(set(names.values())) < len(names):
        root = os.path.commonpath(list(paths.values()))
        names = {i: ":".join(path.relative_to(root).parts) for i, path in paths.items()}
    return [names.get(i, f"table {i + 1}") for i in range(len(sources))]


def check_one_interval(readings: Sequence[Reading], names: Sequence[str]) -> None:
    """Refuse sources that state different frame intervals, whatever interval the user gave."""
    stated = [(part.stated, name) for part, name in zip(readings, names, strict=True)]
    timed = [(seconds, each, name) for each, name in stated if (seconds := in_seconds(each))]
    # Times of no stated unit that rise by 1 are frame numbers.
    bare = [
        (interval, each, name)
        for each, name in stated
        if (interval := each.frame_interval) and interval != 1 and each.time_unit is None
    ]
    for group in filter(None, (timed, bare)):
        low, high = (pick(group, key=itemgetter(0)) for pick in (min, max))
        if not math.isclose(low[0], high[0], rel_tol=INTERVAL_TOLERANCE):
            one, other = (
                f"{each.frame_interval:g} {each.time_unit or 'units'} in {name}"
                for _, each, name in (low, high)
            )
            raise InputError(f"frame intervals differ: {one}, {other}; {IGNORE_TIMES}")


def _combine(parts: list[Reading], names: list[str], labels: list[dict[str, Any]]) -> Reading:
    """One table, with each part's `labels` as columns and before its ids."""
    check_one_interval(parts, names)
    first, tables, notes, intervals = parts[0].tracks, [], Counter[str](), []
    for (part, _), name, own in zip(parts, names, labels, strict=True):
        if {part.time_unit, first.time_unit} <= SECONDS.keys():
            interval = part.frame_interval * (SECONDS[part.time_unit] / SECONDS[first.time_unit])
            part = calibrated(part, 1, part.length_unit, interval, first.time_unit)
        first.check_same_units(part, (names[0], name))
        table = part.to_frame()
        if "replicate" in table:  # a file that lists its own replicates keeps them
            own = {"file" if label == "replicate" else label: own[label] for label in own}
        table = table.rename(columns={label: f"source_{label}" for label in own})
        table = table.assign(**{label: [value] * len(table) for label, value in own.items()})
        tables.append(prefix_ids(table, table[list(own)]))
        notes.update(part.notes)
        intervals.append(part.frame_interval)
    tracks = Tracks(
        pd.concat(tables, ignore_index=True),
        length_unit=first.length_unit,
        time_unit=first.time_unit,
        frame_interval=statistics.median(intervals),
        notes=notes,
    )
    if copies := Motion(tracks).copies():  # of a track in any part
        tracks.notes[COPIES] = copies
    stated = [part.stated for part in parts]
    return Reading(tracks, next((each for each in stated if each.frame_interval), stated[0]))
