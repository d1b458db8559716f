"""The fuzzy model against data. Values are in the units of the table's columns."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from jaxmig.errors import InputError, check_choice
from jaxmig.fuzzy.arx import FuzzyARX
from jaxmig.fuzzy.rules import log_membership
from jaxmig.plot.style import (
    GREY,
    INK,
    axes,
    check_type,
    legend,
    panels,
    plain,
    state_colour,
    state_patches,
    thinned,
)

MOST_PANELS = 12
_MOST_POINTS = 5000
_MOST_PIXELS = 1500
_FUZZY, _LINEAR = state_colour(6), state_colour(5)


def _compared(model: FuzzyARX, table: Any, steps: int | str) -> pd.DataFrame:
    found = check_type(model, FuzzyARX, "FuzzyARX.fit").compare(table, steps)
    if found[["measured", "fuzzy"]].dropna().empty:
        raise InputError("no row of the table has the history that a forecast needs")
    return found


def _keys(found: pd.DataFrame, first_value: str) -> tuple[np.ndarray, pd.Series]:
    """Each row's window, counted from 0 in sorted order, and its time."""
    *series, time = found.columns[: found.columns.get_loc(first_value)]
    window = found.groupby(series).ngroup().to_numpy() if series else np.zeros(len(found), int)
    return window, found[time]


def _errors(model: FuzzyARX, table: Any, steps: int | str) -> pd.DataFrame:
    found = _compared(model, table, steps).dropna(subset=["measured", "fuzzy"])
    return (
        found[["fuzzy", "linear"]].rsub(found["measured"], axis=0).assign(forecast=found["fuzzy"])
    )


def _error_label(model: FuzzyARX) -> str:
    return f"measured − forecast {plain(model.output)}"


def _densities(ax: Any, values: pd.DataFrame, edges: np.ndarray, colours: dict[str, str]) -> None:
    for name, colour in colours.items():
        density = np.histogram(values[name], edges)[0] / (len(values) * (edges[1] - edges[0]))
        ax.stairs(density, edges, color=colour, lw=1.4, label=name)
    legend(ax)


def forecast(
    model: FuzzyARX, table: Any, steps: int | str = 1, ax: Any = None, *, window: int = 1
) -> Any:
    """One window's measurements, the forecast with its 90% interval, and linear ARX's.

    `window` counts the table's windows from 1, in sorted order.

    Examples
    --------
    >>> jm.plot.forecast(model, test, steps=3)
    """
    found, bounds = _compared(model, table, steps), model.predict_interval(table, steps)
    windows, time = _keys(found, "measured")
    check_choice("window", window, range(1, windows.max() + 2))
    rows = np.flatnonzero(windows == window - 1)
    rows = rows[np.argsort(time.to_numpy()[rows])][:_MOST_POINTS]
    found, bounds, time = found.iloc[rows], bounds.iloc[rows], time.iloc[rows]
    ax = axes(ax, plain(time.name), plain(model.output))
    ax.plot(time, found["measured"], ".", color=INK, ms=3, label="measured", zorder=3)
    ax.plot(time, found["fuzzy"], color=_FUZZY, lw=1.1, label="fuzzy", zorder=2.5)
    band = {"color": _FUZZY, "alpha": 0.2, "lw": 0, "label": "90% interval"}
    ax.fill_between(time, bounds["lower"], bounds["upper"], **band)
    ax.plot(time, found["linear"], color=_LINEAR, lw=0.9, label="linear")
    legend(ax)
    return ax


def forecast_errors(model: FuzzyARX, table: Any, steps: int | str = 1, ax: Any = None) -> Any:
    """The residuals against the forecast. A trend or a funnel is what the rules have missed.

    Examples
    --------
    >>> jm.plot.forecast_errors(model, test)
    """
    errors = _errors(model, table, steps)
    errors = errors.iloc[thinned(len(errors), _MOST_POINTS)]
    ax = axes(ax, f"forecast {plain(model.output)}", _error_label(model))
    ax.plot(errors["forecast"], errors["fuzzy"], ".", color=_FUZZY, ms=3, mew=0, alpha=0.5)
    ax.axhline(0, color=INK, lw=0.8)
    return ax


