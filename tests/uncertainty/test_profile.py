from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from walks import PAPER, STICKY, VALIDATION

import jaxmig as jm


@pytest.fixture(scope="module")
def result(alike):
    return jm.profile(alike)


def row(table, parameter, state):
    return table.set_index(["parameter", "state"]).loc[(parameter, state)]


def best_with(fit, parameter, value):
    """The greatest log-likelihood with a quantity of state 2 held, by SciPy on the public API."""
    model = fit.model

    def loss(logs):
        mu_r, sigma_r, sigma_theta, (leave_1, leave_2) = np.exp(logs).reshape(4, 2)
        if parameter == "mu_r":
            mu_r[1] = value
        else:
            leave_2 = 1 / value if parameter == "dwell_time" else leave_1 * (1 - value) / value
        transition = [[1 - leave_1, leave_1], [leave_2, 1 - leave_2]]
        walk = jm.Walk(mu_r=mu_r, sigma_r=sigma_r, sigma_theta=sigma_theta, transition=transition)
        return -jm.log_likelihood(walk, fit.tracks) / 1000

    start = np.log(
        [model.mu_r, model.sigma_r, model.sigma_theta, 1 - np.diag(model.transition)]
    ).ravel()
    return -1000 * minimize(loss, start, method="BFGS", options={"gtol": 1e-3}).fun


@pytest.mark.parametrize(
    ("parameter", "end"), [("mu_r", "lower"), ("dwell_time", "upper"), ("weight", "lower")]
)
def test_the_likelihood_has_dropped_by_half_chi_square_at_an_end(alike, result, parameter, end):
    best = best_with(alike, parameter, row(result.intervals(), parameter, 2)[end])
    assert alike.log_likelihood - best == pytest.approx(1.9207, abs=0.03)


def test_curves_have_their_points_and_bottom_at_the_fit(alike, result):
    assert (result.unit, result.better, result.empty) == ("step", None, False)
    for (name, state), curve in result.curves.groupby(["parameter", "state"]):
        assert len(curve) == 40
        assert curve["value"].is_monotonic_increasing
        bottom = curve["value"][curve["loss"].idxmin()]
        assert bottom == pytest.approx(alike.summary().loc[state, name], rel=1e-3)


def test_an_interval_that_does_not_close_is_open(result):
    assert ("sigma_theta", 1, "upper") in result.open
    assert row(result.intervals(), "sigma_theta", 1)["upper"] == np.inf
    assert "sigma_theta of state 1 (upper)" in repr(result)


def test_other_levels_are_read_off_as_far_as_the_curves_go(alike, result):
    again = jm.profile(alike, "speed", points=10, level=0.98).intervals()
    read_off = result.intervals(0.98).query("parameter == 'speed'")
    np.testing.assert_allclose(again[["lower", "upper"]], read_off[["lower", "upper"]], rtol=1e-4)
    with pytest.raises(jm.InputError, match=r"level=0\.9999999"):
        result.intervals(0.9999999)


def test_the_threshold_rises_when_cells_differ(unequal, result, compilations):
    found, plain = (jm.profile(unequal, "mu_r", 10, unit=unit) for unit in (None, "step"))
    ends = [row(t.intervals(), "mu_r", 2)[["lower", "upper"]] for t in (found, unequal, plain)]
    assert found.unit == "cell"
    np.testing.assert_allclose(ends[0], ends[1], rtol=0.02)
    assert np.ptp(ends[0].to_numpy()) > 3 * np.ptp(ends[2].to_numpy())
    assert compilations == []


def test_states_keep_their_identity_when_their_speeds_cross(experiment):
    walk = jm.Walk(mu_r=[4, 4], sigma_r=[0.4, 1.2], sigma_theta=[0.3, 1.5], transition=STICKY)
    found = jm.profile(jm.fit(experiment(0, walk=walk), **PAPER), ["speed", "sigma_r"], 10)
    speed, spread = (found.intervals().set_index("parameter").loc[n] for n in ("speed", "sigma_r"))
    assert speed["lower"].max() < speed["upper"].min()
    assert spread["upper"].min() < 0.5 < 1 < spread["lower"].max()
    assert not found.curves["swapped"].any()


def test_a_better_optimum_is_reported(alike):
    off = jm.Walk(**VALIDATION | {"mu_r": [1, 4.8]}, transition=STICKY)
    found = jm.profile(replace(alike, model=off), "mu_r", 10)
    np.testing.assert_allclose(found.better.mu_r, alike.model.mu_r, rtol=1e-3)
    assert "better optimum" in repr(found)


def test_the_histograms_threshold_is_the_sse_of_resampled_cells(histogram_fit):
    found = jm.profile(histogram_fit, ["weight", "mu_r"], 15)
    steps, centres = histogram_fit.tracks.steps().dropna(), histogram_fit.histogram()["centre"]
    width = centres[1] - centres[0]
    edges = [-np.inf, *(centres[:-1] + width / 2), np.inf]
    cells = np.array([np.histogram(x, edges)[0] for _, x in steps.groupby("track")["parallel"]])
    drawn = cells[np.random.default_rng(1).integers(25, size=(4000, 25))].sum(1)
    sse = (((drawn - cells.sum(0)) / cells.sum() / width) ** 2).sum(1)
    np.testing.assert_allclose(found.curves["threshold"], np.quantile(sse, 0.95), rtol=0.08)
    assert found.curves["loss"].min() == pytest.approx(histogram_fit.sse)
    lower, upper = row(found.intervals(), "mu_r", 2)[["lower", "upper"]]
    assert 3 < lower < 5 < upper < 7


def test_a_threshold_under_the_best_sse_accepts_nothing(histogram_fit):
    table = histogram_fit.tracks.select(1).to_frame()
    copies = table.loc[np.tile(table.index, 25)].assign(track=np.arange(25).repeat(len(table)))
    found = jm.profile(jm.fit_histogram(jm.Tracks(copies), chains=8), "weight", 8)
    assert found.empty
    assert found.intervals()[["lower", "upper"]].isna().all(axis=None)
    assert "lies under the best SSE" in repr(found)


@pytest.mark.parametrize(
    "options", [{"parameters": "alpha"}, {"parameters": []}, {"points": 1}, {"level": 95}]
)
def test_bad_arguments_are_refused(alike, options):
    with pytest.raises(jm.InputError, match=next(iter(options))):
        jm.profile(alike, **options)
