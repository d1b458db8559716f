"""The walk as a NumPyro model, with the states summed out."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro import distributions as dist

from jaxmig.inference.mle import Fit, check_fit
from jaxmig.inference.posterior.priors import Priors
from jaxmig.inference.space import Space
from jaxmig.walk import likelihood
from jaxmig.walk.lanes import EMPTY, LENGTH_ONLY, Lanes, track_slots
from jaxmig.walk.model import Walk


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TrackData:
    """The tracks of a fit as a pytree, with the likelihood for a NumPyro model of your own.

    Arrays over tracks follow ``fit.tracks.ids``, and are filled up to `n_tracks` so that data of
    similar size share a compiled program. Lengths are in the tracks' unit.

    Examples
    --------
    >>> data = jm.TrackData.of(fit)
    >>> data.log_likelihood(data.walk(fit.model.values, fit.model.transition))
    """

    lanes: Lanes
    scale: Any
    n_steps: Any  # (n_tracks,)
    n_moves: Any  # (n_tracks,), the steps whose likelihood is a density of length
    space: Space = field(metadata={"static": True})

    @classmethod
    def of(cls, fit: Fit) -> TrackData:
        """The data, step law, heading and switching rule of `fit`."""
        lanes, n = check_fit(fit).problem.data, track_slots(fit.tracks.n_tracks)
        counts = (
            np.bincount(lanes.track[counted], minlength=n).astype(float)
            for counted in (lanes.kind != EMPTY, lanes.kind >= LENGTH_ONLY)
        )
        return cls(
            lanes, np.array(fit.observation.scale), next(counts), next(counts), fit.problem.space
        )

    @property
    def n_tracks(self) -> int:
        """The length of arrays over tracks."""
        return len(self.n_steps)

    def walk(self, values: dict[str, Any], chain: Any) -> Walk:
        """A walk from the law's `values`, each (K,), and the transition matrix or the weight."""
        values, chain = jax.tree.map(jnp.asarray, (values, chain))
        space = self.space
        return Walk.unchecked(space.law, space.switching, space.heading, values, chain)

    def _in_median_steps(self, walk: Walk) -> tuple[Walk, Lanes]:
        return jax.tree.map(jnp.asarray, (walk.rescaled(1 / self.scale), self.lanes))

    def log_likelihood(self, walk: Walk, cell_speed: Array | None = None) -> Array:
        """Of all tracks. `cell_speed` (n_tracks,) multiplies the walk's lengths in each."""
        total = likelihood.total_log_likelihood(*self._in_median_steps(walk), cell_speed)
        return total - jnp.log(self.scale) * self.n_moves.sum()

    def track_log_likelihood(self, walk: Walk, cell_speed: Array | None = None) -> Array:
        """Of each track: (n_tracks,)."""
        scaled = self._in_median_steps(walk)
        terms = likelihood.track_log_likelihood(*scaled, self.n_tracks, cell_speed)
        return terms - jnp.log(self.scale) * self.n_moves


def sample_walk(data: TrackData, priors: Priors) -> tuple[Walk, Array | None]:
    """The sites of `walk_model` without its likelihood: the walk, and any speed scales."""
    space = data.space
    values = {p.name: numpyro.sample(p.name, priors[p.name]) for p in space.law.parameters}
    name, shape = ("transition", (1, 1)) if space.switching == "markov" else ("weight", (1,))
    chain = numpyro.sample(name, priors[name]) if space.n_states > 1 else jnp.ones(shape)
    if "cell_sd" not in priors:
        return data.walk(values, chain), None
    spread = dist.Normal(0, numpyro.sample("cell_sd", priors["cell_sd"]), validate_args=False)
    logs = numpyro.sample("log_cell_speed", spread.expand([data.n_tracks]).to_event())
    return data.walk(values, chain), jnp.exp(logs)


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
