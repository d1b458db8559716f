"""The table that every method of making intervals returns, and how it is shown."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.fitting.estimate import Estimate
from jaxmig.fitting.space import Box


class Method(NamedTuple):
    """How intervals were made."""

    method: str
    unit: str
    n_units: int
    warnings: list[str]


def unit_text(unit: str, n_units: int | str) -> str:
    """Say what was taken to be independent."""
    if unit == "step":
        return "the model is taken to be true, so the unit is the step"
    if unit == "stretch":
        return (
            f"the unit is the stretch of track (n = {n_units}), so they hold for these cells only"
        )
    return f"the unit is the {unit} (n = {n_units})"


def interval_table(fit: Estimate, limits: Box, level: float, method: Method) -> pd.DataFrame:
    """A row per quantity and state, from `limits` (quantity, state) on the fit's scales."""
    summary = fit.summary()
    estimate = summary.to_numpy().T.ravel()
    table = pd.MultiIndex.from_product([summary.columns, summary.index]).to_frame(
        index=False, name=["parameter", "state"]
    )
    table["estimate"] = estimate
    table["lower"] = np.minimum(fit.scales.natural(limits.lower).ravel(), estimate)
    table["upper"] = np.maximum(fit.scales.natural(limits.upper).ravel(), estimate)
    table.attrs = method._asdict() | {"level": level, "units": fit.units}
    return table


def caption(table: pd.DataFrame) -> str:
    """One line on how the intervals were made."""
    how = table.attrs
    return f"{100 * how['level']:g}% {how['method']} intervals; " + unit_text(
        how["unit"], how["n_units"]
    )


def with_units(names: pd.Series, units: dict[str, str]) -> pd.Series:
    """Each quantity's name with its unit, if it has one."""
    return names.map(lambda name: f"{name} ({units[name]})" if name in units else name)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Text with a row per quantity and a column per state."""
    text = [
        f"{estimate:.4g} " + ("[empty]" if np.isnan(lower) else f"[{lower:.4g}, {upper:.4g}]")
        for estimate, lower, upper in table[["estimate", "lower", "upper"]].to_numpy()
    ]
    names, states = with_units(table["parameter"], table.attrs["units"]), table["state"].unique()
    columns = [f"state {k}" for k in states]
    return pd.DataFrame(np.reshape(text, (-1, len(states))), names.unique(), columns)


def fit_text(fit: Estimate, table: pd.DataFrame) -> str:
    """The printed fit, with its intervals."""
    lines = [fit.header, caption(table), "", readable(table).to_string(), ""]
    return "\n".join([*lines, *fit.warnings, *table.attrs["warnings"]]).rstrip()


def by_state(table: pd.DataFrame) -> pd.DataFrame:
    """The limits beside a summary: a row per state, and columns such as speed_lower."""
    limits = {
        f"{name}_{end}": rows.set_index("state")[end]
        for name, rows in table.groupby("parameter", sort=False)
        for end in ("lower", "upper")
    }
    how = {f"interval_{name}": table.attrs[name] for name in ("method", "level", "unit")}
    return pd.DataFrame(limits | how)
