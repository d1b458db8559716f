import arviz
import jax
import numpy as np
import pandas as pd
import pytest
from numpyro import distributions as dist
from numpyro.infer.util import log_density as site_density
from scipy import stats
from walks import PAPER, as_fit

import jaxmig as jm
from jaxmig.posterior.modes import Mode, find_modes
from jaxmig.posterior.nuts import Metric, run_chains
from jaxmig.posterior.target import locate, prepare

TRUTH = jm.Walk(
    mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=[[0.9, 0.1], [0.1, 0.9]]
)
SHORT = {"draws": 250, "warmup": 150}


@pytest.fixture(scope="module")
def fit():
    return jm.fit(jm.simulate(TRUTH, length_unit="µm", time_unit="min", frame_interval=10))


@pytest.fixture(scope="module")
def draws(fit):
    return jm.sample(fit, draws=500, predictive=20)


def test_chains_mix_and_agree_with_the_curvature(fit, draws):
    found = draws.posterior.attrs
    assert (found["r_hat"] < 1.01, found["ess"] > 400, found["divergences"]) == (True, True, 0)
    table, wald = jm.posterior_intervals(draws), fit.intervals(unit="step")
    both = table.merge(wald, on=["parameter", "state"])
    width = both["upper_y"] - both["lower_y"]
    assert len(both) == 14
    for end in ("estimate", "lower", "upper"):
        assert (abs(both[f"{end}_x"] - both[f"{end}_y"]) < 0.15 * width).all()
    assert draws.posterior["speed"].attrs["units"] == "µm/min"
    assert draws.posterior["state"].values.tolist() == [1, 2]
    assert (draws.posterior["speed"].diff("state") > 0).all()


def test_each_draw_has_its_tracks_log_likelihood(fit, draws):
    one = draws.posterior.isel(chain=1, draw=7)
    walk = jm.Walk(**{name: one[name].values for name in [*TRUTH.values, "transition"]})
    total = draws.log_likelihood["tracks"].isel(chain=1, draw=7).sum()
    assert float(total) == pytest.approx(jm.log_likelihood(walk, fit.tracks), rel=1e-9)
    loo = arviz.loo(draws)
    elpd = loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo
    assert fit.log_likelihood - elpd == pytest.approx(8, abs=3)  # about the number of parameters


def test_predictive_tracks_are_like_the_data_and_the_prior_is_wider(draws):
    observed = float(draws.observed_data["length"].mean())
    after, before = (
        group["length"].mean("step")
        for group in (draws.posterior_predictive, draws.prior_predictive)
    )
    assert after.min() < observed < after.max()
    assert before.std() > 10 * after.std()
    assert draws.posterior_predictive["x"].shape == (1, 20, 25 * 71)


def test_draws_come_back_from_netcdf(draws, tmp_path):
    draws.to_netcdf(path := str(tmp_path / "draws.nc"))
    for again in (jm.load(path), arviz.from_netcdf(path)):
        np.testing.assert_array_equal(again.posterior["transition"], draws.posterior["transition"])
        assert again.posterior["mu_r"].attrs["units"] == "µm"
        assert again.sample_stats["diverging"].dtype == bool
    (tmp_path / "cut.nc").write_bytes((tmp_path / "draws.nc").read_bytes()[:3000])
    with pytest.raises(jm.InputError, match="damaged"):
        jm.load(tmp_path / "cut.nc")


def test_similar_data_compile_nothing_and_a_seed_repeats(draws, compilations):
    other = jm.fit(jm.simulate(TRUTH, 27, 66, seed=1))
    compilations.clear()
    with pytest.warns(jm.SamplingWarning, match="raise draws"):
        first, second = (jm.sample(other, 3, draws=30, warmup=50) for _ in range(2))
    assert compilations == []
    np.testing.assert_array_equal(first.posterior["mu_r"], second.posterior["mu_r"])


@pytest.mark.filterwarnings("ignore::jaxmig.SamplingWarning")
def test_pooling_finds_each_cells_speed_under_priors_of_the_users(fit):
    table, speed = fit.tracks.to_frame(), np.random.default_rng(0).lognormal(0, 0.3, 25)
    table[["x", "y"]] = table[["x", "y"]].mul(speed[table["track"] - 1], axis=0)
    priors = {"sigma_theta": dist.Uniform(np.array([1.7, 0.2]), 3), "cell_sd": dist.HalfNormal(1)}
    unequal = jm.fit(jm.Tracks(table))
    found = jm.sample(unequal, priors=priors, chains=2, **SHORT).posterior
    assert float(found["cell_sd"].median()) == pytest.approx(unequal.cell_sd, abs=0.03)
    fast = found["speed"].sel(state=2).median()
    assert float(fast) == pytest.approx(unequal.summary().loc[2, "speed"], rel=0.03)
    assert float(found["cell_sd"].mean()) == pytest.approx(np.log(speed).std(), abs=0.05)
    assert np.corrcoef(found["cell_speed"].mean(["chain", "draw"]), speed)[0, 1] > 0.97
    assert found["sigma_theta"].sel(state=1).min() >= 1.7


