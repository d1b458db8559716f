"""The sections of a report on a fit, and on a comparison of conditions."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import pandas as pd

from jaxmig import plot
from jaxmig.comparison.compare import Comparison
from jaxmig.estimators.histogram import HistogramFit
from jaxmig.estimators.mle import Fit
from jaxmig.fitting.estimate import Estimate
from jaxmig.fitting.optimum import check_fit
from jaxmig.plot.style import grid_size
from jaxmig.report.page import Picture, Section, picture
from jaxmig.selection.envelopes import Envelopes, envelopes
from jaxmig.selection.residuals import Residuals, residuals
from jaxmig.tracks import Tracks
from jaxmig.uncertainty.table import caption, readable

_TERMS = (
    "Weight is the share of time in a state. Speed is its mean step over the frame interval. "
    "Persistence is the mean cosine of its turns: 0 is diffusive and 1 is straight. Dwell time is "
    "the mean length of a stay. The other rows describe the step of one frame."
)


def _counts(tracks: Tracks) -> list[str]:
    head, *notes = repr(tracks).splitlines()
    notes = [f"{note.strip()[0].upper()}{note.strip()[1:]}." for note in notes]
    return [f"{head}.", *(notes or ["Nothing was left out."])]


def _in_words(state: int, rows: pd.DataFrame, units: dict[str, str], n_states: int) -> str:
    def value(name: str, form: str = ".3g") -> str:
        estimate, lower, upper = rows.loc[name, ["estimate", "lower", "upper"]]
        text = f"{estimate:{form}} {units.get(name, '')}".strip()
        if math.isnan(lower):
            return text
        ends = (
            f"{lower:{form}} to {upper:{form}}" if upper < math.inf else f"at least {lower:{form}}"
        )
        return f"{text} ({ends})"

    moves = f"move at {value('speed')} with a persistence of {value('persistence', '.2f')}"
    if n_states == 1:
        return f"Cells {moves}."
    lasts = math.isfinite(rows.loc["dwell_time", "estimate"])
    stay = f"A stay lasts {value('dwell_time')} on average." if lasts else "They never leave it."
    return f"State {state} takes {value('weight', '.0%')} of the time. Cells in it {moves}. {stay}"


def fit_settings(fit: Estimate) -> dict[str, Any]:
    """The arguments that give this fit again."""
    model, seen = fit.model, fit.observation
    settings = {"n_states": model.n_states, "seed": fit.seed, "chains": fit.search.chains}
    if isinstance(fit, HistogramFit):
        own = {"bins": fit.bins, "max_step": fit.max_step, "both": fit.both}
        return (
            {"estimator": "fit_histogram"} | settings | own | {"iterations": fit.search.iterations}
        )
    options = check_fit(fit).options.keywords()
    kind = {name: options[name] for name in ("switching", "heading", "law", "pooling", "mislinks")}
    found = {"shortest step that counts": f"{seen.resolution:.6g} {fit.tracks.length_unit}"}
    return {"estimator": "fit"} | settings | kind | {"outlier_rate": seen.outlier_rate} | found


def histograms(fit: Estimate) -> list[Picture]:
    """Both components of the steps under the fit."""
    return [
        picture("Steps along the previous step, and the fit.", plot.histogram, fit, "parallel"),
        picture(
            "Steps across the previous step, and the fit.", plot.histogram, fit, "perpendicular"
        ),
    ]


def _checks(fit: Estimate, device: Any) -> tuple[Envelopes, Residuals]:
    with jax.default_device(device):  # a new thread does not inherit it
        return envelopes(fit), residuals(fit)


def fit_sections(fit: Estimate, intervals: pd.DataFrame | None) -> list[Section]:
    """What was read, the states with their `intervals` if there are any, and the checks."""
    with ThreadPoolExecutor(1) as pool:  # the checks compile while the first figures are drawn
        checks = pool.submit(_checks, fit, jax.config.values["jax_default_device"])
        pictures = [
            picture("Tracks, with each step in the colour of its state.", plot.tracks, fit),
            picture("The state of each cell over time.", plot.timelines, fit),
            *histograms(fit),
            picture("Turns in each state. 0° is straight on.", plot.turns, fit, projection="polar"),
        ]
        curves, errors = checks.result()
    if intervals is None:
        rows = fit.summary().stack().rename_axis(["state", "parameter"]).rename("estimate")
        rows = rows.reset_index().assign(lower=math.nan, upper=math.nan)
        table, how, doubts = fit.summary(), [], fit.warnings
    else:
        rows, table = intervals, readable(intervals)
        how, doubts = (
            [f"In brackets: {caption(intervals)}."],
            fit.warnings + intervals.attrs["warnings"],
        )
    words = [
        _in_words(k, own.set_index("parameter"), fit.units, fit.model.n_states)
        for k, own in rows.groupby("state")
    ]
    failed = errors.warnings + curves.warnings
    verdict = (
        "The data differ from the model in the ways below, so its states are a summary of the "
        "tracks and not their whole mechanism."
        if failed
        else "The data pass every check."
    )
    checked = [
        picture(
            "Where each step falls in what was predicted. A true model gives flat lines.",
            plot.residuals,
            errors,
        ),
        picture("Mean squared displacement, against simulations of the fit.", plot.msd, curves),
        picture(
            "How long cells keep their direction, against simulations.",
            plot.autocorrelation,
            curves,
        ),
    ]
    search = "; ".join(fit.how_found) + "."
    if isinstance(fit, Fit) and fit.model.n_states > 1:
        words.insert(0, str(fit.support))
    return [
        Section("What was read", _counts(fit.tracks)),
        Section("The states", [*words, *how, _TERMS], doubts, [table], pictures),
        Section(
            "Does the model fit?",
            [search, verdict],
            failed,
            [errors.checks, curves.checks],
            checked,
        ),
    ]


def comparison_sections(found: Comparison) -> list[Section]:
    """What was read, what differs, and how well each condition is fitted."""
    units, table, words = found.pooled.units, found.table, []
    for row in table[table["p_value"] < 1 - found.level].itertuples():
        unit = f" {units[row.parameter]}" if row.parameter in units else ""
        words.append(
            f"In state {row.state}, {row.parameter} is {row.estimate:.3g}{unit} in {row.condition} "
            f"and {row.reference_estimate:.3g}{unit} in {row.reference}: a difference of "
            f"{row.difference:.3g} ({row.lower:.3g} to {row.upper:.3g}; p = {row.p_value:.2g})."
        )
    none = "No difference was found. The intervals show how large a difference could still be."
    head, numbers, doubts = found.shown()
    cells = picture(
        "A dot for each cell. Bars are each condition's estimate and its interval.",
        plot.comparison,
        found,
        size=grid_size(3 * found.pooled.model.n_states, 3),
    )
    read = [f"{name}: {' '.join(_counts(fit.tracks))}" for name, fit in found.fits.items()]
    misfits = [
        f"{name}: {line}" for name, fit in found.fits.items() for line in residuals(fit).warnings
    ]
    fitted = [
        picture(f"{name}: steps along the previous step, and the fit.", plot.histogram, fit)
        for name, fit in list(found.fits.items())[:8]
    ]
    return [
        Section("What was read", read),
        Section(
            "What differs",
            [*(words or [none]), f"{head.splitlines()[1]}.", _TERMS],
            doubts,
            [numbers],
            [cells],
        ),
        Section(
            "Does the model fit?",
            [] if misfits else ["The residuals pass every check."],
            misfits,
            (),
            fitted,
        ),
    ]
