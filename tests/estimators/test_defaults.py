"""The default fit and its checks, on tracks that jaxmig did not draw. All have one size."""

import numpy as np
import pandas as pd
import plain_walks as plain
import pytest
from walks import PAPER

import jaxmig as jm

SHAPE = 25, 70


def tracks_of(positions):
    return jm.Tracks(plain.table(positions))


@pytest.fixture(scope="module")
def unequal_cells():
    rng = np.random.default_rng(0)
    speed = rng.lognormal(0, 0.35, SHAPE[0])
    return speed, jm.fit(
        tracks_of(speed[:, None] * plain.paper(rng, plain.SLOW, plain.FAST, shape=SHAPE))
    )


def test_unequal_cells_get_their_own_speeds_and_keep_their_dwell_times(unequal_cells):
    speed, fit = unequal_cells
    assert (fit.options.law, fit.options.pooling) == ("gaussian", True)
    assert fit.cell_sd == pytest.approx(np.log(speed).std(), abs=0.03)
    assert np.corrcoef(fit.cell_speed, speed)[0, 1] > 0.98
    assert fit.log_likelihood == pytest.approx(jm.log_likelihood(fit.model, fit.tracks), abs=0.02)
    dwell = fit.intervals(0.99).query("parameter == 'dwell_time'")
    assert ((dwell["lower"] < 10) & (dwell["upper"] > 10)).all()
    assert fit.support
    assert "chosen by likelihood" in repr(fit)
    assert "The data support 2 states" in repr(fit)


def test_every_kind_of_interval_agrees_with_cell_speeds(unequal_cells):
    _, fit = unequal_cells
    names = ["speed", "cell_sd", "dwell_time"]
    sandwich = fit.intervals().query("parameter in @names")
    for other in jm.bootstrap(fit, 100).intervals(), jm.profile(fit, names, 5).intervals():
        both = sandwich.merge(other, on=["parameter", "state"])
        ratio = both.eval("(upper_y - lower_y) / (upper_x - lower_x)")
        assert ratio.between(0.65, 1.45).all()


def test_a_sweep_integrates_the_cell_speeds_as_the_fit_does(unequal_cells):
    _, fit = unequal_cells
    grid = jm.sweep_likelihood(fit.tracks, fit, {"cell_sd": [fit.cell_sd, 0.8]})
    wider = jm.log_likelihood(fit.model.with_cell_sd(0.8), fit.tracks)
    np.testing.assert_allclose(grid, [fit.log_likelihood, wider], atol=0.02)


def test_a_coarser_unit_leaves_each_cell_its_own_speed(unequal_cells, tmp_path):
    _, fit = unequal_cells
    table = fit.tracks.to_frame()
    table = table.assign(day=table["track"] % 5, area=np.sqrt(table.index), note="=1+1")
    by_day = jm.fit(jm.Tracks(table), **fit.options.keywords())
    by_day.save(tmp_path / "fit.json")
    loaded = jm.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(loaded.tracks.to_frame(), by_day.tracks.to_frame())
    assert loaded.options == by_day.options
    model_only = [each.intervals(unit="step")["upper"] for each in (loaded, fit)]
    np.testing.assert_allclose(*model_only, rtol=1e-3)
    assert loaded.intervals(unit="day").attrs["n_units"] == 5


def test_equal_cells_get_the_papers_model():
    tracks = tracks_of(plain.paper(np.random.default_rng(0), plain.SLOW, plain.FAST, shape=SHAPE))
    fit = jm.fit(tracks)
    assert (fit.cell_sd, set(fit.cell_speed)) == (0, {1})
    assert fit.summary().equals(jm.fit(tracks, **PAPER).summary())


def test_a_persistent_walk_has_one_state_by_every_check():
    tracks = tracks_of(plain.persistent(np.random.default_rng(0), 3, SHAPE))
    fit, selection = jm.fit(tracks), jm.select_states(tracks, 2)
    assert not fit.support
    assert "do not support 2 states: the autoregressive law" in repr(fit)
    assert selection.n_states == 1
    assert selection.gains.loc[2, "needed"].to_dict() == {
        "autoregressive": False,
        "gamma": True,
        "gaussian": True,
    }
    assert jm.compare_switching(fit).verdict == "alike"


