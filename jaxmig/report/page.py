"""A page of sections, and how it is written."""

import base64
import io
import platform
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from importlib.metadata import version
from typing import Any, NamedTuple

import jax
import jinja2
import pandas as pd
from matplotlib.figure import Figure

from jaxmig.files.saved import StrPath, atomic_path
from jaxmig.plot.style import PANEL
from jaxmig.shown import for_printing

_DPI = 130


class Picture(NamedTuple):
    caption: str
    png: bytes
    wide: bool


class Section(NamedTuple):
    """All text is plain text. The page escapes it."""

    heading: str
    text: Sequence[str] = ()
    warnings: Sequence[str] = ()
    tables: Sequence[pd.DataFrame] = ()
    pictures: Sequence[Picture] = ()


def picture(
    caption: str,
    plot: Callable[..., Any],
    *arguments: Any,
    size: tuple[float, float] | None = None,
    projection: str | None = None,
) -> Picture:
    """Draw ``plot(*arguments)`` on axes or, given a `size`, on a figure as wide as the page."""
    figure, png = Figure(size or PANEL, _DPI, layout="constrained"), io.BytesIO()
    plot(
        *arguments,
        **({"fig": figure} if size else {"ax": figure.add_subplot(projection=projection)}),
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show such names whole
        figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    return Picture(caption, png.getvalue(), size is not None)


def provenance(settings: Mapping[str, Any]) -> Section:
    """What it takes to get the same result again."""
    versions = {name: version(name) for name in ("jaxmig", "jax", "numpy", "pandas")}
    machine = {"Python": platform.python_version(), "device": jax.default_backend()}
    rows = [(name, str(value)) for name, value in {**settings, **versions, **machine}.items()]
    return Section("To repeat this", tables=[pd.DataFrame(rows, columns=["setting", "value"])])


def _as_html(table: pd.DataFrame) -> str:
    text, style = for_printing(table)
    return text.to_html(escape=True, border=0, **style)


def write_page(path: StrPath, title: str, sections: Sequence[Section]) -> None:
    """Write the page atomically."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters |= {
        "as_html": _as_html,
        "base64": lambda png: base64.b64encode(png).decode(),
    }
    template = resources.files(__package__).joinpath("template.html").read_text("utf-8")
    text = environment.from_string(template).render(title=title, sections=sections)
    with atomic_path(path) as scratch:
        scratch.write_text(text, "utf-8", errors="replace")
