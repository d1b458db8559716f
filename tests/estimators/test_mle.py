import json

import numpy as np
import pandas as pd
import pytest
from walks import PAPER, RAC1, RAC1_LASTING, RAC1_WEIGHT, STICKY, VALIDATION, as_fit

import jaxmig as jm


@pytest.fixture(scope="module")
def tracks():
    return jm.simulate(jm.Walk(**VALIDATION | {"sigma_theta": [1.5, 0.5]}, transition=STICKY))


@pytest.fixture(scope="module")
def fit(tracks):
    return jm.fit(tracks)


def accuracy(fit, **how):
    both = fit.predict(**how).merge(fit.tracks.to_frame(), on=["track", "frame"])
    return (both["state_x"] == both["state_y"]).mean()


@pytest.mark.parametrize("switching", ["markov", "independent"])
def test_recovers_the_validation_case(switching):
    fit = jm.fit(jm.simulate(jm.Walk(**VALIDATION)), switching=switching, **PAPER)
    table = fit.summary()
    assert fit.converged
    assert fit.search.n_best > 1
    np.testing.assert_allclose(table["weight"], 0.5, atol=0.04)
    np.testing.assert_allclose(table[["mu_r", "sigma_r"]], [[1, 0.3], [5, 1]], rtol=0.08)
    assert table.loc[2, "sigma_theta"] == pytest.approx(0.5, rel=0.08)
    assert table.loc[1, "persistence"] < 0.1


def test_reported_log_likelihood_is_that_of_the_model_and_beats_the_truth(tracks, fit):
    assert fit.log_likelihood == pytest.approx(jm.log_likelihood(fit.model, tracks), abs=1e-6)
    assert fit.log_likelihood == pytest.approx(fit.score().sum(), abs=1e-6)
    truth = jm.Walk(**VALIDATION | {"sigma_theta": [1.5, 0.5]}, transition=STICKY)
    assert 0 < fit.log_likelihood - jm.log_likelihood(truth, tracks) < 15


@pytest.mark.parametrize(
    ("chain", "least"), [({"weight": RAC1_WEIGHT}, 0.9), ({"transition": RAC1_LASTING}, 0.97)]
)
def test_states_are_right_at_the_rac1_parameters(chain, least):
    fit = jm.fit(jm.simulate(jm.Walk(**RAC1, **chain)))
    assert accuracy(fit) > least
    assert accuracy(fit, method="viterbi") > least


def test_polarity_fit_is_unbiased_where_the_displacement_fit_is_not():
    tracks = jm.simulate(
        jm.Walk(mu_r=7.6, sigma_r=6.6, sigma_theta=0.6, heading="polarity"), 40, 200
    )
    right, wrong = (
        jm.fit(tracks, 1, heading=heading, **PAPER).model
        for heading in ("polarity", "displacement")
    )
    np.testing.assert_allclose([right.mu_r, right.sigma_r], [[7.6], [6.6]], rtol=0.03)
    assert wrong.mu_r < 6.8


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_scale_rotation_shift_and_row_order_change_only_units(tracks, fit, factor):
    table = tracks.to_frame().sample(frac=1, random_state=0)
    moved = ((table["x"] + 1j * table["y"]).to_numpy() * np.exp(0.7j) + 300 - 80j) * factor
    other = jm.fit(jm.Tracks(table.assign(x=moved.real, y=moved.imag)))
    summary = other.summary()
    summary[["mu_r", "sigma_r", "speed"]] /= factor
    np.testing.assert_allclose(summary, fit.summary(), rtol=1e-4)
    assert other.predict()["state"].equals(fit.predict()["state"])


def test_huge_jumps_are_flagged_and_move_no_estimate(tracks, fit):
    table, jumps = tracks.to_frame(), {(2, 10): 300, (7, 30): -2e3, (11, 5): 1e5, (20, 60): 1e9}
    for (track, frame), size in jumps.items():
        table.loc[(table["track"] == track) & (table["frame"] >= frame), "x"] += size
    other = jm.fit(jm.Tracks(table))
    np.testing.assert_allclose(other.summary(), fit.summary(), rtol=0.01)
    flagged = set(other.predict().query("outlier").set_index(["track", "frame"]).index)
    # The turn that follows a jump is false too.
    assert set(jumps) <= flagged <= set(jumps) | {(track, frame + 1) for track, frame in jumps}


@pytest.mark.parametrize(
    "walk",
    [
        VALIDATION | {"transition": STICKY},
        RAC1 | {"weight": RAC1_WEIGHT},
        RAC1 | {"transition": RAC1_LASTING},
    ],
)
def test_positions_rounded_until_many_steps_are_zero(walk):
    walk = jm.Walk(**walk)
    table = jm.simulate(walk, 80, 200).to_frame()
    for spacing in np.geomspace(0.5, 4, 60):
        rounded = jm.Tracks(table.assign(**(table[["x", "y"]] / spacing).round() * spacing))
        if (rounded.steps()["length"] == 0).mean() >= 0.3:
            break
    fit = jm.fit(rounded, **PAPER)
    assert fit.observation.spacing == pytest.approx(spacing)
    np.testing.assert_allclose(fit.model.weight, walk.weight, rtol=0.1)
    assert fit.model.mu_r[1] == pytest.approx(walk.mu_r[1], rel=0.1)
    assert (fit.model.sigma_r >= walk.sigma_r / 2).all()
    assert (fit.model.sigma_theta > 0.4).all()


