"""Signals of many windows laid end to end, and the lagged regressors drawn from them."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from jaxmig.errors import InputError
from jaxmig.files.table import (
    find_column,
    index_as_columns,
    numeric_column,
    read_table,
    row_name,
    split_unit,
)
from jaxmig.fuzzy.blocks import Places
from jaxmig.fuzzy.scaling import check_finite
from jaxmig.fuzzy.training import Examples, positive_weights, thinned

Series = str | Sequence[str] | None
Lags = tuple[int, ...]  # how many past values of each signal, the output first


def as_table(source: Any) -> pd.DataFrame:
    """Return a DataFrame as it is, or read one from a path."""
    if isinstance(source, str | os.PathLike):
        return read_table(source)
    if not isinstance(source, pd.DataFrame):
        raise InputError(
            f"expected a DataFrame or a path, not {type(source).__name__}; "
            "jm.fuzzy.read_windows turns arrays into a table"
        )
    return index_as_columns(source).set_axis(source.index)


def terms(lags: Lags) -> tuple[np.ndarray, np.ndarray]:
    """For each regressor, its signal and how many frames before the origin it lies."""
    return np.repeat(np.arange(len(lags)), lags), np.concatenate([np.arange(n) for n in lags])


def within(lags: Lags, longest: Lags) -> np.ndarray:
    """Which of the regressors of the `longest` lags belong to `lags`."""
    signal, back = terms(longest)
    return back < np.take(lags, signal)


class Panel(NamedTuple):
    """N rows sorted by series and frame. A stretch is a series' run of consecutive frames.

    The origin of a forecast is the position of the last row that it may use.
    """

    values: np.ndarray  # (signals, N), the output first
    keys: pd.DataFrame  # the series and time columns, in the table's order and on its index
    rows: np.ndarray  # where each position is in the table
    cells: np.ndarray
    series: np.ndarray
    frames: np.ndarray
    before: np.ndarray  # rows of the same stretch before this one
    after: np.ndarray

    def origins(self, lags: Lags, ahead: int = 0) -> np.ndarray:
        """Positions with a complete history, and at least `ahead` more rows in their stretch."""
        complete = (self.before >= max(lags) - 1) & (self.after >= ahead)
        positions = np.arange(len(self.rows))
        for values, count in zip(self.values, lags, strict=True):
            last_missing = np.maximum.accumulate(np.where(np.isnan(values), positions, -1))
            complete &= positions - last_missing >= count
        return np.flatnonzero(complete)

    def regressors(self, lags: Lags, origins: np.ndarray) -> np.ndarray:
        """The histories (D, len(origins))."""
        signal, back = terms(lags)
        return self.values[signal[:, None], origins - back[:, None]]

    def places(self, positions: np.ndarray) -> Places:
        """The cell, window and frame of `positions`."""
        return Places(self.cells, self.series, self.frames).take(positions)

    def examples(
        self, lags: Lags, horizon: int, weight: np.ndarray | None = None, most: int | None = None
    ) -> tuple[Examples, np.ndarray]:
        """Training rows, or a sample of at `most` that many, and their origins."""
        origins = self.origins(lags, horizon)
        origins = origins[~np.isnan(self.values[0, origins + horizon])]
        if not len(origins):
            raise InputError(
                f"no window has {max(lags) + horizon} consecutive frames with no value missing; "
                "frames must count up in steps of 1"
            )
        weight = np.ones(len(origins)) if weight is None else weight[self.rows[origins + horizon]]
        kept = np.flatnonzero(positive_weights(weight))
        kept = kept[thinned(len(kept), most or len(kept))]
        origins, weight = origins[kept], weight[kept]
        columns = np.vstack([self.regressors(lags, origins), self.values[0, origins + horizon]])
        if not np.ptp(columns[-1]) and len(origins) > 1:
            raise InputError("the output is constant, so there is nothing to forecast")
        return Examples(columns, weight, self.places(origins).folds()), origins

    def on_table(self, positions: np.ndarray, values: np.ndarray, names: list) -> pd.DataFrame:
        """Put `values` (len(names), len(positions)) on the table's index, with NaN elsewhere."""
        full = np.full((len(names), len(self.rows)), np.nan)
        full[:, self.rows[positions]] = values
        return pd.DataFrame(full.T, self.keys.index, names)


