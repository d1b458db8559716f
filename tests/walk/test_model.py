import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxmig as jm
from jaxmig.walk.switching import stationary

TWO = {"mu_r": [1, 5], "sigma_r": [0.3, 1], "sigma_theta": [3, 0.5]}


@given(n=st.integers(1, 6), seed=st.integers(0, 1000), rate=st.sampled_from([1e-12, 1e-3, 0.1]))
def test_stationary_law_balances_the_flow_through_each_state(n, seed, rate):
    switches = np.random.default_rng(seed).uniform(0.01, 1, (n, n)) * rate * (1 - np.eye(n))
    weight = stationary(switches + np.diag(1 - switches.sum(1)))
    assert weight.sum() == pytest.approx(1)
    np.testing.assert_allclose(weight @ switches, weight * switches.sum(1), rtol=1e-10)


def test_states_are_put_slowest_first_by_mean_length_not_by_mu():
    walk = jm.Walk(
        mu_r=[0, 2], sigma_r=[9, 1], sigma_theta=[1, 2], transition=[[0.9, 0.1], [0.3, 0.7]]
    )
    assert walk.mu_r.tolist() == [2, 0]
    assert walk.transition.tolist() == [[0.7, 0.3], [0.1, 0.9]]
    np.testing.assert_allclose(walk.weight, [0.25, 0.75])
    np.testing.assert_allclose(walk.summary(5)["dwell_time"], [5 / 0.3, 50])


def test_a_walk_is_a_pytree():
    gradient = jax.grad(lambda walk: (walk.mu_r**2).sum())(jm.Walk(**TWO))
    assert gradient.mu_r.tolist() == [2, 10]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sigma_r": [0, 1]}, "sigma_r must be positive"),
        ({"mu_r": [-1, 1]}, "not negative"),
        ({"mu_r": [np.nan, 1]}, "finite"),
        ({"mu_r": [1, 2, 3]}, "one value for each"),
        ({"mu": 1}, "takes mu_r, sigma_r, sigma_theta"),
        ({"weight": [0.5, 0.2]}, "sum to 1"),
        ({"weight": [0.5, 0.5], "transition": np.full((2, 2), 0.5)}, "not both"),
        ({"transition": np.eye(2)}, "never"),
        ({"transition": [0.5, 0.5]}, "shape"),
        ({"heading": "north"}, "heading must be one of"),
        ({"law": "levy"}, "law must be one of"),
    ],
)
def test_bad_walks_are_refused_with_the_cause(change, cause):
    with pytest.raises(jm.InputError, match=cause):
        jm.Walk(**TWO | change)
