"""Tell what earlier runs left in a result folder from the user's own files."""

import filecmp
from pathlib import Path
from typing import NamedTuple

_START = 2**14


class Known(NamedTuple):
    """A result file, with a `mark` near its start that a namesake from elsewhere does not have."""

    name: str
    mark: str

    def is_in(self, folder: Path) -> bool:
        """Whether `folder` holds this file."""
        if not (folder / self.name).is_file():
            return False
        with (folder / self.name).open("rb") as file:
            return self.mark.encode() in file.read(_START)


class _Derived(NamedTuple):
    """Files that one subcommand computes from the `source` that another wrote."""

    source: str
    known: Known
    others: tuple[str, ...] = ()


SAVED_MARK = '"format": "jaxmig.'
_POSTERIOR_FIT = Known("posterior_fit.json", SAVED_MARK)
_DERIVED = [
    _Derived("fit.json", _POSTERIOR_FIT, ("posterior.nc", "posterior.csv")),
    _Derived(
        "states.csv",
        Known("effects.csv", ",within,"),
        ("means.csv", "cell_means.csv", "association.txt"),
    ),
    _Derived("model.json", Known("forecasts.csv", "prediction,lower,upper")),
]


def _same(first: Path, second: Path | None) -> bool:
    return second is not None and filecmp.cmp(first, second, shallow=False)


def outdated(folder: Path, changes: dict[str, Path | None]) -> list[str]:
    """The files whose source is about to change. `changes` has each new file, or None."""
    return [
        name
        for source, known, others in _DERIVED
        if source in changes
        and (folder / source).is_file()
        and known.is_in(folder)
        and not _same(folder / source, changes[source])
        for name in (known.name, *others)
        if (folder / name).is_file()
    ]


def note_other_fit(folder: Path | None) -> None:
    """Say if `fit` and `sample` have put results of different models in one folder."""
    fits = Known("fit.json", SAVED_MARK), _POSTERIOR_FIT
    if not (folder and all(fit.is_in(folder) for fit in fits)):
        return
    if not _same(*(folder / fit.name for fit in fits)):
        print(f"The posterior in {folder} is of another fit than its fit.json.")
