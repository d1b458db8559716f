"""The arguments of every subcommand that reads tracks."""

import argparse
from typing import Any

import jaxmig as jm


def _pairs(text: str) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for pair in text.split(","):
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value:
            raise argparse.ArgumentTypeError(f"{pair!r} is not of the form NAME=VALUE")
        pairs.setdefault(name, []).append(value)
    return pairs


def _columns(text: str) -> dict[str, Any]:
    # A role given twice, as in track=Well,track=Cell, is made of both columns.
    return {role: names if len(names) > 1 else names[0] for role, names in _pairs(text).items()}


def _select(tracks: jm.Tracks, typed: dict[str, list[str]]) -> jm.Tracks:
    from jaxmig.files.table import find_column

    table, wanted = tracks.to_frame(), {}
    for name, texts in typed.items():
        values = {str(value): value for value in table[find_column(table, name)].unique()}
        wanted[name] = [values.get(text, text) for text in texts]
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
        type=_columns,
        metavar="ROLE=COLUMN,...",
        help="names, or positions from 0, such as track=Cell,frame=Slice,x=X,y=Y",
    )
    add("--edges", metavar="FILE", help="TrackMate's edge table, to follow divisions")
    add("--sheet", metavar="NAME", help="the sheet of a workbook to read")
    add("--select", type=_pairs, metavar="COLUMN=VALUE,...", help="keep these, such as well=A1")
    add("--remove-drift", action="store_true", help="subtract the motion that cells share")
    add("--subsample", type=int, metavar="N", help="keep one frame in N")
    add("--min-steps", type=int, metavar="N", help="leave out tracks with fewer steps")


def tracks_from(args: argparse.Namespace, source: Any = None) -> jm.Tracks:
    """Read and prepare `source`, or else the files named on the command line."""
    if source is None:
        source = args.files[0] if len(args.files) == 1 else args.files
    tracks = jm.read_tracks(
        source,
        args.columns,
        args.pixel_size,
        args.frame_interval,
        length_unit=args.length_unit,
        time_unit=args.time_unit,
        edges=args.edges,
        sheet=args.sheet,
    )
    if args.remove_drift:  # first, because every cell helps to measure it
        tracks = tracks.remove_drift()
    if args.select:
        tracks = _select(tracks, args.select)
    if args.subsample is not None:
        tracks = tracks.subsample(args.subsample)
    return tracks if args.min_steps is None else tracks.filter_length(args.min_steps)
