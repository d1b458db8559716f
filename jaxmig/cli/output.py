"""The result folder of a subcommand: checked before the work, and written before any printing.

output = Output.of(args, "table.csv")
result = ...
with output.saved(lambda: {"table.csv": result.table}):
    print(result)
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Self

import jaxmig as jm
from jaxmig.cli.earlier import Known, outdated
from jaxmig.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from jaxmig.files.together import Change, Content

type Files = Mapping[str, Content]

REPORT = "report.html"


def add_output_arguments(
    parser: argparse.ArgumentParser, without: str = "results are only printed"
) -> None:
    """Add ``--out`` and ``--overwrite``."""
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help=f"result folder (default: {without})"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")


def with_unit_columns(table: "pd.DataFrame", tracks: jm.Tracks) -> "pd.DataFrame":
    """The `table` with the columns length_unit and time_unit, so that its file stands alone."""
    return table.assign(length_unit=tracks.length_unit, time_unit=tracks.time_unit)


def unused_name(parent: Path, stem: str) -> str:
    """The first of stem, stem-2, stem-3 and so on that `parent` does not hold."""
    names = chain([stem], (f"{stem}-{n}" for n in count(2)))
    return next(name for name in names if not os.path.lexists(parent / name))


def _check_writable(folder: Path) -> None:
    """Try what the run will do, in a temporary folder, since permissions do not tell it all."""
    whole = Path(os.path.abspath(folder))
    nearest = next(path for path in (whole, *whole.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        where = "" if nearest == whole else f" is inside {nearest}, which"
        raise InputError(f"--out {folder}{where} is a file, not a folder")
    try:
        with tempfile.TemporaryDirectory(prefix=".jaxmig-", dir=nearest) as trial:
            inner = trial / whole.relative_to(nearest)
            inner.mkdir(parents=True, exist_ok=True)
            (inner / "trial").write_bytes(b"0")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def _check_replaceable(path: Path, words: Sequence[str]) -> None:
    """Refuse a `path` that not even ``--overwrite`` should replace."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a result would go; choose another --out")
    if not path.exists() or path.suffix == ".json":  # a saved fit that is read is written again
        return
    for word in words:
        for named in map(os.path.expanduser, (word, word.partition("=")[2])):
            if os.path.exists(named) and path.samefile(named):
                raise InputError(f"a result would replace the input {named}; choose another --out")


@dataclass(frozen=True)
class Output:
    """Where a run's files go.

    Attributes
    ----------
    folder
        None, if results are only printed.
    overwrite
        Whether earlier results may be replaced.
    sometimes
        Files that the subcommand writes under some options only. One that an earlier run left
        and this run does not write is removed.
    """

    folder: Path | None
    overwrite: bool
    sometimes: Sequence[Known] = ()

    @classmethod
    def of(cls, args: argparse.Namespace, *names: str, sometimes: Sequence[Known] = ()) -> Self:
        """``--out``, for a run that will write the files `names`. Call it before any work."""
        if args.out is None:
            return cls(None, False)
        folder = Path(os.path.expanduser(args.out))
        output = cls(folder, args.overwrite, sometimes)
        _check_writable(folder)
        for name in names:
            _check_replaceable(folder / name, args.words)
        if earlier := output._in_the_way(folder, names):
            raise InputError(
                f"{folder} already holds {', '.join(earlier)}; "
                "choose another --out or add --overwrite"
            )
        return output

    def _stale(self, folder: Path, names: Sequence[str]) -> list[str]:
        return [old.name for old in self.sometimes if old.name not in names and old.is_in(folder)]

    def _in_the_way(self, folder: Path, names: Sequence[str]) -> list[str]:
        if self.overwrite:
            return []
        return [name for name in names if (folder / name).exists()] + self._stale(folder, names)

    @contextmanager
    def saved(self, files: Callable[[], Files]) -> Iterator[None]:
        """Save the `files`, then run the block that prints the result, then say what was saved.

        `files` is called only if there is a folder. The block runs even if saving fails, so that
        the result is at least seen.
        """
        try:
            receipt = _Receipt() if self.folder is None else self._save(self.folder, files())
        except (InputError, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            receipt = _Receipt(problem=f"nothing was written to {self.folder}: {cause}")
        yield
        if receipt.lines:
            print("", *receipt.lines, sep="\n")
        if receipt.problem:
            raise InputError(receipt.problem)

    def _save(self, folder: Path, files: Files) -> _Receipt:
        from jaxmig.files.together import changing

        with changing(folder) as change:
            if not (taken := self._in_the_way(folder, list(files))):
                return self._replace(change, files)
            spare = folder / unused_name(folder, "other-run")
            spare.mkdir()
        problem = f"{folder / taken[0]} appeared during this run, so the results are in {spare}"
        return replace(self._save(spare, files), problem=problem)

    def _replace(self, change: "Change", files: Files) -> _Receipt:
        folder, problem = change.folder, None
        changes: dict[str, Path | None] = {}
        for name, content in files.items():
            try:
                changes[name] = change.write(name, content)
            except Exception as error:
                # A figure that cannot be drawn must not cost the numbers.
                if name != REPORT or isinstance(error, OSError):
                    raise
                change.remove(name)
                problem = f"the results are in {folder}, but the report failed: {error}"
        written = list(changes)
        lines = [f"Wrote {', '.join(written)} to {folder}"]
        for name in self._stale(folder, written):
            change.remove(name)
            changes[name] = None
        if derived := outdated(folder, changes):
            aside = unused_name(folder, "outdated")
            for name in derived:
                change.move(name, f"{aside}/{name}")
            lines.append(f"Moved the earlier model's {', '.join(derived)} to {folder / aside}")
        if REPORT in written:
            lines.append(f"Open {folder / REPORT} for the figures and checks")
        return _Receipt(lines, problem)


@dataclass(frozen=True)
class _Receipt:
    """What to tell the user after the result, and the error to end with."""

    lines: Sequence[str] = ()
    problem: str | None = None
