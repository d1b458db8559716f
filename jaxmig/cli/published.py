"""Repeat the analysis of Allen et al. (2020) on their public data.

Prints our estimates beside the published ones. With --out it writes that table as comparison.csv,
the figures as report.html, and a folder for each data set with its fit, profiles and states.
"""

import argparse

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.output import Output, add_output_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="FOLDER", help="full_analysis/data of rallen81/CellTracking"
    )
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from jaxmig.published import file_names

    output = Output.of(args, *file_names())
    enable_compilation_cache()
    analysis = jm.published_analysis(args.data, args.seed)
    with output.saved(analysis.files):
        print(analysis)
