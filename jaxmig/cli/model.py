"""The arguments of every subcommand that fits a walk."""

import argparse
from typing import Any

import jaxmig as jm
from jaxmig.errors import InputError

_LIKELIHOOD_OPTIONS = (
    "switching",
    "heading",
    "law",
    "pooling",
    "mislinks",
    "resolution",
    "outlier_rate",
)


def _states(text: str) -> int | str:
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a whole number or auto, not {text!r}") from None


def add_model_arguments(
    parser: argparse.ArgumentParser, states: int | str = 2, chains: str = "--chains"
) -> None:
    """Add the options of `jaxmig.fit`, with a default of `states` and a flag for `chains`."""
    add = parser.add_argument_group("the model").add_argument
    add(
        "--states",
        type=_states,
        default=states,
        metavar="K",
        help=f"number of states, or auto to let held-out cells choose (default: {states})",
    )
    add("--max-states", type=int, metavar="K", help="the most that auto tries (default: 4)")
    add(
        "--switching",
        choices=["markov", "independent", "never"],
        help="states persist (the default), are drawn afresh each frame, or each cell keeps one",
    )
    add(
        "--heading",
        choices=["displacement", "polarity"],
        help="what a turn is measured from (default: displacement)",
    )
    add(
        "--law",
        choices=["auto", "gaussian", "gamma", "autoregressive"],
        help="the law of a step (default: auto, the likelier of gaussian and gamma)",
    )
    add(
        "--pooling",
        action=argparse.BooleanOptionalAction,
        help="give each cell a speed of its own (default: if the data need it)",
    )
    add(
        "--mislinks",
        action=argparse.BooleanOptionalAction,
        help="keep out-and-back jumps out of the states (default: except in the paper's model, "
        "--law gaussian --no-pooling)",
    )
    add("--resolution", type=float, metavar="LENGTH", help="shorter steps count as zero")
    add("--outlier-rate", type=float, metavar="SHARE", help="of mislinked steps (default: 0.001)")
    add(chains, dest="chains", type=int, metavar="N", help="annealing chains")
    add("--seed", type=int, default=0, help="the same seed gives the same answer (default: 0)")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options `names` that the user set, so that defaults live in the library."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def likelihood_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that the user set and that only the likelihood takes."""
    return given(args, *_LIKELIHOOD_OPTIONS)


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `jaxmig.fit`, for work that needs the number of states given."""
    if args.states == "auto":
        raise InputError(
            "--states auto needs one likelihood fit of one set of tracks; "
            "give a number here, such as the one that `jaxmig select` chooses"
        )
    if args.max_states is not None:
        raise InputError("--max-states needs --states auto")
    return {"n_states": args.states} | given(args, "seed", "chains") | likelihood_options(args)


def selection_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `jaxmig.select_states`."""
    return given(args, "max_states", "seed", "chains") | likelihood_options(args)


def fit_from(args: argparse.Namespace, tracks: jm.Tracks) -> jm.Fit:
    """The likelihood fit that `args` ask for. Under ``--states auto`` it prints the choice."""
    if args.states != "auto":
        return jm.fit(tracks, **model_options(args))
    selection = jm.select_states(tracks, **selection_options(args))
    print(f"{selection}\n")
    return selection.fit
