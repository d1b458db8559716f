"""The arguments of every subcommand that reads tracks."""

import argparse
from typing import TYPE_CHECKING, Any

import jaxmig as jm

if TYPE_CHECKING:
    from jaxmig.tracks import Tracks


def _columns(text: str) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for pair in text.split(","):
        role, _, name = (part.strip() for part in pair.partition("="))
        if not name:
            raise argparse.ArgumentTypeError(f"{pair!r} is not ROLE=COLUMN, such as track=Cell")
        # A role given twice, as in track=Well,track=Cell, is made of both columns.
        columns.setdefault(role, []).append(name)
    return {role: names if len(names) > 1 else names[0] for role, names in columns.items()}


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
    add("--subsample", type=int, metavar="N", help="keep one frame in N")
    add("--min-steps", type=int, metavar="N", help="leave out tracks with fewer steps")


def tracks_from(args: argparse.Namespace, source: Any = None) -> "Tracks":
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
    )
    if args.subsample is not None:
        tracks = tracks.subsample(args.subsample)
    return tracks if args.min_steps is None else tracks.filter_length(args.min_steps)
