import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxmig as jm


def test_groups_agree_with_separate_fits_and_fail_alone(walk, tmp_path):
    wells = {"A1": jm.simulate(walk, 25, 70), "=A2": jm.simulate(walk, 28, 66, 1)}
    wells |= {"B1": jm.simulate(walk, 1, 3), "B2": jm.simulate(walk, 10, 40, 2)}
    tables = [
        t.to_frame().assign(well=name, track=lambda t: t.well + t.track.astype(str))
        for name, t in wells.items()
    ]
    tables.append(tables[0].assign(well="still", track=lambda t: "s" + t.track, x=0.0, y=0.0))
    tracks = jm.Tracks(pd.concat(tables))
    found = jm.fit_groups(tracks, "Well", out=tmp_path)
    summary, status = (
        found.summary().set_index(["well", "state"]),
        found.groups.set_index("well")["status"],
    )
    for name in ("A1", "=A2", "B2"):
        alone = jm.fit(tracks.select(well=name))
        np.testing.assert_allclose(
            summary.loc[name, list(alone.summary())], alone.summary(), rtol=1e-6
        )
        assert (status[name], found[name].log_likelihood) == ("ok", alone.log_likelihood)
    assert "too few steps" in status["B1"]
    assert "never move" in status["still"]
    assert summary.loc["B1", "speed"].isna().all()
    assert "B1: too few steps" in repr(found)
    pd.testing.assert_frame_equal(
        jm.fit_groups(tracks, "well", out=tmp_path).summary(), found.summary()
    )


@pytest.fixture(scope="module")
def recovery(walk):
    return jm.sweep_recovery(walk, {"mu_r_2": [5, 5, 5.6]}, repeats=20, cell_sd=0)


def test_recovery_has_the_error_that_theory_gives(recovery):
    table = recovery.summary().set_index(["parameter", "state"])
    fast = table.loc["mu_r", 2]
    assert fast["truth"].tolist() == fast["mu_r_2"].tolist() == [5, 5, 5.6]
    error = 1.5 / np.sqrt(875)  # of the mean of a normal sample with the states known
    assert np.sqrt((fast["rmse"] ** 2).mean()) == pytest.approx(error, rel=0.3)
    assert abs(fast["bias"].mean()) < 3 * error / np.sqrt(60)
    assert 0.92 < table["coverage"].mean() < 0.99
    assert table["accuracy"].min() > 0.97


def test_power_tells_a_difference_from_none(recovery):
    none, large = recovery.power("mu_r", 2)["power"]
    assert (none <= 0.2, large) == (True, 1)
    assert recovery.smallest_design("mu_r", 2)["enough"].tolist() == [False, True]


def test_power_needs_the_spread_of_the_cells_and_falls_with_it(walk):
    with pytest.raises(jm.InputError, match="cell_sd"):
        jm.sweep_recovery(walk, {"mu_r_2": [5, 5.6]})
    found = jm.sweep_recovery(walk, {"mu_r_2": [5, 5.6]}, repeats=20, cell_sd=0.25)
    # The standard error of the difference is now 5 × 0.25 × √(2 / 25) = 0.35.
    assert found.power("mu_r", 2)["power"].item() < 0.7


def test_a_recovery_from_a_fit_is_in_its_units(walk):
    fit = jm.fit(jm.simulate(walk, length_unit="µm", time_unit="min", frame_interval=10))
    table = jm.sweep_recovery(fit, {"speed_2": [0.6]}, repeats=2).summary()
    truth = table.pivot(index="state", columns="parameter", values="truth")
    assert truth["speed"].tolist() == pytest.approx([fit.summary()["speed"][1], 0.6])
    assert truth["dwell_time"].tolist() == pytest.approx(fit.summary()["dwell_time"].tolist())
    assert (table["rmse"] < 0.3 * table["truth"]).all()
    assert set(table["time_unit"]) == {"min"}


def test_an_experiment_depends_on_its_seed_and_index_alone(walk, recovery):
    again = jm.sweep_recovery(walk, repeats=5, chunk_size=2).runs["estimate"].squeeze(drop=True)
    first = recovery.runs["estimate"].isel(set=0, repeat=slice(5), drop=True).squeeze(drop=True)
    xr.testing.assert_allclose(again, first, rtol=1e-6)
    assert not np.allclose(
        jm.sweep_recovery(walk, repeats=5, seed=1).runs["estimate"].squeeze(), again
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 10**7}, "10,000,000 fits"),
        ({"n_tracks": 1, "n_steps": 5}, "too few steps"),
        ({"n_tracks": [5, 5]}, "different"),
        ({"cell_sd": -1}, "cell_sd"),
        ({"cluster": None}, "no option 'cluster'"),
    ],
)
def test_bad_designs_are_named(walk, options, message):
    with pytest.raises(jm.InputError, match=message):
        jm.sweep_recovery(walk, **options)
