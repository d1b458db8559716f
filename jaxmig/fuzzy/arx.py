"""The fuzzy ARX model on long tables of windows and frames."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

import jaxmig as jm
from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath, write_saved
from jaxmig.fuzzy.arx_fit import ArxFit
from jaxmig.fuzzy.description import FittedRules
from jaxmig.fuzzy.evaluation import comparison, evaluation
from jaxmig.fuzzy.findings import Findings
from jaxmig.fuzzy.forecasts import is_free
from jaxmig.fuzzy.lags import CLASSICAL_LAGS
from jaxmig.fuzzy.layout import MOVED, Layout
from jaxmig.fuzzy.panel import Lags, Panel, Series, as_table
from jaxmig.fuzzy.quirks import warn_of_smoothing
from jaxmig.fuzzy.recipe import Recipe, Refinement
from jaxmig.fuzzy.rules import activation
from jaxmig.fuzzy.search import QUICK, RADII, Effort
from jaxmig.fuzzy.training import CLASSICAL_RADIUS, Settings, Trained

AUTO: Literal["auto"] = "auto"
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
        ``"auto"`` chooses up to 12 for each signal; `lags_` has the result.
    horizon
        How many frames after the last of those values the forecast lies.
    radius
        A rule's reach, as a share of each signal's range. Smaller gives more rules.
        ``"auto"`` tries 0.2 and 0.35.
    membership
        ``"gaussian"`` or ``"triangular"``.
    solver
        ``"global"`` fits all rules in one least squares, ``"local"`` each by itself.
    shrinkage
        The pull of every rule toward linear ARX: ``"cv"`` to cross-validate it, or a number.
        A number gives the classical method, which tunes nothing: it keeps every cluster as a rule,
        and ``"auto"`` means three lags and a radius of 0.35.
    scaling
        ``"robust"`` ignores far outliers and sets rare spikes aside; ``"minmax"`` uses every row.
    max_rules
        Clustering stops at this many rules.

    Examples
    --------
    >>> model = jm.FuzzyARX(output="velocity", inputs=["mdia1", "actin"])
    >>> model.fit(train, series="window", time="frame").evaluate(test, steps=[1, 5, "free"])
    """

    FORMAT_VERSION = 2

    def __init__(
        self,
        output: str = "velocity",
        inputs: Sequence[str] = (),
        lags: int | Literal["auto"] = AUTO,
        *,
        input_lags: int | None = None,
        horizon: int = 1,
        radius: float | Literal["auto"] = AUTO,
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
        state = "not fitted"
        if self._fit:
            n_rules = len(self.rules_.centres)
            state = f"lags {self.lags_}, {n_rules} rule{'s' * (n_rules > 1)}"
        return f"<FuzzyARX of {self.output} from {self.inputs}: {state}>"

    @property
    def lags_(self) -> Lags:
        """How many past values of the output, and of each input, the fitted rules take."""
        return self._fitted().model.layout.lags

    @property
    def radius_(self) -> float:
        """The radius of the clusters that the fitted rules began from."""
        return self._fitted().recipe.settings.radius

    def fit(
        self,
        table: Any,
        series: Series = "auto",
        time: str | None = "frame",
        weight: str | None = None,
    ) -> Self:
        """Choose the lags and the rules by cross-validation, and refine them where that helps.

        More than one rule is kept only if held-out data need them. `search_` has a row for each
        model tried, with its lags, input_lags, radius, shrinkage, rules, coefficients, refined,
        rmse and chosen.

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
        settings = self._settings()
        lags, effort = None if self.lags == AUTO else (self.lags,), QUICK
        if self.radius != AUTO or not settings.is_tuned:
            effort = Effort((settings.radius,))
        if lags is None and not settings.is_tuned:
            lags = (CLASSICAL_LAGS,)
        return self._learn(
            Recipe(settings, effort, lags, self.input_lags), table, series, time, weight
        )

    def search(
        self,
        table: Any,
        series: Series = "auto",
        time: str | None = "frame",
        weight: str | None = None,
        *,
        radii: Sequence[float] = RADII,
        lags: Sequence[int] | None = None,
    ) -> Self:
        """`fit` with more `radii` and larger models, or among the `lags` that you list.

        It sets `radius` and `lags` to those chosen.
        """
        counts = None if lags is None else tuple(np.unique(lags).tolist())
        if counts == ():
            raise InputError("a search needs at least one number of lags")
        recipe = Recipe(self._settings(), Effort.of(radii), counts, self.input_lags)
        self._learn(recipe, table, series, time, weight)
        self.lags, self.radius = self.lags_[0], self.radius_
        return self

    def refine(self, table: Any, steps: int = 1, max_iterations: int = 500) -> Self:
        """Improve centres, widths and consequents by gradient descent on the training `table`.

        The loss is the error over `steps` frames of free run. The held-out RMSE of each iteration
        goes to `refinement_`. If no iteration lowers it, the model stays as it is.
        """
        fit = self._fitted()
        fit.model.forecaster().check_steps(steps, free=False)
        data = fit.model.layout.training_data(table)
        self._fit, self.refinement_ = fit.refined(data, Refinement(steps, max_iterations))
        return self

    def sample(self, table: Any, draws: int = 1000, seed: int = 0) -> jm.fuzzy.Posterior:
        """Draw from the posterior of the consequents, given the training `table`.

        It allows for correlation in time and between the windows of a cell.
        """
        from jaxmig.fuzzy.posterior import sample

        fit = self._fitted()
        data = fit.model.layout.training_data(table)
        examples, origins = fit.model.layout.examples(data)
        places, settings = data.panel.places(origins), fit.recipe.settings
        return sample(fit.model.trained, examples, settings, self._names(), draws, seed, places)

    def predict(self, table: Any, steps: int | str = 1) -> pd.Series:
        """Forecast each row from earlier rows; NaN where it has no complete history.

        With a number of `steps`, nothing after the row that many steps back is used: the inputs are
        held at their values there. With ``"free"``, each window runs on from its first outputs, on
        its own forecasts and the measured inputs, and fades to the mean as they stop telling.
        """
        fit = self._fitted()
        panel = fit.model.layout.panel(table)
        positions, values, _ = fit.model.forecaster(is_free(steps)).predict(panel, steps)
        return panel.on_table(positions, values, [self.output])[self.output]

    def predict_interval(
        self, table: Any, steps: int | str = 1, level: float = 0.9
    ) -> pd.DataFrame:
        """`predict` with intervals: the series and time columns, prediction, lower, upper."""
        fit = self._fitted()
        panel = fit.model.layout.panel(table)
        positions, values, taken = fit.model.forecaster(is_free(steps)).predict(panel, steps)
        bounds = fit.with_bounds(values, taken, level, free=is_free(steps))
        return pd.concat([panel.keys, panel.on_table(positions, bounds, _BOUNDS)], axis=1)

    def forecast(self, table: Any, steps: int = 1, level: float = 0.9) -> pd.DataFrame:
        """Forecast the `steps` frames after each window's last complete history, inputs held.

        Returns the series and time columns, steps, prediction, lower, upper.
        """
        fit = self._fitted()
        model, panel = fit.model.forecaster(), fit.model.layout.panel(table)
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
        """The series and time columns, measured, fuzzy, linear, no_inputs, persistence, mean."""
        fit = self._fitted()
        panel = fit.model.layout.panel(table)
        return pd.concat([panel.keys, comparison(fit.rivals(is_free(steps)), panel, steps)], axis=1)

    def evaluate(self, table: Any, steps: Any = 1, per_series: bool = False) -> Findings:
        """Score the model and its four baselines on the same rows, for one or several `steps`.

        Returns steps, model, rows, J1 to J5 (see `error_indices`), skill (the share of that row's
        MSE that the fuzzy model removes), and the `lower` and `upper` ends of its 95% interval.
        The table's `sentences` say which skills are real, given that `table` was held out.
        """
        fit = self._fitted()
        steps = [steps] if np.ndim(steps) == 0 else list(steps)
        panel, models = fit.model.layout.panel(table), fit.rivals(any(map(is_free, steps)))
        return evaluation(models, panel, steps, per_series)

    def regressors(self, table: Any) -> pd.DataFrame:
        """The lagged values behind each row's one-step forecast, in the order `rules_` takes."""
        panel, positions, x = self._histories(table)
        return panel.on_table(positions, x, self._names())

    def activations(self, table: Any) -> pd.DataFrame:
        """The series and time columns, the strongest `rule`, and the shares alpha_1 .. alpha_R."""
        panel, positions, x = self._histories(table)
        shares = activation(self.rules_, x)
        names = ["rule", *(f"alpha_{j + 1}" for j in range(len(shares)))]
        found = panel.on_table(positions, np.vstack([shares.argmax(axis=0) + 1, shares]), names)
        return pd.concat([panel.keys, found.astype({"rule": "Int64"})], axis=1)

    def save(self, path: StrPath) -> None:
        """Write the model, its baselines and its interval widths as JSON, for `jaxmig.load`."""
        write_saved(path, "fuzzy_arx", self.FORMAT_VERSION, self._fitted().to_saved())

    @classmethod
    def from_saved(cls, content: dict[str, Any], version: int) -> Self:
        """Undo `save`."""
        fit = ArxFit.from_saved(content, version)
        (output, *inputs), recipe = fit.model.layout.signals, fit.recipe
        options = asdict(recipe.settings)
        if len(recipe.effort.radii) > 1:
            options["radius"] = AUTO
        model = cls(
            output,
            inputs,
            recipe.lags[0] if recipe.lags and len(recipe.lags) == 1 else AUTO,
            input_lags=recipe.input_lags,
            horizon=fit.model.layout.horizon,
            **options,
        )
        model._fit = fit
        return model

    def _settings(self) -> Settings:
        radius = CLASSICAL_RADIUS if self.radius == AUTO else self.radius
        return Settings(
            radius, self.membership, self.solver, self.shrinkage, self.scaling, self.max_rules
        )

    def _learn(
        self, recipe: Recipe, table: Any, series: Series, time: str | None, weight: str | None
    ) -> Self:
        signals, table = (self.output, *self.inputs), as_table(table)
        layout = Layout(signals, (1,) * len(signals), self.horizon, series, time, weight)
        data = layout.training_data(table)
        model, radius, self.search_ = recipe.learn(layout, data)
        if MOVED not in table.attrs:  # `read_windows` has looked at its own tables
            warn_of_smoothing(data.panel, signals)
        self._fit = ArxFit(model, replace(recipe, settings=replace(recipe.settings, radius=radius)))
        return self

    def _fitted(self) -> ArxFit:
        if self._fit is None:
            raise InputError("the model is not fitted yet; call fit or search first")
        return self._fit

    def _trained(self) -> Trained:
        return self._fitted().model.trained

    def _names(self) -> list[str]:
        return self._fitted().model.layout.names()

    def _signals(self) -> list[str]:
        layout = self._fitted().model.layout
        return np.repeat(layout.signals, layout.lags).tolist()

    def _histories(self, table: Any) -> tuple[Panel, np.ndarray, np.ndarray]:
        layout = self._fitted().model.layout
        panel = layout.panel(table)
        origins = panel.origins(layout.lags, layout.horizon)
        return panel, origins + layout.horizon, panel.regressors(layout.lags, origins)
