"""A step law and a switching rule from outside the package go through every method."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import special

import jaxmig as jm


class LogNormal(jm.StepLaw):
    name = "log-normal"
    parameters = (
        jm.Parameter("median_r", 0.01, 1e3, (0.7, 1.4), is_length=True),
        jm.Parameter("log_sd", 0.05, 3, (0.2, 0.8), shared=True),
        jm.Parameter("rho", 0, 0.95, (0.1, 0.8), offset=1),
    )

    def distance_log_density(self, p, r):
        z = jnp.log(r / p["median_r"]) / p["log_sd"]
        return -z * z / 2 - jnp.log(r * p["log_sd"] * (2 * np.pi) ** 0.5)

    def distance_cdf(self, p, r):
        return special.ndtr(jnp.log(r / p["median_r"]) / p["log_sd"])

    def turn_density(self, p, angle, cosine):
        return (1 - p["rho"] ** 2) / (2 * np.pi * (1 + p["rho"] ** 2 - 2 * p["rho"] * cosine))

    def mean_length(self, p):
        return p["median_r"] * jnp.exp(p["log_sd"] ** 2 / 2)

    def sample(self, key, p):
        u, v = jax.random.uniform(key, (2, *p["rho"].shape), p["rho"].dtype)
        turn = 2 * jnp.arctan((1 - p["rho"]) / (1 + p["rho"]) * jnp.tan(np.pi * (v - 0.5)))
        return p["median_r"] * jnp.exp(p["log_sd"] * special.ndtri(u)), turn


class OneRate(jm.Switching):
    """Every state is left equally often."""

    name = "one rate"
    parameters = (jm.Parameter("rate", 1e-4, 0.9, (0.02, 0.3), shared=True),)

    def transition(self, p, n_states):
        stays = jnp.eye(n_states, dtype=bool)
        return jnp.where(stays, 1 - p["rate"], p["rate"] / max(n_states - 1, 1))


OWN = {"law": "log-normal", "switching": "one rate"}
TRUTH = jm.Walk(median_r=[1, 5], log_sd=0.4, rho=[0.2, 0.7], rate=0.1, **OWN)


@pytest.fixture(scope="module")
def fit():
    return jm.fit(jm.simulate(TRUTH), pooling=False, **OWN)


def rate(table):
    return table.query("parameter == 'rate'")[["lower", "upper"]].to_numpy()[0]


def test_intervals_cover_the_truth(fit):
    table, truth = fit.intervals(0.999), TRUTH.summary().unstack().to_numpy()
    assert ((table["lower"] - 1e-9 <= truth) & (truth <= table["upper"] + 1e-9)).all()


@pytest.mark.filterwarnings("ignore::jaxmig.SamplingWarning")
def test_profiles_and_the_posterior_agree_with_the_curvature(fit):
    expected = rate(fit.intervals(unit="step"))
    np.testing.assert_allclose(rate(jm.profile(fit, "rate", 5).intervals()), expected, rtol=0.05)
    draws = jm.sample(fit, draws=200, warmup=100, chains=2)
    np.testing.assert_allclose(rate(jm.posterior_intervals(draws)), expected, rtol=0.1)


def test_sweeps(fit):
    grid = jm.sweep_likelihood(fit.tracks, fit, {"rate": [0.03, float(fit.model.rate), 0.3]})
    assert float(grid[1]) == float(grid.max()) == pytest.approx(fit.log_likelihood)
    runs = jm.sweep_recovery(fit, repeats=2).runs.sel(parameter="rate")
    assert abs(runs["estimate"] / runs["truth"] - 1).max() < 0.3


def test_saving(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    assert jm.load(tmp_path / "fit.json").summary().equals(fit.summary())
