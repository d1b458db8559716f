"""Relate edge velocity to fluorescence: lead-lag, and fit, evaluate or predict with fuzzy ARX.

DATA is a table with a row per window and frame, or one SIGNAL=FILE for each window × frame map in
a .mat, .npy, TIFF, CSV or TSV file (repeat a signal for more cells).
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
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
    "activations.csv", "evaluation.csv", "screening.csv", "search.csv",
)  # fmt: skip
_LEAD_LAG_FILES = "lead_lag.csv", "lead_lag.txt", "lead_lag.png"


def steps(text: str) -> int | str:
    """Parse a number of steps; argparse shows this function's name in its error."""
    return text if text == "free" else int(text)


def _add_action(actions: Any, action: Callable, of_model: bool = False) -> argparse.ArgumentParser:
    """Add an action that reads data, and either a saved model or the names of its columns."""
    name = action.__name__.lstrip("_").replace("_", "-")
    command = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
    command.set_defaults(action=action)
    add = command.add_argument
    if of_model:
        add("model", metavar="MODEL", help="the model.json that fit wrote")
    add("data", nargs="+", metavar="DATA", help="a table, or SIGNAL=FILE for each map")
    add("--layer", type=int, default=1, help="of maps with layers (default: 1)")
    add("--transpose", action="store_true", help="the maps have a row per frame")
    add(
        "--forward",
        nargs="*",
        metavar="SIGNAL",
        help="maps whose frame t is the move to image t + 1 (default: those one frame short)",
    )
    add_output_arguments(command)
    if not of_model:
        add("--output", default="velocity", metavar="COLUMN", help="default: velocity")
        add("--inputs", nargs="+", default=[], metavar="COLUMN", help="the other signals to use")
        add("--series", nargs="+", default="auto", metavar="COLUMN", help="default: cell, window")
        add("--time", default="frame", metavar="COLUMN", help="default: frame; none if in order")
    return command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    add = _add_action(actions, _lead_lag).add_argument
    add("--max-lag", type=int, metavar="N", help="in frames (default: 15)")
    add("--level", type=float, default=0.95, help="coverage of the intervals (default: 0.95)")

    fit = _add_action(actions, _fit)
    add_report_argument(fit)
    add = fit.add_argument
    add("--weight", metavar="COLUMN", help="sample weights")
    add("--lags", type=int, metavar="N", help="past values of each signal (default: chosen)")
    add("--input-lags", type=int, metavar="N", help="past values of each input, if different")
    add("--horizon", type=int, metavar="N", help="frames ahead (default: 1)")
    add("--radius", type=float, help="a rule's reach, as a share of the range (default: chosen)")
    add("--membership", choices=["gaussian", "triangular"], help="default: gaussian")
    add("--solver", choices=["global", "local"], help="default: global")
    add("--shrinkage", type=float, help="toward linear ARX; a number turns all tuning off")
    add("--scaling", choices=["robust", "minmax"], help="default: robust")
    add("--max-rules", type=int, metavar="N", help="default: 48")
    add("--search", action="store_true", help="try more radii and larger models")
    add(
        "--refine",
        type=int,
        nargs="?",
        const=1,
        metavar="STEPS",
        help="refine further, on the error over STEPS",
    )
    add(
        "--hold-out", type=float, default=0.2, metavar="SHARE", help="for validation (default: 0.2)"
    )
    add(
        "--hold-out-by",
        choices=["auto", "cell", "frame", "window"],
        default="auto",
        help="default: whole cells if there are several, and else the last frames",
    )

    add = _add_action(actions, _evaluate, of_model=True).add_argument
    add(
        "--steps", type=steps, nargs="+", default=[1], help="numbers of steps, or free (default: 1)"
    )
    add("--per-series", action="store_true", help="score each window by itself")

    add = _add_action(actions, _predict, of_model=True).add_argument
    add("--steps", type=steps, default=1, help="a number of steps, or free (default: 1)")
    add("--future", action="store_true", help="forecast the frames after each window's last")
    add("--level", type=float, default=0.9, help="coverage of the intervals (default: 0.9)")


