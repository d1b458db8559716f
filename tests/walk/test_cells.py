import jax
import numpy as np
import pandas as pd
import plain_walks as plain
import pytest
from scipy import special, stats

import jaxmig as jm
from jaxmig.fitting.data import Data
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.walk.observation import observe

VALUES = {"mean_r": np.array([1.0, 3]), "sd_r": np.array([0.4, 1.2]), "kappa": np.array([1, 1.0])}
STAY = 0.995
WALK = jm.Walk(**VALUES, law="gamma", transition=[[STAY, 1 - STAY], [1 - STAY, STAY]], cell_sd=0.5)
GRID = np.linspace(-3, 3, 3001)


def on_grid(steps):
    """One cell's log posterior density of its log factor, by a plain forward loop."""
    mean, sd = (VALUES[name] * np.exp(GRID)[:, None] for name in ("mean_r", "sd_r"))
    shape, scale = (mean / sd) ** 2, sd**2 / mean
    constant = special.gammaln(shape) + shape * np.log(scale)
    message, total = np.full(mean.shape, 0.5), stats.norm.logpdf(GRID, 0, 0.5)
    for length in steps["length"]:
        message = (
            message * np.exp((shape - 1) * np.log(length) - length / scale - constant) + 1e-300
        )
        total += np.log(message.sum(1))
        message = message / message.sum(1, keepdims=True) @ WALK.transition
    return total + np.nansum(stats.vonmises.logpdf(steps["turn"], 1))


@pytest.fixture(scope="module")
def cells():
    """A long track, short ones, one with a gap, and one that may be always slow or always fast."""
    rng, parts = np.random.default_rng(0), []
    for track, (n, mean) in enumerate([(1500, 2.2), (60, 3**0.5), (1, 1), (4, 9), (30, 0.2)]):
        steps = rng.gamma(6.25, mean / 6.25, n) * np.exp(1j * rng.vonmises(0, 1, n).cumsum())
        parts.append(plain.table(plain.joined(steps[None])).assign(track=track))
    tracks = jm.Tracks(pd.concat(parts))
    densities = [on_grid(steps) for _, steps in tracks.steps().groupby("track")]
    return tracks, np.array(densities)


def test_the_integral_and_each_factor_match_a_fine_grid(cells):
    tracks, densities = cells
    inner = densities[1, 1:-1]
    peaks = (inner > densities[1, :-2]) & (inner > densities[1, 2:])
    assert np.ptp(np.sort(inner[peaks])[-2:]) < 4  # two peaks of like height
    own = Evaluation(WALK, Data.of(tracks, observe(tracks, outlier_rate=0)))
    expected = special.logsumexp(densities, axis=1) + np.log(GRID[1] - GRID[0])
    np.testing.assert_allclose(own.scores, expected, atol=2e-3)
    np.testing.assert_allclose(own.factors, special.softmax(densities, 1) @ np.exp(GRID), rtol=2e-3)


def test_the_few_nodes_and_the_even_grid_agree_on_the_gradient(cells):
    tracks, _ = cells
    own = Evaluation(WALK, Data.of(tracks, observe(tracks, outlier_rate=0)))
    problem, z, scale = own.problem, own.coordinates, own.data.observation.scale

    def few(z):
        return -problem.objective(problem.space, z, problem.data) * tracks.n_steps

    def even(z):
        return jm.log_likelihood(problem.space.walk(z).rescaled(scale), tracks, outlier_rate=0)

    with jax.enable_x64():
        total, expected = jax.jit(jax.value_and_grad(even))(z)
        gradient = jax.jit(jax.grad(few))
        hessian = np.array([gradient(z + h) - gradient(z) for h in 1e-6 * np.eye(len(z))]) / 1e-6
        # How far the difference would move each estimate, in standard errors.
        moves = (gradient(z) - expected) / np.sqrt(abs(np.diag(hessian)))
        assert abs(moves).max() < 0.05
    assert total == pytest.approx(own.scores.sum(), abs=0.01)
