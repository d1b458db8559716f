"""The table that every method of making intervals returns, and how it is shown."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxmig.inference.intervals.scales import natural

if TYPE_CHECKING:
    from jaxmig.inference.estimate import Estimate


def in_units(fit: "Estimate", values: np.ndarray) -> np.ndarray:
    """`natural` values (..., quantity, state) in the units of the fit's tracks."""
    space, box = fit.problem.space, fit.problem.box
    return natural(space, values, box, fit.observation.scale, fit.tracks.frame_interval)


def unit_text(unit: str, n_units: int | str) -> str:
    """Say what was taken to be independent."""
    if unit == "step":
        return "cells are taken to be alike, so the unit is the step"
    if unit == "stretch":
        return (
            f"the unit is the stretch of track (n = {n_units}), so they hold for these cells only"
        )
    return f"the unit is the {unit} (n = {n_units})"


def interval_table(
    fit: "Estimate",
    lower: np.ndarray,
    upper: np.ndarray,
    method: str,
    level: float,
    unit: str,
    n_units: int,
    warnings: list[str],
) -> pd.DataFrame:
    """A row per quantity and state, from limits (quantity, state) on the scales of `scales`."""
    summary = fit.summary()
    estimate = summary.to_numpy().T.ravel()
    table = pd.MultiIndex.from_product([summary.columns, summary.index]).to_frame(
        index=False, name=["parameter", "state"]
    )
    table["estimate"] = estimate
    table["lower"] = np.minimum(in_units(fit, lower).ravel(), estimate)
    table["upper"] = np.maximum(in_units(fit, upper).ravel(), estimate)
    table.attrs = {"method": method, "level": level, "unit": unit, "n_units": n_units}
    table.attrs |= {"units": fit.units, "warnings": warnings}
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


def fit_text(fit: "Estimate", table: pd.DataFrame) -> str:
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
