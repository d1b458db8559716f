"""Find the migration states of cell tracks.

Prints the states with their intervals. With --out it writes parameters.csv (a row per state),
states.csv (a row per step), fit.json (for jaxmig.load) and report.html. With --by it fits each
group and writes parameters.csv (a row per group and state) and groups.csv (how each fit went).
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.model import add_model_arguments, fit_from, given, likelihood_options, model_options
from jaxmig.cli.output import add_output_arguments, note_other_fit, remove_earlier, result_folder
from jaxmig.cli.reading import add_reading_arguments, tracks_from
from jaxmig.cli.report import REPORT, add_report_argument, write_report
from jaxmig.errors import InputError, check_level

if TYPE_CHECKING:
    import pandas as pd

type Estimate = jm.Fit | jm.HistogramFit

FILES = "parameters.csv", "states.csv", "fit.json"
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


def show_and_write(
    fit: Estimate, intervals: "pd.DataFrame | None", folder: Path | None, **prediction: Any
) -> None:
    """Print a fit with its `intervals` and, given a folder, write its files."""
    from jaxmig.files.spreadsheet import write_csv
    from jaxmig.inference.intervals.table import by_state, fit_text

    print(fit if intervals is None else fit_text(fit, intervals))
    if folder is None:
        return
    states, table = fit.predict(**prediction), fit.summary()
    fit.save(folder / "fit.json")
    units = {"length_unit": fit.tracks.length_unit, "time_unit": fit.tracks.time_unit}
    if intervals is not None:
        table = table.join(by_state(intervals))
    write_csv(table.assign(**units).reset_index(), folder / "parameters.csv")
    write_csv(states, folder / "states.csv")
    note_other_fit(folder)
    print(f"\nWrote {', '.join(FILES)} to {folder}")


def _check_options(args: argparse.Namespace) -> None:
    if args.histogram:
        _refuse(likelihood_options(args), "does not go with --histogram")
        if args.states == "auto":
            raise InputError("--states auto does not go with --histogram; give a number")
        if args.intervals == "sandwich":
            raise InputError("--histogram takes --intervals bootstrap or profile, not sandwich")
    else:
        _refuse(given(args, *_BINNING), "needs --histogram")
    if args.intervals == "none":
        _refuse(given(args, "level", "unit"), "does not go with --intervals none")
    if args.level is not None:
        check_level(args.level)


def _run_by_group(args: argparse.Namespace) -> None:
    from jaxmig.files.spreadsheet import write_csv

    others = given(args, "level", "unit", "method", "window")
    _refuse(others | ({"histogram": True} if args.histogram else {}), "does not go with --by")
    if args.intervals in ("profile", "bootstrap"):
        raise InputError("--by takes --intervals sandwich or none")
    folder, options = result_folder(args, *FILES, REPORT, "groups.csv"), model_options(args)
    tracks = tracks_from(args)
    enable_compilation_cache()
    fits = jm.fit_groups(tracks, args.by.split(","), **options, intervals=args.intervals != "none")
    print(fits)
    if folder is not None:
        units = {"length_unit": tracks.length_unit, "time_unit": tracks.time_unit}
        write_csv(fits.summary().assign(**units), folder / "parameters.csv")
        write_csv(fits.groups, folder / "groups.csv")
        remove_earlier(folder, *FILES[1:], REPORT)
        print(f"\nWrote parameters.csv, groups.csv to {folder}")


def run(args: argparse.Namespace) -> None:
    _check_options(args)
    if args.by is not None:
        _run_by_group(args)
        return
    folder = result_folder(args, *FILES, REPORT, "groups.csv")
    tracks = tracks_from(args)
    enable_compilation_cache()
    if args.unit not in (None, "step"):  # refused before the fit, not after it
        from jaxmig.inference.intervals.clusters import find_clusters

        find_clusters(tracks, args.unit)
    fit: Estimate
    if args.histogram:
        fit = jm.fit_histogram(tracks, **model_options(args), **given(args, *_BINNING))
    else:
        fit = fit_from(args, tracks)
    intervals = _intervals(fit, args)
    show_and_write(fit, intervals, folder, **given(args, "method", "window"))
    if folder is not None:
        remove_earlier(folder, "groups.csv")
        write_report(args, folder, fit, intervals=intervals is not None and intervals)
