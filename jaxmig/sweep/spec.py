"""A sweep described in a TOML file."""

import math
import os
import tomllib
from inspect import signature
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_choice, check_count, check_positive
from jaxmig.files.saved import StrPath
from jaxmig.files.table import numeric_column, read_table
from jaxmig.fitting.estimate import check_estimate
from jaxmig.loading import load
from jaxmig.sweep.chunks import RunOptions
from jaxmig.sweep.groups import fit_groups
from jaxmig.sweep.parameters import MOST_SETS, check_limit
from jaxmig.sweep.recovery import sweep_recovery
from jaxmig.sweep.surface import sweep_likelihood
from jaxmig.tracks import Tracks, read_tracks
from jaxmig.walk.model import Walk

_SWEEPS: dict[str, Any] = {
    "likelihood": sweep_likelihood,
    "recovery": sweep_recovery,
    "groups": fit_groups,
}


def _call(function: Any, where: str, arguments: Any, **fixed: Any) -> Any:
    """Call `function` with a table of the file, naming a key that is missing or unknown."""
    if not isinstance(arguments, dict):
        raise InputError(f"{where} must be a table of keys and values")
    known = {n: p for n, p in signature(function).parameters.items() if p.kind != p.VAR_KEYWORD}
    if unknown := [name for name in arguments if name not in known]:
        raise InputError(f"{where} has no key {unknown[0]!r}; it takes {', '.join(known)}")
    if missing := [n for n, p in known.items() if p.default is p.empty and n not in arguments]:
        raise InputError(f"{where} needs {missing[0]}")
    return function(**arguments, **fixed)


def _span(start: Any, stop: Any, num: Any, log: bool = False) -> np.ndarray:
    if not isinstance(log, bool):
        raise InputError(f"log must be true or false, with no quotes, not {log!r}")
    for end in start, stop:
        if log or end != 0:
            check_positive(f"an end of a{' log' * log} range", end)
    num = check_count("num", num, 1, MOST_SETS)
    return np.geomspace(start, stop, num) if log else np.linspace(start, stop, num)


def _parameters(given: Any, folder: Path) -> Any:
    if isinstance(given, str):
        table = read_table(folder / given)
        names = [name for name in table if name != "Unnamed: 0"]  # row numbers
        return pd.DataFrame({name: numeric_column(table, name, given) for name in names})
    if not isinstance(given, dict):
        raise InputError("parameters must be a table of axes, or the name of a file")
    spans = {name: axis for name, axis in given.items() if isinstance(axis, dict)}
    counts = [axis.get("num") for axis in spans.values()]
    counts += [len(axis) for axis in given.values() if isinstance(axis, list)]
    check_limit(math.prod(n for n in counts if isinstance(n, int)), "parameter sets", MOST_SETS)
    return given | {name: _call(_span, name, axis) for name, axis in spans.items()}


def _model(given: Any, folder: Path) -> Any:
    return Walk(**given) if isinstance(given, dict) else check_estimate(load(folder / str(given)))


def _tracks(given: Any, folder: Path) -> Tracks:
    def beside(name: Any) -> Any:
        if isinstance(name, dict):
            return {condition: beside(names) for condition, names in name.items()}
        return list(map(beside, name)) if isinstance(name, list) else folder / str(name)

    given = given if isinstance(given, dict) else {"source": given}
    paths = {key: beside(given[key]) for key in ("source", "edges") if key in given}
    return _call(read_tracks, "[tracks]", given | paths)


def run_sweep(spec: StrPath, **run: Unpack[RunOptions]) -> Any:
    """Run the sweep that a TOML file describes, and return its result.

    The file's `kind` is "likelihood", "recovery" or "groups", and its other keys are the arguments
    of `sweep_likelihood`, `sweep_recovery` or `fit_groups`. Files are found beside it.

    Examples
    --------
    >>> jm.run_sweep("design.toml", out="design").summary()
    """
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"spec must be the path of a TOML file, not {type(spec).__name__}")
    path = Path(spec).expanduser()
    try:
        arguments = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {spec}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{spec} is not TOML in UTF-8: {error}") from None
    check_choice(f"kind in {spec}", kind := arguments.pop("kind", None), _SWEEPS)
    own = set(signature(_SWEEPS[kind]).parameters)
    for name in ("parameters", "model", "tracks"):
        if isinstance(arguments.get(name), dict) and (strayed := own & set(arguments[name])):
            raise InputError(
                f"{min(strayed)} is under [{name}] in {spec}; move it above the tables"
            )
    for name, build in [("parameters", _parameters), ("model", _model), ("tracks", _tracks)]:
        if name in arguments:
            arguments[name] = build(arguments[name], path.parent)
    return _call(_SWEEPS[kind], str(spec), arguments, **run)
