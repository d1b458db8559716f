import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxmig as jm

SIGNALS = ["velocity", "mdia1", "actin"]


def arx(**options):
    return jm.FuzzyARX("velocity", ["mdia1", "actin"], **options)


def by_hand(model, window, origin, steps, held):
    """Forecasts after row `origin` of one window, a frame at a time."""
    past, rules = window[SIGNALS].to_numpy().copy(), model.rules_
    for row in range(origin + 1, origin + steps + 1):
        x = past[row - 3 : row][::-1].T.ravel()
        firing = np.exp(-0.5 * (((x - rules.centres) / rules.widths) ** 2).sum(axis=1))
        past[row, 0] = np.average(rules.coefficients @ np.append(x, 1), weights=firing)
        if held:
            past[row, 1:] = past[origin, 1:]
    return past[origin + 1 : origin + steps + 1, 0]


def test_forecasts_match_a_plain_loop(model, split):
    test = split[1]
    window = test[test.window == 43]
    for steps in (1, 5):
        found = model.predict(test, steps)[window.index]
        assert found.isna().sum() == steps + 2
        assert found.iloc[50 + steps] == pytest.approx(by_hand(model, window, 50, steps, True)[-1])
    free = model.predict(test, "free")[window.index[3:]]
    np.testing.assert_allclose(free, by_hand(model, window, 2, 197, False), atol=1e-9)
    future = model.forecast(test[test.frame <= 51], 5).query("window == 43")
    assert future.frame.tolist() == [52, 53, 54, 55, 56]
    np.testing.assert_allclose(future.prediction, by_hand(model, window, 50, 5, True))


@given(frame=st.integers(10, 190), steps=st.sampled_from([1, 5, "free"]))
def test_the_future_changes_no_earlier_forecast(model, split, frame, steps):
    test = split[1]
    changed = test.copy()
    changed.loc[test.frame > frame, SIGNALS] += 7
    before, after = (model.predict_interval(table, steps) for table in (test, changed))
    safe = test.frame <= frame + (1 if steps == "free" else steps)
    pd.testing.assert_frame_equal(before[safe], after[safe], check_exact=True)
    assert not before.equals(after)


@given(seed=st.integers(0, 1000))
def test_lags_cross_no_window_or_gap(model, split, seed):
    table = split[1].sample(frac=0.9, random_state=seed)
    table.loc[table.index[:40], "actin"] = np.nan
    indexed = table.set_index(["window", "frame"])
    expected = [
        indexed[signal].reindex(pd.MultiIndex.from_arrays([table.window, table.frame - back]))
        for signal in SIGNALS
        for back in (1, 2, 3)
    ]
    expected = np.transpose(expected)
    expected[np.isnan(expected).any(axis=1)] = np.nan
    np.testing.assert_array_equal(model.regressors(table), expected)
    assert model.predict(table).index.equals(table.index)


def test_a_free_run_passes_missing_outputs_and_restarts_after_missing_inputs(model, split):
    window = split[1].query("window == 41").reset_index(drop=True)
    holed = window.copy()
    holed.loc[20:30, "velocity"] = holed.loc[190, "actin"] = np.nan
    free = model.predict(holed, "free")
    np.testing.assert_allclose(free[3:191], by_hand(model, window, 2, 188, False), atol=1e-9)
    assert free[191:194].isna().all()
    np.testing.assert_allclose(free[194:], by_hand(model, window, 193, 6, False), atol=1e-9)


@pytest.mark.parametrize("steps", [1, 5, 20, "free"])
def test_intervals_cover_held_out_windows(model, split, steps):
    bounds = model.predict_interval(split[1], steps, level=0.9).dropna()
    assert (
        0.85 <= split[1].velocity[bounds.index].between(bounds.lower, bounds.upper).mean() <= 0.95
    )


