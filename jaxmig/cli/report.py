"""report.html as one of a subcommand's files."""

import argparse
import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import jaxmig as jm
from jaxmig.cli.earlier import Known
from jaxmig.cli.output import REPORT, Files


def add_report_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--no-report``."""
    parser.add_argument("--no-report", action="store_true", help=f"do not write {REPORT}")


def known_report(title: str) -> Known:
    """The report with this `title`, as opposed to another subcommand's."""
    return Known(REPORT, f"<title>{title}")


def report_name(args: argparse.Namespace) -> list[str]:
    """The report's name, unless it was turned off."""
    return [] if args.no_report else [REPORT]


def _without_folders(word: str) -> str:
    """A report is made to be shared, and the names of folders are not part of the result."""
    key, equals, path = word.rpartition("=")
    found = os.path.expanduser(path)
    if not os.path.dirname(found) or not os.path.exists(found):
        return word
    return key + equals + ("DIR" if os.path.isdir(found) else Path(path).name)


def _write(args: argparse.Namespace, result: Any, path: Path, **options: Any) -> None:
    command = shlex.join(["jaxmig", *map(_without_folders, args.words)])
    jm.write_report(result, path, settings={"command": command}, **options)


def report_file(args: argparse.Namespace, result: Any, **options: Any) -> Files:
    """The report on `result`, unless it was turned off. `options` go to `write_report`."""
    return dict.fromkeys(report_name(args), partial(_write, args, result, **options))
