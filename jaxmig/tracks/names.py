"""Compare column labels, whatever their case, punctuation, unit or prefix."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import pandas as pd

from jaxmig.files.table import split_unit
from jaxmig.tracks.units import CANONICAL

_UNIT_AFTER_MARK = re.compile(r"(.+?)[\s_./,]+(?:in[\s_])?([^\s_./,]+)\.?")  # x_px, x..um.
_UNIT_UNMARKED = re.compile(r"([xyzt]|time)(pixels?|px|[uµμ]m|microns?|mm|inch|sec|min)", re.I)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def name_and_unit(label: Any) -> tuple[str, str | None]:
    """The name in a label such as ``X (µm)`` or ``time_min``, and its unit if that is known."""
    name, unit = split_unit(label)
    bare = _UNIT_AFTER_MARK.fullmatch(name[:200]) or _UNIT_UNMARKED.fullmatch(name)
    if not unit and bare and bare[2].casefold() in CANONICAL.keys() - {"m", "frame"}:
        name, unit = bare.groups()
    return name, CANONICAL.get(unit.casefold())


@lru_cache(4096, typed=True)
def name_words(label: Any) -> tuple[str, ...]:
    """The lower-case words of a label's name: ``Cells_TrackID`` is cells, track, id."""
    words = [word.lower() for word in _WORD.findall(name_and_unit(label)[0][:200])]
    if "trackobjects" in "".join(words) and words[-1].isdecimal():
        words.pop()  # CellProfiler appends a distance
    return tuple(words)


def name_key(label: Any) -> str:
    """A label's name in lower-case letters and digits, without its unit."""
    return "".join(name_words(label))


def endings(label: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each way to cut a label between words, as the words before and the key of the rest."""
    words = name_words(label)
    return ((words[:cut], "".join(words[cut:])) for cut in range(len(words)))


def matching(labels: Iterable[Any], keys: str) -> list[Any]:
    """The labels whose name is one of the space-separated `keys`."""
    wanted = keys.split()
    return [label for label in labels if name_key(label) in wanted]


def ending_in(labels: Iterable[Any], keys: str) -> list[Any]:
    """The labels whose name is one of `keys`, after any prefix."""
    wanted = keys.split()
    return [label for label in labels if any(key in wanted for _, key in endings(label))]


def column_unit(table: pd.DataFrame, label: Any) -> str | None:
    """The unit that a column's label, or the row of units below it, states."""
    below = table.attrs.get("units", {}).get(label, "")
    return name_and_unit(label)[1] or CANONICAL.get(below.strip("()[] ").casefold())
