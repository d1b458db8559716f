"""Posterior of the consequents, given the memberships.

θⱼ = β + δⱼ with β flat, δ ~ N(0, τ²σ²), and noise N(0, σ² / weight). Given σ and τ the consequents
are normal, so NumPyro's NUTS samples those two with the consequents integrated out, and each draw
is completed exactly. Only the Gram matrix enters: sampling costs the same for any number of rows.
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
from jaxmig.fuzzy.description import term_index
from jaxmig.fuzzy.rules import Rules, activation, over_rows
from jaxmig.fuzzy.scaling import check_finite
from jaxmig.fuzzy.training import Examples, Settings, Trained, grams_of, prepare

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
            design = over_rows(activation, self.rules, block)[:, None] * terms
            means = np.tensordot(self.coefficients, design, 2)
            bounds = _bounds(means + noise[:, None], level)
            result[:, first : first + _BLOCK_ROWS] = means.mean(axis=0), *bounds
        return pd.DataFrame(result.T, table.index, ["prediction", "lower", "upper"])


def _bounds(draws: np.ndarray, level: float) -> np.ndarray:
    tail = (1 - check_level(level)) / 2
    return np.quantile(draws, [tail, 1 - tail], axis=0)


def _scales_model(values: Any, pulls: Any, linear_sse: Any, freedom: Any) -> None:
    sigma = numpyro.sample("sigma", dist.HalfNormal(1.0))
    tau = numpyro.sample("tau", dist.LogNormal(0.0, 3.0))
    sse = jnp.maximum(linear_sse - (pulls**2 / (values + tau**-2)).sum(), 1e-14 * freedom)
    volume = jnp.log1p(values * tau**2).sum()
    numpyro.factor("data", -freedom * jnp.log(sigma) - (volume + sse / sigma**2) / 2)


@partial(entry_jit, static_argnums=0)
def _sample_scales(draws: int, key: jax.Array, *statistics: Any) -> dict[str, jax.Array]:
    mcmc = MCMC(NUTS(_scales_model), num_warmup=500, num_samples=draws, progress_bar=False)
    mcmc.run(key, *statistics)
    return mcmc.get_samples()


def sample(
    trained: Trained,
    examples: Examples,
    settings: Settings,
    names: Sequence[str],
    draws: int,
    seed: int,
) -> Posterior:
    """Draw from the posterior of the consequents of `trained`."""
    draws, seed = check_count("draws", draws, 100, 100_000), check_seed(seed)
    data = prepare(examples, settings.scaling)
    gram = grams_of(data.units.premises(trained.rules), data).sum(axis=0)
    n_rules, size = trained.rules.coefficients.shape

    # Regress [Φ, y] on the linear design; what is left informs δ alone.
    with_linear = gram[:, :-1].reshape(-1, n_rules, size).sum(axis=1)
    values, vectors = np.linalg.eigh(with_linear[:-1].reshape(n_rules, size, size).sum(axis=0))
    determined = values > 1e-12 * values[-1]
    root = vectors[:, determined] / np.sqrt(values[determined])
    projection = with_linear @ root
    rest = gram - projection @ projection.T
    values, vectors = np.linalg.eigh(rest[:-1, :-1])
    informed = values > 1e-13 * gram.trace()
    values, pulls = values * informed, rest[-1, :-1] @ vectors * informed

    freedom = float(len(data.examples.weight) - determined.sum())
    with jax.enable_x64():
        statistics = values, pulls, rest[-1, -1], freedom
        scales = jax.device_get(_sample_scales(draws, jax.random.key(seed), *statistics))
    sigma, precision = scales["sigma"][:, None], values + scales["tau"][:, None] ** -2.0
    normal = np.random.default_rng(seed).standard_normal
    delta = (pulls / precision + sigma * normal(precision.shape) / precision**0.5) @ vectors.T
    beta = (
        projection[-1] - delta @ projection[:-1] + sigma * normal((draws, root.shape[1]))
    ) @ root.T
    coefficients = data.units.restore_coefficients(
        beta[:, None] + delta.reshape(draws, n_rules, -1)
    )
    r_hat = max(float(split_gelman_rubin(np.log(chain)[None])) for chain in scales.values())
    return Posterior(
        trained.rules, list(names), coefficients, sigma[:, 0] * data.units.sd[-1], r_hat
    )
