import numpy as np
import plain_walks as plain
import pytest
from scipy import stats
from walks import STICKY, as_fit

import jaxmig as jm

SHARED = {"lag_2": 0.3, "lag_3": -0.1, "growth": 0.25, "nu": 6.0, "first_factor": 1.6}
SHARED |= {"drift_x": 0.2, "drift_y": -0.1}
TWO = jm.Walk(
    law="autoregressive", inertia=[-0.2, 0.6], spread=[0.5, 2], transition=STICKY, **SHARED
)


def test_the_likelihood_is_that_of_student_vectors_in_polar_measure():
    walk = jm.Walk(law="autoregressive", inertia=0.6, spread=1.5, **SHARED)
    path = plain.persistent(np.random.default_rng(0), 3, (1, 8))
    steps = np.diff(path[0]).view(float).reshape(-1, 2)
    total = np.log(2 * np.pi * np.hypot(*steps.T)).sum() - 7 * np.log(2 * np.pi)
    for t, step in enumerate(steps):
        one, two, three = (steps[max(t - lag, 0)] * (t > 0) for lag in (1, 2, 3))
        centre = 0.6 * (one + 0.3 * two - 0.1 * three) + [0.2, -0.1]
        variance = 1.5**2 + 0.25**2 * one @ one if t else (1.6 * 1.5) ** 2
        total += stats.multivariate_t.logpdf(step, centre, variance * np.eye(2), df=6)
    found = jm.log_likelihood(walk, jm.Tracks(plain.table(path)), outlier_rate=0)
    assert found == pytest.approx(total, abs=1e-8)


def test_speed_and_persistence_are_those_of_long_simulated_tracks():
    walk = jm.Walk(law="autoregressive", inertia=0.6, spread=1.5, **SHARED)
    steps, summary = jm.simulate(walk, 10, 4000).steps(), walk.summary().loc[1]
    assert summary["speed"] == pytest.approx(steps["length"].mean(), rel=0.02)
    assert summary["persistence"] == pytest.approx(np.cos(steps["turn"]).mean(), abs=0.015)


@pytest.mark.parametrize(("inertia", "leave"), [(0.97, 0.2), (1.1, 0.3), (0.6, 0.9)])
def test_a_state_that_is_soon_left_has_the_speed_of_its_own_steps(inertia, leave):
    chain = [[0.9, 0.1], [leave, 1 - leave]]
    walk = jm.Walk(law="autoregressive", inertia=[0.1, inertia], spread=[1, 1.5], transition=chain)
    tracks = jm.simulate(walk, 20, 4000)
    by_state = tracks.steps().merge(tracks.to_frame()).groupby("state")
    np.testing.assert_allclose(walk.summary()["speed"], by_state["length"].mean(), rtol=0.05)
    cosine = by_state["turn"].agg(lambda turn: np.cos(turn).mean())
    np.testing.assert_allclose(walk.summary()["persistence"], cosine, atol=0.03)


def test_simulated_tracks_have_uniform_residuals_under_their_own_walk_only():
    tracks = jm.simulate(TWO, 25, 70)
    assert not jm.residuals(as_fit(TWO, tracks)).misfit
    assert jm.residuals(as_fit(TWO.rescaled(1.3), tracks)).misfit


def test_a_fit_covers_the_truth_and_is_saved(tmp_path):
    fit = jm.fit(jm.simulate(TWO, 25, 70), law="autoregressive", pooling=False)
    table = fit.intervals(0.999)
    assert TWO.summary().unstack().reset_index(drop=True).between(table.lower, table.upper).all()
    fit.save(tmp_path / "fit.json")
    assert jm.load(tmp_path / "fit.json").summary().equals(fit.summary())


def test_a_shared_parameter_whose_name_ends_in_a_number_is_swept():
    tracks = jm.simulate(TWO, 25, 70)
    grid = jm.sweep_likelihood(tracks, TWO, {"lag_2": [-0.3, SHARED["lag_2"]]})
    assert float(grid[0]) < float(grid[1]) == pytest.approx(jm.log_likelihood(TWO, tracks))
