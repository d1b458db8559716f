"""Foci, and a signal by state."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

import jaxmig as jm
from jaxmig.plot.style import GREY, INK, axes, check_type, dots, legend, plain, state_colour
from jaxmig.signal.association import Association

_EDGE, _FOCUS = "#56B4E9", "#D55E00"
_JOINED_CELLS = 60


def foci(found: jm.Foci, frame: int | None = None, ax: Any = None) -> Any:
    """One frame (by default the first), cropped to its cell, with the edge and foci outlined.

    Examples
    --------
    >>> jm.plot.foci(jm.find_foci("ratio.tif"), frame=10)
    """
    from jaxmig.signal.foci import Foci  # it needs the images extra

    shown = check_type(found, Foci, "find_foci").frame(frame)
    ax = axes(ax, f"x (px), frame {shown.frame}", "y (px)")
    inside = shown.image[shown.cell & np.isfinite(shown.image)]
    limits = {"vmin": 0, "vmax": np.quantile(inside, 0.995)} if inside.size else {}
    image = ax.imshow(np.nan_to_num(shown.image), cmap="gray", **limits)
    ax.figure.colorbar(image, ax=ax, label="signal")
    outlines = {"cell edge": (shown.cell, _EDGE), "foci": (shown.labels > 0, _FOCUS)}
    for mask, colour in outlines.values():
        if mask.any():
            ax.contour(mask, [0.5], colors=colour, linewidths=1.2)
    if inside.size:
        (top, bottom), (left, right) = (
            (at.min() - 10, at.max() + 10) for at in shown.cell.nonzero()
        )
        ax.set(xlim=(left, right), ylim=(bottom, top), facecolor="black")
    legend(ax, [Line2D([], [], color=colour, label=name) for name, (_, colour) in outlines.items()])
    return ax


def foci_by_state(found: Association, ax: Any = None) -> Any:
    """Each cell's mean of the signal in each state, joined by lines, and the mean of all frames.

    Examples
    --------
    >>> jm.plot.foci_by_state(jm.state_association(table, "foci"))
    """
    cells = check_type(found, Association, "state_association").cells
    means = cells.pivot(index="track", columns="state", values="mean")
    ax = axes(
        ax, f"state ({found.test} test: p = {found.p_value:.2g})", f"mean {plain(found.value)}"
    )
    if len(means) <= _JOINED_CELLS:
        ax.plot(means.to_numpy().T, color=GREY, lw=0.8)
    for x, (state, column) in enumerate(means.items()):
        colour = (
            state_colour(int(state))
            if isinstance(state, int | np.integer) and state > 0
            else "grey"
        )
        if len(means) <= _JOINED_CELLS:
            ax.plot(np.full(len(column), x), column, "o", color=colour, ms=5)
        else:
            dots(ax, x, column, colour)
    overall = found.table.set_index("state")["mean"].loc[means.columns].to_numpy()
    bars = ax.plot(overall, "_", color=INK, ms=24, mew=2, label="all frames")
    ax.set_xticks(range(means.shape[1]), map(plain, means.columns))
    ax.set_xlim(-0.5, means.shape[1] - 0.5)
    cell = Line2D([], [], marker="o", ms=5, color=GREY, label="one cell")
    legend(ax, [cell, Line2D([], [], color=INK, lw=2, label=bars[0].get_label())])
    return ax