def test_baselines_are_what_they_say(model, split):
    train, test = split
    found = model.compare(test).dropna()
    x = model.regressors(train).assign(one=1.0).dropna()
    line = np.linalg.lstsq(x, train.velocity[x.index])[0]
    np.testing.assert_allclose(
        found.linear, model.regressors(test).assign(one=1.0).dropna() @ line, atol=1e-9
    )
    np.testing.assert_allclose(found.persistence, test.velocity.shift()[found.index])
    np.testing.assert_allclose(found["mean"], train.velocity[x.index].mean())
    alone = jm.FuzzyARX("velocity", shrinkage=1e-4).fit(train).predict(test).dropna()
    np.testing.assert_allclose(found.no_inputs, alone, atol=1e-9)


def test_evaluation(model, split):
    scores = model.evaluate(split[1], [1, "free"], per_series=True).set_index(
        ["window", "steps", "model"]
    )
    assert len(scores) == 10 * 2 * 5
    window = model.compare(split[1], "free").query("window == 45").dropna()
    mse = window[["fuzzy", "linear"]].sub(window.measured, axis=0).pow(2).mean()
    row = scores.loc[45, "free", "linear"]
    assert [row.J3, row.skill] == pytest.approx([mse.linear, 1 - mse.fuzzy / mse.linear])


def test_error_indices():
    found = jm.fuzzy.error_indices([0, 2, 4, np.nan], [1, 2, 2, 9])
    assert found == pytest.approx(
        {"J1": 50, "J2": 1 / 3, "J3": 5 / 3, "J4": (5 / 3) ** 0.5, "J5": 3 / 8}
    )


def test_a_plain_fit_recovers_three_mechanisms(tuned, split):
    model, test = tuned, split[1]
    rmse = model.evaluate(test).set_index("model").J4
    assert (rmse.fuzzy - 0.1) / (rmse.linear - 0.1) < 0.1
    assert model.lags_ == (1, 1, 1)
    assert "need more than one rule" in repr(model.describe())
    counts = pd.crosstab(test.mechanism, model.activations(test).rule)
    order = counts.to_numpy().argmax(axis=1)
    assert sorted(order) == [0, 1, 2] == list(range(len(model.describe())))
    assert counts.max(axis=1).sum() > 0.95 * counts.sum().sum()
    truth = jm.fuzzy.protrusion_rules().coefficients
    np.testing.assert_allclose(model.rules_.coefficients[order, :3], truth[:, :3], atol=0.1)
    phrases = ["mdia1 high and actin low", "mdia1 low and actin high", "mdia1 low and actin low"]
    assert all(map(str.endswith, model.describe().when[order], phrases, strict=True))
    assert model.rule_table().coefficient.tolist() == model.rules_.coefficients.ravel().tolist()


def test_refining_on_many_steps_improves_the_free_run(split):
    train, test = split
    model = arx(lags=1, shrinkage=1e-4).fit(train)
    held = train[train.frame > 160]
    before = model.evaluate(test, "free").J4[0]
    model.refine(train, steps=10, max_iterations=40)
    assert model.evaluate(test, "free").J4[0] < 0.85 * before
    assert model.refinement_.rmse.min() > model.evaluate(held).J4[0]


def test_search_finds_the_true_lag(split):
    model = arx().search(split[0], radii=[0.35, 0.7], lags=[1, 3])
    chosen = model.search_.query("chosen").squeeze()
    assert model.lags == chosen.lags == 1
    assert model.radius == chosen.radius
    assert chosen.rmse == pytest.approx(model.evaluate(split[1]).J4[0], rel=0.1)


def test_direct_horizon_and_weights(split):
    train = split[0].assign(trust=lambda table: table.window <= 35)
    options = {"lags": 2, "input_lags": 1, "horizon": 4, "max_rules": 1}
    model = arx(**options).fit(train, weight="trust")
    x = model.regressors(train)
    assert list(x) == ["velocity[t-4]", "velocity[t-5]", "mdia1[t-4]", "actin[t-4]"]
    assert x["velocity[t-5]"][9] == train.velocity[4]
    np.testing.assert_allclose(
        model.predict(train), arx(**options).fit(train[train.trust]).predict(train)
    )
    assert set(model.forecast(train).frame) == {204}
    with pytest.raises(jm.InputError, match="one step only"):
        model.predict(train, 2)


