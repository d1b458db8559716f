from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from walks import PAPER, VALIDATION

import jaxmig as jm
from jaxmig.uncertainty.local import sandwich_tables


def limits(table, parameter, state):
    return table.set_index(["parameter", "state"]).loc[(parameter, state), ["lower", "upper"]]


def test_the_table_is_the_summary_with_limits(alike):
    table = alike.intervals()
    assert list(table) == ["parameter", "state", "estimate", "lower", "upper"]
    wide = table.pivot(index="state", columns="parameter", values="estimate")
    np.testing.assert_array_equal(wide[alike.summary().columns], alike.summary())
    assert (table.attrs["unit"], table.attrs["n_units"]) == ("cell", 25)
    assert limits(table, "sigma_theta", 1)["upper"] == np.inf


def test_a_distinct_state_has_the_interval_of_a_normal_mean(alike):
    steps = alike.tracks.steps().merge(alike.tracks.to_frame()).query("state == 2")["length"]
    found = limits(alike.intervals(0.9, unit="step"), "mu_r", 2)
    assert np.ptp(found.to_numpy()) == pytest.approx(2 * 1.645 * steps.sem(), rel=0.03)


def test_intervals_cover_when_cells_differ_and_the_step_as_unit_does_not(experiment):
    fits = [jm.fit(experiment(seed, 0.3), chains=8, **PAPER) for seed in range(24)]
    centre = np.mean([fit.model.mu_r[1] for fit in fits])

    def coverage(unit):
        ends = np.array([limits(fit.intervals(unit=unit), "mu_r", 2) for fit in fits])
        return np.mean((ends[:, 0] < centre) & (centre < ends[:, 1]))

    assert coverage(None) > 0.8 > 0.6 > coverage("step")


def test_limits_follow_the_units_and_similar_data_compile_nothing(alike, compilations):
    table = alike.intervals()
    compilations.clear()
    tracks = jm.read_tracks(alike.tracks.to_frame(), pixel_size=0.5, frame_interval=10)
    scaled = jm.fit(tracks, **PAPER).intervals()
    for name, factor in {"speed": 0.05, "dwell_time": 10, "sigma_r": 0.5}.items():
        np.testing.assert_allclose(limits(scaled, name, 2), factor * limits(table, name, 2), 1e-3)
    jm.fit(jm.simulate(alike.model, 31, 55, seed=1), **PAPER).intervals()
    assert compilations == []


def test_one_long_track_is_as_informative_as_its_steps(truth, alike):
    fit = jm.fit(jm.simulate(truth, 1, 1750), **PAPER)
    for table in fit.intervals(), jm.bootstrap(fit, 100).intervals():
        assert table.attrs["unit"] == "stretch"
        for name in "mu_r", "dwell_time":
            widths = [
                np.ptp(limits(each, name, 2).to_numpy()) for each in (table, alike.intervals())
            ]
            assert widths[0] == pytest.approx(widths[1], rel=0.35)


def test_a_state_that_is_never_left_has_poissons_lower_limit(experiment):
    fit = jm.fit(experiment(0, walk=jm.Walk(**VALIDATION, switching="never")), **PAPER)
    held = (fit.predict()["state"] == 1).sum()
    for table in fit.intervals(), jm.bootstrap(fit, 20).intervals():
        np.testing.assert_allclose(limits(table, "dwell_time", 1), [held / 3.689, np.inf], 0.02)


def test_nothing_is_claimed_of_an_empty_state(alike):
    rare = [[1 - 2e-7, 2e-7], [0.5, 0.5]]
    walk = jm.Walk(mu_r=[3, 60], sigma_r=[2, 1], sigma_theta=1, transition=rare)
    table = replace(alike, model=walk).intervals()
    assert limits(table, "speed", 2).tolist() == [0, np.inf]
    assert limits(table, "persistence", 2).tolist() == [0, 1]


def test_another_law_and_one_state_go_through_every_method():
    walk = jm.Walk(mean_r=3, sd_r=1, kappa=2, law="gamma")
    fit = jm.fit(jm.simulate(walk, 10, 50), 1, law="gamma", chains=2)
    sandwich, profile = fit.intervals(unit="step"), jm.profile(fit, unit="step").intervals()
    pd.testing.assert_frame_equal(sandwich, profile, rtol=0.01)
    assert limits(sandwich, "weight", 1).tolist() == [1, 1]
    with pytest.raises(jm.InputError, match="cannot vary"):
        jm.profile(fit, "weight")


def test_a_batch_is_its_fits_one_by_one(alike, unequal):
    together = sandwich_tables([alike, unequal], 0.95, None)
    for table, fit in zip(together, [alike, unequal], strict=True):
        pd.testing.assert_frame_equal(table, fit.intervals())
