"""The arguments of every subcommand that reads tracks."""

import argparse
from typing import Any

import jaxmig as jm
from jaxmig.errors import InputError


def _pairs(text: str) -> list[tuple[str, str]]:
    pairs = []
    for pair in text.split(","):
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value:
            raise argparse.ArgumentTypeError(f"{pair!r} is not of the form NAME=VALUE")
        pairs.append((name, value))
    return pairs


def _by_name(pairs: list[tuple[str, str]] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for name, value in pairs or []:
        values.setdefault(name, []).append(value)
    return values


def _columns(pairs: list[tuple[str, str]] | None) -> dict[str, Any]:
    # A role given twice, as in track=Well,track=Cell, is made of both columns.
    return {
        role: None if names == ["none"] else names if len(names) > 1 else names[0]
        for role, names in _by_name(pairs).items()
    }


def _select(tracks: jm.Tracks, typed: dict[str, list[str]]) -> jm.Tracks:
    from jaxmig.files.table import find_column

    table, wanted = tracks.to_frame(), dict[str, list[Any]]()
    for name, texts in typed.items():
        label = find_column(table, name)
        values = {str(value): value for value in table[label].unique()}
        # Well=A1 and well=A2 name one column.
        wanted.setdefault(str(label), []).extend(values.get(text, text) for text in texts)
    return tracks.select(**wanted)


def add_reading_arguments(parser: argparse.ArgumentParser, files: bool = True) -> None:
    """Add FILE... (unless `files` is false), the calibration and the preparation flags."""
    if files:
        parser.add_argument("files", nargs="+", metavar="FILE", help="what your tracker saved")
    add = parser.add_argument_group("reading tracks").add_argument
    add("--pixel-size", type=float, metavar="SIZE", help="µm per pixel, for a file in pixels")
    add("--frame-interval", type=float, metavar="TIME", help="minutes per frame")
    add("--length-unit", metavar="UNIT", help="unit of --pixel-size, or else of the positions")
    add("--time-unit", metavar="UNIT", help="unit of --frame-interval, or else of the times")
    add(
        "--columns",
        type=_pairs,
        action="extend",
        metavar="ROLE=COLUMN,...",
        help="names, or positions from 0, such as track=Cell,frame=Slice,x=X,y=Y",
    )
    add("--edges", action="append", metavar="FILE", help="the table of links, to follow divisions")
    add(
        "--sheet",
        action="append",
        metavar="NAME",
        help="a sheet to read (default: all with tracks)",
    )
    add(
        "--select",
        type=_pairs,
        action="extend",
        metavar="COLUMN=VALUE,...",
        help="keep these, such as well=A1",
    )
    add("--remove-drift", action="store_true", help="subtract the motion that cells share")
    add("--subsample", type=int, metavar="N", help="keep one frame in N")
    add("--min-steps", type=int, metavar="N", help="leave out tracks with fewer steps")


def tracks_from(args: argparse.Namespace, source: Any = None) -> jm.Tracks:
    """Read and prepare `source`, or else the files named on the command line."""
    if source is None:
        source = args.files[0] if len(args.files) == 1 else args.files
    return conditions_from(args, {"": source})[""]


def conditions_from(args: argparse.Namespace, sources: dict[str, Any]) -> dict[str, jm.Tracks]:
    """Read and prepare each named source. All must state the same frame interval, or none."""
    from jaxmig.tracks.reading import check_one_interval, read_source
    from jaxmig.tracks.units import Calibration

    if len(args.edges or []) > 1:
        raise InputError("--edges takes one table; list several beside their spot tables")
    edges = args.edges[0] if args.edges else None
    user = Calibration(args.length_unit, args.time_unit, args.frame_interval, args.pixel_size)
    readings = {
        name: read_source(source, _columns(args.columns), user, edges, args.sheet)
        for name, source in sources.items()
    }
    check_one_interval(list(readings.values()), list(readings))
    return {name: _prepared(reading.tracks, args) for name, reading in readings.items()}


def _prepared(tracks: jm.Tracks, args: argparse.Namespace) -> jm.Tracks:
    if args.remove_drift:  # first, because every cell helps to measure it
        tracks = tracks.remove_drift()
    if args.select:
        tracks = _select(tracks, _by_name(args.select))
    if args.subsample is not None:
        tracks = tracks.subsample(args.subsample)
    return tracks if args.min_steps is None else tracks.filter_length(args.min_steps)
