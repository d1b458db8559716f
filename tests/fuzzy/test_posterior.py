import numpy as np
import pytest
from edges import edge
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
    model = jm.FuzzyARX("velocity", ["mdia1", "actin"], lags=1, shrinkage=1e-4).fit(train)
    x, truth = model.regressors(train), model.rules_.coefficients.ravel()
    clean, covered = model.predict(train), []
    static = jm.fuzzy.TakagiSugeno(max_rules=1).fit(x.dropna(), clean.dropna())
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


@pytest.mark.parametrize("offsets", [0, 0.7])
def test_intervals_allow_for_correlated_windows(offsets):
    def excluded(law, seed):
        table = edge(law, seed, reach=4, offsets=offsets)
        model = jm.FuzzyARX("velocity", ["signal"], 2, max_rules=1).fit(table)
        found = model.sample(table).intervals(0.95).set_index("term")
        return (found.lower * found.upper > 0)[["signal[t-1]", "signal[t-2]"]].to_numpy()

    assert np.mean([excluded("no effect", seed) for seed in range(30)]) <= 0.1
    assert np.mean([excluded("linear", seed)[0] for seed in range(10)]) >= 0.9