def run(args: argparse.Namespace) -> None:
    enable_compilation_cache()
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is jm.fuzzy.MapWarning:
            print(f"Warning: {message}\n")
        else:
            show_other(message, category, *where)

    with warnings.catch_warnings(action="default", category=jm.fuzzy.MapWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        args.action(args)


def _read(args: argparse.Namespace) -> "pd.DataFrame":
    from jaxmig.files.table import read_table

    first = Path(args.data[0])
    if len(args.data) == 1 and (first.exists() or "=" not in args.data[0]):
        if first.suffix.lower() in (".mat", ".npy", ".tif", ".tiff"):
            raise InputError(f"say which signal the map is, such as velocity={first}")
        if args.transpose or args.forward is not None:
            raise InputError("--transpose and --forward are for maps, given as SIGNAL=FILE")
        return read_table(first)
    signals: dict[str, list[str]] = {}
    for item in args.data:
        name, _, path = item.partition("=")
        if not path:
            raise InputError(f"give one table, or SIGNAL=FILE for each map, not {item!r}")
        signals.setdefault(name, []).append(path)
    return jm.fuzzy.read_windows(
        signals, args.layer, transpose=args.transpose, forward=args.forward
    )


def _keys(args: argparse.Namespace) -> dict[str, Any]:
    return {"series": args.series, "time": None if args.time == "none" else args.time}


def _load(path: str) -> "jm.FuzzyARX":
    model = jm.load(path)
    if not isinstance(model, jm.FuzzyARX):
        raise InputError(f"{path} is not a model from `jaxmig forecast fit`")
    return model


def _show(title: str, table: "pd.DataFrame", max_rows: int | None = None) -> None:
    text = table.to_string(index=False, max_rows=max_rows, float_format="{:.4g}".format)
    print(f"{title}\n{text}")


def _lead_lag(args: argparse.Namespace) -> None:
    """Say whether each input leads or follows the output, and by how many frames."""
    output = Output.of(args, *_LEAD_LAG_FILES)
    table = _read(args)
    if not args.inputs:
        raise InputError("name the signals to compare with the output, as in --inputs rac")
    found = jm.fuzzy.lead_lag(
        table, args.output, args.inputs, args.max_lag, level=args.level, **_keys(args)
    )
    words = "\n".join(found.sentences)

    def draw(path: Path) -> None:
        from jaxmig.report.page import picture

        path.write_bytes(picture("", jm.plot.lead_lag, found).png)

    contents = found, words + "\n", draw
    with output.saved(lambda: dict(zip(_LEAD_LAG_FILES, contents, strict=True))):
        _show(f"Correlation with {args.output} (at a positive lag the input comes first)", found)
        print(f"\n{words}")


def _fit(args: argparse.Namespace) -> None:
    """Learn rules, and validate them on later frames or on whole cells."""
    sometimes = [known_report("Forecasts of ")]
    output = Output.of(args, *_FILES, *report_name(args), sometimes=sometimes)
    train = test = table = _read(args)
    keys = _keys(args)
    if args.hold_out:
        train, test = jm.fuzzy.hold_out(table, args.hold_out, by=args.hold_out_by, **keys)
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

    from jaxmig.fuzzy.training import MOST_REGRESSORS

    lags = min(max(model.lags_), MOST_REGRESSORS // len(model.lags_))
    screening = jm.fuzzy.screen_inputs(
        train, args.output, args.inputs, lags, horizon=model.horizon, **keys
    )
    rules, scores = model.describe(), model.evaluate(test)

    def files() -> Files:
        tables = rules, model.rule_table(), model.activations(table), scores, screening
        return {
            **dict(zip(_FILES, (model.save, *tables, model.search_), strict=True)),
            **report_file(args, model, table=test),
        }

    with output.saved(files):
        if args.inputs:
            _show("Inputs", screening)
            print()
        lags_used = ", ".join(
            map("{} {}".format, [args.output, *args.inputs], model.lags_, strict=True)
        )
        _show(f"Rules (lags: {lags_used})", rules[["rule", "when"]])
        print(*rules.sentences)
        if model.n_spikes_:
            print(f"\n{model.n_spikes_} training rows hold a spike and were set aside.")
        scored = "held-out" if args.hold_out else "training"
        _show(f"\nErrors on the {scored} data (J4: RMSE, J5: R²)", scores)
        if args.hold_out:
            print("", *scores.sentences, sep="\n")


def _evaluate(args: argparse.Namespace) -> None:
    """Score a model beside linear ARX, the model without inputs, persistence and the mean."""
    output = Output.of(args, "evaluation.csv")
    scores = _load(args.model).evaluate(_read(args), args.steps, args.per_series)
    with output.saved(lambda: {"evaluation.csv": scores}):
        _show("Errors (J4: RMSE, J5: R²)", scores)
        if scores.sentences:
            print("\nProvided that the model was not trained on these data:")
            print(*scores.sentences, sep="\n")


def _predict(args: argparse.Namespace) -> None:
    """Forecast with intervals."""
    output = Output.of(args, "forecasts.csv")
    model = _load(args.model)
    forecast = model.forecast if args.future else model.predict_interval
    forecasts = forecast(_read(args), args.steps, args.level)
    with output.saved(lambda: {"forecasts.csv": forecasts}):
        _show(f"Forecasts of {model.output}", forecasts, max_rows=20 if output.folder else None)
