"""The sections of a report on a fuzzy model."""

from typing import Any

from jaxmig import plot
from jaxmig.fuzzy.arx import FuzzyARX
from jaxmig.plot.forecasts import MOST_PANELS
from jaxmig.plot.style import grid_size
from jaxmig.report.page import Section, picture

_OPTIONS = "output", "inputs", "lags", "input_lags", "horizon", "radius", "membership", "solver"


def forecast_settings(model: FuzzyARX) -> dict[str, Any]:
    """The arguments of the model."""
    return {name: getattr(model, name) for name in (*_OPTIONS, "shrinkage", "scaling", "max_rules")}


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
    ]
    size = grid_size(min(model.rules_.centres.shape[1], MOST_PANELS), 3)
    rules, shapes = model.describe(), []
    if len(rules) > 1:
        strongest = "The strongest rule. Grey has no history."
        forecasts.append(picture(strongest, plot.kymograph, model, table, "rule"))
        shapes.append(picture("Where each rule holds.", plot.memberships, model, size=size))
    checks = {
        "Errors over time. A drift or a burst is a miss.": plot.errors_over_time,
        "Errors against the forecast. A trend is a miss.": plot.forecast_errors,
        "Quantiles of the forecasts against those of the data.": plot.forecast_qq,
        "The forecasts and the data.": plot.forecast_density,
        "Errors against a normal law.": plot.qq,
    }
    key = [
        "These findings hold only if the model was not trained on the rows evaluated here.",
        "J1 is the error in the peak in percent, J2 the mean error, J3 the MSE, J4 the RMSE and "
        "J5 R². Skill is the share of a row's MSE that the fuzzy model removes, with its interval.",
    ]
    signals = [model.output, *model.inputs]
    counts = map("{} of {}".format, model.lags_, signals, strict=True)
    lags = f"Past values used: {', '.join(counts)}."
    return [
        Section("What was read", read),
        Section("The forecasts", [*scores.sentences, *key], (), [scores], forecasts),
        Section("The rules", [*rules.sentences, lags], tables=[rules], pictures=shapes),
        Section(
            "Does the model fit?",
            pictures=[picture(caption, draw, model, table) for caption, draw in checks.items()],
        ),
    ]