def qq(model: FuzzyARX, table: Any, steps: int | str = 1, ax: Any = None) -> Any:
    """The quantiles of the residuals against those of a normal law with their mean and SD.

    Examples
    --------
    >>> jm.plot.qq(model, test)
    """
    errors = np.sort(_errors(model, table, steps)["fuzzy"])
    rank = thinned(len(errors), _MOST_POINTS)
    normal = ndtri((rank + 0.5) / len(errors))
    ax = axes(ax, "normal quantile (SD)", _error_label(model))
    ax.plot(normal, errors.mean() + errors.std() * normal, color=INK, lw=0.8)
    ax.plot(normal, errors[rank], ".", color=_FUZZY, ms=3)
    return ax


def error_density(model: FuzzyARX, table: Any, steps: int | str = 1, ax: Any = None) -> Any:
    """Histograms of the residuals of the fuzzy model and of linear ARX.

    Examples
    --------
    >>> jm.plot.error_density(model, test)
    """
    errors = _errors(model, table, steps)[["fuzzy", "linear"]]
    reach = np.nanquantile(errors.abs(), 0.995) or 1
    ax = axes(ax, _error_label(model), "density")
    _densities(ax, errors, np.linspace(-reach, reach, 42), {"linear": _LINEAR, "fuzzy": _FUZZY})
    return ax


def errors_over_time(model: FuzzyARX, table: Any, steps: int | str = 1, ax: Any = None) -> Any:
    """The residuals against time, with each frame's mean. A drift or a burst is a miss.

    Examples
    --------
    >>> jm.plot.errors_over_time(model, test)
    """
    found = _compared(model, table, steps).dropna(subset=["measured", "fuzzy"])
    time, errors = _keys(found, "measured")[1], found["measured"] - found["fuzzy"]
    shown, means = thinned(len(errors), _MOST_POINTS), errors.groupby(time.to_numpy()).mean()
    ax = axes(ax, plain(time.name), _error_label(model))
    dots = {"color": _FUZZY, "ms": 3, "mew": 0, "alpha": 0.4, "label": "a window"}
    ax.plot(time.iloc[shown], errors.iloc[shown], ".", **dots)
    ax.plot(means.index, means, color=INK, lw=1.1, label="mean of the frame")
    ax.axhline(0, color=GREY, lw=0.8, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax)
    return ax


def forecast_qq(model: FuzzyARX, table: Any, steps: int | str = 1, ax: Any = None) -> Any:
    """The quantiles of the forecasts against those of the measurements.

    Forecasts lack the noise, so even a true model's points lie on a flatter line.

    Examples
    --------
    >>> jm.plot.forecast_qq(model, test)
    """
    pairs = np.sort(_compared(model, table, steps)[["measured", "fuzzy"]].dropna(), axis=0)
    measured, forecasts = pairs[thinned(len(pairs), _MOST_POINTS)].T
    ax = axes(ax, f"measured {plain(model.output)}", f"forecast {plain(model.output)}")
    ax.plot(measured[[0, -1]], measured[[0, -1]], color=INK, lw=0.8)
    ax.plot(measured, forecasts, ".", color=_FUZZY, ms=3)
    return ax


def forecast_density(model: FuzzyARX, table: Any, steps: int | str = 1, ax: Any = None) -> Any:
    """Histograms of the measurements and of their forecasts.

    Examples
    --------
    >>> jm.plot.forecast_density(model, test)
    """
    pairs = _compared(model, table, steps)[["measured", "fuzzy"]].dropna()
    span = np.quantile(pairs, [0.002, 0.998])
    ax = axes(ax, plain(model.output), "density")
    _densities(ax, pairs, np.histogram_bin_edges(span, 41), {"measured": INK, "fuzzy": _FUZZY})
    return ax


