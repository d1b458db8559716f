import numpy as np
import pandas as pd
import pytest
from edges import edge
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

import jaxmig as jm
from jaxmig.fuzzy.blocks import Places, block_sums, jackknife_margin


def line(train):
    return jm.FuzzyARX("velocity", ["signal"], 2, max_rules=1).fit(train)


def cells(count):
    tables = {cell: edge("linear", cell, (4, 30)) for cell in range(count)}
    return pd.concat(tables, names=["cell"]).reset_index(0).reset_index(drop=True)


def test_validation_holds_out_later_frames_or_whole_cells():
    train, test = jm.fuzzy.hold_out(cells(1))
    assert (train.frame.max(), test.frame.min(), test.window.nunique()) == (24, 25, 4)
    for count, held in [(2, {1}), (10, {8, 9})]:
        train, test = jm.fuzzy.hold_out(cells(count))
        assert set(test.cell) == held == set(range(count)) - set(train.cell)
    shorter = cells(2).query("cell == 0 or frame <= 10")
    test = jm.fuzzy.hold_out(shorter, by="frame")[1]
    assert test.groupby("cell").frame.min().tolist() == [25, 9]
    with pytest.raises(jm.InputError, match="only one cell"):
        jm.fuzzy.hold_out(cells(1), by="cell")


@given(n_cells=st.integers(1, 8), n_windows=st.integers(1, 12), n_frames=st.integers(5, 40))
def test_no_fold_or_first_block_splits_a_moment(n_cells, n_windows, n_frames):
    cell, window, frame = np.indices((n_cells, n_windows, n_frames)).reshape(3, -1)
    places = Places(cell, cell * n_windows + window, frame)
    for labels in (places.folds(), places.blockings()[0]):
        assert (pd.Series(labels).groupby([cell, frame]).nunique() == 1).all()
        assert len(set(labels)) >= 3
    assert n_cells < 3 or (pd.Series(places.folds()).groupby(cell).nunique() == 1).all()


def test_the_jackknife_of_a_mean_is_the_t_interval_of_the_blocks():
    values = np.random.default_rng(0).normal(size=(8, 5))
    sums = block_sums(np.stack([values.ravel(), np.ones(40)]), np.arange(40) // 5)
    lower, upper = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert jackknife_margin(lambda s: s[0] / s[1], [sums]) == pytest.approx((upper - lower) / 2)


def test_the_interval_of_a_skill_holds_the_long_run_skill():
    model = line(edge("linear", 0, reach=4))
    truth = model.evaluate(edge("linear", 1, (400, 500), reach=4)).set_index("model").skill
    trials = pd.concat(model.evaluate(edge("linear", seed, (40, 40), 4)) for seed in range(2, 42))
    trials = trials.query("model == 'no_inputs'")
    assert ((trials.lower < truth.no_inputs) & (truth.no_inputs < trials.upper)).mean() >= 0.9
    assert (trials.lower > 0).mean() >= 0.5


def test_skill_is_called_real_only_where_it_is():
    def words(law, seed):
        train, test = jm.fuzzy.hold_out(edge(law, seed, (40, 200)))
        return " ".join(line(train).evaluate(test).sentences)

    assert np.mean(["The inputs help" in words("no effect", seed) for seed in range(20)]) <= 0.1
    assert np.mean(["The inputs help" in words("linear", seed) for seed in range(10)]) >= 0.9


def test_a_free_run_keeps_what_the_inputs_tell_and_else_ends_at_the_mean():
    train, test = jm.fuzzy.hold_out(edge("linear", 0, (40, 200), reach=0), 0.4)
    # The true law's free run misses only the noise, as it echoes through the output's own past.
    echo = lfilter([0.5], [1, -0.9, 0.3], np.eye(50)[0])
    assert line(train).evaluate(test, "free").J3[0] < 1.05 * (echo**2).sum()

    table = edge("no effect", 0, (40, 200), reach=0)
    table["velocity"] += 5
    train, test = jm.fuzzy.hold_out(table, 0.4)
    drifting = test.assign(signal=test.signal + 10.0 * (test.frame - 120))
    late = line(train).predict(drifting, "free")[test.frame > 150]
    np.testing.assert_allclose(late, train.velocity.mean(), atol=0.01)
