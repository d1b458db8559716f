"""Forecast edge velocity from fluorescence with a fuzzy ARX model: fit, evaluate or predict.

DATA is a table with a row per window and frame, or one SIGNAL=FILE for each window × frame array
in a .mat or .npy file (repeat a signal for more cells).
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.earlier import Known
from jaxmig.cli.model import given
from jaxmig.cli.output import Files, Output, add_output_arguments
from jaxmig.cli.report import add_report_argument, known_report, report_file, report_name
from jaxmig.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MODEL_OPTIONS = (
    "lags", "input_lags", "horizon",
    "radius", "membership", "solver", "shrinkage", "scaling", "max_rules"
)  # fmt: skip
_FILES = (
    "model.json", "rules.csv", "coefficients.csv",
    "activations.csv", "evaluation.csv", "screening.csv",
)  # fmt: skip
_SOMETIMES = Known("search.csv", "rmse,chosen"), known_report("Forecasts of ")


def steps(text: str) -> int | str:
    """Parse a number of steps; argparse shows this function's name in its error."""
    return text if text == "free" else int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add_action(action: Any) -> Any:
        name = action.__name__.lstrip("_")
        command = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        if action is not _fit:
            command.add_argument("model", metavar="MODEL", help="the model.json that fit wrote")
        command.add_argument(
            "data", nargs="+", metavar="DATA", help="a table, or SIGNAL=FILE for each array"
        )
        command.add_argument(
            "--layer", type=int, default=1, help="of arrays with layers (default: 1)"
        )
        add_output_arguments(command)
        if action is _fit:
            add_report_argument(command)
        command.set_defaults(action=action)
        return command.add_argument

    add = add_action(_fit)
    add(
        "--output",
        default="velocity",
        metavar="COLUMN",
        help="what to forecast (default: velocity)",
    )
    add("--inputs", nargs="+", default=[], metavar="COLUMN", help="signals that may help")
    add("--series", nargs="+", default="auto", metavar="COLUMN", help="default: cell and window")
    add(
        "--time",
        default="frame",
        metavar="COLUMN",
        help="default: frame; none if rows are in order",
    )
    add("--weight", metavar="COLUMN", help="sample weights")
    add("--lags", type=int, metavar="N", help="past values of each signal (default: 3)")
    add("--input-lags", type=int, metavar="N", help="past values of each input, if different")
    add("--horizon", type=int, metavar="N", help="frames ahead (default: 1)")
    add("--radius", type=float, help="a rule's reach, as a share of the range (default: 0.35)")
    add("--membership", choices=["gaussian", "triangular"], help="default: gaussian")
    add("--solver", choices=["global", "local"], help="default: global")
    add("--shrinkage", type=float, help="toward linear ARX (default: cross-validated)")
    add("--scaling", choices=["robust", "minmax"], help="default: robust")
    add("--max-rules", type=int, metavar="N", help="default: 48")
    add("--search", action="store_true", help="cross-validate the radius and lags, unless given")
    add(
        "--refine",
        type=int,
        nargs="?",
        const=1,
        metavar="STEPS",
        help="descend the error over STEPS",
    )
    add(
        "--hold-out", type=float, default=0.2, metavar="SHARE", help="for validation (default: 0.2)"
    )

    add = add_action(_evaluate)
    add(
        "--steps", type=steps, nargs="+", default=[1], help="numbers of steps, or free (default: 1)"
    )
    add("--per-series", action="store_true", help="score each window by itself")

    add = add_action(_predict)
    add("--steps", type=steps, default=1, help="a number of steps, or free (default: 1)")
    add("--future", action="store_true", help="forecast the frames after each window's last")
    add("--level", type=float, default=0.9, help="coverage of the intervals (default: 0.9)")


def run(args: argparse.Namespace) -> None:
    enable_compilation_cache()
    args.action(args)


