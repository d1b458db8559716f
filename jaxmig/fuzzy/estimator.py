"""The static model, as a scikit-learn regressor."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import jaxmig as jm
from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath, write_saved
from jaxmig.fuzzy.blocks import runs
from jaxmig.fuzzy.description import FittedRules
from jaxmig.fuzzy.refinement import refine
from jaxmig.fuzzy.rules import activation, predict_rows
from jaxmig.fuzzy.scaling import check_finite
from jaxmig.fuzzy.search import RADII, SEARCH_ROWS, Effort, choose, search_data
from jaxmig.fuzzy.training import Examples, Settings, Trained, positive_weights, thinned, train


class TakagiSugeno(FittedRules, RegressorMixin, BaseEstimator):
    """A blend of linear models, one for each cluster of the rows.

    The parameters are those of `FuzzyARX`. Methods that learn take `X` (n, D), `y` (n,), optional
    weights (n,), and optional `groups` (n,), such as windows, which cross-validation keeps whole.
    Without groups it holds out blocks of consecutive rows.

    Examples
    --------
    >>> jm.fuzzy.TakagiSugeno().fit(X, y).predict(X)
    """

    FORMAT_VERSION = 2
    n_features_in_: int
    feature_names_in_: np.ndarray

    def __init__(
        self,
        radius: float = 0.35,
        *,
        membership: str = "gaussian",
        solver: str = "global",
        shrinkage: float | str = "cv",
        scaling: str = "robust",
        max_rules: int = 48,
    ) -> None:
        self.radius = radius
        self.membership = membership
        self.solver = solver
        self.shrinkage = shrinkage
        self.scaling = scaling
        self.max_rules = max_rules

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Cluster the rows and fit each rule's linear model. One is kept if it does as well."""
        self.trained_ = train(self._examples(X, y, sample_weight, groups, True), Settings.of(self))
        return self

    def search(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, radii: Any = RADII
    ) -> Self:
        """Choose `radius` and the rules as `FuzzyARX.search` does. Scores go to `search_`."""
        examples, settings = self._examples(X, y, sample_weight, groups, True), Settings.of(self)
        data = search_data(examples.take(thinned(len(examples.weight), SEARCH_ROWS)), settings)
        choice = choose(data, [np.ones(self.n_features_in_, bool)], settings, Effort.of(radii))
        self.search_ = choice.scores.drop(columns="subset")
        self.radius, self.trained_ = choice.radius, choice.trained(examples, settings)
        return self

    def refine(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        max_iterations: int = 500,
    ) -> Self:
        """Improve all fitted parameters by gradient descent. Progress goes to `refinement_`."""
        trained, examples = self._trained(), self._examples(X, y, sample_weight, groups)
        self.trained_, self.refinement_ = refine(
            trained, examples, Settings.of(self), max_iterations
        )
        return self

    def sample(
        self, X: Any, y: Any, sample_weight: Any = None, *, draws: int = 1000, seed: int = 0
    ) -> jm.fuzzy.Posterior:
        """Draw from the posterior of the consequents, given independent training rows."""
        from jaxmig.fuzzy.posterior import sample

        trained, examples = self._trained(), self._examples(X, y, sample_weight, None)
        return sample(trained, examples, Settings.of(self), self._names(), draws, seed, places=None)

    def predict(self, X: Any) -> np.ndarray:
        """Return the output (n,)."""
        return predict_rows(self.rules_, self._regressors(X))

    def activations(self, X: Any) -> np.ndarray:
        """Return each rule's share (n, R) of each row."""
        return activation(self.rules_, self._regressors(X)).T

    def save(self, path: StrPath) -> None:
        """Write the model as JSON, for `jaxmig.load`."""
        content = {
            "trained": self._trained().to_saved(),
            "settings": Settings.of(self).to_saved(),
            "features": getattr(self, "feature_names_in_", None),
        }
        write_saved(path, "takagi_sugeno", self.FORMAT_VERSION, content)

    @classmethod
    def from_saved(cls, content: dict[str, Any], version: int) -> Self:
        """Undo `save`."""
        model = cls(**asdict(Settings.from_saved(content["settings"])))
        model.trained_ = Trained.from_saved(content["trained"])
        model.n_features_in_ = model.rules_.centres.shape[1]
        if content["features"] is not None:
            model.feature_names_in_ = np.array(list(map(str, content["features"])), object)
        return model

    def _trained(self) -> Trained:
        check_is_fitted(self, "trained_")
        return self.trained_

    def _names(self) -> list[str]:
        return list(
            getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        )

    def _validated(self, *arrays: Any, **options: Any) -> Any:
        try:
            return validate_data(self, *arrays, dtype=np.float64, **options)
        except ValueError as error:
            raise InputError(str(error)) from None

    def _regressors(self, X: Any) -> np.ndarray:
        x = self._validated(X, reset=False).T
        check_finite("X", x)
        return x

    def _examples(self, X: Any, y: Any, weight: Any, groups: Any, reset: bool = False) -> Examples:
        X, y = self._validated(X, y, y_numeric=True, reset=reset)
        columns = np.vstack([X.T, y.astype(float)])
        check_finite("X or y", columns)
        weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
        groups = np.arange(len(y)) if groups is None else np.asarray(groups)
        if weight.shape != y.shape or groups.shape != y.shape:
            raise InputError(f"sample_weight and groups need one value for each of {len(y)} rows")
        kept = positive_weights(weight)
        labels = pd.factorize(groups[kept], use_na_sentinel=False)[0]
        if not labels.any() and len(labels) > 1:
            labels = np.arange(len(labels))
        return Examples(columns[:, kept], weight[kept], runs(labels))
