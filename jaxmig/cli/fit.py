"""Find the migration states of cell tracks.

Prints the states with their intervals. With --out it writes parameters.csv (a row per state),
states.csv (a row per step), fit.json (for jaxmig.load) and report.html. With --by it fits each
group and writes parameters.csv (a row per group and state) and groups.csv (how each fit went).
"""

import argparse
from typing import TYPE_CHECKING, Any

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.earlier import SAVED_MARK, Known, note_other_fit
from jaxmig.cli.empty import read_files
from jaxmig.cli.groups import name_blanks, warning_lines, with_empty_files
from jaxmig.cli.model import add_model_arguments, fit_from, given, likelihood_options, model_options
from jaxmig.cli.output import Files, Output, add_output_arguments, with_unit_columns
from jaxmig.cli.reading import add_reading_arguments
from jaxmig.cli.report import add_report_argument, known_report, report_file, report_name
from jaxmig.errors import InputError, check_level

if TYPE_CHECKING:
    import pandas as pd

type Estimate = jm.Fit | jm.HistogramFit

FILES = "parameters.csv", "states.csv", "fit.json"
SOMETIMES = (
    Known("states.csv", "track,frame,state,p_1"),
    Known("fit.json", SAVED_MARK),
    Known("groups.csv", "status,n_tracks,n_steps"),
    known_report("Migration states</title>"),
)
_BINNING = "bins", "max_step", "both", "iterations"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    add_model_arguments(parser)
    parser.add_argument("--by", metavar="COLUMN,...", help="fit each well, condition or track")
    add = parser.add_argument_group("the published estimator").add_argument
    add("--histogram", action="store_true", help="fit the histogram of parallel steps instead")
    add("--bins", type=int, metavar="N", help="default: 35")
    add("--max-step", type=float, metavar="LENGTH", help="leave out steps this long on either axis")
    add("--both", action="store_const", const=True, help="fit the perpendicular histogram too")
    add("--iterations", type=int, metavar="N", help="of each annealing chain")
    add = parser.add_argument_group("intervals").add_argument
    add(
        "--intervals",
        choices=["sandwich", "profile", "bootstrap", "none"],
        help="default: sandwich, or with --histogram a short bootstrap",
    )
    add("--level", type=float, help="their coverage (default: 0.95)")
    add("--unit", help="what is independent: cell (the default), or a column such as replicate")
    add = parser.add_argument_group("states.csv").add_argument
    add("--method", choices=["smoothed", "viterbi", "window"], help="how to assign states")
    add("--window", type=int, choices=[1, 3, 5], help="steps that the window method looks at")
    add_output_arguments(parser)
    add_report_argument(parser)


def _refuse(options: dict[str, Any], reason: str) -> None:
    if options:
        raise InputError(f"--{next(iter(options)).replace('_', '-')} {reason}")


def _intervals(fit: Estimate, args: argparse.Namespace) -> "pd.DataFrame | None":
    level = given(args, "level")
    if args.intervals == "profile":
        return jm.profile(fit, seed=args.seed, unit=args.unit, **level).intervals()
    if args.intervals == "bootstrap":
        return jm.bootstrap(fit, seed=args.seed, unit=args.unit).intervals(**level)
    return None if args.intervals == "none" else fit.intervals(unit=args.unit, **level)


def fit_files(
    args: argparse.Namespace, fit: Estimate, intervals: "pd.DataFrame | None", **prediction: Any
) -> Files:
    """`FILES` and the report, for a fit with its `intervals`."""
    from jaxmig.uncertainty.table import by_state

    table = fit.summary() if intervals is None else fit.summary().join(by_state(intervals))
    return {
        "parameters.csv": with_unit_columns(table, fit.tracks).reset_index(),
        "states.csv": fit.predict(**prediction),
        "fit.json": fit.save,
        **report_file(args, fit, intervals=intervals is not None and intervals),
    }


def show_fit(fit: Estimate, intervals: "pd.DataFrame | None") -> None:
    """Print a fit with its `intervals`."""
    from jaxmig.uncertainty.table import fit_text

    print(fit if intervals is None else fit_text(fit, intervals))


def _check_options(args: argparse.Namespace) -> None:
    if args.histogram:
        _refuse(likelihood_options(args), "does not go with --histogram")
        if args.states == "auto":
            raise InputError("--states auto does not go with --histogram; give a number")
        if args.intervals == "sandwich":
            raise InputError("--histogram takes --intervals bootstrap or profile, not sandwich")
    else:
        _refuse(given(args, *_BINNING), "needs --histogram")
        if (args.method == "window" or args.window not in (None, 1)) and args.law != "gaussian":
            if args.law not in (None, "auto"):
                raise InputError("the window method needs --law gaussian")
            args.law = "gaussian"
    if args.intervals == "none":
        _refuse(given(args, "level", "unit"), "does not go with --intervals none")
    if args.level is not None:
        check_level(args.level)


def _run_by_group(args: argparse.Namespace) -> None:
    others = given(args, "level", "unit", "method", "window")
    _refuse(others | ({"histogram": True} if args.histogram else {}), "does not go with --by")
    if args.intervals in ("profile", "bootstrap"):
        raise InputError("--by takes --intervals sandwich or none")
    output = Output.of(args, "parameters.csv", "groups.csv", sometimes=SOMETIMES)
    options = model_options(args) | {"intervals": args.intervals != "none"}
    by = [name.strip() for name in args.by.split(",")]
    tracks, empty = read_files(args)
    enable_compilation_cache()
    fits = jm.fit_groups(name_blanks(tracks, by), by, **options)
    tables = {
        "parameters.csv": with_unit_columns(fits.summary(), tracks),
        "groups.csv": with_empty_files(fits.groups, args.files, empty),
    }
    with output.saved(lambda: tables):
        print(fits)
        if warnings := warning_lines(fits.groups):
            print("", *warnings, sep="\n")


def run(args: argparse.Namespace) -> None:
    _check_options(args)
    if args.by is not None:
        _run_by_group(args)
        return
    output = Output.of(args, *FILES, *report_name(args), sometimes=SOMETIMES)
    tracks, _ = read_files(args)
    enable_compilation_cache()
    if args.unit not in (None, "step"):  # refused before the fit, not after it
        from jaxmig.uncertainty.clusters import find_clusters

        find_clusters(tracks, args.unit)
    fit: Estimate
    if args.histogram:
        fit = jm.fit_histogram(tracks, **model_options(args), **given(args, *_BINNING))
    else:
        fit = fit_from(args, tracks)
    intervals = _intervals(fit, args)
    with output.saved(lambda: fit_files(args, fit, intervals, **given(args, "method", "window"))):
        show_fit(fit, intervals)
    note_other_fit(output.folder)
