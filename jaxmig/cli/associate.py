"""Test whether a per-frame signal differs between migration states.

STATES has track, frame and state, as the states.csv of "jaxmig fit" does. SIGNAL has track, frame
and the value, as the counts.csv of "jaxmig foci" does. Leave SIGNAL out if STATES has the value.
"""

import argparse

import jaxmig as jm
from jaxmig.cli.model import given
from jaxmig.cli.output import Output, add_output_arguments

_TABLES = {"means.csv": "table", "effects.csv": "effects", "cell_means.csv": "cells"}
_SUMMARY = "association.txt"
_OPTIONS = ["value", "signal", "frame_offset", "test", "equal_weight", "resamples", "seed"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("states", metavar="STATES", help="a table of states")
    add("signal", nargs="?", metavar="SIGNAL", help="a table of the signal")
    add("--value", metavar="COLUMN", help="the column to compare (default: foci)")
    add("--frame-offset", type=int, metavar="N", help="add N to the frames of SIGNAL")
    add(
        "--test",
        choices=["shift", "relabel"],
        help="shift states within each cell (default), or relabel frames as the paper does",
    )
    add("--equal-weight", action="store_true", help="use the same number of frames of each cell")
    add("--resamples", type=int, metavar="N", help="random draws of the test (default: 50000)")
    add("--seed", type=int, metavar="N", help="their seed (default: 0)")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    output = Output.of(args, *_TABLES, _SUMMARY)
    result = jm.state_association(args.states, **given(args, *_OPTIONS))
    tables = {name: getattr(result, attribute) for name, attribute in _TABLES.items()}
    with output.saved(lambda: tables | {_SUMMARY: f"{result}\n"}):
        print(result)
