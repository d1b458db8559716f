"""Which columns and lags of a table a fuzzy ARX model reads."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxmig.errors import InputError, check_count
from jaxmig.files.table import numeric_column
from jaxmig.fuzzy.panel import Lags, Panel, Series, as_table, read_panel, terms
from jaxmig.fuzzy.training import MOST_REGRESSORS, Examples


class TrainingData(NamedTuple):
    """A panel, its complete rows, and the origin of each."""

    panel: Panel
    examples: Examples
    origins: np.ndarray


@dataclass(frozen=True)
class Layout:
    """The signals, output first, with their lags; and the table's other columns."""

    signals: tuple[str, ...]
    lags: Lags
    horizon: int
    series: Series
    time: str | None
    weight: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.signals):
            raise InputError(f"output and inputs must be column names, not {list(self.signals)}")
        if len({name.strip().casefold() for name in self.signals}) < len(self.signals):
            raise InputError(
                f"a column is named twice among {', '.join(self.signals)}; "
                "the output's own past is always used, so leave it out of the inputs"
            )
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
        return read_panel(table, self.signals, self.series, self.time)

    def training_data(self, table: Any) -> TrainingData:
        """Read the signals and weights of `table`, and draw its training rows."""
        table = as_table(table)
        panel = self.panel(table)
        weight = None if self.weight is None else numeric_column(table, self.weight)
        return TrainingData(panel, *panel.examples(self.lags, self.horizon, weight))