def _read(args: argparse.Namespace) -> "pd.DataFrame":
    from jaxmig.files.table import read_table

    first = Path(args.data[0])
    if len(args.data) == 1 and (first.exists() or "=" not in args.data[0]):
        if first.suffix.lower() in (".mat", ".npy"):
            raise InputError(f"say which signal the array is, such as velocity={first}")
        return read_table(first)
    signals: dict[str, list[str]] = {}
    for item in args.data:
        name, _, path = item.partition("=")
        if not path:
            raise InputError(f"give one table, or SIGNAL=FILE for each array, not {item!r}")
        signals.setdefault(name, []).append(path)
    return jm.fuzzy.read_windows(signals, args.layer)


def _load(path: str) -> "jm.FuzzyARX":
    model = jm.load(path)
    if not isinstance(model, jm.FuzzyARX):
        raise InputError(f"{path} is not a model from `jaxmig forecast fit`")
    return model


def _show(title: str, table: "pd.DataFrame", max_rows: int | None = None) -> None:
    text = table.to_string(index=False, max_rows=max_rows, float_format="{:.4g}".format)
    print(f"{title}\n{text}")


def _fit(args: argparse.Namespace) -> None:
    """Learn rules, and validate them on held-out windows."""
    names = [*_FILES, *["search.csv"] * args.search, *report_name(args)]
    output = Output.of(args, *names, sometimes=_SOMETIMES)
    table = _read(args)
    keys = {"series": args.series, "time": None if args.time == "none" else args.time}
    train, test = (
        jm.fuzzy.hold_out(table, args.hold_out, **keys) if args.hold_out else (table, table)
    )
    options = given(args, *_MODEL_OPTIONS)
    model = jm.FuzzyARX(args.output, args.inputs, **options)
    if args.search:
        grids = {"radii": "radius", "lags": "lags"}
        fixed: dict[str, Any] = {
            grid: [options[name]] for grid, name in grids.items() if name in options
        }
        model.search(train, weight=args.weight, **keys, **fixed)
    else:
        model.fit(train, weight=args.weight, **keys)
    if args.refine is not None:
        model.refine(train, args.refine)

    lags = model.input_lags or model.lags
    screening = jm.fuzzy.screen_inputs(
        train, args.output, args.inputs, lags, horizon=model.horizon, **keys
    )
    rules, scores = model.describe(), model.evaluate(test)

    def files() -> Files:
        tables = rules, model.rule_table(), model.activations(table), scores, screening
        return {
            **dict(zip(_FILES, (model.save, *tables), strict=True)),
            **({"search.csv": model.search_} if args.search else {}),
            **report_file(args, model, table=test),
        }

    with output.saved(files):
        if args.inputs:
            _show("Inputs", screening)
            print()
        _show(
            f"Rules (lags {model.lags}, radius {model.radius:g}, shrinkage {model.shrinkage_:.2g})",
            rules[["rule", "when"]],
        )
        if model.n_spikes_:
            print(f"\n{model.n_spikes_} training rows hold a spike and were set aside.")
        scored = "held-out" if args.hold_out else "training"
        _show(f"\nErrors on the {scored} data (J4: RMSE, J5: R²)", scores)


def _evaluate(args: argparse.Namespace) -> None:
    """Score a model beside persistence, linear ARX and the model without inputs."""
    output = Output.of(args, "evaluation.csv")
    scores = _load(args.model).evaluate(_read(args), args.steps, args.per_series)
    with output.saved(lambda: {"evaluation.csv": scores}):
        _show("Errors (J4: RMSE, J5: R²)", scores)


def _predict(args: argparse.Namespace) -> None:
    """Forecast with intervals."""
    output = Output.of(args, "forecasts.csv")
    model = _load(args.model)
    forecast = model.forecast if args.future else model.predict_interval
    forecasts = forecast(_read(args), args.steps, args.level)
    with output.saved(lambda: {"forecasts.csv": forecasts}):
        _show(f"Forecasts of {model.output}", forecasts, max_rows=20 if output.folder else None)
