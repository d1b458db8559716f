from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy import stats

from jaxmig.fuzzy import Rules, rollout
from jaxmig.fuzzy.rules import MEMBERSHIPS, activation

RNG = np.random.default_rng(0)
RULES = Rules(RNG.normal(0, 0.5, (3, 2)), RNG.uniform(1, 2, (3, 2)), RNG.normal(0, 0.4, (3, 3)))
X = RNG.uniform(-1, 1, (8, 2))


@pytest.mark.parametrize("membership", MEMBERSHIPS)
def test_prediction_follows_the_formula(membership):
    z = (X[:, None] - RULES.centres) / RULES.widths
    law = stats.norm() if membership == "gaussian" else stats.triang(0.5, -(6**0.5), 2 * 6**0.5)
    firing = law.pdf(z).prod(axis=2)
    expected = np.average(np.c_[X, np.ones(8)] @ RULES.coefficients.T, axis=1, weights=firing)
    found = jax.jit(jax.vmap(replace(RULES, membership=membership).predict))(X)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("membership", MEMBERSHIPS)
@given(far=st.floats(-1e99, 1e99))
def test_shares_sum_to_one_anywhere(membership, far):
    shares = activation(replace(RULES, membership=membership), np.array([[far], [0.0]]))
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("membership", MEMBERSHIPS)
def test_float32_gradients_are_finite_far_from_the_rules(membership):
    gradient = jax.jit(jax.grad(Rules.predict))(
        replace(RULES, membership=membership), np.full(2, 1e4)
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


def test_gradients_through_a_rollout_match_finite_differences():
    inputs = np.random.default_rng(1).normal(size=(4, 1, 8))
    with jax.enable_x64():
        check_grads(lambda rules: rollout(rules, (1, 1), X.T, inputs), (RULES,), 1, ["rev"])


def test_an_unstable_rollout_stays_finite():
    explosive = replace(RULES, coefficients=np.full((3, 3), 5.0))
    assert np.isfinite(rollout(explosive, (1, 1), X.T, np.zeros((500, 1, 8)), 20.0)).all()
