"""Profiles, the choice of the number of states, and conditions."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from jaxmig.comparison.compare import Comparison
from jaxmig.plot.style import (
    GREY,
    INK,
    axes,
    check_type,
    dots,
    legend,
    panels,
    plain,
    state_colour,
    with_unit,
)
from jaxmig.selection.states import Selection
from jaxmig.uncertainty.profile import Profile

COMPARED = "weight", "speed", "persistence"


def profiles(profile: Profile, fig: Any = None) -> Any:
    """A panel for each quantity and state. The interval is where the curve is under the dashes.

    Examples
    --------
    >>> jm.plot.profiles(jm.profile(fit))
    """
    curves = check_type(profile, Profile, "profile").curves.groupby(
        ["parameter", "state"], sort=False
    )
    fig, all_axes = panels(fig, len(curves), 4)
    for ax, ((name, state), curve) in zip(all_axes, curves, strict=True):
        axes(ax, f"{with_unit(name, profile.fit.units.get(name))}, state {state}")
        threshold, best = curve["threshold"].iloc[0], profile.best_loss
        ax.plot(curve["value"], curve["loss"], ".-", ms=3, color=state_colour(state))
        ax.axhline(threshold, color=INK, ls="--", lw=0.8)
        low, span = min(threshold, best), abs(threshold - best)
        ax.set_ylim(low - 0.1 * span, low + 2.2 * span)
        ax.locator_params(nbins=4)
        # An open interval's curve runs far beyond the part that bends.
        bend = 2 * curve["value"][curve["loss"] < low + 0.2 * span].quantile(0.25)
        if curve["value"].max() > 20 * bend > 0:
            ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(bend)))
            ax.xaxis.get_major_locator().set_params(numticks=5)
            ax.set_xlim(left=0)
    fig.supylabel(profile.loss_name, fontsize="medium")
    return fig


def selection(found: Selection, ax: Any = None) -> Any:
    """The held-out score of each number of states, with its standard error against the best.

    Examples
    --------
    >>> jm.plot.selection(jm.select_states(tracks))
    """
    table = check_type(found, Selection, "select_states").table
    ax = axes(ax, "number of states", "held-out log-likelihood per step,\nless the best")
    ax.axhline(0, color=GREY, lw=1)
    ax.errorbar(
        table.index, table["difference"], table["standard_error"], fmt="o-", color=INK, ms=4
    )
    chosen = found.n_states, table.loc[found.n_states, "difference"]
    ax.plot(*chosen, "o", ms=13, mfc="none", color=INK, label="chosen")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    legend(ax)
    return ax


def comparison(found: Comparison, fig: Any = None) -> Any:
    """Occupancy, speed and persistence of each state: a dot for each cell, and each estimate.

    Examples
    --------
    >>> jm.plot.comparison(jm.compare({"control": a, "knockdown": b}))
    """
    names, pooled = list(check_type(found, Comparison, "compare").fits), found.pooled
    fig, all_axes = panels(fig, len(COMPARED) * pooled.model.n_states, len(COMPARED))
    estimates = found.estimates.set_index(["parameter", "state", "condition"])
    labels = [plain(name) for name in names]
    tilted = len(labels) * max(map(len, labels)) > 24
    for i, ax in enumerate(all_axes):
        state, name = i // len(COMPARED) + 1, COMPARED[i % len(COMPARED)]
        axes(ax, y=with_unit(name, pooled.units.get(name))).set_title(
            f"state {state}", fontsize="medium"
        )
        for x, condition in enumerate(names):
            own = (found.cells["state"] == state) & (found.cells["condition"] == condition)
            dots(ax, x, found.cells.loc[own, name], state_colour(state))
            estimate, *ends = estimates.loc[name, state, condition][["estimate", "lower", "upper"]]
            ax.plot(x, estimate, "_", color=INK, ms=14, mew=2)
            ax.plot([x, x], np.nan_to_num(ends, posinf=ax.get_ylim()[1]), color=INK)
        ax.set_xlim(-0.6, len(names) - 0.4)
        ax.set_xticks(
            range(len(names)), labels, **({"rotation": 25, "ha": "right"} if tilted else {})
        )
    return fig
