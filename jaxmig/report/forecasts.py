"""The sections of a report on a fuzzy model."""

from typing import Any

import pandas as pd

from jaxmig import plot
from jaxmig.fuzzy.arx import FuzzyARX
from jaxmig.plot.forecasts import MOST_PANELS
from jaxmig.plot.style import grid_size
from jaxmig.report.page import Section, picture

_OPTIONS = "output", "inputs", "lags", "input_lags", "horizon", "radius", "membership", "solver"
_BASELINES = {
    "persistence": ("repeating the last value", "the model adds nothing"),
    "linear": ("linear ARX", "the rules add nothing"),
    "no_inputs": ("the model without inputs", "the inputs add nothing"),
}


def forecast_settings(model: FuzzyARX) -> dict[str, Any]:
    """The arguments of the model."""
    return {name: getattr(model, name) for name in (*_OPTIONS, "shrinkage", "scaling", "max_rules")}


def _in_words(scores: pd.DataFrame) -> list[str]:
    own = scores.loc["fuzzy"]
    words = [f"The one-step forecast has an RMSE of {own['J4']:.3g} and an R² of {own['J5']:.3f}."]
    for name, (rival, verdict) in _BASELINES.items():
        if name in scores.index and pd.notna(skill := scores.loc[name, "skill"]):
            side = "lower" if skill > 0 else "higher"
            close = f", so here {verdict}" if skill < 0.01 else ""
            words.append(
                f"Its squared error is {abs(skill):.1%} {side} than that of {rival}{close}."
            )
    return words


def forecast_sections(model: FuzzyARX, table: Any) -> list[Section]:
    """The errors on `table` beside those of the baselines, the rules, and the residuals."""
    scores, found = model.evaluate(table), model.compare(table)
    scored = int(scores["rows"].iloc[0])
    read = [
        f"{scored:,} of the {len(found):,} rows that are evaluated here have a measurement and a "
        "complete history. The others are left out.",
        f"In training, {model.n_spikes_:,} rows held a spike and were set aside.",
    ]
    forecasts = [
        picture("The first window, forecast one step ahead.", plot.forecast, model, table),
        picture("The errors, beside those of linear ARX.", plot.error_density, model, table),
        picture("The measured output.", plot.kymograph, model, table, "measured"),
        picture("The strongest rule. Grey has no history.", plot.kymograph, model, table, "rule"),
    ]
    size = grid_size(min(model.rules_.centres.shape[1], MOST_PANELS), 3)
    shapes = picture("Where each rule holds.", plot.memberships, model, size=size)
    checks = [
        picture(
            "Errors against the forecast. A trend is a miss.", plot.forecast_errors, model, table
        ),
        picture("Errors against a normal law.", plot.qq, model, table),
    ]
    key = (
        "J1 is the error in the peak in percent, J2 the mean error, J3 the MSE, J4 the RMSE, J5 R²."
    )
    return [
        Section("What was read", read),
        Section(
            "The forecasts", [*_in_words(scores.set_index("model")), key], (), [scores], forecasts
        ),
        Section("The rules", tables=[model.describe()], pictures=[shapes]),
        Section("Does the model fit?", pictures=checks),
    ]
