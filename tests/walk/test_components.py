import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

import jaxmig as jm
from jaxmig.walk.circle import is_narrow, wrapped_normal

PAIRS = [(jm.parallel_pdf, jm.parallel_cdf), (jm.perpendicular_pdf, jm.perpendicular_cdf)]
FUNCTIONS = [function for pair in PAIRS for function in pair]


@pytest.mark.parametrize("sigma", [0.05, 0.5, 0.899, 0.901, 1.4, 6.0])
def test_wrapped_normal_matches_the_full_sum(sigma):
    angle = np.linspace(0, np.pi, 50)
    with jax.enable_x64():
        ours = np.asarray(
            wrapped_normal(angle, np.cos(angle), jnp.full(50, sigma), is_narrow(sigma))
        )
    np.testing.assert_allclose(ours, reference.wrapped(angle, sigma), rtol=0, atol=1e-10)


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@pytest.mark.parametrize("across", [False, True])
def test_densities_match_adaptive_quadrature(across):
    pdf = PAIRS[across][0]
    for mu, spread in itertools.product([0, 1, 6.5, 50], [0.05, 0.3, 0.91, 6]):
        x = np.array([1e-6, -1e-6, 1e-2, -0.5, 2, (mu + 1) / 20, -(mu + 1) / 2, mu + 0.1, mu + 3])
        exact = np.array([reference.component_pdf(at, mu, 1, spread, across) for at in x])
        for dtype, tolerance in [(np.float64, 1e-8), (np.float32, 1e-4)]:
            ours = pdf(x.astype(dtype), mu, 1, spread)
            assert ours.dtype == dtype
            assert np.abs(ours - exact).max() < tolerance * exact.max(), (mu, spread, dtype)


@pytest.mark.parametrize(("pdf", "cdf"), PAIRS)
@given(mu=st.floats(0, 20), spread=st.floats(0.1, 6))
def test_densities_integrate_to_their_cdf_and_to_one(pdf, cdf, mu, spread):
    v = np.linspace(-25, np.log(mu + 9), 20001)
    right, left = (
        integrate.cumulative_simpson(pdf(s * np.exp(v), mu, 1, spread) * np.exp(v), x=v, initial=0)
        for s in (1, -1)
    )
    assert right[-1] + left[-1] == pytest.approx(1, abs=1e-7)
    x = np.exp(v[::500])
    np.testing.assert_allclose(cdf(x, mu, 1, spread), left[-1] + right[::500], atol=1e-7)
    np.testing.assert_allclose(cdf(-x, mu, 1, spread), left[-1] - left[::500], atol=1e-7)


@pytest.mark.parametrize("values", [(7.59, 6.62, 1.3185), (5, 1, 0.5), (1, 0.3, 3)])
def test_cdfs_match_monte_carlo(values):
    rng, x = np.random.default_rng(0), np.linspace(-2, 2, 41) * values[0]
    step = rng.normal(*values[:2], 10**6) * np.exp(1j * rng.normal(0, values[2], 10**6))
    for cdf, part in [(jm.parallel_cdf, step.real), (jm.perpendicular_cdf, step.imag)]:
        assert np.abs(cdf(x, *values) - np.searchsorted(np.sort(part), x) / 1e6).max() < 2e-3


@pytest.mark.parametrize("function", FUNCTIONS)
def test_derivatives_match_finite_differences(function):
    points = np.array([[2.0, 3, 1.5, 0.6], [-0.4, 0.2, 1, 1.7], [19, 20, 1, 0.1]])
    shifts = 1e-5 * np.eye(4)
    with jax.enable_x64():
        gradient = jax.jit(jax.vmap(jax.grad(lambda p: function(*p))))
        hessian = jax.jit(jax.vmap(jax.hessian(lambda p: function(*p))))(points)
        slopes = [function(*(points + h).T) - function(*(points - h).T) for h in shifts]
        bends = [gradient(points + h) - gradient(points - h) for h in shifts]
        np.testing.assert_allclose(
            gradient(points), np.stack(slopes, 1) / 2e-5, rtol=1e-5, atol=1e-8
        )
        np.testing.assert_allclose(hessian, np.stack(bends, 1) / 2e-5, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_gradients_are_finite_at_the_edges_in_float32(function):
    grid = itertools.product([0, 1e-6, -1, 50, 1e6, np.inf], [0, 50], [1], [0.05, 0.9, 6])
    value, gradient = jax.vmap(jax.value_and_grad(lambda p: function(*p)))(jnp.array(list(grid)))
    assert value.dtype == jnp.float32
    assert np.isfinite(value).all()
    assert np.isfinite(gradient).all()


def test_every_argument_broadcasts_on_the_host_and_under_jit():
    arguments = (
        np.linspace(-3, 9, 300)[:, None, None],
        np.array([[1.0], [4]]),
        1.5,
        np.array([0.4, 1, 2]),
    )
    host = jm.parallel_pdf(*arguments)
    assert host.shape == (300, 2, 3)
    assert host[17, 1, 2] == pytest.approx(jm.parallel_pdf(arguments[0][17, 0, 0], 4, 1.5, 2))
    np.testing.assert_allclose(jax.jit(jm.parallel_pdf)(*arguments), host, atol=1e-5)


def test_limits():
    assert jm.parallel_cdf([-np.inf, np.inf], 1, 1, 1).tolist() == [0, 1]
    assert jm.perpendicular_cdf(0, 3, 1, 0.5) == pytest.approx(0.5, abs=1e-8)
    assert jm.parallel_pdf([], 1, 1, 1).shape == (0,)


@pytest.mark.parametrize(
    "arguments",
    [(1, 1, 0, 1), (1, 1, 1, -1), (np.nan, 1, 1, 1), ("a", 1, 1, 1), ([1, 2], [1, 2, 3], 1, 1)],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(jm.InputError):
        jm.parallel_pdf(*arguments)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("spread", [0.6, 1.3, np.tile([0.6, 1.3], 500)])
def test_many_points_agree_with_few(function, spread):
    x, spreads = np.linspace(-9, 14, 1000), np.broadcast_to(spread, 1000)
    few = function(x[::7], 3, 2, spreads[::7])
    np.testing.assert_allclose(function(x, 3, 2, spread)[::7], few, atol=1e-13)
