"""Change several files of a folder so that all of the changes happen, or none.

New files are written in a hidden folder first. Then the old ones are renamed out of the way, and
only then are the new ones renamed into place, so the two never lie side by side.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock

from jaxmig.files.saved import StrPath, write_text
from jaxmig.files.spreadsheet import write_csv

type Content = pd.DataFrame | str | Callable[[Path], object]
"""A table for a CSV file, a text, or a function that writes to a path, such as ``fit.save``."""

_LOCK, _SCRATCH = ".jaxmig.lock", ".jaxmig.partial"


class Change:
    """What is to become of the files in `folder`, whose names may include subfolders."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._new, self._old = folder / _SCRATCH / "new", folder / _SCRATCH / "old"
        self._leaving: dict[str, Path] = {}

    def write(self, name: str, content: Content) -> Path:
        """Add or replace a file. Returns the place where it waits."""
        path = self._new / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            write_csv(content, path)
        elif isinstance(content, str):
            write_text(content, path)
        else:
            content(path)
        return path

    def remove(self, name: str) -> None:
        """Delete a file, if it is there."""
        self._leaving[name] = self._old / name

    def move(self, name: str, new_name: str) -> None:
        """Give a file a name that is free."""
        self._leaving[name] = self.folder / new_name

    def _waiting(self) -> list[Path]:
        return [path.relative_to(self._new) for path in self._new.rglob("*") if path.is_file()]

    def _apply(self) -> None:
        names = self._waiting()
        replaced = {name.as_posix(): self._old / name for name in names}
        renames = [
            (self.folder / name, target)
            for name, target in (replaced | self._leaving).items()
            if (self.folder / name).is_file()
        ]
        renames += [(self._new / name, self.folder / name) for name in names]
        self._old.mkdir(parents=True)  # from now on, every new file is known to be whole
        started = []
        try:
            for source, target in renames:
                started.append((source, target))
                _rename(source, target)
        except BaseException:
            for source, target in reversed(started):
                if not source.exists():
                    target.replace(source)
            shutil.rmtree(self._old)
            raise

    def _clear(self) -> None:
        """Delete the hidden folder, after finishing any renaming that was cut short."""
        if self._old.exists():
            for name in self._waiting():
                _rename(self._new / name, self.folder / name)
        shutil.rmtree(self.folder / _SCRATCH, ignore_errors=True)


def _rename(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


@contextmanager
def changing(folder: StrPath) -> Iterator[Change]:
    """Yield a `Change` that takes effect if the block succeeds. Other processes wait their turn."""
    change = Change(Path(folder).expanduser())
    change.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(change.folder / _LOCK):
        try:
            change._clear()  # what a killed process left
            yield change
            change._apply()
        finally:
            change._clear()
            # A waiter that gets the deleted file tries again. Windows deletes it on release.
            with suppress(OSError):
                (change.folder / _LOCK).unlink()


def write_together(folder: StrPath, files: Mapping[str, Content]) -> None:
    """Write all of the `files` into `folder`, or leave it as it was."""
    with changing(folder) as change:
        for name, content in files.items():
            change.write(name, content)