def lead_lag(found: pd.DataFrame, ax: Any = None) -> Any:
    """Each input's correlation with the output by lag, within its interval.

    Examples
    --------
    >>> jm.plot.lead_lag(jm.fuzzy.lead_lag(table, "velocity", ["rac"]))
    """
    needed = {"input", "lag", "correlation", "lower", "upper"}
    if not needed <= set(check_type(found, pd.DataFrame, "fuzzy.lead_lag")):
        raise InputError("this plot takes the result of fuzzy.lead_lag, not another table")
    ax = axes(ax, "← the input follows      lag (frames)      the input leads →", "correlation")
    lines = []
    for number, (name, rows) in enumerate(found.groupby("input", sort=False), 1):
        colour = state_colour(number)
        lines += ax.plot(rows["lag"], rows["correlation"], ".-", color=colour, label=plain(name))
        ax.fill_between(rows["lag"], rows["lower"], rows["upper"], color=colour, alpha=0.2, lw=0)
    ax.axhline(0, color=INK, lw=0.8)
    ax.axvline(0, color=GREY, lw=0.8, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, lines)
    return ax


def memberships(model: FuzzyARX, fig: Any = None) -> Any:
    """Each rule's membership over each regressor, for the first twelve regressors.

    Examples
    --------
    >>> jm.plot.memberships(model)
    """
    terms = check_type(model, FuzzyARX, "FuzzyARX.fit").rule_table()["term"].unique()
    rules = model.rules_
    fig, all_axes = panels(fig, min(rules.centres.shape[1], MOST_PANELS), 3)
    for ax, term, centres, widths in zip(
        all_axes, terms, rules.centres.T, rules.widths.T, strict=False
    ):
        reach = 3 * np.median(widths[np.isfinite(widths)]) if np.isfinite(widths).any() else 1
        x = np.linspace(centres.min() - reach, centres.max() + reach, 200)
        heights = np.exp(log_membership((x - centres[:, None]) / widths[:, None], rules.membership))
        for rule, height in enumerate(heights, 1):
            ax.plot(x, height, color=state_colour(rule), lw=1.2)
        axes(ax, plain(term)).locator_params(nbins=4)
    fig.supylabel("membership", fontsize="medium")
    if len(rules.centres) <= 10:  # beyond that the colours repeat
        handles = state_patches(range(1, len(rules.centres) + 1), "rule")
        fig.legend(handles=handles, loc="outside upper center", ncols=7, frameon=False)
    return fig


def kymograph(model: FuzzyARX, table: Any, show: str = "measured", ax: Any = None) -> Any:
    """Windows against time, coloured by the "measured" or "forecast" output, or the active "rule".

    Examples
    --------
    >>> jm.plot.kymograph(model, table, "rule")
    """
    check_choice("show", show, ("measured", "forecast", "rule"))
    found = _compared(model, table, 1)
    window, time = _keys(found, "measured")
    values = (
        model.activations(table)["rule"]
        if show == "rule"
        else found[show.replace("forecast", "fuzzy")]
    )
    first, known = time.min(), (window >= 0) & time.notna().to_numpy()
    at = np.array([window, time - first])[:, known].astype(int)
    every = at.max(1) // _MOST_PIXELS + 1
    image = np.full(at.max(1) // every + 1, np.nan)
    image[*(at // every[:, None])] = values.to_numpy(float, na_value=np.nan)[known]
    n_rules = len(model.rules_.centres)
    style: dict[str, Any]
    if show == "rule":
        colours = ListedColormap([state_colour(k + 1) for k in range(n_rules)])
        style = {
            "cmap": colours if n_rules <= 10 else "viridis",
            "vmin": 0.5,
            "vmax": n_rules + 0.5,
        }
    else:
        style = {
            "cmap": "RdBu_r",
            "norm": CenteredNorm(0, np.nanquantile(np.abs(image), 0.99) or 1),
        }
    ax = axes(ax, plain(time.name), "window, in order")
    extent = first - 0.5, time.max() + 0.5, 0.5, window.max() + 1.5
    drawn = ax.imshow(
        image, aspect="auto", origin="lower", interpolation="nearest", extent=extent, **style
    )
    ax.set_facecolor(GREY)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label = "strongest rule" if show == "rule" else f"{show} {plain(model.output)}"
    ax.figure.colorbar(
        drawn, ax=ax, label=label, ticks=MaxNLocator(integer=show == "rule", min_n_ticks=1)
    )
    return ax
