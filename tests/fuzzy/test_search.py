import numpy as np
import pytest
from edges import edge, field, table_of
from scipy.ndimage import gaussian_filter1d

import jaxmig as jm

NOISE = 0.5  # of every law in `edges`


def fitted(table, **options):
    return jm.FuzzyARX("velocity", ["signal"], **options).fit(table)


def test_linear_data_give_one_rule():
    described = [fitted(edge("linear", seed, (20, 100))).describe() for seed in range(10)]
    single = [each for each in described if len(each) == 1]
    assert len(single) >= 9
    assert single[0].when[0] == "always"
    assert "One rule is enough" in single[0].sentences[0]


def test_the_static_model_keeps_one_rule_on_a_plane():
    X = np.random.default_rng(0).normal(size=(500, 5))
    y = X[:, :4] @ [1, -2, 0, 3] + X[:, 4]
    assert len(jm.fuzzy.TakagiSugeno().fit(X[:, :4], y).describe()) == 1
    classical = jm.fuzzy.TakagiSugeno(shrinkage=0).fit(X[:, :4], y).describe()
    assert classical.when.is_unique
    assert len(classical) > 5
    assert "not tested" in classical.sentences[0]


def test_each_signal_and_each_baseline_gets_the_lags_it_needs():
    train, test = jm.fuzzy.hold_out(edge("delayed", 0, (20, 200), reach=0))
    model = fitted(train)
    assert model.lags_ == (1, 6)
    assert fitted(train, input_lags=7).lags_ == (1, 7)
    assert fitted(train, lags=2, max_rules=1).lags_ == (2, 2)
    train, test = jm.fuzzy.hold_out(edge("no effect", 0, (20, 200), reach=0))
    model = fitted(train)
    found, alone = model.compare(test).dropna(), jm.FuzzyARX("velocity").fit(train)
    assert alone.lags_ == (2,)
    np.testing.assert_allclose(found.no_inputs, alone.predict(test)[found.index], atol=1e-9)


def test_a_threshold_is_found_and_refined_to_the_noise():
    train, test = jm.fuzzy.hold_out(edge("threshold", 0, (30, 200), reach=0))
    model = fitted(train)
    assert model.search_.query("chosen").refined.item()
    assert model.evaluate(test).J4[0] < 1.05 * NOISE
    below, above = model.rules_.coefficients[model.rules_.centres[:, 0].argsort()]
    np.testing.assert_allclose([below[:2], above[:2]], [[-0.2, 0.6], [0.8, 0]], atol=0.15)


def test_short_or_patchy_windows_get_short_histories():
    table = edge("delayed", 0, (60, 100), reach=0)
    assert max(fitted(table.query("frame <= 12"), max_rules=1).lags_) <= 2
    patchy = table.assign(signal=table.signal.mask(np.random.default_rng(0).random(6000) < 0.3))
    assert fitted(patchy, max_rules=1).predict(patchy).count() > 1500


def test_a_smoothed_long_table_is_pointed_out():
    noise = gaussian_filter1d(field(np.random.default_rng(0), (20, 100), 0, 0), 2)
    with pytest.warns(jm.fuzzy.MapWarning, match="velocity looks smoothed"):
        model = jm.FuzzyARX(max_rules=1).fit(table_of(velocity=noise))
    assert "smoothed" in model.evaluate(table_of(velocity=noise)).sentences[-1]
