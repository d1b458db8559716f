"""The baseline for the default fit: gamma steps with a speed for each cell, in plain JAX.

The cell's factor is integrated over an even grid of 21 points, which is about the fewest that
tracks of 200 steps allow. The rest is as in `plain_jax`.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import special, stats
from plain_jax import OUTLIER_RATE, padded, stationary
from scipy.optimize import minimize

GRID = np.linspace(-3.5, 3.5, 21)
BOUNDS = [(-5, 5)] * 4 + [(-50, 50)] * 2 + [(-16, 16)] * 2 + [(-5, 1)]


@jax.jit
@jax.value_and_grad
def loss_and_gradient(z, data):
    mean, sd, kappa, leave = jnp.exp(z[:2]), jnp.exp(z[2:4]), z[4:6], jax.nn.sigmoid(z[6:8])
    transition = jnp.array([[1 - leave[0], leave[0]], [leave[1], 1 - leave[1]]])
    length, turn, seen, moved, turned = (
        data[name].T[..., None] for name in ("length", "turn", "seen", "moved", "turned")
    )
    turns = jnp.where(turned, jnp.exp(kappa * jnp.cos(turn)) / (2 * np.pi * special.i0(kappa)), 1)
    jump = 0.2 / np.pi / (1 + (length / 10) ** 2) / jnp.where(turned, 2 * np.pi, 1)
    jump = jnp.where(moved, jump, 2 / np.pi * jnp.arctan(data["resolution"] / 10))

    def advance(predicted, emission):
        joint = predicted * emission
        total = joint.sum(-1, keepdims=True)
        return joint / total @ transition, jnp.log(total[:, 0])

    def by_track(factor):
        shape, rate = (mean / sd) ** 2, mean / sd**2 / factor
        constant = shape * jnp.log(rate) - special.gammaln(shape)
        moving = jnp.exp((shape - 1) * jnp.log(length) - rate * length + constant) * turns
        step = jnp.where(moved, moving, special.gammainc(shape, rate * data["resolution"]))
        emission = jnp.where(seen, (1 - OUTLIER_RATE) * step + OUTLIER_RATE * jump, 1)
        first = jnp.broadcast_to(stationary(transition), emission.shape[1:])
        return jax.lax.scan(advance, first, emission)[1].sum(0)

    weights = stats.norm.pdf(GRID) * (GRID[1] - GRID[0])
    terms = jax.vmap(by_track)(jnp.exp(jnp.exp(z[8]) * GRID))
    return -jax.nn.logsumexp(terms, 0, weights[:, None]).sum() / seen.sum()


def fit(table, resolution, starts=4):
    """The best log-likelihood in the table's unit."""
    rng, data = np.random.default_rng(0), padded(table, resolution)
    centre = np.array([-0.5, 0.5, -1, 0, 0.5, 0.5, -2, -2, -1.2])
    with jax.enable_x64():
        on_device = jax.device_put(data)

        def objective(z):
            return jax.device_get(loss_and_gradient(z, on_device))

        best = min(
            minimize(objective, z, jac=True, method="L-BFGS-B", bounds=BOUNDS).fun
            for z in rng.normal(centre, 0.5, (starts, 9))
        )
    return -best * data["seen"].sum() - data["moved"].sum() * np.log(data["scale"])
