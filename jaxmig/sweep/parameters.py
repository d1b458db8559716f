"""Many walks that differ from one walk in named parameters: a grid of them, or a table."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxmig.errors import InputError
from jaxmig.sweep.store import digest, law_settings
from jaxmig.walk.model import Walk, check_walk

MOST_SETS = 10**7
_BLOCK = 2**16


def check_limit(n: int, what: str, most: int) -> None:
    """Refuse a sweep of more than `most` items, before anything of its size is made."""
    if n > most:
        raise InputError(
            f"the sweep has {n:,} {what}; the most is {most:,}, so coarsen or split it"
        )


def _slot(model: Walk, name: Any) -> tuple[str, Any]:
    """The array that a name such as mu_r_2, weight_1 or transition_1_2 sets, and where in it."""
    n, markov = model.n_states, model.switching == "markov"
    base, numbers = re.fullmatch(r"(.*?)((?:_\d+)*)", str(name), re.DOTALL).groups()  # type: ignore[union-attr]
    at = tuple(int(number) - 1 for number in numbers.split("_")[1:])
    if all(0 <= k < n for k in at):
        if base in model.values and len(at) <= 1:
            return base, at or (slice(None),)
        if (
            n > 1
            and (base, len(set(at)), len(at)) == (("weight", 1, 1), ("transition", 2, 2))[markov]
        ):
            return base, at
    names = [f"{p.name}_K" for p in model.law.parameters]
    names += ["transition_J_K (J ≠ K)" if markov else "weight_K"] * (n > 1)
    raise InputError(
        f"cannot sweep {name!r}; this model has {', '.join(names)}, for states 1 to {n}"
    )


def _column(name: str, values: Any) -> np.ndarray:
    try:
        column = np.array(values, float, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"the values of {name} must be numbers") from None
    if column.ndim > 1 or not column.size or not (np.isfinite(column) & (column >= 0)).all():
        raise InputError(f"the values of {name} must be a list of finite numbers, none negative")
    return column


@dataclass(frozen=True)
class ParameterSets:
    """Sets are counted in the row order of a table, or with a grid's last axis fastest."""

    model: Walk
    columns: dict[str, np.ndarray]
    index: pd.Index | None  # of a table

    @classmethod
    def of(cls, model: Walk, parameters: Any) -> "ParameterSets":
        """Check a mapping of names to the axes of a grid, or a DataFrame with a row per set."""
        check_walk(model)
        is_table = isinstance(parameters, pd.DataFrame)
        if not is_table and not isinstance(parameters, Mapping):
            raise InputError("parameters must be a dict of lists (a grid) or a DataFrame (a table)")
        lengths = [
            len(v)
            for _, v in parameters.items()
            if pd.api.types.is_list_like(v) and hasattr(v, "__len__")
        ]
        check_limit(
            len(parameters) if is_table else math.prod(lengths), "parameter sets", MOST_SETS
        )
        columns = {name: _column(name, values) for name, values in parameters.items()}
        sets = cls(model, columns, parameters.index if is_table else None)
        sets._check_values()
        return sets

    def _check_values(self) -> None:
        may_be_zero = {p.name for p in self.model.law.parameters if p.offset}
        taken = {name: np.zeros_like(array) for name, array in self._arrays().items()}
        for name, column in self.columns.items():
            base, at = _slot(self.model, name)
            if base not in may_be_zero and not column.all():
                raise InputError(f"the values of {name} must be positive")
            if taken[base][at].any():
                raise InputError(f"{name} sets a parameter that another name sets too")
            taken[base][at] = 1
        if not len(self):
            raise InputError("the table of parameters has no rows")
        if self.index is None:
            self._walks(
                {name: column.max(keepdims=True) for name, column in self.columns.items()}, 1
            )
        else:
            for first in range(0, len(self), _BLOCK):
                self.arrays(np.arange(first, min(first + _BLOCK, len(self))))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.columns.values())) if self.index is None else (len(self.index),)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def _arrays(self) -> dict[str, np.ndarray]:
        chain = "transition" if self.model.switching == "markov" else "weight"
        return self.model.values | {chain: getattr(self.model, chain)}

    def _walks(
        self, rows: dict[str, np.ndarray], n: int
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        arrays = {name: np.repeat(a[None], n, 0) for name, a in self._arrays().items()}
        rest = np.ones(self.model.n_states, bool)
        for name, column in rows.items():
            base, at = _slot(self.model, name)
            arrays[base].T[at[::-1]] = column
            if base == "weight":
                rest[at] = False
        name, chain = arrays.popitem()
        if name == "transition":
            k = np.arange(self.model.n_states)
            chain[:, k, k] += 1 - chain.sum(2)
        elif rest.any():
            shares = chain[0, rest] + 1e-300
            chain[:, rest] = (1 - chain[:, ~rest].sum(1))[:, None] * (shares / shares.sum())
        if (chain < -1e-9).any() or not np.allclose(chain.sum(-1), 1, rtol=0, atol=1e-6):
            where = "the switches out of a state" if name == "transition" else "the weights"
            raise InputError(f"in some parameter sets, {where} cannot add up within a total of 1")
        return arrays, chain.clip(0)

    def rows(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The swept values of the sets at these positions."""
        on_grid = self.index is None and self.columns
        at = np.unravel_index(positions, self.shape) if on_grid else [positions] * len(self.columns)
        return {name: column[i] for (name, column), i in zip(self.columns.items(), at, strict=True)}

    def arrays(self, positions: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The `values` and `chain` of `Walk.unchecked` with a first axis over these sets."""
        return self._walks(self.rows(positions), len(positions))

    def labelled(
        self, values: np.ndarray, name: str, units: dict[str, str]
    ) -> xr.DataArray | pd.Series:
        """A value for each set, on the grid's axes or the table's index."""
        if self.index is not None:
            return pd.Series(values, self.index, name=name)
        grid = xr.DataArray(values.reshape(self.shape), self.columns, list(self.columns), name)
        for axis in self.columns:
            if unit := units.get(_slot(self.model, axis)[0]):
                grid[axis].attrs["units"] = unit
        return grid

    def settings(self) -> dict[str, Any]:
        """What tells these sets from any others."""
        form = "grid" if self.index is None else "table"
        swept = [form, *self.columns, digest(list(self.columns.values()))]
        return {"model": self.model.to_saved(), "parameters": swept} | law_settings(self.model.law)
