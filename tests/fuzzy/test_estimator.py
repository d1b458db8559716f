import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import jaxmig as jm
from jaxmig.fuzzy import TakagiSugeno, training


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize(
    ("solver", "trip", "chaos"), [("global", 0.5276, 0.00393), ("local", 0.5669, 0.00929)]
)
def test_classical_figures(data, mackey_glass, solver, trip, chaos):
    classical = {"solver": solver, "shrinkage": 0, "scaling": "minmax"}
    trips = np.loadtxt(data / "edge/trip_train75.csv", delimiter=",", skiprows=1)
    rows = trips[:, :5], trips[:, 5]
    assert rmse(TakagiSugeno(0.5, **classical).fit(*rows), *rows) == pytest.approx(trip, abs=5e-5)
    model = TakagiSugeno(0.35, **classical).fit(*mackey_glass[0])
    assert len(model.describe()) == 20
    assert rmse(model, *mackey_glass[1]) == pytest.approx(chaos, abs=5e-6)


def test_mackey_glass_by_default_and_after_search_and_refinement(mackey_glass):
    train, test = mackey_glass
    assert rmse(TakagiSugeno().fit(*train), *test) <= 0.006
    assert rmse(TakagiSugeno().search(*train).refine(*train), *test) <= 0.0018


def test_local_solver_is_a_weighted_regression_per_rule(surface):
    X, y = surface
    weight = np.random.default_rng(1).uniform(0.1, 3, len(y))
    model = TakagiSugeno(solver="local", shrinkage=0).fit(X, y, weight)
    for share, found in zip(model.activations(X).T, model.rules_.coefficients, strict=True):
        line = LinearRegression().fit(X, y, share * weight)
        np.testing.assert_allclose(found, [*line.coef_, line.intercept_], atol=1e-7)


def test_global_solver_is_a_ridge_toward_the_linear_fit(surface):
    X, y = surface
    model = TakagiSugeno(shrinkage=0.01).fit(X, y)
    terms = np.c_[StandardScaler().fit_transform(X), np.ones(len(y))]
    design = (model.activations(X)[:, :, None] * terms[:, None]).reshape(len(y), -1)
    linear = LinearRegression().fit(X, y).predict(X)
    rest = Ridge(0.01 * len(y), fit_intercept=False).fit(design, y - linear).predict(design)
    np.testing.assert_allclose(model.predict(X), linear + rest, atol=1e-8)


def test_whole_weights_act_as_repeated_rows(surface):
    X, y = surface
    count = np.random.default_rng(1).integers(3, size=len(y))
    fixed = {"shrinkage": 1e-3, "scaling": "minmax"}
    repeated = TakagiSugeno(**fixed).fit(X.repeat(count, axis=0), y.repeat(count))
    np.testing.assert_allclose(
        TakagiSugeno(**fixed).fit(X, y, count).predict(X), repeated.predict(X), atol=1e-8
    )


def test_units_do_not_matter(surface):
    X, y = surface
    other = X * [1e6, 1e-6, 1, 1] + [0, 0, 1e4, 0]
    scaled = TakagiSugeno().fit(other, 1e3 * y).predict(other)
    np.testing.assert_allclose(scaled / 1e3, TakagiSugeno().fit(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize("column", [0, 4])
def test_a_spike_is_set_aside(surface, column):
    rows = np.column_stack(surface)
    rows[77, column] += 20 * rows[:, column].std()
    model = TakagiSugeno().fit(rows[:, :4], rows[:, 4])
    assert model.n_spikes_ == 1
    assert rmse(model, *surface) < 1.05 * rmse(TakagiSugeno().fit(*surface), *surface)


def test_frequent_pulses_are_signal(surface):
    X, y = surface
    X[::30, 3] += 50
    assert TakagiSugeno().fit(X, y).n_spikes_ == 0


@pytest.mark.parametrize("shrinkage", ["cv", 0])
def test_constant_and_duplicated_inputs(surface, shrinkage):
    X, y = surface
    X[:, 2], X[:, 3] = 0.1, X[:, 0]
    model = TakagiSugeno(shrinkage=shrinkage).fit(X, y)
    assert model.score(X, y) > 0.98
    np.testing.assert_allclose(model.rules_.coefficients[:, 2], 0, atol=1e-6)
    assert np.isfinite(model.predict(X * 1e12)).all()


def test_few_rows(surface):
    X, y = surface
    assert TakagiSugeno().fit(X[:15], y[:15]).score(X, y) > 0.5
    with pytest.raises(jm.InputError, match="cannot determine"):
        TakagiSugeno().fit(X[:4], y[:4])
    with pytest.raises(jm.InputError, match="cannot determine"):
        TakagiSugeno(shrinkage=0).fit(X[:15], y[:15])


def test_clustering_a_sample_costs_little_accuracy(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (30_000, 2))
    y = np.sin(X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, len(X))
    sampled = rmse(TakagiSugeno().fit(X[:25_000], y[:25_000]), X[25_000:], y[25_000:])
    monkeypatch.setattr(training, "CLUSTER_ROWS", len(X))
    exact = rmse(TakagiSugeno().fit(X[:25_000], y[:25_000]), X[25_000:], y[25_000:])
    assert sampled != exact
    assert sampled < 1.02 * exact


def test_pipeline_and_grid_search(surface):
    grid = {"takagisugeno__max_rules": [1, 48]}
    search = GridSearchCV(make_pipeline(StandardScaler(), TakagiSugeno()), grid, cv=2).fit(*surface)
    assert search.best_params_ == {"takagisugeno__max_rules": 48}


@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "set_params",
        "estimators_unfitted",
        "fit2d_1sample",
        "estimators_pickle",
    ],
)
def test_scikit_learn_conventions(check):
    getattr(estimator_checks, f"check_{check}")("TakagiSugeno", TakagiSugeno())


def test_save_and_load(surface, tmp_path):
    X = pd.DataFrame(surface[0], columns=list("abcd"))
    model = TakagiSugeno(membership="triangular", shrinkage=np.inf).fit(X, surface[1])
    model.save(tmp_path / "model.json")
    loaded = jm.load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_similar_data_compile_nothing_new(surface, compilations):
    X, y = surface
    TakagiSugeno(max_rules=4).fit(X, y).predict(X)
    compilations.clear()
    TakagiSugeno(0.3, max_rules=4).fit(X[:480], y[:480]).predict(X[:480])
    assert compilations == []


def test_search_with_local_triangular_rules(surface):
    model = TakagiSugeno(solver="local", membership="triangular").search(*surface, radii=[0.3, 0.5])
    scores = model.search_
    assert scores.rmse[scores.chosen].item() < 0.5 * scores.rmse[scores.shrinkage == np.inf].min()
