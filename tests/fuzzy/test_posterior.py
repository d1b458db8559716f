import numpy as np
from scipy import stats

import jaxmig as jm


def test_one_rule_gives_the_intervals_of_linear_regression(surface):
    X, y = surface
    posterior = jm.fuzzy.TakagiSugeno(max_rules=1).fit(X, y).sample(X, y, draws=4000)
    design = np.c_[X, np.ones(len(y))]
    estimate, (sse,), *_ = np.linalg.lstsq(design, y)
    error = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * sse / 495)
    found = posterior.intervals(0.9)
    for column, quantile in [("lower", 0.05), ("estimate", 0.5), ("upper", 0.95)]:
        np.testing.assert_allclose(
            (found[column] - estimate) / error, stats.t(495).ppf(quantile), atol=0.15
        )


def test_intervals_cover_known_consequents_and_new_rows(split):
    train, test = split
    model = jm.FuzzyARX("velocity", ["mdia1", "actin"], lags=1).fit(train)
    x, truth = model.regressors(train), model.rules_.coefficients.ravel()
    clean, covered = model.predict(train), []
    static = jm.fuzzy.TakagiSugeno().fit(x.dropna(), clean.dropna())
    static.trained_ = model._trained()
    for seed in range(20):
        y = clean.dropna() + np.random.default_rng(seed).normal(0, 0.1, clean.count())
        found = static.sample(x.dropna(), y, seed=seed).intervals(0.9)
        covered.append((found.lower < truth) & (truth < found.upper))
    assert 0.82 < np.mean(covered) < 0.97

    posterior = model.sample(train)
    assert posterior.r_hat < 1.05
    bounds = posterior.predict(model.regressors(test), 0.9).dropna()
    assert 0.85 <= test.velocity[bounds.index].between(bounds.lower, bounds.upper).mean() <= 0.95
