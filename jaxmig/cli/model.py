"""The arguments of every subcommand that fits a walk."""

import argparse
from typing import Any

_LIKELIHOOD_OPTIONS = ("switching", "heading", "law", "resolution", "outlier_rate")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `jaxmig.fit`."""
    add = parser.add_argument_group("the model").add_argument
    add("--states", type=int, default=2, metavar="K", help="number of states (default: 2)")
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
    add("--law", choices=["gaussian", "gamma"], help="the law of a step (default: gaussian)")
    add("--resolution", type=float, metavar="LENGTH", help="shorter steps count as zero")
    add("--outlier-rate", type=float, metavar="SHARE", help="of mislinked steps (default: 0.001)")
    add("--chains", type=int, metavar="N", help="annealing chains")
    add("--seed", type=int, default=0, help="the same seed gives the same answer (default: 0)")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options `names` that the user set, so that defaults live in the library."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def likelihood_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that the user set and that only the likelihood takes."""
    return given(args, *_LIKELIHOOD_OPTIONS)


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `jaxmig.fit`."""
    return {"n_states": args.states} | given(args, "seed", "chains") | likelihood_options(args)
