import jax
import numpy as np
import pytest
from scipy import integrate, stats

import jaxmig as jm

LAWS = {
    "gaussian": {"mu_r": 1.0, "sigma_r": 1.2, "sigma_theta": 0.7},
    "gamma": {"mean_r": 2.0, "sd_r": 0.9, "kappa": 1.5},
}


@pytest.mark.parametrize("law", LAWS)
def test_a_step_sampler_follows_its_density(law):
    step = jm.StepDistribution(law, **LAWS[law])
    length, turn = (np.arange(400) + 0.5) / 40, (np.arange(400) - 199.5) * np.pi / 200
    grid = np.stack(np.meshgrid(length, turn, indexing="ij"), -1)
    log_prob = jax.jit(lambda law, at: law.log_prob(at))
    mass = np.exp(np.asarray(log_prob(step, grid), float)) * np.pi / 8000
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    alone = np.exp(log_prob(step, grid * [1, np.nan])[:, 0]) / 40
    np.testing.assert_allclose(alone, mass.sum(1), atol=1e-6)
    drawn = np.asarray(jax.jit(step.sample, static_argnums=1)(jax.random.key(0), (20_000,)))
    edges = np.linspace(0, 4, 9), np.linspace(-np.pi, np.pi, 9)
    counts, expected = (
        np.histogram2d(*drawn.T, edges)[0],
        mass[:160].reshape(8, 20, 8, 50).sum((1, 3)),
    )
    expected *= counts.sum() / expected.sum()
    assert stats.chisquare(counts.ravel(), expected.ravel()).pvalue > 1e-3


def test_the_parallel_law_agrees_with_its_sampler():
    law = jm.ParallelDistribution(7.59, 6.62, 1.3185)
    drawn = law.sample(jax.random.key(0), (2000,))
    assert stats.kstest(np.asarray(law.cdf(drawn)), "uniform").pvalue > 1e-3
    assert float(np.exp(law.log_prob(2.0))) == pytest.approx(0.0669, abs=1e-4)
    x = np.linspace(-45, 50, 2000)
    assert float(law.mean) == pytest.approx(
        integrate.trapezoid(x * np.exp(law.log_prob(x)), x), rel=1e-3
    )


def test_a_law_names_its_parameters():
    with pytest.raises(jm.InputError, match="takes mean_r, sd_r, kappa"):
        jm.StepDistribution("gamma", mu_r=1)
