"""`write_report`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

import jaxmig as jm
from jaxmig.comparison.compare import Comparison
from jaxmig.errors import InputError
from jaxmig.estimators.histogram import HistogramFit
from jaxmig.estimators.mle import Fit
from jaxmig.files.saved import StrPath, check_target
from jaxmig.report.page import provenance, write_page
from jaxmig.report.states import comparison_sections, fit_sections, fit_settings


def write_report(
    result: Fit | HistogramFit | Comparison | jm.FuzzyARX,
    path: StrPath,
    *,
    intervals: pd.DataFrame | bool = True,
    table: Any = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Write one self-contained HTML page: data, estimates in words, figures, checks and settings.

    Parameters
    ----------
    result
        From `fit`, `fit_histogram` or `compare`, or a fitted `FuzzyARX`.
    path
        The file, which is replaced atomically.
    intervals
        For a fit: a table of them, such as ``profile.intervals()``;
        True for ``fit.intervals()``; or False.
    table
        For a `FuzzyARX`: the data to evaluate it on, best held out.
    settings
        More to list among the settings.

    Examples
    --------
    >>> jm.write_report(fit, "report.html")
    """
    check_target(path)
    if not isinstance(intervals, bool) and "method" not in getattr(intervals, "attrs", ()):
        raise InputError("intervals must be True, False or a table, such as profile.intervals()")
    if isinstance(result, Fit | HistogramFit):
        given = (
            None if intervals is False else result.intervals() if intervals is True else intervals
        )
        page = "Migration states", fit_sections(result, given), fit_settings(result)
    elif isinstance(result, Comparison):
        own = fit_settings(result.pooled) | {"unit": result.unit, "level": result.level}
        page = "Migration states by condition", comparison_sections(result), own
    elif isinstance(result, jm.FuzzyARX):
        from jaxmig.report.forecasts import forecast_sections, forecast_settings

        if table is None:
            raise InputError("a report on a FuzzyARX needs table=, the data to evaluate it on")
        page = (
            f"Forecasts of {result.output}",
            forecast_sections(result, table),
            forecast_settings(result),
        )
    else:
        raise InputError(
            f"there is a report for a fit, a comparison or a FuzzyARX, not {type(result).__name__}"
        )
    title, sections, own = page
    write_page(path, title, [*sections, provenance({**(settings or {}), **own})])
