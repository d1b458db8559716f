"""Set data aside for validation."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_choice
from jaxmig.fuzzy.panel import Series, as_table, read_panel


def hold_out(
    table: Any,
    share: float = 0.2,
    series: Series = "auto",
    time: str | None = "frame",
    *,
    by: str = "auto",
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a table into training and test rows, with `share` for the test.

    Parameters
    ----------
    by
        ``"cell"`` holds out the last cells whole, and ``"frame"`` the last frames of each cell.
        ``"auto"`` takes cells where there are several. ``"window"`` holds out the last windows;
        they share their moments with the training windows, which flatters every score.

    Examples
    --------
    >>> train, test = jm.fuzzy.hold_out(table, 0.2)
    """
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"the share held out must lie between 0 and 1, not {share!r}")
    check_choice("by", by, ("auto", "cell", "frame", "window"))
    table = as_table(table)
    panel = read_panel(table, [], series, time)
    by = by if by != "auto" else "cell" if panel.cells.any() else "frame"
    labels = {"cell": panel.cells, "frame": panel.frames, "window": panel.series}[by]
    groups = panel.cells if by == "frame" else np.zeros(len(labels), int)
    test = np.zeros(len(table), bool)
    for group in np.unique(groups):
        distinct = np.unique(labels[groups == group])
        n_held = min(max(1, round(share * len(distinct))), len(distinct) - 1)
        if n_held:
            test[panel.rows] |= (groups == group) & (labels >= distinct[-n_held])
    if not test.any():
        raise InputError(f"the table has only one {by}, so none can be held out")
    return table[~test], table[test]