def test_straight_runs_stop_at_the_bounds_and_say_so():
    frame = np.arange(200)
    fit = jm.fit(
        jm.Tracks(pd.DataFrame({"track": 1, "frame": frame, "x": 2.0 * frame, "y": 0.0})), **PAPER
    )
    used = fit.summary()["weight"].idxmax()
    assert fit.summary().loc[used, "speed"] == pytest.approx(2, rel=0.02)
    assert {("sigma_r", used, "lower"), ("sigma_theta", used, "lower")} <= set(fit.on_bound)
    assert np.isfinite(fit.summary()).all(axis=None)
    assert "bound" in " ".join(fit.warnings)


def test_a_state_that_nothing_needs_is_reported_empty(fit):
    model = jm.Walk(**VALIDATION, weight=[0.9999, 0.0001])
    other = as_fit(model, fit.tracks, fit.search)
    assert other.empty_states == [2]
    assert "State 2 is empty" in other.warnings[0]
    assert fit.warnings == []


def test_large_data_are_searched_on_an_excerpt_and_refined_on_all():
    truth = jm.Walk(**RAC1, transition=RAC1_LASTING)
    tracks = jm.simulate(truth, 1, 100_000)
    fit = jm.fit(tracks, **PAPER)
    assert fit.converged
    assert 0 < fit.log_likelihood - jm.log_likelihood(truth, tracks) < 20


def test_the_same_seed_gives_the_same_answer_and_similar_data_compile_nothing(
    tracks, fit, compilations
):
    other = jm.simulate(fit.model, 31, 55, seed=1)
    fit.predict(), fit.summary(), compilations.clear()
    assert jm.fit(tracks).summary().equals(fit.summary())
    jm.fit(other).predict()
    assert compilations == []


def test_results_carry_the_users_units(tracks, fit):
    other = jm.fit(jm.read_tracks(tracks.to_frame(), pixel_size=0.5, frame_interval=10))
    ratio = other.summary() / fit.summary()
    np.testing.assert_allclose(
        ratio[["mu_r", "speed", "dwell_time"]], [[0.5, 0.05, 10]] * 2, rtol=1e-4
    )
    assert other.summary().attrs["units"]["speed"] == "µm/min"


def test_prediction_on_new_tracks_refuses_other_units(fit):
    table = jm.simulate(fit.model, 3, 20, seed=5).to_frame()
    states = fit.predict(jm.read_tracks(table)).merge(table, on=["track", "frame"])
    assert (states["state_x"] == states["state_y"]).mean() > 0.95
    for options, cause in [
        ({"pixel_size": 2}, "length units"),
        ({"frame_interval": 5}, "frame intervals"),
    ]:
        with pytest.raises(jm.InputError, match=cause):
            fit.predict(jm.read_tracks(table, **options))


def test_save_and_load(fit, tmp_path):
    fit.save(path := tmp_path / "fit.json")
    loaded = jm.load(path)
    assert repr(loaded) == repr(fit)
    assert loaded.summary().equals(fit.summary())
    assert loaded.predict().equals(fit.predict())
    saved = json.loads(path.read_text())
    for change, cause in [
        ({"version": 99}, "newer"),
        ({"model": {}}, "damaged"),
        ({"format": 1}, "not a saved"),
    ]:
        path.write_text(json.dumps(saved | change))
        with pytest.raises(jm.InputError, match=cause):
            jm.load(path)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: t.head(6), {}, "too few steps"),
        (lambda t: t.head(40), {"n_states": 5}, "too few steps for 5 states"),
        (lambda t: t.assign(x=1.0, y=2.0), {}, "never move"),
        (lambda t: t.assign(frame=2 * t["frame"]), {}, "no steps"),
        (lambda t: t, {"n_states": 0}, "n_states"),
        (lambda t: t, {"n_states": 500}, "n_states"),
        (lambda t: t, {"switching": "hmm"}, "switching"),
        (lambda t: t, {"outlier_rate": 1}, "outlier_rate"),
        (lambda t: t, {"resolution": -1}, "resolution"),
        (lambda t: t, {"resolution": 1e3}, "too few steps"),
    ],
)
def test_unusable_input_gets_one_line_with_the_cause(tracks, change, options, cause):
    with pytest.raises(jm.InputError, match=cause) as error:
        jm.fit(jm.Tracks(change(tracks.to_frame())), **options)
    assert "\n" not in str(error.value)


def test_gamma_law_reproduces_movehmm(data):
    fit = jm.fit(
        jm.read_tracks(data / "paper/HeLa_rac1_biosensor.csv"),
        law="gamma",
        pooling=False,
        outlier_rate=0,
    )
    assert fit.log_likelihood == pytest.approx(-1333.915, abs=0.01)
    expected = [[0.4909, 0.3401, 0.5806], [4.4694, 3.3806, 2.0062]]
    np.testing.assert_allclose(fit.summary()[["mean_r", "sd_r", "kappa"]], expected, rtol=0.005)
    np.testing.assert_allclose(np.diag(fit.model.transition), [0.99800, 0.99196], atol=1e-5)


def test_noise_and_drift_that_the_walk_cannot_describe_are_named():
    walk = jm.Walk(mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], weight=[0.5, 0.5])
    table = jm.simulate(walk).to_frame()
    noise = np.random.default_rng(0).normal(0, 9, (2, len(table)))
    changes = {
        "": {},
        "reverse": {"x": table["x"] + noise[0], "y": table["y"] + noise[1]},
        "prefer a direction": {"x": table["x"] + 2 * table["frame"]},
    }
    for cause, change in changes.items():
        said = " ".join(jm.fit(jm.Tracks(table.assign(**change)), **PAPER).warnings)
        assert [name for name in changes if name and name in said] == [cause] * bool(cause)
