from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import jaxmig as jm
from jaxmig.selection.envelopes import _band


def test_the_fit_stays_inside_and_one_state_fitted_to_two_does_not(selection):
    right, wrong = (jm.envelopes(selection.fits[n]) for n in (2, 1))
    assert (right.misfit, right.warnings) == (False, [])
    assert (wrong.checks["outside"] > 0).all()
    assert "MSD leaves its envelope" in repr(wrong)
    assert right.msd.equals(jm.envelopes(selection.fit).msd)


def test_observed_values_are_the_datas_own_on_ragged_tracks_with_gaps(truth, as_fit):
    table = jm.simulate(truth, 30, 100).to_frame().sample(frac=0.8, random_state=0)
    table = table[(table["frame"] < 4 * table["track"]) & ~table["frame"].between(30, 60)]
    tracks = jm.Tracks(table, frame_interval=5)
    found = jm.envelopes(as_fit(truth, tracks, resolution=1e-6))
    curves = {"msd": jm.msd, "autocorrelation": jm.direction_autocorrelation}
    for name, curve in curves.items():
        ours = getattr(found, name)[["lag", "time", "observed"]]
        np.testing.assert_allclose(ours, curve(tracks, 20)[["lag", "time", name]], atol=1e-8)
    for name in ("parallel", "perpendicular"):
        histogram, values = getattr(found, name), tracks.steps()[name].dropna()
        width = histogram["centre"].diff().mean()
        counts = [((values - centre).abs() < width / 2).mean() for centre in histogram["centre"]]
        np.testing.assert_allclose(histogram["observed"] * width, counts)
    assert not found.misfit


def test_expected_values_match_the_theory_of_one_state(as_fit):
    walk = jm.Walk(mu_r=5, sigma_r=1, sigma_theta=0.7)
    found, c = jm.envelopes(as_fit(walk, jm.simulate(walk))), np.exp(-(0.7**2) / 2)
    lag = np.arange(1, 21)
    msd = 26 * lag + 2 * 25 * c * (lag / (1 - c) - (1 - c**lag) / (1 - c) ** 2)
    np.testing.assert_allclose(found.msd["expected"], msd, rtol=0.03)
    np.testing.assert_allclose(found.autocorrelation["expected"], c**lag, atol=0.015)
    centre = found.parallel["centre"].to_numpy()
    width = centre[1] - centre[0]
    mass = np.diff(jm.parallel_cdf([centre - width / 2, centre + width / 2], 5, 1, 0.7), axis=0)[0]
    np.testing.assert_allclose(found.parallel["expected"] * width, mass, atol=0.003)


def test_simulations_are_rounded_like_the_data(truth, as_fit):
    table = jm.simulate(truth, 60, 70).to_frame()
    tracks = jm.Tracks(table.assign(**(table[["x", "y"]] / 2).round() * 2))
    fit = as_fit(truth, tracks)
    assert not jm.envelopes(fit).misfit
    unaware = replace(fit, observation=fit.observation._replace(spacing=0))
    assert jm.envelopes(unaware).misfit


def test_a_mislinked_jump_is_left_out_of_the_curves(selection, as_fit):
    table = selection.fit.tracks.to_frame()
    table.loc[(table["track"] == 3) & (table["frame"] > 30), "x"] += 1e4
    found = jm.envelopes(as_fit(selection.fit.model, jm.Tracks(table)))
    assert (found.n_jumps, found.misfit) == (1, False)


def test_tracks_of_single_steps_give_empty_curves_and_no_alarm(truth, as_fit):
    found = jm.envelopes(as_fit(truth, jm.simulate(truth, 300, 1)))
    assert (len(found.msd), len(found.autocorrelation), found.misfit) == (1, 0, False)
    assert pd.notna(found.parallel).all(axis=None)


def test_bands_hold_whole_curves_as_often_as_they_claim():
    curves = np.random.default_rng(0).normal(size=(1000, 40, 15)).cumsum(-1)
    bands = [(each[0], *_band(each[0], each[1:], 1e-9, 0.9)) for each in curves]
    inside = [((lower <= data) & (data <= upper)).all() for data, lower, upper, _ in bands]
    assert np.mean(inside) == pytest.approx(0.9, abs=0.03)
    assert inside == [p_value > 0.1 for *_, p_value in bands]


@pytest.mark.parametrize(
    "options",
    [{"n_simulations": 30}, {"level": 95}, {"bins": 0}, {"max_lag": 0}, {"max_frames": 5}],
)
def test_bad_options_are_refused(selection, options):
    with pytest.raises(jm.InputError, match=next(iter(options))):
        jm.envelopes(selection.fit, **options)
