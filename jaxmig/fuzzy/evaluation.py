"""Score the fuzzy model and its baselines on the same rows."""

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.fuzzy.forecasts import Forecaster
from jaxmig.fuzzy.indices import error_indices
from jaxmig.fuzzy.panel import Panel


def comparison(models: dict[str, Forecaster], panel: Panel, steps: int | str) -> pd.DataFrame:
    """The measured output and each model's forecast, on the table's index."""
    columns = [panel.on_table(np.arange(len(panel.rows)), panel.values[0], ["measured"])]
    for name, model in models.items():
        positions, values, _ = model.predict(panel, steps)
        columns.append(panel.on_table(positions, values, [name]))
    return pd.concat(columns, axis=1)


def evaluation(
    models: dict[str, Forecaster], panel: Panel, steps: list, per_series: bool
) -> pd.DataFrame:
    """A row per series (if asked), number of steps and model. The first model is the one judged."""
    rows = []
    for count in steps:
        forecasts = comparison(models, panel, count).to_numpy()[panel.rows].T
        scored = np.flatnonzero(~np.isnan(forecasts).any(axis=0))
        if not len(scored):
            raise InputError(
                f"no window has enough consecutive complete frames for steps={count!r}"
            )
        cuts = np.flatnonzero(np.diff(panel.series[scored]) * per_series) + 1
        for part in np.split(scored, cuts):
            key = (
                panel.keys.iloc[panel.rows[part[:1]], :-1].to_dict("records") if per_series else []
            )
            measured, *guesses = forecasts[:, part]
            indices = [error_indices(measured, guess) for guess in guesses]
            for name, found in zip(models, indices, strict=True):
                skill = 1 - max(indices[0]["J3"], 1e-300) / max(found["J3"], 1e-300)
                about = {"steps": count, "model": name, "rows": len(part)}
                rows.append((key[0] if key else {}) | about | found | {"skill": skill})
    return pd.DataFrame(rows)
