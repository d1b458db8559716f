"""The simpler models that every evaluation shows beside the fuzzy one, each as `Rules`."""

from dataclasses import replace

import numpy as np

from jaxmig.fuzzy.rules import Rules, pad_last
from jaxmig.fuzzy.training import Examples, Settings, train


def fit_baselines(examples: Examples, settings: Settings, output_lags: int) -> dict[str, Rules]:
    """Fit linear ARX, and the fuzzy model on the output's own past, to the same rows."""
    own = examples._replace(columns=examples.columns[np.r_[:output_lags, -1]])
    return {
        "linear": train(examples, replace(settings, max_rules=1, shrinkage=0)).rules,
        "no_inputs": train(own, settings).rules,
    }


def persistence() -> Rules:
    """The forecast that nothing changes."""
    return Rules(np.zeros((1, 1)), np.ones((1, 1)), np.array([[1.0, 0.0]]))


def widened(rules: Rules, size: int) -> Rules:
    """Let `rules` take `size` regressors, and ignore those past their own."""
    extra = size - rules.centres.shape[1]
    slopes, intercept = rules.coefficients[:, :-1], rules.coefficients[:, -1:]
    return replace(
        rules,
        centres=pad_last(rules.centres, size),
        widths=np.pad(rules.widths, ((0, 0), (0, extra)), constant_values=np.inf),
        coefficients=np.hstack([pad_last(slopes, size), intercept]),
    )
