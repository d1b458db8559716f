"""The laws of a step as NumPyro distributions."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution, constraints

from jaxmig.errors import InputError
from jaxmig.walk.arrays import Numbers
from jaxmig.walk.components import parallel_cdf, parallel_pdf
from jaxmig.walk.laws import Gaussian, Law, StepLaw


def _broadcast(values: dict[str, Numbers]) -> dict[str, Array]:
    dtype = jnp.result_type(*(jnp.asarray(value) for value in values.values()), 0.0)
    arrays = jnp.broadcast_arrays(*(jnp.asarray(value, dtype) for value in values.values()))
    return dict(zip(values, arrays, strict=True))


def _draw(law: StepLaw, values: dict[str, Array], key: Array, shape: tuple) -> tuple[Array, Array]:
    return law.sample(key, {name: jnp.broadcast_to(v, shape) for name, v in values.items()})


class StepDistribution(Distribution):
    """One state's law of a step: the event is (length, turn from the last displacement).

    A turn of NaN, as `Tracks.steps` gives with no heading, scores the length alone.

    Parameters
    ----------
    law
        "gaussian", "gamma", or your own `StepLaw`.
    **values
        The law's parameters, which broadcast to the batch shape.

    Examples
    --------
    >>> step = jm.StepDistribution(mu_r=5.0, sigma_r=1.0, sigma_theta=0.5)
    >>> step.log_prob(tracks.steps()[["length", "turn"]].to_numpy())
    """

    support = constraints.real_vector
    pytree_data_fields = ("values",)
    pytree_aux_fields = ("law",)

    def __init__(self, law: str | StepLaw = "gaussian", **values: Numbers) -> None:
        found = Law.find(law)
        if not isinstance(found, StepLaw):
            raise InputError(f"a step of the {found.name} law depends on others; use TrackData")
        self.law = found
        names = [p.name for p in self.law.parameters]
        if set(values) != set(names):
            raise InputError(f"the {self.law.name} law takes {', '.join(names)}")
        self.values = _broadcast(values)
        super().__init__(self.values[names[0]].shape, (2,), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        distance, turn = _draw(self.law, self.values, key, sample_shape + self.batch_shape)
        turn = jnp.where(distance < 0, turn, turn + math.pi) % (2 * math.pi) - math.pi
        return jnp.stack([jnp.abs(distance), turn], axis=-1)

    def log_prob(self, value: Numbers) -> Array:
        p = _broadcast(self.values | {"_length": value[..., 0], "_turn": value[..., 1]})
        length, turn = p.pop("_length"), p.pop("_turn")
        headed = ~jnp.isnan(turn)
        angle = jnp.abs((jnp.where(headed, turn, 0) + math.pi) % (2 * math.pi) - math.pi)
        terms = []
        for sign, at in [(1, angle), (-1, math.pi - angle)][: 1 + self.law.signed]:
            density = self.law.turn_density(p, at, jnp.cos(at)) + jnp.finfo(at.dtype).tiny ** 0.8
            distance = self.law.distance_log_density(p, sign * length)
            terms.append(distance + jnp.where(headed, jnp.log(density), 0))
        return jnp.where(length < 0, -jnp.inf, jax.nn.logsumexp(jnp.stack(terms), axis=0))


class ParallelDistribution(Distribution):
    """The law of Δx∥, a step's component along the last one, in one Gaussian state.

    Examples
    --------
    >>> jm.ParallelDistribution(mu_r=7.59, sigma_r=6.62, sigma_theta=1.32).log_prob(2.0)
    """

    support = constraints.real
    pytree_data_fields = ("values",)

    def __init__(self, mu_r: Numbers, sigma_r: Numbers, sigma_theta: Numbers) -> None:
        self.values = _broadcast({"mu_r": mu_r, "sigma_r": sigma_r, "sigma_theta": sigma_theta})
        super().__init__(self.values["mu_r"].shape, validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        distance, turn = _draw(Gaussian(), self.values, key, sample_shape + self.batch_shape)
        return distance * jnp.cos(turn)

    def log_prob(self, value: Numbers) -> Array:
        density = parallel_pdf(value, **self.values)
        return jnp.log(density + jnp.finfo(density.dtype).tiny ** 0.8)

    def cdf(self, value: Numbers) -> Array:
        return parallel_cdf(value, **self.values)

    @property
    def mean(self) -> Array:
        return self.values["mu_r"] * Gaussian().mean_cosine(self.values)
