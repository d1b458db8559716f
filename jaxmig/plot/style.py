"""What all figures share: colours, labels, and where they draw."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from jaxmig.errors import InputError, check_count

# Okabe and Ito's colours, then three of Tol's. All are told apart with colour blindness.
_COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9",
    "#D55E00", "#F0E442", "#332288", "#882255", "#999933",
)  # fmt: skip
INK, GREY = "#222222", "#BBBBBB"
PANEL = 5.0, 3.6
_LONGEST_LABEL = 24


def state_colour(state: int) -> str:
    """The colour of a state, or of a fuzzy rule, counted from 1."""
    return _COLOURS[(check_count("state", state) - 1) % len(_COLOURS)]


def check_type(value: Any, kind: Any, source: str) -> Any:
    """Refuse a `value` that is not of this `kind`, saying where one comes from."""
    if not isinstance(value, kind):
        raise InputError(f"this plot takes the result of {source}, not {type(value).__name__}")
    return value


def plain(text: Any) -> str:
    """A user's name for something, shortened, and never read as a formula."""
    text, half = str(text), _LONGEST_LABEL // 2
    short = text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
    return short.replace("$", r"\$")


def with_unit(name: str, unit: str | None) -> str:
    """An axis label."""
    return f"{name} ({plain(unit)})" if unit else name


def _new_figure(size: tuple[float, float]) -> Figure:
    from matplotlib import pyplot  # it picks a backend, which a given figure does not need

    return pyplot.figure(figsize=size, layout="constrained")


def axes(ax: Any, x: str = "", y: str = "", **options: Any) -> Any:
    """`ax` or new axes, with these labels."""
    ax = _new_figure(PANEL).add_subplot(**options) if ax is None else ax
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be Matplotlib axes, not {type(ax).__name__}")
    if ax.name == "rectilinear":
        ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=x, ylabel=y)
    return ax


def panels(fig: Any, n: int, columns: int) -> tuple[Any, list[Any]]:
    """`fig` or a new figure, and `n` axes in it. One with no size yet gets one that suits."""
    rows = math.ceil(n / columns)
    fig = _new_figure(grid_size(n, columns)) if fig is None else fig
    return fig, [fig.add_subplot(rows, min(n, columns), i + 1) for i in range(n)]


def grid_size(n: int, columns: int) -> tuple[float, float]:
    """The inches that `n` small panels need."""
    return 0.4 + 2.9 * min(n, columns), 0.4 + 2.3 * math.ceil(n / columns)


def legend(ax: Any, handles: Sequence[Any] | None = None) -> None:
    """A legend above the axes, where it covers no data."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1.09 if ax.name == "polar" else 1)}
    spacing = {"handlelength": 1.2, "columnspacing": 1.0, "handletextpad": 0.5}
    ax.legend(handles=handles, ncols=4, frameon=False, fontsize="small", **place, **spacing)


def state_patches(states: Iterable[int], noun: str = "state") -> list[Patch]:
    """Legend entries."""
    return [Patch(color=state_colour(k), label=f"{noun} {k}") for k in states]


def thinned(n: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions among `n`, with the first and the last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)


def dots(ax: Any, position: float, values: Any, colour: str) -> None:
    """A jittered column with a dot for each cell."""
    values = np.asarray(values, float)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
    size, alpha = (4, 0.55) if len(values) < 300 else (1.5, 0.25)
    style = {"ms": size, "mew": 0, "alpha": alpha, "rasterized": len(values) > 5000}
    ax.plot(position + jitter, values, "o", color=colour, **style)
