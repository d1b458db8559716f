"""Which columns and lags of a table a fuzzy ARX model reads."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count
from jaxmig.files.table import find_column, numeric_column
from jaxmig.fuzzy.panel import Lags, Panel, Series, as_table, read_panel, terms
from jaxmig.fuzzy.training import MOST_REGRESSORS, Examples

# In the `attrs` of a table from `read_windows`: by signal, the cells where it moved a frame later.
MOVED = "moved"


class TrainingData(NamedTuple):
    """A panel, and each row's weight in the order of its table."""

    panel: Panel
    weight: np.ndarray | None


def check_signals(signals: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names of the output and the inputs, if they are distinct text."""
    if not all(isinstance(name, str) for name in signals):
        raise InputError(f"output and inputs must be column names, not {list(signals)}")
    if len({name.strip().casefold() for name in signals}) < len(signals):
        raise InputError(
            f"a column is named twice among {', '.join(signals)}; "
            "the output's own past is always used, so leave it out of the inputs"
        )
    return signals


@dataclass(frozen=True)
class Layout:
    """The signals, output first, with their lags; and the table's other columns.

    An `unaligned` model is from format version 1, when `read_windows` moved no signal.
    """

    signals: tuple[str, ...]
    lags: Lags
    horizon: int
    series: Series
    time: str | None
    weight: str | None = None
    unaligned: bool = False

    def __post_init__(self) -> None:
        check_signals(self.signals)
        check_count("horizon", self.horizon, 1, 10**6)
        size = sum(check_count("lags", count) for count in self.lags)
        if size > MOST_REGRESSORS:
            raise InputError(f"{size} lagged values are over the limit of {MOST_REGRESSORS}")

    def names(self) -> list[str]:
        """Name each regressor by its distance from the forecast frame t."""
        pairs = zip(*terms(self.lags), strict=True)
        return [f"{self.signals[signal]}[t-{back + self.horizon}]" for signal, back in pairs]

    def panel(self, table: Any) -> Panel:
        """Read the signals of `table`."""
        table = as_table(table)
        panel = read_panel(table, self.signals, self.series, self.time)
        return _unaligned(panel, table, self.signals) if self.unaligned else panel

    def training_data(self, table: Any) -> TrainingData:
        """Read the signals and weights of `table`."""
        table = as_table(table)
        weight = None if self.weight is None else numeric_column(table, self.weight)
        return TrainingData(self.panel(table), weight)

    def examples(self, data: TrainingData, most: int | None = None) -> tuple[Examples, np.ndarray]:
        """The complete rows of `data`, or at `most` that many, and the origin of each."""
        return data.panel.examples(self.lags, self.horizon, data.weight, most)


def _unaligned(panel: Panel, table: pd.DataFrame, signals: tuple[str, ...]) -> Panel:
    """Put each input back where it lay, relative to the output, before `read_windows` moved any."""
    moved = np.zeros(panel.values.shape, int)
    for row, name in zip(moved, signals, strict=True):
        cells = table.attrs.get(MOVED, {}).get(find_column(table, name), [])
        row[:] = table["cell"].isin(cells).iloc[panel.rows] if "cell" in table else bool(cells)
    offset = moved - moved[0]
    inside = (-panel.before <= offset) & (offset <= panel.after)
    source = np.arange(len(panel.rows)) + offset * inside
    return panel._replace(
        values=np.where(inside, np.take_along_axis(panel.values, source, 1), np.nan)
    )
