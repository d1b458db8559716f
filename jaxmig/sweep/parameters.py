"""Many walks that differ from one walk in named parameters: a grid of them, or a table."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxmig.errors import InputError
from jaxmig.fitting.estimate import Estimate
from jaxmig.sweep.store import digest, law_settings
from jaxmig.walk.arrays import Values
from jaxmig.walk.model import Walk, check_walk
from jaxmig.walk.parameters import Parameter, Shares

MOST_SETS = 10**7
_BLOCK = 2**16


def check_limit(n: int, what: str, most: int) -> None:
    """Refuse a sweep of more than `most` items, before anything of its size is made."""
    if n > most:
        raise InputError(
            f"the sweep has {n:,} {what}; the most is {most:,}, so coarsen or split it"
        )


def _slot(model: Walk, name: object) -> tuple[str, tuple]:
    """The quantity that a name such as mu_r_2, speed_1 or transition_1_2 sets, and where in it."""
    n, markov = model.n_states, "transition" in model.parameters
    own = [block for block in model.kind.blocks if isinstance(block, Parameter)]
    if name in [p.name for p in own]:
        return str(name), (...,)
    base, numbers = re.fullmatch(r"(.*?)((?:_\d+)*)", str(name), re.DOTALL).groups()  # type: ignore[union-attr]
    at = tuple(int(number) - 1 for number in numbers.split("_")[1:])
    of_state = [*(p.name for p in own if not p.shared), "speed"]
    if n > 1 and markov:
        of_state += ["weight", "dwell_time"]
    elif n > 1 and "weight" in model.parameters:
        of_state += ["weight"]
    if all(0 <= k < n for k in at):
        if base in of_state and len(at) == 1:
            return base, at
        if base == "transition" and markov and len(set(at)) == len(at) == 2:
            return base, at
    names = [f"{each}_K" for each in of_state] + ["transition_J_K (J ≠ K)"] * (markov and n > 1)
    names += [p.name for p in own if p.shared]
    raise InputError(
        f"cannot sweep {name!r}; this model has {', '.join(names)}, for states 1 to {n}"
    )


def _column(name: str, values: Any) -> np.ndarray:
    try:
        column = np.array(values, float, ndmin=1)
    except TypeError, ValueError:
        raise InputError(f"the values of {name} must be numbers") from None
    if column.ndim > 1 or not column.size or not np.isfinite(column).all():
        raise InputError(f"the values of {name} must be a list of finite numbers")
    return column


@dataclass(frozen=True)
class ParameterSets:
    """Sets are counted in the row order of a table, or with a grid's last axis fastest."""

    model: Walk
    columns: dict[str, np.ndarray]
    index: pd.Index | None  # of a table
    frame_interval: float  # the time unit of swept speeds and dwell times

    @classmethod
    def of(cls, model: Walk | Estimate, parameters: Any) -> ParameterSets:
        """Check a mapping of names to the axes of a grid, or a DataFrame with a row per set."""
        interval = model.tracks.frame_interval if isinstance(model, Estimate) else 1.0
        walk = model.model if isinstance(model, Estimate) else check_walk(model)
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
        sets = cls(walk, columns, parameters.index if is_table else None, interval)
        sets._check_values()
        return sets

    def _check_values(self) -> None:
        own = {p.name: p for p in self.model.kind.blocks if isinstance(p, Parameter)}
        may_be_zero = {p.name for p in own.values() if p.offset} - {"cell_sd"}
        taken = {name: np.zeros(np.shape(array)) for name, array in self.model.parameters.items()}
        for name, column in self.columns.items():
            base, at = _slot(self.model, name)
            if base == "speed" and (self.model.law.memory or "cell_sd" in self.columns):
                raise InputError(f"{name} depends on more than its state's lengths; sweep those")
            if (column < (own[base].least if base in own else 0)).any():
                raise InputError(f"the values of {name} must be finite numbers, none negative")
            if base not in may_be_zero and not column.all():
                raise InputError(f"the values of {name} must be positive")
            if base == "weight" and base not in taken and (column >= 1).any():
                raise InputError(f"the values of {name} must be under 1")
            for array, where in self._changed(base, at):
                if taken[array][where].any():
                    raise InputError(f"{name} sets a parameter that another name sets too")
                taken[array][where] = 1
        if not len(self):
            raise InputError("the table of parameters has no rows")
        if self.index is None:
            # A row of the chain is fullest at the ends of the axes that set it.
            for end in (np.max, np.min):
                self._walks({name: end(axis)[None] for name, axis in self.columns.items()}, 1)
        else:
            for first in range(0, len(self), _BLOCK):
                self.arrays(np.arange(first, min(first + _BLOCK, len(self))))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.columns.values())) if self.index is None else (len(self.index),)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def _changed(self, base: str, at: tuple) -> list[tuple[str, Any]]:
        """The parts of the walk's parameters that setting a quantity changes."""
        if base in self.model.parameters:
            return [(base, at)]
        if base == "speed":
            return [(p.name, at) for p in self.model.law.parameters if p.is_length and p.axes]
        # A Markov weight depends on the whole chain.
        return [("transition", at if base == "dwell_time" else ...)]

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self.model.summary(self.frame_interval)

    def _walks(self, rows: Values, n: int, mean_factor: np.ndarray | float = 1.0) -> Values:
        """`mean_factor` is by how much the cells' mean speed is to exceed that in `model`."""
        arrays = {name: np.repeat(a[None], n, 0) for name, a in self.model.parameters.items()}
        rest = np.ones(self.model.n_states, bool)
        more = np.broadcast_to(mean_factor, rest.shape)
        for name, column in rows.items():
            base, at = _slot(self.model, name)
            if base in arrays:
                arrays[base].T[at[::-1]] = column
                if base == "weight":
                    rest[at] = False
                continue
            now = self._summary[base].iloc[at[0]]
            if base == "speed":
                for array, _ in self._changed(base, at):
                    arrays[array][:, at[0]] *= column / now / more[at[0]]
            else:  # longer stays raise a state's odds by as much, and change no other ratio
                longer = column / now * ((1 - now) / (1 - column) if base == "weight" else 1)
                arrays["transition"][:, at[0]] /= longer[:, None]
        for block in self.model.kind.blocks:
            if isinstance(block, Shares):
                arrays[block.name] = self._completed(block.name, arrays[block.name], rest)
        return arrays

    def _completed(self, name: str, chain: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Make shares sum to 1 again, through the stays or the `rest` of the weights."""
        if name == "transition":
            k = np.arange(self.model.n_states)
            chain[:, k, k] += 1 - chain.sum(2)
        elif rest.any():
            shares = chain[0, rest] + 1e-300
            chain[:, rest] = (1 - chain[:, ~rest].sum(1))[:, None] * (shares / shares.sum())
        if (chain < -1e-9).any() or not np.allclose(chain.sum(-1), 1, rtol=0, atol=1e-6):
            where = "the switches out of a state" if name == "transition" else "the weights"
            raise InputError(f"in some parameter sets, {where} cannot add up within a total of 1")
        return chain.clip(0)

    def rows(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The swept values of the sets at these positions."""
        on_grid = self.index is None and self.columns
        at = np.unravel_index(positions, self.shape) if on_grid else [positions] * len(self.columns)
        return {name: column[i] for (name, column), i in zip(self.columns.items(), at, strict=True)}

    def arrays(self, positions: np.ndarray, cell_sd: float | None = None) -> Values:
        """The walks' parameters, with a first axis over these sets.

        With a `cell_sd`, they are those of walks whose cells differ by that much.
        """
        rows, n = self.rows(positions), len(positions)
        if cell_sd is None:
            return self._walks(rows, n)
        if "cell_sd" in rows:
            raise InputError("a recovery takes one cell_sd; run a sweep for each value")
        own = self.model.step_weighting * np.exp(self.model.cell_sd**2 / 2)
        return self._walks(rows, n, np.exp(cell_sd**2 / 2) / own) | {"cell_sd": np.full(n, cell_sd)}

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
        if any(_slot(self.model, name)[0] in ("speed", "dwell_time") for name in self.columns):
            swept.append(str(self.frame_interval))
        return {"model": self.model.to_saved(), "parameters": swept} | law_settings(self.model.law)
