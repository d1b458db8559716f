"""The command line: argument parsing over the public API.

Each subcommand is a module with ``add_arguments(parser)`` and ``run(args)``, and its docstring is
its help. They reach the library through ``import jaxmig as jm``, so ``--help`` loads nothing heavy.
"""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from jaxmig.cli.console import safe_printing
from jaxmig.errors import InputError

COMMANDS = [
    "demo",
    "fit",
    "compare",
    "select",
    "sample",
    "sweep",
    "describe",
    "foci",
    "associate",
    "forecast",
    "published",
]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jaxmig", description="Infer how cells move.", suggest_on_error=True
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"jaxmig.cli.{name}")
        about = module.__doc__ or ""
        command = commands.add_parser(
            name, help=about.partition("\n")[0], description=about, suggest_on_error=True
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    with safe_printing() as console:
        args = _parser().parse_args(words, argparse.Namespace(words=words))
        try:
            args.run(args)
            console.check()
        except (InputError, OSError) as error:
            console.flush()  # in a log of both streams, the error comes last
            print(f"jaxmig: error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
    return 0


def program() -> int:
    """`main` in a process of its own.

    Importing and tracing make many objects that last. Searching them for garbage, on the way
    and again at exit, would take an eighth of a short run.
    """
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    return status
