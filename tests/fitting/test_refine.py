import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from jaxmig.fitting.refine import refine
from jaxmig.fitting.space import Box


@jax.jit
def least_squares(matrix, target, box):
    return refine(lambda z: ((matrix @ z - target) ** 2).sum() / 2, jnp.zeros(6), jnp.eye(6), box)


@given(st.integers(0, 10_000))
def test_matches_scipy_on_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    matrix, target = rng.normal(size=(9, 6)), rng.normal(size=9)
    box = Box(-rng.uniform(0, 0.5, 6), rng.uniform(0, 0.5, 6))
    with jax.enable_x64():
        found = jax.device_get(least_squares(matrix, target, box))
    assert found.converged
    np.testing.assert_allclose(
        found.position, optimize.lsq_linear(matrix, target, box, "bvls").x, atol=1e-4
    )


def descend(objective, start, lower=(-5.0, -5.0), upper=(5.0, 5.0), **options):
    with jax.enable_x64():
        box = Box(jnp.array(lower), jnp.array(upper))
        return jax.device_get(refine(objective, jnp.array(start), jnp.eye(2), box, **options))


def rosenbrock(z):
    return 100 * (z[1] - z[0] ** 2) ** 2 + (1 - z[0]) ** 2


def test_follows_a_curved_valley_and_holds_a_fixed_coordinate():
    assert descend(rosenbrock, [-1.2, 1.0]).position == pytest.approx([1, 1], abs=1e-4)
    assert descend(rosenbrock, [0.0, 0.0], (2.0, -5), (2.0, 5)).position == pytest.approx(
        [2, 4], abs=1e-4
    )


def test_backs_out_of_nan_and_admits_failure():
    found = descend(lambda z: (z - 0.01 * jnp.log(z)).sum(), [0.5, 0.9])
    assert found.position == pytest.approx([0.01, 0.01], abs=1e-5)
    assert not descend(lambda z: jnp.log(z).sum(), [-1.0, -1.0]).converged
    assert not descend(rosenbrock, [-1.2, 1.0], max_evaluations=5).converged


def test_gives_up_only_when_it_cannot_win():
    def tail(z):  # flattens for ever, as a probability does on its way to zero
        return 1 + jnp.exp(z).sum()

    whole, winner, loser = (
        descend(tail, [0.0, 1.0], (-40.0, -40.0), to_beat=value) for value in (np.inf, 1.001, 0.0)
    )
    assert whole.converged
    assert (winner.value, winner.evaluations) == (whole.value, whole.evaluations)
    assert not loser.converged
    assert loser.evaluations < whole.evaluations / 2
    assert loser.value == pytest.approx(1, abs=1e-3)
