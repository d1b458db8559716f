"""Test whether conditions differ in their migration states.

Give a file for each condition; or --condition NAME FILE... for each, where every file is a
replicate; or files with a column of conditions and --by. The first condition is the reference.
With --out it writes differences.csv, conditions.csv, cells.csv, comparison.txt and report.html.
"""

import argparse
from collections.abc import Sequence
from functools import partial

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.empty import left_out, read_files, skipping_empty
from jaxmig.cli.model import add_model_arguments, given, model_options
from jaxmig.cli.output import Files, Output, add_output_arguments, with_unit_columns
from jaxmig.cli.reading import add_reading_arguments, conditions_from
from jaxmig.cli.report import add_report_argument, known_report, report_file, report_name
from jaxmig.errors import InputError

_TABLES = {"differences.csv": "table", "conditions.csv": "estimates", "cells.csv": "cells"}
_SUMMARY = "comparison.txt"
_REPORT = known_report("Migration states by condition")
_OPTIONS = "by", "reference", "all_pairs", "unit", "level", "resamples"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="what your tracker saved")
    add = parser.add_argument_group("the comparison").add_argument
    add(
        "--condition",
        nargs="+",
        action="append",
        metavar=("NAME", "FILE"),
        help="a condition and its replicates; give it once for each",
    )
    add("--by", metavar="COLUMN", help="the column of conditions (default for one file: condition)")
    add("--reference", metavar="NAME", help="the condition that the others are compared with")
    add("--all-pairs", action="store_true", help="compare the others with each other too")
    add("--parameters", metavar="NAME,...", help="test only these, such as speed,weight")
    add("--unit", help="cell, or a column (default: replicate if each has three, else cell)")
    add("--level", type=float, help="the joint coverage of the intervals (default: 0.95)")
    add("--resamples", type=int, metavar="N", help="refits of each condition (default: 400)")
    add_reading_arguments(parser, files=False)
    add_model_arguments(parser)
    add_output_arguments(parser)
    add_report_argument(parser)


def _named(args: argparse.Namespace, usable: Sequence[str]) -> dict[str, jm.Tracks]:
    """The tracks of each condition that has any of the `usable` files."""
    from jaxmig.tracks.reading import short_names

    found = {}
    for name, *files in args.condition or zip(short_names(list(usable)), usable, strict=True):
        if name in found:
            raise InputError(f"the condition {name} is given twice")
        if not files:
            raise InputError(f"--condition {name} needs a name and then at least one file")
        if kept := [file for file in files if file in usable]:
            found[name] = kept[0] if len(files) == 1 else kept
    return conditions_from(args, found)


def _conditions(args: argparse.Namespace) -> tuple[jm.Tracks | dict[str, jm.Tracks], list[str]]:
    """What to compare, and the files that hold no tracks."""
    if bool(args.files) == bool(args.condition) or (args.condition and args.by):
        raise InputError("give either FILE... or --condition NAME FILE... for each condition")
    if args.by or len(args.files) == 1:
        return read_files(args)
    files = args.files or [file for _, *replicates in args.condition for file in replicates]
    named, empty = skipping_empty(args, files, partial(_named, args))
    if empty and len(named) < 2:
        raise InputError(f"only one condition remains, with {left_out(empty)}")
    return named, empty


def _files(args: argparse.Namespace, result: jm.Comparison) -> Files:
    tracks = result.pooled.tracks
    return {
        **{
            name: with_unit_columns(getattr(result, part), tracks) for name, part in _TABLES.items()
        },
        _SUMMARY: f"{result}\n",
        **report_file(args, result),
    }


def run(args: argparse.Namespace) -> None:
    options = model_options(args) | given(args, *_OPTIONS)
    if args.parameters is not None:
        options["parameters"] = [name.strip() for name in args.parameters.split(",")]
    output = Output.of(args, *_TABLES, _SUMMARY, *report_name(args), sometimes=[_REPORT])
    conditions, empty = _conditions(args)
    enable_compilation_cache()
    result = jm.compare(conditions, **options)
    if empty:
        result.warnings.append(f"There are {left_out(empty)}.")
    with output.saved(lambda: _files(args, result)):
        print(result)