@pytest.mark.filterwarnings("ignore::jaxmig.SamplingWarning")
def test_a_second_mode_gets_a_chain_and_is_reported():
    """Two states must merge three evenly spaced ones, and either pair will do."""
    three = jm.Walk(mu_r=[10, 20, 30], sigma_r=1, sigma_theta=0.5)
    table = jm.simulate(three, 12, 70).to_frame()
    step = np.diff((table["x"] + 1j * table["y"]).to_numpy().reshape(12, 71))
    mirrored = np.pad(step * (40 / abs(step) - 1), ((0, 0), (1, 0))).cumsum(1).ravel()
    twin = table.assign(track=table["track"] + 12, x=mirrored.real, y=mirrored.imag)
    tracks = jm.Tracks(pd.concat([table, twin]))
    found = jm.sample(jm.fit(tracks, outlier_rate=0, **PAPER), **SHORT)
    assert found.sample_stats["start_mode"].values.tolist() == [1, 1, 1, 2]
    assert "several modes" in found.posterior.attrs["warnings"]
    assert found.posterior.attrs["r_hat"] > 1.1


def test_the_volume_is_that_of_the_change_of_coordinates(fit):
    with jax.enable_x64():
        pooled = as_fit(fit.model.with_cell_sd(0.2), fit.tracks)
        data, mode = jm.TrackData.of(pooled).padded(), Mode(pooled.evaluation, 0.3 * np.eye(9), 0)
        target, (start,) = prepare(data, jm.make_priors(pooled), [mode])

        def sites(position):
            _, walk, cells, volume = locate(position, target)
            parts = *walk.values.values(), walk.transition[:, 0], walk.cell_sd, cells
            return jax.numpy.hstack(parts), volume

        points = start.centre + np.random.default_rng(0).normal(size=(3, len(start.centre)))
        slopes, volumes = jax.jit(jax.vmap(jax.jacfwd(sites, has_aux=True)))(points)
        assert np.ptp(np.linalg.slogdet(slopes)[1] - np.asarray(volumes)) < 1e-9


def test_the_model_works_in_float32_without_jaxmigs_sampler(fit):
    sites = fit.model.values | {"transition": fit.model.transition}
    arguments = jm.TrackData.of(fit), jm.make_priors(fit)
    steps = jax.jit(
        lambda: site_density(jm.walk_model, arguments, {}, sites)[1]["steps"]["fn"].log_factor
    )()
    assert float(steps) == pytest.approx(fit.log_likelihood, rel=1e-5)


def skewed(position, mixing):
    """The logs of independent gamma variables, mixed."""
    logs = mixing @ position
    return (3 * logs - jax.numpy.exp(logs)).sum()


def test_nuts_draws_a_known_law_from_a_poor_metric():
    mixing, rng = np.array([[1, 0, 0], [30, 10, 0], [0.5, 0, 0.2]]), np.random.default_rng(0)
    metric = Metric.of(np.eye(2, 3), np.ones(3))
    how = {"warmup": 400, "draws": 2000, "target": 0.9, "item_size": 1, "progress": False}
    found = run_chains(skewed, mixing, np.zeros((4, 3)), [metric], np.zeros(4, int), rng=rng, **how)
    for column in np.exp(found.position[:, ::4].reshape(-1, 3) @ mixing.T).T:
        assert stats.kstest(column, stats.gamma(3).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"weight": dist.Dirichlet(np.ones(2))}}, "not for weight"),
        ({"priors": {"mu_r": 3}}, "NumPyro distribution"),
        ({"priors": {"mu_r": dist.Normal(np.ones(3))}}, "each of the 2 states"),
        ({"priors": {"sigma_theta": dist.Uniform(5, 6)}}, "none of its possible values"),
        ({"priors": {"transition": dist.Normal()}}, "Dirichlet"),
        ({"target_accept": 1}, "between 0 and 1"),
        ({"draws": 10**6, "chains": 100}, "lower draws"),
    ],
)
def test_bad_settings_are_named(fit, options, message):
    with pytest.raises(jm.InputError, match=message):
        jm.sample(fit, **options)


def test_every_mode_has_the_states_in_the_fits_order(fit):
    for seed in range(4):
        best = find_modes(fit, np.random.default_rng(seed))[0].optimum.coordinates
        np.testing.assert_allclose(best, fit.coordinates, atol=1e-3)


@pytest.mark.filterwarnings("ignore::jaxmig.SamplingWarning")
def test_each_state_keeps_its_own_prior(fit):
    prior = dist.LogNormal(np.log([5.0, 1.0]), np.full(2, 0.002))
    posterior = jm.sample(fit, priors={"mu_r": prior}, **SHORT).posterior
    np.testing.assert_allclose(posterior["mu_r"].mean(["chain", "draw"]), [5, 1], rtol=0.05)
    assert "another order" in posterior.attrs["warnings"]
