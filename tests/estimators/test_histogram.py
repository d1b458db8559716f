import numpy as np
import pandas as pd
import pytest
from walks import RAC1, RAC1_WEIGHT, VALIDATION

import jaxmig as jm
from jaxmig.fitting.histogram import Histogram
from jaxmig.fitting.prediction import carried_components


@pytest.fixture(scope="module")
def fit():
    return jm.fit_histogram(jm.simulate(jm.Walk(**VALIDATION), 100, 200))


def test_bins_are_centred_on_zero_and_the_ends_take_the_tails():
    histogram = Histogram.of(np.array([-1.3, -0.4, 0.2, 0.6, 2.7]), 5)
    np.testing.assert_allclose(histogram.centres, [-1, 0, 1, 2, 3])
    np.testing.assert_allclose(histogram.density, [0.2, 0.4, 0.2, 0, 0.2])
    far = Histogram.of(np.array([10.2, 12, 14.2]), 5)
    np.testing.assert_allclose(far.centres, [10, 11, 12, 13, 14])


def test_the_heading_survives_a_zero_step_but_not_a_gap():
    table = pd.DataFrame(
        {"frame": [0, 1, 2, 3, 5, 6], "x": [0, 0, 0, -1, 9, 8], "y": [0, 2, 2, 5, 9, 9]}
    )
    components = carried_components(jm.Tracks(table.assign(track=1)).step_arrays())
    np.testing.assert_allclose(components, [[np.nan, 0, 3, np.nan], [np.nan, 0, 1, np.nan]])


def test_recovers_the_validation_case(fit):
    table = fit.summary()
    assert fit.converged
    np.testing.assert_allclose(table["weight"], 0.5, atol=0.05)
    np.testing.assert_allclose(table["mu_r"], [1, 5], rtol=0.1)
    np.testing.assert_allclose(table["sigma_r"], [0.3, 1], rtol=0.25)
    np.testing.assert_allclose(table["persistence"], [0.01, 0.88], atol=0.06)
    assert fit.sse <= fit.sse_of(jm.Walk(**VALIDATION))
    shown = fit.histogram()
    assert fit.sse == pytest.approx(((shown["observed"] - shown["fitted"]) ** 2).sum())


def test_the_perpendicular_check_passes_the_model_and_fails_squashed_turns(fit):
    assert fit.perpendicular_mismatch < 0.05
    steps = fit.tracks.steps().fillna(0)
    squashed = (steps["parallel"] + 0.3j * steps["perpendicular"]).to_numpy()
    position = np.cumsum(np.abs(squashed) * np.exp(1j * np.angle(squashed).cumsum()))
    other = jm.fit_histogram(
        jm.Tracks(steps[["track", "frame"]].assign(x=position.real, y=position.imag))
    )
    assert "perpendicular steps" in repr(other)


def test_fitting_both_components_improves_the_second(fit):
    def error(result):
        table = result.histogram("perpendicular")
        return ((table["observed"] - table["fitted"]) ** 2).sum()

    assert error(jm.fit_histogram(fit.tracks, both=True, chains=16)) < error(fit)


@pytest.mark.parametrize("window", [1, 3, 5])
def test_window_classifier_is_bayes_rule_on_parallel_steps(fit, window):
    tracks = jm.simulate(fit.model, 2, 8)
    walk, parallel = fit.model, tracks.steps()["parallel"].to_numpy()
    for row, p in enumerate(fit.predict(tracks, window=window)["p_2"]):
        near = [
            i for i in range(16) if abs(i - row) <= window // 2 and i // 8 == row // 8 and i % 8
        ]
        densities = jm.parallel_pdf(parallel[near, None], walk.mu_r, walk.sigma_r, walk.sigma_theta)
        odds = walk.weight * densities.prod(0)
        assert p == pytest.approx(odds[1] / odds.sum())


def test_save_and_load(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    loaded = jm.load(tmp_path / "fit.json")
    assert repr(loaded) == repr(fit)
    assert loaded.predict().equals(fit.predict())


def test_a_jump_that_empties_the_bins_is_named():
    table = jm.simulate(jm.Walk(**RAC1, weight=RAC1_WEIGHT)).to_frame()
    table.loc[30, "x"] += 1e4
    with pytest.raises(jm.InputError, match="max_step"):
        jm.fit_histogram(jm.Tracks(table))


# File, µm per unit, bins, max_step; the authors' weight and states; the range of the rarer weight.
PUBLISHED = [
    ("mef_control", 0.465, 35, 9.29, 0.120, (3.40, 0.53, 0.68), (3.53, 3.08, 1.32), (0.07, 0.125)),
    ("mef_rhog_kd", 0.465, 35, 9.29, 0.158, (0.40, 0.43, 0.91), (3.37, 1.65, 1.08), (0.155, 0.185)),
    (
        "HeLa_rac1_biosensor",
        1,
        35,
        20,
        0.193,
        (2.91, 3.58, 0.67),
        (0.28, 0.59, 0.68),
        (0.19, 0.235),
    ),
    ("HeLa_control_um", 1, 120, 20, 0.902, (0.12, 1.37, 0.72), (1.36, 6.02, 3.26), (0, 0.5)),
]


@pytest.mark.parametrize(
    ("name", "size", "bins", "cut", "alpha", "one", "other", "spread"), PUBLISHED
)
def test_published_data(data, name, size, bins, cut, alpha, one, other, spread):
    fit = jm.fit_histogram(
        jm.read_tracks(data / f"paper/{name}.csv", pixel_size=size), 2, bins, cut
    )
    values = dict(zip(VALIDATION, zip(one, other, strict=True), strict=True))
    assert fit.sse <= fit.sse_of(jm.Walk(**values, weight=[alpha, 1 - alpha]))
    assert spread[0] < fit.model.weight.min() < spread[1]
