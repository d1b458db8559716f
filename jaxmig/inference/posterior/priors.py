"""Priors in the tracks' units, kept within the bounds of a fit."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import distributions as dist

from jaxmig.errors import InputError
from jaxmig.inference.mle import Fit, check_fit
from jaxmig.walk.model import Walk
from jaxmig.walk.parameters import Parameter

Priors = dict[str, dist.Distribution]
CELL_SD = Parameter("cell_sd", 1e-4, 5.0, (0.1, 1.0), offset=0.05)
"""The standard deviation over cells of the log of their speed scale."""

_LOG_SPREAD = 1.5
_MOST_ATTEMPTS = 10_000


class Bounded(dist.Distribution):
    """Independent laws `base`, cut to the bounds. The density is known up to a constant."""

    pytree_data_fields = ("base", "lower", "upper")

    def __init__(self, base: dist.Distribution, lower: np.ndarray, upper: np.ndarray) -> None:
        self.base, self.lower, self.upper = base, lower, upper
        super().__init__((), lower.shape, validate_args=False)

    @property
    def support(self) -> Any:
        interval = dist.constraints.interval(self.lower, self.upper)
        return dist.constraints.independent(interval, len(self.event_shape))

    def log_prob(self, value: Any) -> Array:
        terms = self.base.log_prob(jnp.clip(value, self.lower, self.upper))
        return terms.sum(-1) if self.event_shape else terms

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            n, kept = carry
            base = self.base.expand(self.event_shape)
            drawn = base.sample(jax.random.fold_in(key, n), sample_shape)
            usable = jnp.isnan(kept) & (drawn >= self.lower) & (drawn <= self.upper)
            return n + 1, jnp.where(usable, drawn, kept)

        def waiting(carry: tuple[Array, Array]) -> Array:
            return jnp.isnan(carry[1]).any() & (carry[0] < _MOST_ATTEMPTS)

        nothing = jnp.full(sample_shape + self.event_shape, jnp.nan)
        return jax.lax.while_loop(waiting, attempt, (jnp.array(0), nothing))[1]


class ShiftedLogNormal(dist.Distribution):
    """log(value + offset) is normal, so a parameter with an offset may be 0."""

    support = dist.constraints.real
    pytree_data_fields = ("centre", "offset")

    def __init__(self, centre: float, offset: float) -> None:
        self.centre, self.offset = centre, offset
        super().__init__(validate_args=False)

    def log_prob(self, value: Any) -> Array:
        shifted = jnp.log(value + self.offset)
        z = (shifted - jnp.log(self.centre + self.offset)) / _LOG_SPREAD
        return -z * z / 2 - shifted - math.log(_LOG_SPREAD * math.sqrt(2 * math.pi))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        factor = jnp.exp(_LOG_SPREAD * jax.random.normal(key, sample_shape))
        return (self.centre + self.offset) * factor - self.offset


def _bounded(
    p: Parameter, given: Any, unit: float, lower: np.ndarray, upper: np.ndarray
) -> Bounded:
    if given is None:
        given = ShiftedLogNormal(math.sqrt(math.prod(p.typical)) * unit, p.offset * unit)
    while isinstance(given, dist.Independent):
        given = given.base_dist
    if given.event_shape or given.batch_shape not in ((), lower.shape):
        each = f", or one for each of the {lower.size} states" if lower.ndim else ""
        raise InputError(f"the prior of {p.name} must be the law of one number{each}")
    least = np.maximum(lower, getattr(given.support, "lower_bound", -np.inf))
    most = np.minimum(upper, getattr(given.support, "upper_bound", np.inf))
    if (least >= most).any():
        span = f"{lower.max():.3g} to {upper.min():.3g}"
        raise InputError(f"the prior of {p.name} allows none of its possible values, {span}")
    return Bounded(given, least, most)


def _shares(name: str, given: Any, shape: tuple[int, ...]) -> dist.Distribution:
    if given is None:
        given = dist.Dirichlet(np.ones(shape), validate_args=False)
    while isinstance(given, dist.Independent):
        given = given.base_dist
    if given.support is not dist.constraints.simplex or given.shape() not in (shape, shape[-1:]):
        raise InputError(f"the prior of {name} must be a Dirichlet or the like, of shape {shape}")
    return given.expand(shape[:-1]).to_event()


def tells_states_apart(priors: Priors, walk: Walk) -> bool:
    """Whether the priors change when the states of `walk` trade places."""

    own = np.arange(walk.n_states)
    # Off zero, where a density may vanish, and apart, since two states may sit on one bound.
    values = {name: (v + 1e-3 * v.max() + 1e-9) / 1.01**own for name, v in walk.values.items()}
    probe = Walk.tree_unflatten(walk.tree_flatten()[1], (values, walk.weight, walk.transition))

    def density(order: np.ndarray) -> float:
        moved = probe.reordered(order)
        names = set(priors) - {"cell_sd"}
        return sum(float(priors[name].log_prob(getattr(moved, name))) for name in names)

    with jax.enable_x64():
        first, *others = map(density, [own, np.roll(own, 1), np.r_[own[1::-1], own[2:]]])
    return not np.allclose(others, first, rtol=0, atol=1e-6)


def make_priors(fit: Fit, priors: Mapping[str, Any] | None = None, pooling: bool = False) -> Priors:
    """The priors of `sample` and `walk_model`: weakly informative ones, or those that you give.

    Parameters
    ----------
    fit
        Sets the model, the scale of the data, and the bounds to which every prior is cut.
    priors
        NumPyro distributions in the tracks' unit, by name: the law's parameters (one law for all
        states, or a batch of K), "transition" or "weight" (on the simplex), and "cell_sd".
    pooling
        Whether each cell has a speed scale of its own.

    Examples
    --------
    >>> jm.make_priors(fit, {"sigma_theta": numpyro.distributions.Uniform(0.2, 3)})
    """
    space, scale = check_fit(fit).problem.space, fit.observation.scale
    if not isinstance(priors, Mapping | None):
        raise InputError('priors must map names to distributions, such as {"mu_r": LogNormal()}')
    n, given = space.n_states, dict(priors or {})
    for name, prior in given.items():
        if not isinstance(prior, dist.Distribution) or prior.is_discrete:
            raise InputError(
                f"the prior of {name} must be one continuous NumPyro distribution; "
                "to give each state its own, give that distribution arrays"
            )
    lower, upper = (space.walk(bound).rescaled(scale).values for bound in fit.problem.box)
    made: Priors = {
        p.name: _bounded(
            p, given.get(p.name), scale if p.is_length else 1.0, lower[p.name], upper[p.name]
        )
        for p in space.law.parameters
    }
    if n > 1:
        name, shape = ("transition", (n, n)) if space.switching == "markov" else ("weight", (n,))
        made[name] = _shares(name, given.get(name), shape)
    if pooling:
        bounds = np.array(CELL_SD.lower), np.array(CELL_SD.upper)
        made["cell_sd"] = _bounded(CELL_SD, given.get("cell_sd"), 1.0, *bounds)
    if unknown := set(given) - set(made):
        raise InputError(f"this model has priors for {', '.join(made)}, not for {min(unknown)}")
    return made
