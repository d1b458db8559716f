"""Posterior of the consequents, given the memberships.

θⱼ = β + δⱼ with β flat, δ ~ N(0, τ²σ²), and noise N(0, σ² / weight). Given σ and τ the consequents
are normal, so NumPyro's NUTS samples those two with the consequents integrated out, and each draw
is completed exactly. Only Gram matrices enter: sampling costs the same for any number of rows.

The rows of a map are not independent. Given their places, the noise in the estimates is drawn from
the scores of whole blocks of rows (the sandwich posterior of Müller, Econometrica 81, 2013), and
the likelihood of τ is tempered by how much more those scores vary than independent rows' would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions as dist
from numpyro.diagnostics import split_gelman_rubin
from numpyro.infer import MCMC, NUTS
from scipy.special import ndtri

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_count, check_level, check_seed
from jaxmig.fuzzy.blocks import Places
from jaxmig.fuzzy.consequents import block_grams
from jaxmig.fuzzy.description import term_index
from jaxmig.fuzzy.rules import Rules, activation
from jaxmig.fuzzy.scaling import check_finite
from jaxmig.fuzzy.training import Examples, Settings, Trained, prepare

_BLOCK_ROWS = 2048


@dataclass(frozen=True, repr=False)
class Posterior:
    """Draws of `coefficients` (S, R, D + 1) and of the `noise` SD (S,), in the user's units.

    `r_hat` is the larger split R-hat of σ and τ; it should be under 1.05.
    """

    rules: Rules
    names: list[str]
    coefficients: np.ndarray
    noise: np.ndarray
    r_hat: float

    def intervals(self, level: float = 0.9) -> pd.DataFrame:
        """A row per rule and term: rule, term, estimate, lower, upper."""
        index = term_index(self.coefficients.shape[1], self.names)
        draws = self.coefficients.reshape(len(self.noise), -1)
        summary = [draws.mean(axis=0), *_bounds(draws, level)]
        return pd.DataFrame(
            np.transpose(summary), index, ["estimate", "lower", "upper"]
        ).reset_index()

    def predict(self, X: Any, level: float = 0.9) -> pd.DataFrame:
        """Predictive mean and interval for regressors `X` (n, D): prediction, lower, upper.

        For a `FuzzyARX`, pass ``model.regressors(table)``. Incomplete rows give NaN.
        """
        table = pd.DataFrame(X)
        if set(self.names) <= set(table.columns):
            table = table[self.names]
        if table.shape[1] != len(self.names):
            raise InputError(f"X must hold the regressors {', '.join(self.names)}")
        x, n_draws = table.to_numpy(float).T, len(self.noise)
        check_finite("X", x)
        noise = self.noise * ndtri((np.arange(n_draws) + 0.5) / n_draws)
        result = np.empty((3, len(table)))
        for first in range(0, len(table), _BLOCK_ROWS):
            block = x[:, first : first + _BLOCK_ROWS]
            terms = np.vstack([block, np.ones(block.shape[1])])
            design = activation(self.rules, block)[:, None] * terms
            means = np.tensordot(self.coefficients, design, 2)
            bounds = _bounds(means + noise[:, None], level)
            result[:, first : first + _BLOCK_ROWS] = means.mean(axis=0), *bounds
        return pd.DataFrame(result.T, table.index, ["prediction", "lower", "upper"])


def _bounds(draws: np.ndarray, level: float) -> np.ndarray:
    tail = (1 - check_level(level)) / 2
    return np.quantile(draws, [tail, 1 - tail], axis=0)


def _scales_model(values: Any, scores: Any, linear_sse: Any, degrees: Any) -> None:
    sigma = numpyro.sample("sigma", dist.HalfNormal(1.0))
    tau = numpyro.sample("tau", dist.LogNormal(0.0, 3.0))
    sse = jnp.maximum(linear_sse - (scores**2 / (values + tau**-2)).sum(), 1e-14 * degrees)
    volume = jnp.log1p(values * tau**2).sum()
    numpyro.factor("data", -degrees * jnp.log(sigma) - (volume + sse / sigma**2) / 2)


@partial(entry_jit, static_argnums=0)
def _sample_scales(draws: int, key: jax.Array, *statistics: Any) -> dict[str, jax.Array]:
    mcmc = MCMC(NUTS(_scales_model), num_warmup=500, num_samples=draws, progress_bar=False)
    mcmc.run(key, *statistics)
    return mcmc.get_samples()


def _block_scores(grams: np.ndarray, directions: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Jackknife scores (blocks, k) along `directions` (K + 1, k), which whiten the sum of `grams`.

    `residual` (K + 1,) turns a row of [Φ, y] into its error.
    """
    leverage = (grams @ directions * directions).sum(axis=1)
    scores = grams @ residual @ directions / np.maximum(1 - leverage, 1 / len(grams))
    return (scores - scores.mean(axis=0)) * np.sqrt(1 - 1 / len(grams))


