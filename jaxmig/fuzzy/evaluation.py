"""Score the fuzzy model and its baselines on the same rows."""

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.fuzzy.blocks import Places, block_sums, jackknife_margin
from jaxmig.fuzzy.findings import Findings
from jaxmig.fuzzy.forecasts import MOST_STEPS, Forecaster, is_free
from jaxmig.fuzzy.indices import error_indices
from jaxmig.fuzzy.panel import Panel
from jaxmig.fuzzy.quirks import looks_smoothed

# For each baseline: what a real skill means, and what one in doubt does.
_VERDICTS = {
    "no_inputs": ("The inputs help", "The data do not show that the inputs help"),
    "linear": ("The rules beat linear ARX", "The rules do not clearly beat linear ARX"),
    "persistence": (
        "The model beats repeating the last value",
        "The model does not clearly beat repeating the last value",
    ),
    "mean": ("The model beats the mean", "The model does not clearly beat the mean"),
}
_ROUNDING = 1e-9  # of the log of a ratio of errors


def comparison(models: dict[str, Forecaster], panel: Panel, steps: int | str) -> pd.DataFrame:
    """The measured output and each model's forecast, on the table's index."""
    columns = [panel.on_table(np.arange(len(panel.rows)), panel.values[0], ["measured"])]
    for name, model in models.items():
        positions, values, _ = model.predict(panel, steps)
        columns.append(panel.on_table(positions, values, [name]))
    return pd.concat(columns, axis=1)


def _skills(errors: np.ndarray, places: Places, memory: int) -> np.ndarray:
    """The first model's skill over each model, and its 95% interval, from `errors` (models, n)."""

    def log_ratio(totals: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(totals, 1e-300))
        return np.where(np.abs(logs[0] - logs) < _ROUNDING, 0, logs[0] - logs)

    totals = [block_sums(errors**2, blocks) for blocks in places.blockings(memory)]
    estimate, margin = log_ratio(totals[0].sum(axis=0)), jackknife_margin(log_ratio, totals)
    with np.errstate(over="ignore"):
        return 1 - np.exp([estimate, estimate + margin, estimate - margin])


def _in_words(scores: pd.DataFrame, panel: Panel) -> list[str]:
    """What the first number of steps shows of each baseline that differs from the model."""
    steps = scores["steps"].iloc[0]
    rows = scores.drop_duplicates("model").set_index("model")
    when = "In a free run" if is_free(steps) else f"{steps} step{'' if steps == 1 else 's'} ahead"
    words = [f"{when}, the RMSE is {rows['J4'].iloc[0]:.3g} and R² is {rows['J5'].iloc[0]:.3f}."]
    for name, (yes, no) in _VERDICTS.items():
        skill, lower, upper = rows.loc[name, ["skill", "lower", "upper"]]
        if (len(panel.values) > 1 or name != "no_inputs") and (skill or name != "linear"):
            interval = f"95% interval {lower:z.1%} to {upper:z.1%}"
            interval = interval if np.isfinite(lower) else "too few frames for an interval"
            words.append(f"{yes if lower > 0 else no}: the skill is {skill:z.1%} ({interval}).")
    if looks_smoothed(panel, 0):
        words.append(
            "The output looks smoothed over time, which makes even noise easy to forecast."
        )
    return words


def evaluation(
    models: dict[str, Forecaster], panel: Panel, steps: list, per_series: bool
) -> Findings:
    """A row per series (if asked), number of steps and model. The first model is the one judged."""
    if not steps:
        raise InputError("steps must name at least one number of steps, or 'free'")
    rows = []
    for count in steps:
        forecasts = comparison(models, panel, count).to_numpy()[panel.rows].T
        scored = np.flatnonzero(~np.isnan(forecasts).any(axis=0))
        fuzzy = models["fuzzy"]
        if not len(scored):
            raise InputError(
                f"no window has enough consecutive complete frames for steps={count!r} after "
                f"a history of {max(fuzzy.lags)}; evaluate on more frames, or fit fewer lags"
            )
        memory = MOST_STEPS if is_free(count) else count * fuzzy.horizon
        cuts = np.flatnonzero(np.diff(panel.series[scored]) * per_series) + 1
        for part in np.split(scored, cuts):
            key = (
                panel.keys.iloc[panel.rows[part[:1]], :-1].to_dict("records") if per_series else []
            )
            measured, guesses = forecasts[0, part], forecasts[1:, part]
            skills = _skills(measured - guesses, panel.places(part), memory).T
            for name, guess, skill in zip(models, guesses, skills, strict=True):
                about = {"steps": count, "model": name, "rows": len(part)}
                found = dict(zip(["skill", "lower", "upper"], skill, strict=True))
                rows.append(
                    (key[0] if key else {}) | about | error_indices(measured, guess) | found
                )
    scores = pd.DataFrame(rows)
    return Findings.of(scores, [] if per_series else _in_words(scores, panel))
