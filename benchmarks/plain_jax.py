"""The baseline: the Markov walk as a JAX user would write it, without jaxmig.

Tracks are padded to one length, the forward recursion is a `lax.scan` under `vmap`, gradients come
from autodiff, and SciPy's L-BFGS-B runs from random starts. It has the same censoring and outlier
share as jaxmig, so that off a pixel lattice the two likelihoods agree.

`lean_fit` is the least that clean tracks need, and so the harder baseline to beat: no censoring,
outliers or ragged tracks, five wrapped images for a turn, and one `lax.scan` over all tracks.

    python benchmarks/plain_jax.py TRACKS.csv STATES RESOLUTION
"""

import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.stats import norm
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

OUTLIER_RATE = 1e-3


def padded(table: pd.DataFrame, resolution: float) -> dict:
    """Arrays (track, step) of gap-free tracks, with lengths in median steps."""
    table = table.sort_values(["track", "frame"])
    row, column = pd.factorize(table["track"])[0], table.groupby("track").cumcount().to_numpy()
    points = np.full((row.max() + 1, column.max() + 1), np.nan, complex)
    points[row, column] = table["x"] + 1j * table["y"]
    step = np.diff(points)
    length = np.abs(step)
    scale, moved = np.median(length[length > 0]), length >= resolution
    turned = moved & np.pad(moved[:, :-1], ((0, 0), (1, 0)))
    return {
        "length": np.where(moved, length / scale, 1),
        "turn": np.where(turned, np.angle(step * np.roll(step, 1, 1).conj()), 0),
        "seen": ~np.isnan(length),
        "moved": moved,
        "turned": turned,
        "resolution": resolution / scale,
        "scale": scale,
    }


def wrapped_normal(angle, sigma):
    angle = (angle + jnp.pi) % (2 * jnp.pi) - jnp.pi
    images = sum(norm.pdf(angle + 2 * jnp.pi * k, 0, sigma) for k in (-1, 0, 1))
    terms = sum(jnp.exp(-((n * sigma) ** 2) / 2) * jnp.cos(n * angle) for n in (1, 2, 3, 4))
    return jnp.where(sigma < 1.4, images, (1 + 2 * terms) / (2 * jnp.pi))


def unpack(z, n):
    logits = jnp.zeros((n, n)).at[np.nonzero(1 - np.eye(n))].set(z[3 * n :])
    return z[:n], jnp.exp(z[n : 2 * n]), jnp.exp(z[2 * n : 3 * n]), jax.nn.softmax(logits)


def bounds(n):
    law = [(0, None), (np.log(0.005), None), (np.log(0.1), np.log(3.5))]
    return [bound for bound in law for _ in range(n)] + [(-16, 16)] * (n * n - n)


def emissions(mu, sigma, spread, data):
    length, turn, seen, moved, turned = (
        data[name][..., None] for name in ("length", "turn", "seen", "moved", "turned")
    )
    ahead = norm.pdf(length, mu, sigma) * jnp.where(turned, wrapped_normal(turn, spread), 1)
    back = norm.pdf(-length, mu, sigma) * jnp.where(
        turned, wrapped_normal(turn + jnp.pi, spread), 1
    )
    rest = norm.cdf(data["resolution"], mu, sigma) - norm.cdf(-data["resolution"], mu, sigma)
    jump = 0.2 / jnp.pi / (1 + (length / 10) ** 2) / jnp.where(turned, 2 * jnp.pi, 1)
    jump = jnp.where(moved, jump, 2 / jnp.pi * jnp.arctan(data["resolution"] / 10))
    step = (1 - OUTLIER_RATE) * jnp.where(moved, ahead + back, rest) + OUTLIER_RATE * jump
    return jnp.where(seen, step, 1)


def stationary(transition):
    n = len(transition)
    return jnp.linalg.solve((jnp.eye(n) - transition + 1).T, jnp.ones(n))


def track_log_likelihoods(mu, sigma, spread, transition, data):
    def advance(predicted, emission):
        joint = predicted * emission
        return joint / joint.sum() @ transition, jnp.log(joint.sum())

    def one_track(emission):
        return jax.lax.scan(advance, stationary(transition), emission)[1].sum()

    return jax.vmap(one_track)(emissions(mu, sigma, spread, data))


@partial(jax.jit, static_argnums=2)
@jax.value_and_grad
def loss_and_gradient(z, data, n):
    by_track = track_log_likelihoods(*unpack(z, n), data) * data.get("weight", 1)
    return -by_track.sum() / data["seen"].sum()


@partial(jax.jit, static_argnames=("n", "backward"))
@jax.value_and_grad
def lean_loss_and_gradient(z, data, n, backward):
    mu, sigma, spread, transition = unpack(z, n)
    length, turn, turned = (data[name].T[..., None] for name in ("length", "turn", "turned"))

    def along(distance, angle):
        images = sum(norm.pdf(angle + 2 * jnp.pi * k, 0, spread) for k in range(-2, 3))
        return norm.pdf(distance, mu, sigma) * jnp.where(turned, images, 1)

    def advance(predicted, emission):
        joint = predicted * emission
        total = joint.sum(1, keepdims=True)
        return joint / total @ transition, jnp.log(total)

    emission = along(length, turn) + 1e-100  # the floor keeps a line search's wild trial finite
    if backward:
        emission += along(-length, jnp.abs(turn) - jnp.pi)
    first = jnp.broadcast_to(stationary(transition), emission.shape[1:])
    return -jax.lax.scan(advance, first, emission)[1].mean()


def descend(start, data, n, limits=None, loss=loss_and_gradient):
    def objective(z):
        return jax.device_get(loss(z, data, n))

    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=limits or bounds(n))


def fit(table: pd.DataFrame, n: int, resolution: float, starts: int = 16, loss=loss_and_gradient):
    """The best log-likelihood in the table's unit, and its coordinates."""
    rng, data = np.random.default_rng(0), padded(table, resolution)
    lengths = data["length"][data["moved"]]

    def start():
        mu = np.quantile(lengths, rng.uniform(0.05, 0.95, n))
        spreads = np.log([mu * rng.uniform(0.3, 1, n), rng.uniform(0.4, 2, n)])
        return np.r_[mu, spreads.ravel(), rng.normal(-2, 0.5, n * n - n)]

    with jax.enable_x64():
        on_device = jax.device_put(data)
        ends = [descend(start(), on_device, n, loss=loss) for _ in range(starts)]
    best = min(ends, key=lambda end: end.fun)
    return -best.fun * data["seen"].sum() - len(lengths) * np.log(data["scale"]), best.x


def lean_fit(table: pd.DataFrame, n: int, backward: bool = False):
    """`fit` of the lean model, for tracks of one length without gaps or zero steps.

    `backward` adds the steps whose Gaussian distance is negative. That doubles the emission's
    terms, and makes the likelihood jaxmig's without outliers.
    """
    with threadpool_limits(1):  # BLAS threads would only spin, and take a core from XLA
        return fit(table, n, 0, loss=partial(lean_loss_and_gradient, backward=backward))


if __name__ == "__main__":
    print(fit(pd.read_csv(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
