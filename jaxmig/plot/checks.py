"""The data against what the fit expects."""

from typing import Any

import numpy as np
import pandas as pd

from jaxmig.fitting.estimate import Estimate
from jaxmig.plot.style import GREY, INK, axes, legend, with_unit
from jaxmig.selection.envelopes import Envelopes, envelopes
from jaxmig.selection.residuals import Residuals
from jaxmig.selection.residuals import residuals as find_residuals

_RESIDUAL_BINS = 20


def _envelope(ax: Any, table: pd.DataFrame, level: float) -> Any:
    time, label = table["time"], f"{100 * level:g}% envelope"
    ax.fill_between(time, table["lower"], table["upper"], color=GREY, alpha=0.6, lw=0, label=label)
    ax.plot(time, table["expected"], color=INK, lw=1, label="fit")
    ax.plot(time, table["observed"], "o", color=INK, ms=3.5, label="data")
    ax.locator_params(axis="x", steps=[1, 2, 5, 10])
    legend(ax)
    return ax


def msd(fit: Estimate | Envelopes, ax: Any = None) -> Any:
    """The mean squared displacement in its envelope, from a fit or from its `envelopes`.

    Examples
    --------
    >>> jm.plot.msd(fit)
    """
    found = fit if isinstance(fit, Envelopes) else envelopes(fit)
    ax = axes(ax, with_unit("lag", found.time_unit), with_unit("MSD", f"{found.length_unit}²"))
    return _envelope(ax, found.msd, found.level)


def autocorrelation(fit: Estimate | Envelopes, ax: Any = None) -> Any:
    """The direction autocorrelation in its envelope, from a fit or from its `envelopes`.

    Examples
    --------
    >>> jm.plot.autocorrelation(fit)
    """
    found = fit if isinstance(fit, Envelopes) else envelopes(fit)
    ax = axes(ax, with_unit("lag", found.time_unit), "mean cosine between steps")
    return _envelope(ax, found.autocorrelation, found.level)


def residuals(fit: Estimate | Residuals, ax: Any = None) -> Any:
    """Histograms of the pseudo-residuals, which are flat under the true model.

    Examples
    --------
    >>> jm.plot.residuals(fit)
    """
    table = (fit if isinstance(fit, Residuals) else find_residuals(fit)).table
    ax = axes(ax, "pseudo-residual", "density")
    noise = 1.96 * np.sqrt((_RESIDUAL_BINS - 1) / max(1, table["turn"].count()))
    ax.axhspan(1 - noise, 1 + noise, color=GREY, alpha=0.6, lw=0, label="95% of bins by chance")
    for name, line in [("length", "-"), ("turn", ":")]:
        counts, edges = np.histogram(table[name].dropna(), _RESIDUAL_BINS, (0, 1))
        density = counts / max(counts.mean(), 1e-9)
        ax.stairs(density, edges, baseline=None, color=INK, ls=line, lw=1.4, label=name)
    ax.set(xlim=(0, 1), ylim=(0, max(2, ax.get_ylim()[1])))
    legend(ax)
    return ax
