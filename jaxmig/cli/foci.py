"""Count foci at the cell's edge in each frame of biosensor images.

Each STACK is a TIFF file that follows one cell. --out gets counts.csv, a row per frame, which
"jaxmig associate" takes as its signal table, and foci.csv, a row per focus.
"""

import argparse
from pathlib import Path

import jaxmig as jm
from jaxmig.cli.model import given
from jaxmig.cli.output import Output, add_output_arguments
from jaxmig.errors import InputError

_FILES = {"counts.csv": "counts", "foci.csv": "table"}
_OPTIONS = ["min_ratio", "min_area", "max_edge_distance", "axes", "channel", "z", "first_frame"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("stacks", nargs="+", type=Path, metavar="STACK", help="a TIFF file of one cell")
    add("--track", nargs="+", metavar="ID", help="each stack's track id (default: its file name)")
    add("--first-frame", type=int, metavar="N", help="your tracks' number for image 1 (default: 0)")
    add("--mask", nargs="+", metavar="TIFF", help="each stack's cell mask: one plane or a stack")
    add = parser.add_argument_group("a focus is").add_argument
    add("--min-ratio", type=float, metavar="R", help="at least R × the cell's mean (default: 1.6)")
    add("--min-area", type=int, metavar="PX", help="larger than this (default: 100)")
    add("--max-edge-distance", type=float, metavar="PX", help="this near the edge (default: 5)")
    add = parser.add_argument_group("stacks with more axes").add_argument
    add("--axes", metavar="LETTERS", help="such as TCYX, if the file names none or the wrong ones")
    add("--channel", type=int, metavar="N", help="the channel to use, from 0")
    add("--z", type=int, metavar="N", help="the z plane to use, from 0")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    import pandas as pd

    output = Output.of(args, *_FILES)
    tracks = args.track or [stack.stem for stack in args.stacks]
    masks = args.mask or [None] * len(args.stacks)
    for flag, listed in (("--track", tracks), ("--mask", masks)):
        if len(listed) != len(args.stacks):
            raise InputError(
                f"give one {flag} for each stack: {len(args.stacks)}, not {len(listed)}"
            )
    if len(set(tracks)) < len(tracks):
        raise InputError("two stacks have the same track id; give each its own with --track")
    for path in (*args.stacks, *(args.mask or [])):
        if not Path(path).expanduser().is_file():
            raise InputError(f"{path} is not a file")

    options = given(args, *_OPTIONS)
    results = [
        jm.find_foci(stack, track=track, mask=mask, **options)
        for stack, track, mask in zip(args.stacks, tracks, masks, strict=True)
    ]
    tables = {
        name: pd.concat([getattr(found, attribute) for found in results])
        for name, attribute in _FILES.items()
    }
    with output.saved(lambda: tables):
        for stack, found in zip(args.stacks, results, strict=True):
            print(f"{stack}: {found}")
