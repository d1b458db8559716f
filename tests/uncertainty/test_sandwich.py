import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxmig.fitting.scales import Scales
from jaxmig.fitting.space import Box, Space
from jaxmig.uncertainty.curvature import Curvature
from jaxmig.uncertainty.sandwich import covariance, degrees_of_freedom, leverages, standard_errors
from jaxmig.walk.laws import Gaussian
from jaxmig.walk.model import Kind
from jaxmig.walk.switching import Markov

SPACE = Space(Kind(Gaussian(), Markov(), 2))
BOX = SPACE.box(0.01)
Z = np.array([0, 1.5, -1, 0, -0.3, -1, -2, -2.0])
SIGMA_R = 2  # its coordinate in state 1 is log σr


def normal_means(means, steps):
    """The optimum and curvature when each step is normal about its cell's mean, with variance 1."""
    centre = np.average(means, weights=steps)
    z, scores = Z.copy(), np.zeros((len(means), SPACE.size))
    z[SIGMA_R], scores[:, SIGMA_R] = centre, steps * (means - centre)
    return z, Curvature(steps.sum() * np.eye(SPACE.size), scores)


def sandwich_limits(z, curvature, steps, level=0.95, occupancy=None):
    """The estimate and both limits of each quantity."""
    scales, leverage = Scales(SPACE, BOX, 1.0, 1.0, 1.0), leverages(SPACE.kind, steps, occupancy)
    errors = standard_errors(scales, z, curvature, steps, leverage, np.zeros((len(steps), 2)))
    found = scales.natural(np.array([errors.value, *errors.limits(level)]))
    return {q.name: found[:, i] for i, q in enumerate(SPACE.kind.quantities)}


def log_limits(means, steps, **options):
    found = sandwich_limits(*normal_means(means, steps), steps, **options)["sigma_r"]
    return np.log(found[1:, 0])


@pytest.mark.parametrize("n", [3, 6, 40])
def test_equal_cells_give_the_t_interval_of_their_means(n):
    means = np.random.default_rng(n).normal(0, 0.5, n)
    expected = stats.ttest_1samp(means, 0).confidence_interval(0.9)
    np.testing.assert_allclose(log_limits(means, np.full(n, 100), level=0.9), expected, rtol=1e-6)


@pytest.mark.parametrize("means", [np.zeros(10), np.array([-1.0, 1.0])])
def test_cells_that_agree_by_chance_or_are_too_few_give_the_models_interval(means):
    expected = stats.norm.interval(0.95, 0, 1 / np.sqrt(100 * len(means)))
    np.testing.assert_allclose(log_limits(means, np.full(len(means), 100)), expected, rtol=1e-6)


def test_degrees_of_freedom_are_those_of_the_variance_estimate():
    share = np.array([0.6, 0.2, 0.1, 0.05, 0.05])
    means = np.random.default_rng(0).normal(0, share**-0.5, (200_000, 5))
    variance = ((share * (means - (means @ share)[:, None])) ** 2 / (1 - share)).sum(1)
    assert variance.mean() == pytest.approx(1, rel=0.01)
    assert degrees_of_freedom(share[:, None, None]) == pytest.approx(2 / variance.var(), rel=0.03)


def test_a_state_that_one_cell_holds_has_a_wider_interval():
    means, steps = np.random.default_rng(0).normal(0, 0.2, 10), np.full(10, 100)
    first = np.r_[90, np.ones(9)]
    wide = log_limits(means, steps, occupancy=np.c_[first, 100 - first])
    assert np.ptp(wide) > 3 * np.ptp(log_limits(means, steps))


def test_a_slope_limits_a_parameter_on_its_bound_where_nothing_bends():
    box, information = Box(np.zeros(2), np.full(2, 9.0)), np.array([[-5.0, 0], [0, 4]])
    found = covariance(np.array([0.0, 1]), information, np.array([-10.0, 0]), box)
    # The log-likelihood has dropped by 1.92 at 0.192.
    np.testing.assert_allclose(1.96 * np.sqrt(np.diag(found)), [0.192, 0.98], rtol=0.03)


@given(st.integers(0, 10**6), st.floats(1e-6, 1e4), st.integers(1, 30))
def test_intervals_hold_the_estimate_and_stay_in_range_whatever_the_curvature(seed, size, n):
    rng = np.random.default_rng(seed)
    z, root = np.clip(Z + rng.normal(0, 3, 8), *BOX), rng.normal(0, size, (8, 8))
    curvature = Curvature(root + root.T, rng.normal(0, size**0.5, (n, 8)))
    found = sandwich_limits(z, curvature, rng.integers(1, 500, n))
    for name, (estimate, lower, upper) in found.items():
        least, most = {"weight": (0, 1), "persistence": (0, 1), "dwell_time": (1, np.inf)}.get(
            name, (0, np.inf)
        )
        assert np.all(
            (least <= lower) & (lower <= estimate) & (estimate <= upper) & (upper <= most)
        )
