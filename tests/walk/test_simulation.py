import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxmig as jm

THREE = {"mu_r": [0.5, 2, 7.6], "sigma_r": [0.5, 1, 6.6], "sigma_theta": [2, 1, 0.5]}
TRANSITION = np.array([[0.8, 0.2, 0], [0.1, 0.6, 0.3], [0.05, 0.05, 0.9]])


def labelled_steps(walk, **size):
    tracks = jm.simulate(walk, **size)
    return tracks.steps().merge(tracks.to_frame()[["track", "frame", "state"]])


def test_each_state_follows_its_own_densities():
    walk = jm.Walk(**THREE, transition=TRANSITION)
    for state, steps in labelled_steps(walk, n_tracks=100, n_steps=200).dropna().groupby("state"):
        values = tuple(walk.values[name][state - 1] for name in THREE)
        assert stats.kstest(steps["parallel"], jm.parallel_cdf, values).pvalue > 1e-3
        assert stats.kstest(steps["perpendicular"], jm.perpendicular_cdf, values).pvalue > 1e-3


def test_states_follow_the_chain_from_its_stationary_law():
    walk = jm.Walk(**THREE, transition=TRANSITION)
    states = jm.simulate(walk, 5000, 3).to_frame()["state"].to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(np.bincount(states[:, 0])[1:] / 5000, walk.weight, atol=0.025)
    moves = pd.crosstab(states[:, :-1].ravel(), states[:, 1:].ravel(), normalize="index")
    np.testing.assert_allclose(moves, TRANSITION, atol=0.025)


def test_cells_that_never_switch_keep_one_state():
    by_track = jm.simulate(jm.Walk(**THREE, switching="never")).to_frame().groupby("track")["state"]
    assert (by_track.nunique() == 1).all()
    assert by_track.first().nunique() == 3


@pytest.mark.parametrize(
    "walk",
    [
        {"mu_r": 7.6, "sigma_r": 6.6, "sigma_theta": 0.5},
        {"mu_r": 7.6, "sigma_r": 6.6, "sigma_theta": 0.5, "heading": "polarity"},
        {"mean_r": 3, "sd_r": 2, "kappa": 2.5, "law": "gamma"},
    ],
)
def test_speed_and_persistence_are_those_of_simulated_steps(walk):
    walk = jm.Walk(**walk)
    steps, summary = jm.simulate(walk, 100, 1000).steps(), walk.summary().loc[1]
    assert steps["length"].mean() == pytest.approx(summary["speed"], rel=0.01)
    assert np.cos(steps["turn"]).mean() == pytest.approx(summary["persistence"], abs=0.01)


@pytest.mark.parametrize("kappa", [0, 0.5, 80])
def test_gamma_law_samples_match_scipy(kappa):
    steps = jm.simulate(jm.Walk(mean_r=3, sd_r=2, kappa=kappa, law="gamma"), 20, 500).steps()
    assert stats.kstest(steps["length"], stats.gamma(2.25, scale=4 / 3).cdf).pvalue > 1e-3
    assert stats.kstest(steps["turn"].dropna(), stats.vonmises(kappa + 1e-9).cdf).pvalue > 1e-3


def test_the_seed_decides_the_tracks():
    a, b, c = (jm.simulate(jm.Walk(**THREE), seed=seed).to_frame() for seed in (3, 3, 4))
    assert a.equals(b)
    assert not a.equals(c)


@pytest.mark.parametrize(
    "size", [{"n_tracks": 0}, {"n_steps": 1.5}, {"n_tracks": 10**9}, {"seed": -1}]
)
def test_bad_sizes_are_refused(size):
    with pytest.raises(jm.InputError):
        jm.simulate(jm.Walk(**THREE), **size)