def test_a_spike_and_far_inputs(model, split):
    train, test = split[0].copy(), split[1]
    train.loc[1234, "velocity"] += 20 * train.velocity.std()
    spiked = arx(shrinkage=1e-4).fit(train)
    assert spiked.n_spikes_ == 4
    assert spiked.evaluate(test).J4[0] < 1.02 * model.evaluate(test).J4[0]
    far = test.assign(actin=test.actin * 1e9)
    assert np.isfinite(model.predict(far, "free")[far.frame > 3]).all()


def test_real_edges(real_cell):
    cell, table = real_cell
    train, test = table.query("frame <= 72"), table.query("frame > 69")
    scores = jm.FuzzyARX("velocity", ["rac"], 3).fit(train).evaluate(test).set_index("model")
    published = {"rac01": [0.829, 0.923], "rac03": [0.731, 0.894]}[cell]
    assert scores.J5[["persistence", "linear"]].tolist() == pytest.approx(published, abs=0.002)
    model = jm.FuzzyARX("velocity", ["rac"]).fit(train)
    one_step, free = model.evaluate(test, [1, "free"]).query("model == 'fuzzy'").itertuples()
    assert 0.75 * scores.J4["linear"] > one_step.J4
    assert free.J5 > -0.05


def test_save_and_load(tuned, split, tmp_path):
    model, path, test = tuned, tmp_path / "model.json", split[1]
    model.save(path)
    loaded = jm.load(path)
    pd.testing.assert_frame_equal(*(each.evaluate(test, [1, "free"]) for each in (loaded, model)))
    assert (loaded.lags, loaded.radius, loaded.lags_) == ("auto", "auto", model.lags_)
    assert loaded.describe().sentences == model.describe().sentences
    pd.testing.assert_frame_equal(loaded.forecast(test, 5), model.forecast(test, 5))
    pd.testing.assert_frame_equal(loaded.describe(), model.describe())
    content = json.loads(path.read_text())
    content["trained"]["rules"]["widths"][0][0] = 0
    path.write_text(json.dumps(content))
    with pytest.raises(jm.InputError, match="damaged"):
        jm.load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(columns="actin"), "no column 'actin'"),
        (lambda table: table.drop(columns="window"), "frame 1 appears twice"),
        (lambda table: table.assign(frame=table.frame * 5), "steps of 1"),
        (lambda table: table.assign(frame=table.frame / 2), "whole frame"),
        (lambda table: table.assign(window=np.nan), "window is empty"),
        (lambda table: table.assign(actin=np.inf), "infinite"),
        (lambda table: table.assign(actin="high"), "not a number"),
        (lambda table: table.assign(velocity=1.0), "constant"),
        (lambda table: table.head(4), "cannot determine"),
        (lambda table: table.head(0), "no rows"),
        (lambda table: table.to_numpy(), "read_windows"),
    ],
)
def test_bad_tables_are_refused(split, change, cause):
    with pytest.raises(jm.InputError, match=cause):
        arx().fit(change(split[1]))


@pytest.mark.parametrize(
    "options",
    [{"lags": 0}, {"lags": 30}, {"horizon": 0}, {"radius": 0}, {"shrinkage": -1}, {"solver": "x"}],
)
def test_bad_settings_are_refused(split, options):
    with pytest.raises(jm.InputError):
        arx(**options).fit(split[1])


def test_the_model_imports_no_heavy_library():
    code = "import sys, jaxmig; jaxmig.FuzzyARX; "
    code += "print({'sklearn', 'numpyro', 'optax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
