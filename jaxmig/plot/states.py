"""Tracks, steps and states under a fit."""

from typing import Any

import jax
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from jaxmig.errors import InputError, check_choice, check_count
from jaxmig.fitting.estimate import Estimate, check_estimate
from jaxmig.fitting.histogram import COMPONENTS, HistogramOptimum
from jaxmig.plot.style import (
    GREY,
    INK,
    axes,
    legend,
    plain,
    state_colour,
    state_patches,
    thinned,
    with_unit,
)
from jaxmig.selection.envelopes import bin_edges
from jaxmig.tracks import Tracks
from jaxmig.tracks.steps import follows
from jaxmig.walk.marginal import component_cdfs

_MOST_STEPS = 40_000
_MOST_COLUMNS = 1500
_NAMED_ROWS = 16
_CURVE_POINTS = 121


def _states(fit: Estimate) -> range:
    return range(1, fit.model.n_states + 1)


def _chosen(data: Tracks, most: int) -> np.ndarray:
    """Positions in `ids` of tracks that have steps, spread over all of them."""
    have_steps = np.unique(data.step_arrays().track)
    return have_steps[thinned(len(have_steps), check_count("max_tracks", most))]


def tracks(
    fit: Estimate | Tracks, ax: Any = None, *, centred: bool = False, max_tracks: int = 200
) -> Any:
    """Each step in the colour of its state. Bare `Tracks` are drawn in one colour.

    `centred` starts every track at the origin. Of more than `max_tracks` tracks, that many are
    shown, and long ones are cut to 40,000 steps in all; the label then says so.

    Examples
    --------
    >>> jm.plot.tracks(fit, centred=True).figure.savefig("tracks.pdf")
    """
    data = fit if isinstance(fit, Tracks) else check_estimate(fit).tracks
    steps, (track, frame, x, y) = data.step_arrays(), data.point_arrays()
    state = np.ones(data.n_steps, int) if isinstance(fit, Tracks) else fit.states().state + 1
    chosen, position = _chosen(data, max_tracks), x + 1j * y
    if centred:
        position = position - position[np.searchsorted(track, track)]
    ends = np.flatnonzero(follows(track, frame))
    early = np.arange(len(ends)) - np.searchsorted(steps.track, steps.track)
    shown = np.isin(steps.track, chosen) & (early < _MOST_STEPS // max(1, len(chosen)))
    part = "" if shown.all() else f"; {shown.sum():,} of {len(shown):,} steps"
    ax = axes(ax, with_unit("x", data.length_unit) + part, with_unit("y", data.length_unit))
    for k in np.unique(state)[::-1]:  # short steps on top
        own = ends[shown & (state == k)]
        line = np.stack([position[own - 1], position[own], np.full(len(own), np.nan)], 1).ravel()
        ax.plot(line.real, line.imag, color=state_colour(k), lw=1.1 if shown.sum() < 5000 else 0.6)
    ax.set_aspect("equal", "datalim")
    if not isinstance(fit, Tracks):
        legend(ax, state_patches(_states(fit)))
    return ax


def timelines(fit: Estimate, ax: Any = None, *, max_tracks: int = 200) -> Any:
    """A row for each cell, coloured by its state over time. Cells are sorted by their mean state.

    Examples
    --------
    >>> jm.plot.timelines(fit)
    """
    data, state = check_estimate(fit).tracks, fit.states().state + 1
    steps, chosen = data.step_arrays(), _chosen(data, max_tracks)
    shown = np.isin(steps.track, chosen)
    since = (steps.frame - steps.frame[np.searchsorted(steps.track, steps.track)])[shown]
    row, state = np.searchsorted(chosen, steps.track[shown]), state[shown]
    every, order = (
        since.max() // _MOST_COLUMNS + 1,
        np.argsort(np.bincount(row, state) / np.bincount(row)),
    )
    image = np.full((len(chosen), since.max() // every + 1), np.nan)
    image[row, since // every] = state
    part = f"{len(chosen):,} of {data.n_tracks:,} cells" if not shown.all() else "cell"
    ax = axes(ax, with_unit("time since the track began", data.time_unit), part)
    ax.imshow(
        image[order],
        cmap=ListedColormap([state_colour(k) for k in _states(fit)]),
        vmin=0.5,
        vmax=fit.model.n_states + 0.5,
        aspect="auto",
        interpolation="nearest",
        extent=(0, image.shape[1] * every * data.frame_interval, len(chosen) + 0.5, 0.5),
    )
    if len(chosen) <= _NAMED_ROWS:
        ax.set_yticks(
            range(1, len(chosen) + 1), map(plain, data.ids[chosen[order]]), fontsize="small"
        )
    else:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, state_patches(_states(fit)))
    return ax


def _published_curves(fit: HistogramOptimum, component: str) -> tuple[np.ndarray, ...]:
    table = fit.histogram(component)
    centres = table["centre"].to_numpy()
    width = centres[1] - centres[0]
    edges = np.append(centres, centres[-1] + width) - width / 2
    return edges, table["observed"].to_numpy(), centres, table.filter(like="state_").to_numpy().T


def _curves(fit: Estimate, component: str, bins: int) -> tuple[np.ndarray, ...]:
    """Edges and densities of the bins, and each state's density as a bin would show it."""
    steps = fit.tracks.steps().dropna(subset=component)
    edges = bin_edges(steps["length"][steps["length"] > 0].values, bins, fit.observation.spacing)
    width, x = edges[1] - edges[0], np.linspace(edges[0], edges[-1], _CURVE_POINTS)
    observed = np.histogram(steps[component], edges)[0] / (len(steps) * width)
    with jax.enable_x64():
        cdfs = np.asarray(component_cdfs(fit.model, np.r_[x - width / 2, x + width / 2]))
    below, above = np.split(cdfs[COMPONENTS.index(component)], 2, axis=1)
    return edges, observed, x, fit.model.weight[:, None] * (above - below) / width


def histogram(fit: Estimate, component: str = "parallel", ax: Any = None, *, bins: int = 35) -> Any:
    """The histogram of Δx∥, or with "perpendicular" of Δy⊥, under the fitted mixture and its parts.

    The curves are averaged over a bin's width, as the bars are. After `fit_histogram`, bins and
    curves are those that were fitted.

    Examples
    --------
    >>> jm.plot.histogram(fit, "perpendicular")
    """
    unit, bins = check_estimate(fit).tracks.length_unit, check_count("bins", bins, 3, 1000)
    check_choice("component", component, COMPONENTS)
    published = isinstance(fit, HistogramOptimum) and _published_curves(fit, component)
    edges, observed, x, parts = published or _curves(fit, component, bins)
    side = "along" if component == "parallel" else "across"
    ax = axes(
        ax, with_unit(f"step {side} the previous step", unit), with_unit("density", f"1/{unit}")
    )
    ax.stairs(observed, edges, fill=True, color=GREY, alpha=0.7, label="data")
    ax.plot(x, parts.sum(0), color=INK, label="fit")
    for k, part in enumerate(parts if len(parts) > 1 else [], 1):
        ax.plot(x, part, color=state_colour(k), label=f"state {k}")
    legend(ax)
    return ax


def turns(fit: Estimate, ax: Any = None, *, bins: int = 24) -> Any:
    """A rose of each state's turns, as its share of them in each sector. `ax` must be polar.

    Examples
    --------
    >>> jm.plot.turns(fit, plt.figure().add_subplot(projection="polar"))
    """
    turn, bins = check_estimate(fit).tracks.step_arrays().turn, check_count("bins", bins, 4, 360)
    ax = axes(
        ax, "turn from the previous step; rings: share of a state's turns", projection="polar"
    )
    if ax.name != "polar":
        raise InputError('a rose needs polar axes: fig.add_subplot(projection="polar")')
    known = ~np.isnan(turn)
    sector = np.round(turn[known] * bins / (2 * np.pi)).astype(int) % bins
    # Each sector's rim is an arc of eight points.
    angle = ((np.arange(bins)[:, None] + np.linspace(-0.5, 0.5, 8)) * 2 * np.pi / bins).ravel()
    chances = fit.states().probability[known]
    for k in _states(fit):
        counts = np.bincount(sector, chances[:, k - 1], bins)
        share, colour = (counts / max(counts.sum(), 1)).repeat(8), state_colour(k)
        ax.fill(angle, share, facecolor=(colour, 0.3), edgecolor=colour, label=f"state {k}")
    ax.set_theta_zero_location("N")
    ax.set_thetagrids([0, 90, 180, 270], ["0°", "90°", "180°", "−90°"])
    ax.set_rlabel_position(135)
    ax.set_rmin(0)
    ax.yaxis.set(major_locator=MaxNLocator(3, prune="lower"), major_formatter="{x:.0%}")
    ax.tick_params(labelsize="small", pad=5)
    legend(ax)
    return ax


def annealing(fit: Estimate, ax: Any = None) -> Any:
    """The objective of each annealing chain as it cools, above the lowest that any reached.

    Examples
    --------
    >>> jm.plot.annealing(fit)
    """
    search = check_estimate(fit).search
    trace, published = (
        search.trace[thinned(len(search.trace), 200)],
        isinstance(fit, HistogramOptimum),
    )
    objective = "relative SSE" if published else "−log-likelihood per step"
    ax = axes(ax, "iteration", f"{objective},\nabove the lowest")
    rise = trace - search.trace.min()
    ax.plot(np.linspace(1, search.iterations, trace.shape[1]), rise.T, color=INK, lw=0.6, alpha=0.4)
    ax.set_yscale("symlog", linthresh=10.0 ** np.floor(np.log10(np.median(rise[:, -1]) + 1e-9)))
    ax.set_ylim(bottom=0)
    return ax
