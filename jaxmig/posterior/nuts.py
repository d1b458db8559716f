"""NumPyro's NUTS in short segments of one compiled program, with a metric kept on the host.

Warm-up and sampling of any length run that one program, which holds the gradient once. The metric
is dense in the first coordinates; given those, it takes the rest (one per cell) as independent.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer import hmc_util

from jaxmig.batch import run_batch
from jaxmig.progress import progress_bar
from jaxmig.walk.arrays import Numbers

LogDensity = Callable[[Array, Any], Array]
"""A module-level kernel ``log_density(position, data)``."""

MAX_DEPTH = 10
_SEGMENT = 250
# Shares of the warm-up. The metric is estimated again after each but the last.
_WINDOWS = 0.1, 0.15, 0.25, 0.35, 0.15
_TRUST = 30  # the draws that the previous metric counts for


class Metric(NamedTuple):
    """A move of ``u[:dense] @ shared + own * u`` for a standard normal u."""

    shared: Numbers  # (dense, size)
    own: Numbers  # (size,), zero in the dense coordinates

    @classmethod
    def of(cls, cross: np.ndarray, variance: np.ndarray) -> Metric:
        """From the covariance (dense, size) of the dense coordinates with all, and variances."""
        dense = len(cross)
        root: np.ndarray = np.linalg.cholesky(cross[:, :dense])
        shared: np.ndarray = np.linalg.solve(root, cross)
        own = np.sqrt(np.maximum(variance - (shared**2).sum(0), 0))
        return cls(shared, own * (np.arange(len(own)) >= dense))

    def move(self, u: Numbers) -> Numbers:
        return (u[: len(self.shared), None] * self.shared).sum(0) + self.own * u

    def updated(self, draws: np.ndarray) -> Metric:
        """Blend in the covariance within chains of `draws` (chain, draw, size)."""
        centred = (draws - draws.mean(1, keepdims=True)).reshape(-1, draws.shape[-1])
        dense, n = len(self.shared), len(centred) + _TRUST
        cross = centred[:, :dense].T @ centred + _TRUST * self.shared[:, :dense].T @ self.shared
        variance = (centred**2).sum(0) + _TRUST * ((self.shared**2).sum(0) + self.own**2)
        return self.of(cross / n, variance / n)


class Draws(NamedTuple):
    """Each has the leading axes (chain, draw). All but `position` have ArviZ's names."""

    position: Numbers
    lp: Numbers
    energy: Numbers
    acceptance_rate: Numbers
    step_size: Numbers
    n_steps: Numbers
    tree_depth: Numbers
    diverging: Numbers


def _segment(
    log_density: LogDensity, chain: tuple, data: Any, n: Array, target: Array
) -> tuple[Draws, Array]:
    """Make `n` transitions, tuning the step size if there is a `target` acceptance rate."""
    seed, start, first_step, metric = chain
    key, ones, zeros = jax.random.wrap_key_data(seed), jnp.ones_like(start), jnp.zeros_like(start)
    kinetic = hmc_util.euclidean_kinetic_energy
    leapfrog = hmc_util.velocity_verlet(
        lambda u: -log_density(start + metric.move(u), data), kinetic
    )[1]
    begin_tuning, tune = hmc_util.dual_averaging()

    def transition(i: Array, carry: tuple) -> tuple:
        state, tuning, draws = carry
        # Transition 0 is one step of size 0 from infinitely high, which only evaluates the start.
        step = jnp.where((target > 0) & (i > 1), jnp.exp(tuning[0]), first_step) * (i > 0)
        depth = jnp.where(i > 0, MAX_DEPTH, 1), MAX_DEPTH
        momentum_key, tree_key = jax.random.split(jax.random.fold_in(key, i))
        state = state._replace(r=jax.random.normal(momentum_key, start.shape))
        tree = hmc_util.build_tree(
            leapfrog, kinetic, state, ones, step, tree_key, max_tree_depth=depth
        )
        state = hmc_util.IntegratorState(
            tree.z_proposal, state.r, tree.z_proposal_pe, tree.z_proposal_grad
        )
        accepted = tree.sum_accept_probs / tree.num_proposals
        tuned = tune(target - accepted, tuning)
        tuning = jax.tree.map(lambda new, old: jnp.where(i > 0, new, old), tuned, tuning)
        where = start + metric.move(state.z), -state.potential_energy, tree.z_proposal_energy
        how = accepted, step, tree.num_proposals, tree.depth, tree.diverging
        return state, tuning, draws.at[i].set(jnp.hstack([*where, *how]))

    state = hmc_util.IntegratorState(zeros, zeros, jnp.array(1e300), zeros)
    table = jnp.zeros((_SEGMENT + 1, len(start) + len(Draws._fields) - 1))
    carry = state, begin_tuning(jnp.log(first_step)), table
    _, tuning, table = jax.lax.fori_loop(0, n + 1, transition, carry)
    draws = Draws(table[1:, : len(start)], *table[1:, len(start) :].T)
    return draws, jnp.where(target > 0, jnp.exp(tuning[1]), first_step)


def run_chains(
    log_density: LogDensity,
    data: Numbers,
    starts: np.ndarray,
    metrics: list[Metric],
    groups: np.ndarray,
    *,
    warmup: int,
    draws: int,
    target: float,
    rng: np.random.Generator,
    item_size: int,
    progress: bool,
) -> Draws:
    """Run a chain from each of `starts` (chain, size).

    Chains of one of the `groups` (chain,) start from that entry of `metrics` and tune it together.
    """
    position, step = starts, np.full(len(starts), 0.3)

    def advance(n: int, target: float) -> Draws:
        nonlocal position, step
        metric, parts = jax.tree.map(lambda *each: np.array(each)[groups], *metrics), []
        for size in np.diff([*range(0, n, _SEGMENT), n]):
            seeds = rng.integers(2**32, size=(len(starts), 2), dtype=np.uint32)
            items, static = (seeds, position, step, metric), (log_density,)
            part, step = run_batch(
                _segment, items, data, size, np.float64(target), static=static, item_size=item_size
            )
            parts.append(Draws(*(column[:, :size] for column in part)))
            position = parts[-1].position[:, -1]
            bar.update(size)
        return Draws(*(np.concatenate(columns, 1) for columns in zip(*parts, strict=True)))

    windows = [max(2, round(share * warmup)) for share in _WINDOWS]
    with progress_bar(sum(windows) + draws, "Sampling", progress) as bar:
        for n in windows[:-1]:
            seen = advance(n, target).position
            metrics = [metric.updated(seen[groups == k]) for k, metric in enumerate(metrics)]
        advance(windows[-1], target)
        found = advance(draws, 0.0)
    counts = {name: getattr(found, name).astype(int) for name in ("n_steps", "tree_depth")}
    return found._replace(diverging=found.diverging > 0, **counts)
