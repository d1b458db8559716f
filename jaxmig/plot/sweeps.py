"""The results of sweeps."""

from typing import Any

import numpy as np
import xarray as xr

from jaxmig.errors import InputError, check_choice
from jaxmig.plot.style import axes, check_type, legend, with_unit
from jaxmig.sweep.recovery import Recovery

_DEPTH = 50  # log-likelihood units that the colours span
_MEASURES = "power", "rmse", "bias", "coverage", "accuracy"


def _edges(centres: np.ndarray) -> tuple[np.ndarray, str]:
    """The edges of the cells along a sorted axis, and the scale on which they are most even."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5]) * (centres[0] or 1), "linear"
    wide = len(centres) > 2 and 0 < 3 * centres[0] < centres[-1]
    ratios: np.ndarray = centres[1:] / centres[:-1] if wide else centres
    if wide and ratios.max() < 1.001 * ratios.min():
        return np.exp(_edges(np.log(centres) - np.log(centres[0]))[0]) * centres[0], "log"
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2, "linear"


def heat_map(
    grid: xr.DataArray, ax: Any = None, *, x: str | None = None, y: str | None = None
) -> Any:
    """A grid from `sweep_likelihood` over two of its axes, at the best value of any others.

    Examples
    --------
    >>> jm.plot.heat_map(jm.sweep_likelihood(tracks, fit.model, grid), x="mu_r_2")
    """
    dims = list(check_type(grid, xr.DataArray, "sweep_likelihood on a grid").dims)
    free = [name for name in dims if name not in (x, y)]
    shown = [free.pop(0) if name is None and free else name for name in (x, y)]
    if len(set(shown) & set(dims)) < 2:
        raise InputError(f"a heat map takes two of the grid's axes, which are {dims}")
    is_sse = grid.name == "sse"
    best = (grid.min(free) if is_sse else grid.max(free)).sortby(shown).transpose(*shown[::-1])
    values = best / best.min() if is_sse else best - best.max()
    ax = axes(ax, *(with_unit(str(name), grid[name].attrs.get("units")) for name in shown))
    style = {"norm": "log", "cmap": "viridis_r"} if is_sse else {"vmin": max(values.min(), -_DEPTH)}
    (across, xscale), (up, yscale) = (_edges(best[name].values) for name in shown)
    mesh = ax.pcolormesh(across, up, values, rasterized=True, **style)
    ax.set(xscale=xscale, yscale=yscale)
    label = "SSE over the lowest" if is_sse else "log-likelihood less the highest"
    ax.figure.colorbar(
        mesh, ax=ax, label=label, extend="min" if values.min() < -_DEPTH else "neither"
    )
    top = values.isel(values.argmin(...) if is_sse else values.argmax(...))
    ax.plot(top[shown[0]], top[shown[1]], "k+", label="best")
    legend(ax)
    return ax


def recovery(
    found: Recovery,
    measure: str,
    parameter: str,
    state: int,
    ax: Any = None,
    *,
    of_set: int | None = None,
) -> Any:
    """A heat map over cells and steps of "power", "rmse", "bias", "coverage" or "accuracy".

    It shows the parameter set numbered `of_set`, by default the last.

    Examples
    --------
    >>> jm.plot.recovery(found, "power", "mu_r", state=2)
    """
    sets = check_type(found, Recovery, "sweep_recovery").runs.sizes["set"]
    of_set = sets if of_set is None else of_set
    check_choice("measure", measure, _MEASURES)
    if measure == "power":
        table = found.power(parameter, state)
    else:
        table = found.summary()
        table = table[(table["parameter"] == parameter) & (table["state"] == state)]
    table = table[table["set"] == of_set].pivot(index="n_tracks", columns="n_steps", values=measure)
    if table.empty:
        raise InputError(f"set {of_set} has no {measure} of {parameter} in state {state}")
    ax = axes(ax, "steps per cell", "cells")
    limits = {"vmin": 0, "vmax": 1} if measure == "power" else {}
    image = ax.imshow(table, origin="lower", aspect="auto", **limits)
    ax.set_xticks(range(table.shape[1]), table.columns)
    ax.set_yticks(range(len(table)), table.index)
    for (row, column), value in np.ndenumerate(table.to_numpy() if max(table.shape) <= 8 else []):
        colour = "black" if image.norm(value) > 0.55 else "white"
        ax.text(column, row, f"{value:.2g}", ha="center", va="center", color=colour)
    what = "" if measure == "accuracy" else f" for {parameter} of state {state}"
    unit = (
        found.runs["units"].sel(parameter=parameter).item() if measure in ("rmse", "bias") else ""
    )
    ax.figure.colorbar(image, ax=ax, label=measure + what + f"\n({unit})" * bool(unit))
    swept = found.runs.sel(set=of_set).coords
    named = [
        f"{name[5:]} = {swept[name].item():.3g}" for name in map(str, swept) if name[:5] == "true_"
    ]
    ax.set_title(
        ", ".join(named[:3]) + ", against the first set" * (measure == "power"), fontsize="medium"
    )
    return ax
