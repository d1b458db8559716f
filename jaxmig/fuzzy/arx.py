"""The fuzzy ARX model on long tables of windows and frames."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd

import jaxmig as jm
from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath, write_saved
from jaxmig.fuzzy.arx_fit import ArxFit
from jaxmig.fuzzy.description import FittedRules
from jaxmig.fuzzy.evaluation import comparison, evaluation
from jaxmig.fuzzy.forecasts import FREE
from jaxmig.fuzzy.layout import Layout
from jaxmig.fuzzy.panel import Panel, Series, as_table, terms
from jaxmig.fuzzy.rules import activation, over_rows
from jaxmig.fuzzy.search import RADII, choose, score_candidates
from jaxmig.fuzzy.training import Settings, Trained, prepare

_BOUNDS = ["prediction", "lower", "upper"]


class FuzzyARX(FittedRules):
    """Forecast a signal from its own past and that of others, by a blend of linear ARX models.

    Wherever a method takes a `table`, that is a DataFrame or the path of one, with a row per window
    and frame. Lags never cross from one window to another, or over a gap.

    Parameters
    ----------
    output, inputs
        The column to forecast, and the columns that may help.
    lags, input_lags
        How many past values of the output, and of each input (by default as many), a rule sees.
    horizon
        How many frames after the last of those values the forecast lies.
    radius
        A rule's reach, as a share of each signal's range. Smaller gives more rules.
    membership
        ``"gaussian"`` or ``"triangular"``.
    solver
        ``"global"`` fits all rules in one least squares, ``"local"`` each by itself.
    shrinkage
        The pull of every rule toward linear ARX: ``"cv"`` to cross-validate it, or a number.
    scaling
        ``"robust"`` ignores far outliers and sets rare spikes aside; ``"minmax"`` uses every row.
    max_rules
        Clustering stops at this many rules.

    Examples
    --------
    >>> model = jm.FuzzyARX(output="velocity", inputs=["mdia1", "actin"], lags=3)
    >>> model.fit(train, series="window", time="frame").evaluate(test, steps=[1, 5, "free"])
    """

    FORMAT_VERSION = 1

    def __init__(
        self,
        output: str = "velocity",
        inputs: Sequence[str] = (),
        lags: int = 3,
        *,
        input_lags: int | None = None,
        horizon: int = 1,
        radius: float = 0.35,
        membership: str = "gaussian",
        solver: str = "global",
        shrinkage: float | str = "cv",
        scaling: str = "robust",
        max_rules: int = 48,
    ) -> None:
        self.output, self.inputs = output, [inputs] if isinstance(inputs, str) else list(inputs)
        self.lags, self.input_lags, self.horizon = lags, input_lags, horizon
        self.radius, self.membership, self.solver = radius, membership, solver
        self.shrinkage, self.scaling, self.max_rules = shrinkage, scaling, max_rules
        self._fit: ArxFit | None = None

    def __repr__(self) -> str:
        state = f"{len(self.rules_.centres)} rules" if self._fit else "not fitted"
        return f"<FuzzyARX of {self.output} from {self.inputs}, {self.lags} lags: {state}>"

    def fit(
        self,
        table: Any,
        series: Series = "auto",
        time: str | None = "frame",
        weight: str | None = None,
    ) -> Self:
        """Learn the rules.

        Parameters
        ----------
        series
            The column or columns that tell windows apart; by default ``cell`` and ``window``, where
            the table has them.
        time
            The column of frame numbers. With None, each window's rows are consecutive frames.
        weight
            A column of sample weights, each for the row that is forecast.
        """
        self._fit = ArxFit.of(
            self._layout(self.lags, series, time, weight), table, Settings.of(self)
        )
        return self

    def search(
        self,
        table: Any,
        series: Series = "auto",
        time: str | None = "frame",
        weight: str | None = None,
        *,
        radii: Sequence[float] = RADII,
        lags: Sequence[int] = (1, 2, 3, 5),
    ) -> Self:
        """Set `radius`, `lags` and the shrinkage by cross-validation, and fit.

        The scores go to `search_`: lags, radius, shrinkage, rules, coefficients, rmse, chosen.
        """
        table, settings = as_table(table), Settings.of(self)
        counts = np.unique(lags).tolist()
        layouts = [self._layout(count, series, time, weight) for count in counts]
        if not layouts:
            raise InputError("a search needs at least one number of lags")
        # All candidates are judged on the rows that the longest history allows.
        examples = layouts[-1].training_data(table).examples
        examples = examples.take(~prepare(examples, settings.scaling).spikes)
        signal, back = terms(layouts[-1].lags)
        scores = {}
        for count, layout in zip(counts, layouts, strict=True):
            columns = examples.columns[np.append(back < np.take(layout.lags, signal), True)]
            scores[count] = score_candidates(examples._replace(columns=columns), settings, radii)
        joined = pd.concat(scores, names=["lags"]).reset_index(0).reset_index(drop=True)
        self.search_, best = choose(joined, settings)
        self.lags, self.radius = int(joined["lags"][self.search_["chosen"]].iloc[0]), best.radius
        self._fit = ArxFit.of(self._layout(self.lags, series, time, weight), table, settings, best)
        return self

    def refine(self, table: Any, steps: int = 1, max_iterations: int = 500) -> Self:
        """Improve centres, widths and consequents by gradient descent on the training `table`.

        The loss is the error over `steps` frames of free run. The held-out RMSE of each iteration
        goes to `refinement_`. If no iteration lowers it, the model stays as it is.
        """
        from jaxmig.fuzzy.refinement import refine

        fit = self._fitted()
        fit.forecaster().check_steps(steps, free=False)
        data = fit.layout.training_data(table)
        trained, self.refinement_ = refine(
            fit.trained,
            data.examples,
            fit.settings,
            max_iterations,
            steps,
            fit.layout.lags[0],
            data.origins,
        )
        self._fit = ArxFit(fit.layout, fit.settings, trained, data)
        return self

    def sample(self, table: Any, draws: int = 1000, seed: int = 0) -> jm.fuzzy.Posterior:
        """Draw from the posterior of the consequents, given the training `table`."""
        from jaxmig.fuzzy.posterior import sample

        fit = self._fitted()
        examples = fit.layout.training_data(table).examples
        return sample(fit.trained, examples, fit.settings, self._names(), draws, seed)

    def predict(self, table: Any, steps: int | str = 1) -> pd.Series:
        """Forecast each row from earlier rows; NaN where it has no complete history.

        With a number of `steps`, nothing after the row that many steps back is used: the inputs are
        held at their values there. With ``"free"``, each window runs on from its first outputs, on
        its own forecasts and the measured inputs.
        """
        fit = self._fitted()
        panel = fit.layout.panel(table)
        positions, values, _ = fit.forecaster().predict(panel, steps)
        return panel.on_table(positions, values, [self.output])[self.output]

    def predict_interval(
        self, table: Any, steps: int | str = 1, level: float = 0.9
    ) -> pd.DataFrame:
        """`predict` with intervals: the series and time columns, prediction, lower, upper."""
        fit = self._fitted()
        panel = fit.layout.panel(table)
        positions, values, taken = fit.forecaster().predict(panel, steps)
        bounds = fit.with_bounds(values, taken, level, free=steps == FREE)
        return pd.concat([panel.keys, panel.on_table(positions, bounds, _BOUNDS)], axis=1)

    def forecast(self, table: Any, steps: int = 1, level: float = 0.9) -> pd.DataFrame:
        """Forecast the `steps` frames after each window's last complete history, inputs held.

        Returns the series and time columns, steps, prediction, lower, upper.
        """
        fit = self._fitted()
        model, panel = fit.forecaster(), fit.layout.panel(table)
        model.check_steps(steps, free=False)
        origins = panel.origins(model.lags)
        if not len(origins):
            raise InputError(f"no window has {max(model.lags)} consecutive complete frames")
        origins = origins[np.diff(panel.series[origins], append=-1) != 0]
        taken = np.tile(np.arange(1, steps + 1), len(origins))
        values = model.ahead(panel, origins, steps, held=True).T.ravel()
        keys = panel.keys.iloc[panel.rows[origins].repeat(steps)].reset_index(drop=True)
        keys[keys.columns[-1]] += taken * model.horizon
        bounds = fit.with_bounds(values, taken, level, free=False)
        return keys.assign(steps=taken, **dict(zip(_BOUNDS, bounds, strict=True)))

    def compare(self, table: Any, steps: int | str = 1) -> pd.DataFrame:
        """The series and time columns, measured, fuzzy, linear, no_inputs, persistence."""
        fit = self._fitted()
        panel = fit.layout.panel(table)
        return pd.concat([panel.keys, comparison(fit.models(), panel, steps)], axis=1)

    def evaluate(self, table: Any, steps: Any = 1, per_series: bool = False) -> pd.DataFrame:
        """Score the model and its three baselines, for one or several values of `steps`.

        Returns steps, model, rows, J1 to J5 (see `error_indices`), and skill: the share of that
        row's MSE that the fuzzy model removes.
        """
        fit = self._fitted()
        steps = [steps] if np.ndim(steps) == 0 else list(steps)
        return evaluation(fit.models(), fit.layout.panel(table), steps, per_series)

    def regressors(self, table: Any) -> pd.DataFrame:
        """The lagged values behind each row's one-step forecast, in the order `rules_` takes."""
        panel, positions, x = self._histories(table)
        return panel.on_table(positions, x, self._names())

    def activations(self, table: Any) -> pd.DataFrame:
        """The series and time columns, the strongest `rule`, and the shares alpha_1 .. alpha_R."""
        panel, positions, x = self._histories(table)
        shares = over_rows(activation, self.rules_, x)
        names = ["rule", *(f"alpha_{j + 1}" for j in range(len(shares)))]
        found = panel.on_table(positions, np.vstack([shares.argmax(axis=0) + 1, shares]), names)
        return pd.concat([panel.keys, found.astype({"rule": "Int64"})], axis=1)

    def save(self, path: StrPath) -> None:
        """Write the model, its baselines and its interval widths as JSON, for `jaxmig.load`."""
        write_saved(path, "fuzzy_arx", self.FORMAT_VERSION, self._fitted().to_saved())

    @classmethod
    def from_saved(cls, content: dict[str, Any], version: int) -> Self:
        """Undo `save`."""
        fit = ArxFit.from_saved(content)
        (output, *inputs), lags = fit.layout.signals, fit.layout.lags
        input_lags = None if lags[-1] == lags[0] else lags[-1]
        model = cls(
            output,
            inputs,
            lags[0],
            input_lags=input_lags,
            horizon=fit.layout.horizon,
            **asdict(fit.settings),
        )
        model._fit = fit
        return model

    def _layout(self, lags: int, series: Series, time: str | None, weight: str | None) -> Layout:
        input_lags = lags if self.input_lags is None else self.input_lags
        counts = (lags, *[input_lags] * len(self.inputs))
        return Layout((self.output, *self.inputs), counts, self.horizon, series, time, weight)

    def _fitted(self) -> ArxFit:
        if self._fit is None:
            raise InputError("the model is not fitted yet; call fit or search first")
        return self._fit

    def _trained(self) -> Trained:
        return self._fitted().trained

    def _names(self) -> list[str]:
        return self._fitted().layout.names()

    def _signals(self) -> list[str]:
        layout = self._fitted().layout
        return np.repeat(layout.signals, layout.lags).tolist()

    def _histories(self, table: Any) -> tuple[Panel, np.ndarray, np.ndarray]:
        layout = self._fitted().layout
        panel = layout.panel(table)
        origins = panel.origins(layout.lags, layout.horizon)
        return panel, origins + layout.horizon, panel.regressors(layout.lags, origins)
