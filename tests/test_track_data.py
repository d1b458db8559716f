import jax
import jax.numpy as jnp
import numpy as np
import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm


def walk_at(mu):
    return jm.Walk(**VALIDATION | {"mu_r": [1.0, mu]}, transition=STICKY)


@pytest.fixture(scope="module")
def tracks():
    return jm.simulate(walk_at(5.0), 10, 40)


def test_the_likelihood_goes_through_jit_grad_and_vmap_with_no_fit(tracks):
    def total(mu):
        return jm.log_likelihood(walk_at(mu), tracks)

    at = np.array([4.5, 5.5])
    with jax.enable_x64():
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(total)))(at)
    np.testing.assert_allclose(values, [total(mu) for mu in at], rtol=1e-10)
    expected = [(total(mu + 1e-5) - total(mu - 1e-5)) / 2e-5 for mu in at]
    np.testing.assert_allclose(slopes, expected, rtol=1e-5)


def test_a_walk_and_the_data_are_arguments_of_jit_and_no_padding_shows(tracks):
    data, walk = jm.TrackData.of(tracks), walk_at(5.0)
    by_track = jax.jit(jm.TrackData.track_log_likelihood)(data, walk, jnp.full(10, 1.2))
    assert by_track.shape == (10,)
    assert by_track.sum() == pytest.approx(jm.log_likelihood(walk.rescaled(1.2), tracks), rel=1e-4)
    with pytest.raises(jm.InputError, match="each of the 10 tracks"):
        data.log_likelihood(walk, jnp.ones(36))


def test_a_users_float32_program_leaves_the_fit_usable(alike):
    data = jm.TrackData.of(alike)
    alive = jax.jit(lambda walk: data.log_likelihood(walk))
    assert alive(alike.model) == pytest.approx(alike.log_likelihood, rel=1e-5)
    table = jm.profile(alike, "weight", 3).intervals()
    assert ((table["lower"] < 0.5) & (table["upper"] > 0.5)).all()
