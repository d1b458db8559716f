"""Tests that residuals are uniform and independent."""

import math

import numpy as np
import pandas as pd

_LEVEL = 0.01  # for all checks together
_FEWEST = 20
# Misfits this small are of no consequence, however many steps make them significant.
_DISTANCE, _CORRELATION = 0.02, 0.05
# The likelihood allows for a lattice only roughly: this much more per median step of spacing.
# Turns need more, because the fit's spread of turns includes the rounding of the shortest steps.
_DISTANCE_ON_LATTICE = {"length": 0.06, "turn": 0.12}
# Rounding one position moves two steps in opposite ways, up to this correlation of turns.
_ANTICORRELATION_ON_LATTICE = 2 / 3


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
    shapes, memories, untested = {}, {}, (np.nan, np.nan)
    for name, column in residuals.items():
        values = column.to_numpy()
        pairs = np.stack([np.roll(values, 1), values])[:, follows]
        values, pairs = values[~np.isnan(values)], pairs[:, ~np.isnan(pairs).any(0)]
        distance, p_value = kuiper(values) if len(values) >= _FEWEST else untested
        tolerance = _DISTANCE + _DISTANCE_ON_LATTICE[str(name)] * coarseness
        shapes[name] = len(values), distance, tolerance, p_value
        r, p_value = _correlation(pairs) if pairs.shape[1] >= _FEWEST else untested
        tolerance = _ANTICORRELATION_ON_LATTICE if coarseness and r < 0 else _CORRELATION
        memories[f"{name}_memory"] = pairs.shape[1], r, tolerance, p_value
    rows, columns = shapes | memories, ["n", "statistic", "tolerance", "p_value"]
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="check"), columns)
    significant = table["p_value"] < _LEVEL / len(table)
    return table.assign(misfit=significant & (table["statistic"].abs() > table["tolerance"]))
