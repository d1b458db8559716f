"""Read tracks from one source or from the files of an experiment."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.source import read_bytes
from jaxmig.tracks.experiments import prefix_ids
from jaxmig.tracks.sources import companion, open_spots
from jaxmig.tracks.spots import spots_to_tracks
from jaxmig.tracks.table import Tracks
from jaxmig.tracks.units import Calibration

_ONE_SOURCE = str | os.PathLike | pd.DataFrame
# How TrackMate, now and before version 7, names a spot table and its edge table.
_EDGE_NAMES = [("spots", "edges"), ("spots", "links")]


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
    sheet: str | None = None,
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
    pixel_size
        Micrometres per unit of the file's coordinates. For a file that is already calibrated it
        is refused, so that nothing is scaled twice, unless `length_unit` is given too.
    frame_interval
        Minutes per frame. It replaces the file's.
    length_unit, time_unit
        The units of `pixel_size` and `frame_interval`. Given alone, they name the unit of the
        file's positions and times, or the unit to convert to if the file states one.
    edges
        TrackMate's edge table for a spot table, as a path or DataFrame. It resolves divisions.
    sheet
        The sheet to read, if several in a workbook hold positions.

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
    if not isinstance(columns, Mapping | None):
        raise InputError('columns must map roles to columns, such as {"track": "Cell"}')
    user = Calibration(length_unit, time_unit, frame_interval, pixel_size)

    def read(movie: _Movie) -> Tracks:
        spots = open_spots(movie.source, sheet)
        if movie.edges is not None:
            from jaxmig.tracks.trackmate import read_edges

            spots.links = read_edges(movie.edges)
        return spots_to_tracks(spots, columns or {}, user)

    if isinstance(source, _ONE_SOURCE):
        return read(_Movie(source, edges=edges))
    if edges is not None:
        raise InputError("edges goes with one spot table; list several beside their spot tables")
    groups = source.items() if isinstance(source, Mapping) else [(None, source)]
    movies = [movie for condition, files in groups for movie in _movies(files, condition)]
    if not movies:
        raise InputError("no files to read")
    names = short_names([movie.source for movie in movies])
    return _combine(movies, names, [read(movie) for movie in movies])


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
    names = {i: path.stem for i, path in paths.items()}
    if len(set(names.values())) < len(names):
        root = os.path.commonpath(list(paths.values()))
        names = {i: ":".join(path.relative_to(root).parts) for i, path in paths.items()}
    return [names.get(i, f"table {i + 1}") for i in range(len(sources))]


def _combine(movies: list[_Movie], names: list[str], parts: list[Tracks]) -> Tracks:
    tables, notes = [], Counter[str]()
    for movie, name, part in zip(movies, names, parts, strict=True):
        parts[0].check_same_units(part, (names[0], name))
        table = part.to_frame()
        # A file that lists its own replicates keeps them.
        labels = {"file" if "replicate" in table else "replicate": name}
        if movie.condition is not None:
            labels = {"condition": movie.condition} | labels
        table = table.rename(columns={label: f"source_{label}" for label in labels})
        table = table.assign(**{label: [value] * len(table) for label, value in labels.items()})
        tables.append(prefix_ids(table, table[list(labels)]))
        notes.update(part.notes)
    return Tracks(
        pd.concat(tables, ignore_index=True),
        length_unit=parts[0].length_unit,
        time_unit=parts[0].time_unit,
        frame_interval=float(pd.Series([part.frame_interval for part in parts]).median()),
        notes=notes,
    )
