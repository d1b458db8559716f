from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from walks import PAPER

import jaxmig as jm
from jaxmig.fitting.matching import matched
from jaxmig.uncertainty.clusters import find_clusters


@pytest.fixture(scope="module")
def result(unequal):
    return jm.bootstrap(unequal, 200, seed=3)


def first_resample(fit, n, seed):
    counts = find_clusters(fit.tracks).resampled(n, np.random.default_rng(seed))[0]
    cells = [fit.tracks.select(name).to_frame() for name in fit.tracks.ids.repeat(counts)]
    return jm.Tracks(pd.concat(cell.assign(track=i) for i, cell in enumerate(cells)))


def test_a_resample_is_the_fit_to_repeated_cells(unequal, result):
    expected = jm.fit(first_resample(unequal, 200, 3), **PAPER).summary()
    found = result.samples.query("resample == 1").set_index("state")[expected.columns]
    np.testing.assert_allclose(found, expected, rtol=5e-3, atol=1e-3)
    assert not np.allclose(found, unequal.summary(), rtol=0.02, atol=1e-3)


def test_intervals_are_wider_percentiles_and_agree_with_the_sandwich(unequal, result):
    table, speed = result.intervals(), result.samples.query("state == 2")["speed"]
    row = table.query("parameter == 'speed' and state == 2").iloc[0]
    width = np.ptp(speed.quantile([0.025, 0.975]).to_numpy())
    assert 1.05 < (row["upper"] - row["lower"]) / width < 1.15
    closed = np.isfinite(table["upper"]) & (table["lower"] > 0)
    widths = [(t["upper"] - t["lower"])[closed] for t in (table, unequal.intervals())]
    np.testing.assert_allclose(*widths, rtol=0.3)
    assert "the unit is the cell (n = 25)" in repr(result)


def test_the_seed_decides_and_nothing_compiles_again(unequal, alike, result, compilations):
    assert jm.bootstrap(unequal, 200, seed=3).samples.equals(result.samples)
    assert not jm.bootstrap(unequal, 200, seed=4).samples.equals(result.samples)
    jm.bootstrap(alike, 30)
    assert compilations == []


def test_states_of_like_speed_keep_their_labels(experiment):
    walk = jm.Walk(mu_r=[4, 4], sigma_r=[0.4, 1.2], sigma_theta=[0.3, 1.5], weight=[0.5, 0.5])
    result = jm.bootstrap(jm.fit(experiment(0, walk=walk), **PAPER), 100)
    wide = result.samples.pivot(index="resample", columns="state")
    assert 0 < (wide["speed", 1] < wide["speed", 2]).mean() < 1
    assert (wide["sigma_r", 1] < wide["sigma_r", 2]).nunique() == 1


@given(st.permutations(range(4)), st.floats(-5, 5))
def test_matching_undoes_any_order_whatever_the_states_share(order, shift):
    reference = np.random.default_rng(0).normal(size=(7, 4))
    kind = jm.Walk(mu_r=[1, 2, 3, 4], sigma_r=1, sigma_theta=1).kind
    assert matched(kind, reference[None][..., order] + shift, reference)[0].tolist() == list(
        np.argsort(order)
    )


def test_a_histogram_resample_is_the_best_fit_to_repeated_cells(histogram_fit):
    fit = histogram_fit
    steps, centres = first_resample(fit, 20, 0).steps().dropna(), fit.histogram()["centre"]
    width = centres[1] - centres[0]
    counts = np.histogram(steps["parallel"], [-np.inf, *(centres[:-1] + width / 2), np.inf])[0]

    def residuals(values):
        mu_r, sigma_r, sigma_theta, weight = np.split(values, [2, 4, 6])
        walk = jm.Walk(
            mu_r=mu_r, sigma_r=sigma_r, sigma_theta=sigma_theta, weight=np.r_[weight, 1 - weight]
        )
        return replace(fit, model=walk).histogram()["fitted"] - counts / counts.sum() / width

    first = jm.bootstrap(fit, 20).samples.query("resample == 1")
    found = first[["mu_r", "sigma_r", "sigma_theta", "weight"]].to_numpy().T.ravel()[:7]
    bounds = [0, 0, width / 5, width / 5, 0.1, 0.1, 0], [20, 20, 20, 20, 3.5, 3.5, 1]
    best = least_squares(residuals, np.clip(found, *bounds), bounds=bounds, max_nfev=10)
    assert (residuals(found) ** 2).sum() == pytest.approx(2 * best.cost, rel=1e-3)
    assert fit.intervals().attrs["method"] == "bootstrap"


@pytest.mark.parametrize("options", [{"resamples": 3}, {"seed": -1}, {"unit": "step"}])
def test_bad_arguments_are_refused(alike, options):
    with pytest.raises(jm.InputError, match=next(iter(options))):
        jm.bootstrap(alike, **options)
    with pytest.raises(jm.InputError, match="result of fit"):
        jm.bootstrap(alike.tracks)