def _series_columns(table: pd.DataFrame, series: Series) -> list:
    if isinstance(series, str) and series == "auto":
        present = {split_unit(label)[0].casefold() for label in table.columns}
        series = [name for name in ("cell", "window") if name in present]
    names = [] if series is None else series if is_list_like(series) else [series]
    return [find_column(table, name) for name in names]


def _natural(label: Any) -> list[Any]:
    """A key that puts w2 before w10, and so keeps neighbouring windows together."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(label)))]


def _codes(table: pd.DataFrame, labels: list) -> np.ndarray:
    """Number the distinct rows of the columns `labels`, in sorted order."""
    codes = np.zeros(len(table), int)
    for label in labels:
        part, distinct = pd.factorize(table[label], sort=True)
        if (part < 0).any():
            raise InputError(f"{row_name(table, int(part.argmin()))}: {label} is empty")
        if distinct.inferred_type == "string":
            order = sorted(range(len(distinct)), key=lambda i: _natural(distinct[i]))
            part = np.argsort(order)[part]
        codes = pd.factorize(codes * len(distinct) + part, sort=True)[0]
    return codes


def _cell_columns(labels: list) -> list:
    """The series columns without the window's: the one so named, or else the last."""
    names = [split_unit(label)[0].casefold() for label in labels]
    if "window" in names:
        return [label for label, name in zip(labels, names, strict=True) if name != "window"]
    return labels if names[-1:] == ["cell"] else labels[:-1]


def read_panel(source: Any, signals: Sequence[str], series: Series, time: str | None) -> Panel:
    """Sort the `signals` of a long table into a panel."""
    table = as_table(source)
    if not len(table):
        raise InputError("the table has no rows")
    values = np.reshape([numeric_column(table, name) for name in signals], (-1, len(table)))
    for name, column in zip(signals, values, strict=True):
        check_finite(f"column {name!r}", column)
    labels = _series_columns(table, series)
    keys, codes = table[labels].copy(), _codes(table, labels)

    if time is None:
        frames, label = pd.Series(codes).groupby(codes).cumcount().to_numpy(), "frame"
    else:
        try:
            label = find_column(table, time)
        except InputError as error:
            raise InputError(
                f"{error}. If rows are in order, use time=None (--time none)"
            ) from None
        frames = numeric_column(table, label)
        whole = (np.abs(frames) < 2**53) & (frames == np.round(frames))
        if not whole.all():
            row = int(whole.argmin())
            raise InputError(
                f"{row_name(table, row)}: {label} is {frames[row]}, not a whole frame number"
            )
        frames = frames.astype(int)
    if label in labels:
        raise InputError(f"column {label!r} cannot be both the series and the time")
    keys[label] = frames

    rows = np.lexsort([frames, codes])
    codes, frames = codes[rows], frames[rows]
    step = np.where(np.diff(codes) == 0, np.diff(frames), -1)
    if (step == 0).any():
        twice = keys.iloc[rows[(step == 0).argmax()]]
        raise InputError(
            f"{', '.join(f'{name} {value}' for name, value in twice.items())} appears twice; "
            "name in series every column that tells windows apart"
        )
    starts = np.flatnonzero(np.r_[True, step != 1])
    lengths = np.diff(starts, append=len(rows))
    before = np.arange(len(rows)) - np.repeat(starts, lengths)
    after = np.repeat(lengths, lengths) - 1 - before
    cells = _codes(table, _cell_columns(labels))[rows]
    return Panel(values.take(rows, axis=1), keys, rows, cells, codes, frames, before, after)
