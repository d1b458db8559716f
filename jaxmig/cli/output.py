"""The result folder of a subcommand."""

import argparse
import filecmp
from pathlib import Path

from jaxmig.errors import InputError


def add_output_arguments(
    parser: argparse.ArgumentParser, without: str = "results are only printed"
) -> None:
    """Add ``--out`` and ``--overwrite``."""
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help=f"result folder (default: {without})"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")


def result_folder(args: argparse.Namespace, *names: str) -> Path | None:
    """Return ``--out``, refusing before any work if one of the files `names` would be replaced."""
    folder: Path | None = args.out
    if folder is None:
        return None
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file, not a folder")
    earlier = [name for name in names if (folder / name).exists()]
    if earlier and not args.overwrite:
        raise InputError(
            f"{folder} already holds {', '.join(earlier)}; choose another --out or add --overwrite"
        )
    return folder


def remove_earlier(folder: Path, *names: str) -> None:
    """Remove files that this run does not write, and that `result_folder` has let it replace."""
    for name in names:
        (folder / name).unlink(missing_ok=True)


def note_other_fit(folder: Path) -> None:
    """Say if the results of `fit` and of `sample` in one folder do not belong together."""
    fits = folder / "fit.json", folder / "posterior_fit.json"
    if all(path.is_file() for path in fits) and not filecmp.cmp(*fits, shallow=False):
        print(f"\nThe posterior in {folder} is of another fit than its fit.json.")
