import numpy as np
import pytest
from edges import edge

import jaxmig as jm


def test_keeps_the_causes_and_drops_copies_echoes_and_noise(split):
    noise = np.random.default_rng(0).normal(size=(2, len(split[0])))
    table = split[0].assign(
        twin=split[0].mdia1, echo=split[0].velocity + 0.1 * noise[0], noise=noise[1], flat=3.0
    )
    found = jm.fuzzy.screen_inputs(
        table, "velocity", ["mdia1", "actin", "twin", "echo", "noise", "flat"]
    )
    assert set(found.input[found.keep]) == {"mdia1", "actin"}
    assert found.query("input == 'echo'").correlation.min() > 0.8
    assert found.notna().all(axis=None)


def test_partial_correlation_is_that_of_the_residuals(split):
    table = split[0]
    past = table.groupby("window")[["velocity", "actin", "mdia1"]].shift().dropna()
    pair = np.c_[table.velocity[past.index], past.mdia1]
    given = np.c_[past.velocity, past.actin, np.ones(len(past))]
    residuals = pair - given @ np.linalg.lstsq(given, pair)[0]
    found = jm.fuzzy.screen_inputs(table, "velocity", ["mdia1", "actin"], lags=1).iloc[0]
    assert found.correlation == pytest.approx(np.corrcoef(pair.T)[0, 1])
    assert found.partial_correlation == pytest.approx(np.corrcoef(residuals.T)[0, 1])


def test_correlated_windows_do_not_pass_for_many_rows():
    def kept(law, seed):
        table = edge(law, seed, (80, 40), reach=8)
        return jm.fuzzy.screen_inputs(table, "velocity", "signal").keep.any()

    assert np.mean([kept("no effect", seed) for seed in range(40)]) <= 0.1
    assert np.mean([kept("linear", seed) for seed in range(10)]) >= 0.9
