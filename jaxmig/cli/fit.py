"""Find the migration states of cell tracks.

Prints the states. With --out it writes parameters.csv (a row per state), states.csv (a row per
step) and fit.json (for jaxmig.load).
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.model import add_model_arguments, given, likelihood_options, model_options
from jaxmig.cli.output import add_output_arguments, result_folder
from jaxmig.cli.reading import add_reading_arguments, tracks_from
from jaxmig.errors import InputError

if TYPE_CHECKING:
    from jaxmig.inference.estimate import Estimate

FILES = "parameters.csv", "states.csv", "fit.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    add_model_arguments(parser)
    add = parser.add_argument_group("the published estimator").add_argument
    add("--histogram", action="store_true", help="fit the histogram of parallel steps instead")
    add("--bins", type=int, metavar="N", help="default: 35")
    add("--max-step", type=float, metavar="LENGTH", help="leave out steps this long on either axis")
    add("--both", action="store_const", const=True, help="fit the perpendicular histogram too")
    add("--iterations", type=int, metavar="N", help="of each annealing chain")
    add = parser.add_argument_group("states.csv").add_argument
    add("--method", choices=["smoothed", "viterbi", "window"], help="how to assign states")
    add("--window", type=int, choices=[1, 3, 5], help="steps that the window method looks at")
    add_output_arguments(parser)


def _refuse(options: dict[str, Any], reason: str) -> None:
    if options:
        raise InputError(f"--{next(iter(options)).replace('_', '-')} {reason}")


def show_and_write(fit: "Estimate", folder: Path | None, **prediction: Any) -> None:
    """Print a fit and, given a folder, write its files."""
    from jaxmig.files.spreadsheet import write_csv

    print(fit)
    if folder is None:
        return
    states = fit.predict(**prediction)
    fit.save(folder / "fit.json")
    units = {"length_unit": fit.tracks.length_unit, "time_unit": fit.tracks.time_unit}
    write_csv(fit.summary().assign(**units).reset_index(), folder / "parameters.csv")
    write_csv(states, folder / "states.csv")
    print(f"\nWrote {', '.join(FILES)} to {folder}")


def run(args: argparse.Namespace) -> None:
    binning = given(args, "bins", "max_step", "both", "iterations")
    if args.histogram:
        _refuse(likelihood_options(args), "does not go with --histogram")
    else:
        _refuse(binning, "needs --histogram")
    folder = result_folder(args, *FILES)
    tracks = tracks_from(args)
    enable_compilation_cache()
    estimator = jm.fit_histogram if args.histogram else jm.fit
    fit = estimator(tracks, **model_options(args), **binning)
    show_and_write(fit, folder, **given(args, "method", "window"))
