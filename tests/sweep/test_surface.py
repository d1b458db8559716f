import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxmig as jm
from jaxmig.sweep.parameters import ParameterSets
from jaxmig.walk.laws import Gaussian


def test_a_grid_holds_the_likelihood_of_each_walk(walk, tracks):
    grid = {"mu_r_2": [4, 5, 6], "sigma_theta": [0.4, 1.1], "transition_1_2": [0.05, 0.3]}
    found = jm.sweep_likelihood(tracks, walk, grid)
    assert found.dims == tuple(grid)
    chain = [[0.7, 0.3], [0.1, 0.9]]
    other = jm.Walk(mu_r=[1, 6], sigma_r=walk.sigma_r, sigma_theta=0.4, transition=chain)
    point = found.sel(mu_r_2=6, sigma_theta=0.4, transition_1_2=0.3)
    assert float(point) == pytest.approx(jm.log_likelihood(other, tracks), rel=1e-12)
    table = found.to_dataframe().reset_index().sample(frac=1, random_state=0)
    rows = jm.sweep_likelihood(tracks, walk, table[list(grid)], chunk_size=5)
    pd.testing.assert_series_equal(rows, table["log_likelihood"], rtol=1e-12)


def test_the_sse_is_that_of_the_histogram_fit(tracks):
    fit = jm.fit_histogram(tracks, chains=8)
    weights = fit.model.weight[0] + np.array([-0.05, 0, 0.05])
    found = jm.sweep_likelihood(tracks, fit.model, {"weight_1": weights}, "sse")
    assert found.values[1] == pytest.approx(fit.sse, rel=1e-9)
    assert found.values.argmin() == 1


@given(st.floats(0.01, 0.98), st.integers(1, 3))
def test_other_states_share_the_rest_of_the_weight(share, state):
    walk = jm.Walk(mu_r=[1, 2, 3], sigma_r=1, sigma_theta=1, weight=[0.2, 0.3, 0.5])
    weight = ParameterSets.of(walk, {f"weight_{state}": share}).arrays(np.arange(1))["weight"][0]
    assert (weight[state - 1], weight.sum()) == pytest.approx((share, 1))
    assert np.ptp(np.delete(weight / walk.weight, state - 1)) < 1e-12


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (dict.fromkeys(["mu_r_1", "mu_r_2", "sigma_r"], range(10**6)), "1,000,000,000,000,000,000"),
        ({"mu_r_3": [1]}, "states 1 to 2"),
        ({"persistence_1": [0.5]}, "transition_J_K"),
        ({"transition_1_1": [0.5]}, "cannot sweep"),
        ({"transition_1_2": [0.5, 1.2]}, "switches out of a state"),
        ({"sigma_r_1": [0, 1]}, "must be positive"),
        ({"mu_r_1": [1, np.nan]}, "finite"),
        ({"mu_r_1": []}, "finite"),
        ({"mu_r_1": ["fast"]}, "must be numbers"),
        ({"mu_r": [1], "mu_r_1": [2]}, "sets too"),
        ([1, 2], "dict of lists"),
    ],
)
def test_bad_grids_are_named(walk, tracks, grid, message):
    with pytest.raises(jm.InputError, match=message):
        jm.sweep_likelihood(tracks, walk, grid)


def test_a_folder_made_with_an_earlier_version_of_a_users_law_is_refused(tmp_path):
    def sweep(factor):
        class Edited(Gaussian):
            name = "edited"

            def distance_log_density(self, p, r):
                return super().distance_log_density(p, factor * r)

        walk = jm.Walk(mu_r=3, sigma_r=1, sigma_theta=1, law=Edited)
        return jm.sweep_likelihood(jm.simulate(walk), walk, {"mu_r": [2, 3]}, out=tmp_path)

    assert sweep(1).equals(sweep(1))
    with pytest.raises(jm.InputError, match="other step law"):
        sweep(2)


def test_a_spec_refuses_tracks_in_other_units_than_its_fit(tmp_path):
    shutil.copy(Path(__file__).parent.parent / "stored/fit-1.json", tmp_path)
    jm.load(tmp_path / "fit-1.json").tracks.to_frame().to_csv(tmp_path / "t.csv")
    spec = 'kind = "likelihood"\nmodel = "fit-1.json"\ntracks = "t.csv"\nparameters.mu_r_2 = [5]'
    (tmp_path / "s.toml").write_text(spec)
    with pytest.raises(jm.InputError, match="µm in the fit, px in"):
        jm.run_sweep(tmp_path / "s.toml")


@pytest.mark.parametrize(
    ("name", "value"), [("speed_2", 7.0), ("dwell_time_3", 25.0), ("weight_1", 0.7)]
)
def test_a_derived_quantity_takes_the_swept_value(name, value):
    chain = [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.05, 0.05, 0.9]]
    walk = jm.Walk(mu_r=[1, 3, 12], sigma_r=[1, 2, 2], sigma_theta=1, transition=chain)
    values = ParameterSets.of(walk, {name: [value]}).arrays(np.arange(1))
    found = jm.Walk(**{key: row[0] for key, row in values.items()}).summary()
    column, state = name[:-2], int(name[-1])
    assert found.loc[state, column] == pytest.approx(value)
    kept = ["sigma_theta", "speed", "dwell_time"]
    assert np.allclose(found[kept].drop(state), walk.summary()[kept].drop(state))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"speed_2": [4], "mu_r": [3]}}, "another name sets too"),
        ({"parameters": {"weight_1": [0.4], "dwell_time_2": [3]}}, "another name sets too"),
        ({"parameters": {"dwell_time_1": [0.5, 9]}}, "cannot add up"),
        ({"parameters": {"weight_1": [1]}}, "under 1"),
        ({"parameters": {"mu_r": [3]}, "bins": 20}, "need objective"),
    ],
)
def test_sets_and_options_that_conflict_are_refused(walk, tracks, options, message):
    with pytest.raises(jm.InputError, match=message):
        jm.sweep_likelihood(tracks, walk, **options)
