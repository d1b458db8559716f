"""report.html, which a subcommand writes after all its other results."""

import argparse
import os
import shlex
from pathlib import Path
from typing import Any

import jaxmig as jm
from jaxmig.cli.output import remove_earlier
from jaxmig.errors import InputError

REPORT = "report.html"


def add_report_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--no-report``."""
    parser.add_argument("--no-report", action="store_true", help=f"do not write {REPORT}")


def _without_folders(word: str) -> str:
    """A report is made to be shared, and the names of folders are not part of the result."""
    key, equals, path = word.rpartition("=")
    found = os.path.expanduser(path)
    if not os.path.dirname(found) or not os.path.exists(found):
        return word
    return key + equals + ("DIR" if os.path.isdir(found) else Path(path).name)


def write_report(args: argparse.Namespace, folder: Path, result: Any, **options: Any) -> None:
    """Write the report, unless it was turned off. One of an earlier result never stays."""
    remove_earlier(folder, REPORT)
    if args.no_report:
        return
    try:
        command = shlex.join(["jaxmig", *map(_without_folders, args.words)])
        jm.write_report(result, folder / REPORT, settings={"command": command}, **options)
    except Exception as error:
        raise InputError(f"the results are in {folder}, but the report failed: {error}") from None
    print(f"Open {folder / REPORT} for the figures and checks")
