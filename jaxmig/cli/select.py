"""Choose the number of states and the kind of model on held-out cells.

Prints the choice of the number of states (unless --states gives it), that model against other
laws, headings and switching rules, and its goodness of fit. With --out it writes selection.csv,
gains.csv (what each state gains under each law), models.csv, checks.csv and occupancy.csv (a
row per cell).
"""

import argparse

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.earlier import Known
from jaxmig.cli.empty import read_files
from jaxmig.cli.model import add_model_arguments, given, model_options, selection_options
from jaxmig.cli.output import Files, Output, add_output_arguments
from jaxmig.cli.reading import add_reading_arguments

_SOMETIMES = (
    Known("selection.csv", ",held_out,"),
    Known("models.csv", ",held_out,"),
    Known("gains.csv", "n_states,law,gain"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    add_model_arguments(parser, states="auto")
    add = parser.add_argument_group("the comparison").add_argument
    add("--folds", type=int, metavar="N", help="groups of cells held out in turn (default: 5)")
    add("--no-models", action="store_true", help="skip the other laws, headings and rules")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    import pandas as pd

    auto, folds = args.states == "auto", given(args, "folds")
    options = selection_options(args) if auto else model_options(args)
    names = ["selection.csv", "gains.csv"] * auto + ["models.csv"] * (not args.no_models)
    output = Output.of(args, *names, "checks.csv", "occupancy.csv", sometimes=_SOMETIMES)
    tracks, _ = read_files(args)
    tables = {}
    enable_compilation_cache()
    shown: list[object] = []
    if auto:
        selection = jm.select_states(tracks, **options, **folds)
        fit = selection.fit
        tables["selection.csv"] = selection.table.assign(
            chosen=selection.table.index == selection.n_states
        )
        tables["gains.csv"] = selection.gains
        shown.append(selection)
    else:
        fit = jm.fit(tracks, **options)
    shown.append(fit)
    if not args.no_models:
        comparison = jm.compare_models(fit, seed=args.seed, **folds)
        tables["models.csv"] = comparison.table
        shown.append(comparison)
    residuals, envelopes = jm.residuals(fit, seed=args.seed), jm.envelopes(fit, seed=args.seed)

    def files() -> Files:
        curves = envelopes.checks.rename(columns={"points": "n", "outside": "statistic"})
        curves = curves.assign(tolerance=0, misfit=curves["statistic"] > 0)
        tables["checks.csv"] = pd.concat([residuals.checks, curves])
        tables["occupancy.csv"] = jm.occupancy(fit)
        return {name: table.reset_index() for name, table in tables.items()}

    with output.saved(files):
        print(*shown, residuals, envelopes, sep="\n\n")
