import jax
import jax.numpy as jnp
import numpy as np

from jaxmig.fitting.anneal import anneal, draw_noise
from jaxmig.fitting.space import Box


def run(objective, hot, cold):
    noise, box = draw_noise(np.random.default_rng(0), 40, 1500, 1, hot, cold), Box(-3.0, 3.0)
    return jax.vmap(lambda draws: anneal(objective, jnp.array([1.0]), box, draws))(noise)


def test_chains_climb_out_of_the_well_they_start_in():
    found = run(lambda z: ((z**2 - 1) ** 2 + 0.3 * z).sum(), 1.0, 1e-3)
    assert (np.abs(found.position + 1.04) < 0.05).all()


def test_a_fixed_temperature_gives_the_boltzmann_mean():
    # Equipartition: a quadratic well holds T / 2.
    found = run(lambda z: 50 * (z**2).sum(), 0.4, 0.4)
    assert abs(found.trace[:, 300:].mean() - 0.2) < 0.03


def test_nan_is_a_rejection():
    found = run(lambda z: jnp.sqrt(z).sum(), 0.1, 1e-3)
    assert np.isfinite(found.trace).all()
    assert (found.value < 0.1).all()