def test_the_shape_of_the_steps_is_no_state_but_distinct_states_need_not_last():
    rng = np.random.default_rng(0)
    assert jm.select_states(tracks_of(plain.skewed(rng, SHAPE)), 2).n_states == 1
    fleeting = plain.paper(rng, (1, 0.3, 3), (5, 1, 0.5), stay=0.5, shape=SHAPE)
    selection = jm.select_states(tracks_of(fleeting), 2)
    assert (selection.n_states, selection.gains["lasts"].any()) == (2, False)


def test_speed_and_persistence_are_the_measured_ones_when_slow_cells_stay_in_view():
    rng = np.random.default_rng(0)
    speed = rng.lognormal(0, 0.5, 30)
    table = plain.table(speed[:, None] * plain.paper(rng, (-3, 1.5, 1.5), shape=(30, 200)))
    tracks = jm.Tracks(table[table["frame"] < 50 / speed[table["track"] - 1]])
    found, measured = jm.fit(tracks, 1).summary().loc[1], jm.motility(tracks).iloc[0]
    assert measured["persistence"] < -0.2
    assert found["speed"] == pytest.approx(measured["speed"], rel=0.02)
    assert found["persistence"] == pytest.approx(measured["persistence"], abs=0.02)


def test_mislinks_are_counted_and_make_no_state():
    rng = np.random.default_rng(0)
    clean = plain.paper(rng, plain.SLOW, plain.FAST, shape=SHAPE)
    dirty = plain.mislinked(rng, clean)
    fit, legs = jm.fit(tracks_of(dirty)), (np.diff(dirty - clean) != 0).ravel()
    assert fit.n_mislinks == pytest.approx(legs.sum(), rel=0.15)
    assert fit.predict()["outlier"][legs].mean() > 0.95
    expected = jm.fit(tracks_of(clean)).summary()["speed"]
    np.testing.assert_allclose(fit.summary()["speed"], expected, rtol=0.03)
    assert jm.fit(tracks_of(dirty), **PAPER).n_mislinks == 0
    assert jm.log_likelihood(fit, fit.tracks) == pytest.approx(fit.log_likelihood)
    beside_faster = jm.compare({"dirty": fit.tracks, "fast": tracks_of(6 * clean)}, resamples=20)
    assert beside_faster.fits["dirty"].n_mislinks == pytest.approx(fit.n_mislinks, abs=2)


def test_groups_and_conditions_settle_auto_once_and_a_tiny_one_stops_nothing(unequal_cells):
    table = unequal_cells[1].tracks.to_frame().assign(well="a")
    faster = table.assign(well="b", track=table["track"] + 100, x=2 * table["x"], y=2 * table["y"])
    tiny = table.head(4).assign(well="c", track=999)
    tracks = jm.Tracks(pd.concat([table, faster, tiny]))
    groups, compared = jm.fit_groups(tracks, "well"), jm.compare(tracks, by="well", resamples=20)
    assert groups.options.pooling is compared.pooled.options.pooling is True
    speed = groups.summary().pivot(index="state", columns="well", values="speed")
    np.testing.assert_allclose(speed["b"], 2 * speed["a"], rtol=1e-3)
    assert groups.groups["status"].str.startswith("too few").tolist() == [False, False, True]
    assert [name for name, why in compared.status.items() if why != "ok"] == ["c"]
    differs = compared.table.query("p_value < 0.05")["parameter"]
    assert set(differs) == {"mu_r", "sigma_r", "speed"}


def test_the_simulated_persistent_walk_has_furths_msd():
    walk = jm.PersistentWalk(speed=2, persistence_time=3)
    curve = jm.msd(jm.simulate(walk, 400, 100, noise=0.5)).head(8)
    lag, squared_speed = curve["lag"], 4 * 4 / np.pi
    expected = 2 * squared_speed * 3 * (lag - 3 * (1 - np.exp(-lag / 3))) + 4 * 0.5**2
    np.testing.assert_allclose(curve["msd"], expected, rtol=0.03)
    speeds = jm.track_statistics(jm.simulate(walk, 400, 2000, cell_sd=0.3))["speed"]
    assert np.log(speeds).std() == pytest.approx(0.3, abs=0.03)
