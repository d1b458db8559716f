"""Set data aside for validation."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.fuzzy.folds import N_FOLDS
from jaxmig.fuzzy.panel import Series, as_table, read_panel


def hold_out(
    table: Any, share: float = 0.2, series: Series = "auto", time: str | None = "frame"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a table into training and test rows, with `share` for the test.

    The test takes the last windows whole or, of fewer than five, the last frames.

    Examples
    --------
    >>> train, test = jm.fuzzy.hold_out(table, 0.2)
    """
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"the share held out must lie between 0 and 1, not {share!r}")
    table = as_table(table)
    panel = read_panel(table, [], series, time)
    labels = panel.series if panel.series[-1] + 1 >= N_FOLDS else panel.frames
    distinct = np.unique(labels)
    test = np.zeros(len(table), bool)
    test[panel.rows] = labels >= distinct[-max(1, round(share * len(distinct)))]
    return table[~test], table[test]
