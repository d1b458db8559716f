"""The walk as a NumPyro model, with the states summed out."""

from dataclasses import replace

import jax.numpy as jnp
import numpyro
from jax import Array
from numpyro import distributions as dist

from jaxmig.posterior.priors import Priors
from jaxmig.track_data import TrackData
from jaxmig.walk.model import Walk


def sample_walk(data: TrackData, priors: Priors) -> tuple[Walk, Array | None]:
    """The sites of `walk_model` without its likelihood: the walk, and any cell speeds."""
    kind = replace(data.kind, pooling="cell_sd" in priors)
    values = {
        block.name: numpyro.sample(block.name, priors[block.name])
        if block.size(kind.n_states)
        else block.value(jnp.zeros(0), kind.n_states)
        for block in kind.blocks
    }
    walk = Walk.of(kind, values, data.step_weighting)
    if not kind.pooling:
        return walk, None
    spread = dist.Normal(0, walk.cell_sd, validate_args=False)
    return walk, jnp.exp(
        numpyro.sample("log_cell_speed", spread.expand([data.n_tracks]).to_event())
    )


def walk_model(data: TrackData, priors: Priors) -> None:
    """The NumPyro model that `sample` draws from. `priors` come from `make_priors`.

    Its sites are the law's parameters, "transition" or "weight", and with pooling "cell_sd" and
    "log_cell_speed". It does not order the states.

    Examples
    --------
    >>> mcmc = MCMC(NUTS(jm.walk_model), num_warmup=500, num_samples=500)
    >>> mcmc.run(jax.random.key(0), jm.TrackData.of(fit), jm.make_priors(fit))
    """
    numpyro.factor("steps", data.log_likelihood(*sample_walk(data, priors)))
