"""Tests that residuals are uniform and independent."""

import math

import numpy as np
import pandas as pd

_LEVEL = 0.01  # for all checks together
_FEWEST = 20
# A misfit under the first number is of no consequence, however many steps make it significant.
# The likelihood allows for a lattice only roughly, so it adds the second per median step of spacing.
_TOLERANCES = {
    "length": (0.02, 0.0),
    "turn": (0.02, 0.0),
    "length_memory": (0.05, 0.0),
    "turn_memory": (0.05, 0.0),
}


def kuiper(values: np.ndarray) -> tuple[float, float]:
    """The largest excess of `values` in any interval over its length, and its p-value.

    Unlike the Kolmogorov-Smirnov distance it sees a wrong spread as well as a wrong centre. The
    p-value is the limiting series, with Stephens's correction for few values.
    """
    n = len(values)
    excess = np.arange(1, n + 1) / n - np.sort(values)
    distance = float(excess.max() - excess.min() + 1 / n)
    scaled = distance * (math.sqrt(n) + 0.155 + 0.24 / math.sqrt(n))
    squares = 2 * (np.arange(1, 30) * scaled) ** 2
    p_value = 1 if scaled < 0.4 else 2 * ((2 * squares - 1) * np.exp(-squares)).sum()
    return distance, min(float(p_value), 1.0)


def _correlation(pairs: np.ndarray) -> tuple[float, float]:
    first, second = pairs - pairs.mean(1, keepdims=True)
    r = float(first @ second) / max(math.sqrt((first @ first) * (second @ second)), 1e-12)
    return r, math.erfc(abs(r) * math.sqrt(len(first) / 2))


def check_table(residuals: pd.DataFrame, follows: np.ndarray, coarseness: float) -> pd.DataFrame:
    """`Residuals.checks`. `coarseness` is the lattice's spacing in median steps, or 0."""
    rows, untested = {}, (np.nan, np.nan)
    for name, column in residuals.items():
        values = column.to_numpy()
        pairs = np.stack([np.roll(values, 1), values])[:, follows]
        values, pairs = values[~np.isnan(values)], pairs[:, ~np.isnan(pairs).any(0)]
        n, n_pairs = len(values), pairs.shape[1]
        rows[name] = n, *(kuiper(values) if n >= _FEWEST else untested)
        rows[f"{name}_memory"] = n_pairs, *(_correlation(pairs) if n_pairs >= _FEWEST else untested)
    index = pd.Index(list(_TOLERANCES), name="check")
    table = pd.DataFrame([rows[name] for name in index], index, ["n", "statistic", "p_value"])
    table.insert(
        2, "tolerance", [base + extra * coarseness for base, extra in _TOLERANCES.values()]
    )
    significant = table["p_value"] < _LEVEL / len(table)
    return table.assign(misfit=significant & (table["statistic"].abs() > table["tolerance"]))