def _block_noise(
    blockings: list[np.ndarray], draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Student-t draws (S, k) of the sum of block scores, and its variance (k,).

    In each direction, a blocking adds the variance that it has over those before it.
    """
    noise, variance = np.zeros((draws, blockings[0].shape[1])), np.zeros(blockings[0].shape[1])
    for scores in blockings:
        own = np.maximum((scores**2).sum(axis=0), np.finfo(float).tiny)
        larger = np.maximum(own, variance)
        noise += (
            rng.standard_normal((draws, len(scores))) @ scores * np.sqrt((larger - variance) / own)
        )
        variance = larger
    degrees = min(map(len, blockings)) - 1
    return noise * np.sqrt(degrees / rng.chisquare(degrees, (draws, 1))), variance


def sample(
    trained: Trained,
    examples: Examples,
    settings: Settings,
    names: Sequence[str],
    draws: int,
    seed: int,
    places: Places | None,
) -> Posterior:
    """Draw from the posterior of the consequents. Without `places`, rows are independent."""
    draws, seed = check_count("draws", draws, 100, 100_000), check_seed(seed)
    data, rng = prepare(examples, settings.scaling), np.random.default_rng(seed)
    premises = data.units.premises(trained.rules)
    gram = data.grams(premises).sum(axis=0)
    n_rules, size = trained.rules.coefficients.shape

    # Regress [Φ, y] on the linear design; what is left informs δ alone.
    to_linear = np.vstack([np.tile(np.eye(size), (n_rules, 1)), np.zeros(size)])
    values, vectors = np.linalg.eigh(to_linear.T @ gram @ to_linear)
    determined = values > 1e-12 * values[-1]
    root = vectors[:, determined] / np.sqrt(values[determined])
    projection = gram @ to_linear @ root
    rest = gram - projection @ projection.T
    values, vectors = np.linalg.eigh(rest[:-1, :-1])
    informed = values > 1e-13 * gram.trace()
    values, scores = values * informed, rest[-1, :-1] @ vectors * informed
    degrees, linear_sse = float(len(data.examples.weight) - determined.sum()), rest[-1, -1]

    # The errors of the whitened estimates of β and then of δ, in units of σ.
    if places is None:
        noise, inflation = rng.standard_normal((draws, root.shape[1] + len(values))), 1.0
    else:
        whitened = vectors * informed / np.sqrt(np.where(informed, values, 1))
        beyond_linear = np.vstack([whitened, np.zeros(len(values))])
        beyond_linear -= to_linear @ root @ (projection[:-1].T @ whitened)
        directions = np.hstack([to_linear @ root, beyond_linear])
        residual = np.append(-data.units.standard_coefficients(trained.rules.coefficients), 1)
        residual /= np.sqrt(max(residual @ gram @ residual / degrees, 1e-14))
        blockings = places.take(~data.spikes).blockings()
        if blockings[0].max() < 1:
            raise InputError("a posterior needs more than one frame of complete rows")
        columns, weight, _ = data.examples
        block_scores = [
            _block_scores(block_grams(premises, columns, weight, blocks), directions, residual)
            for blocks in blockings
        ]
        noise, variance = _block_noise(block_scores, draws, rng)
        inflation = max(1.0, variance.sum() / (determined.sum() + informed.sum()))
        linear_sse -= (1 - 1 / inflation) * ((rest[-1, :-1] @ whitened) ** 2).sum()
        values, scores = values / inflation, scores / inflation
    linear_noise, rule_noise = np.split(noise, [root.shape[1]], axis=1)

    with jax.enable_x64():
        statistics = values, scores, linear_sse, degrees
        scales = jax.device_get(_sample_scales(draws, jax.random.key(seed), *statistics))
    sigma, tau = scales["sigma"][:, None], scales["tau"][:, None]
    spread = np.sqrt(values / inflation) * rule_noise + rng.standard_normal(rule_noise.shape) / tau
    delta = ((scores + sigma * spread) / (values + tau**-2.0)) @ vectors.T
    beta = (projection[-1] - delta @ projection[:-1] + sigma * linear_noise) @ root.T
    coefficients = data.units.restore_coefficients(
        beta[:, None] + delta.reshape(draws, n_rules, -1)
    )
    r_hat = max(float(split_gelman_rubin(np.log(chain)[None])) for chain in scales.values())
    return Posterior(
        trained.rules, list(names), coefficients, sigma[:, 0] * data.units.sd[-1], r_hat
    )
