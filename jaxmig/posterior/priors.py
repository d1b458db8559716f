"""Priors in the tracks' units, kept within the bounds of a fit."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import distributions as dist

from jaxmig.errors import InputError
from jaxmig.fitting.optimum import Optimum, check_fit
from jaxmig.fitting.space import Space
from jaxmig.walk.arrays import Numbers
from jaxmig.walk.model import Walk
from jaxmig.walk.parameters import Block, Parameter, Shares, Signed

type Priors = dict[str, dist.Distribution]

_LOG_SPREAD = 1.5
_MOST_ATTEMPTS = 10_000


class Bounded(dist.Distribution):
    """Independent laws `base`, cut to the bounds. The density is known up to a constant."""

    pytree_data_fields = ("base", "lower", "upper")

    def __init__(self, base: dist.Distribution, lower: np.ndarray, upper: np.ndarray) -> None:
        self.base, self.lower, self.upper = base, lower, upper
        super().__init__((), lower.shape, validate_args=False)

    @property
    def support(self) -> dist.constraints.Constraint:
        interval = dist.constraints.interval(self.lower, self.upper)
        return dist.constraints.independent(interval, len(self.event_shape))

    def log_prob(self, value: Numbers) -> Array:
        terms = self.base.log_prob(jnp.clip(value, self.lower, self.upper))
        return terms.sum(-1) if self.event_shape else terms

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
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

    def log_prob(self, value: Numbers) -> Array:
        shifted = jnp.log(value + self.offset)
        z = (shifted - jnp.log(self.centre + self.offset)) / _LOG_SPREAD
        return -z * z / 2 - shifted - math.log(_LOG_SPREAD * math.sqrt(2 * math.pi))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        factor = jnp.exp(_LOG_SPREAD * jax.random.normal(key, sample_shape))
        return (self.centre + self.offset) * factor - self.offset


class SinhNormal(dist.Distribution):
    """asinh(value / offset) is normal about 0."""

    support = dist.constraints.real
    pytree_data_fields = ("offset",)

    def __init__(self, offset: float) -> None:
        self.offset = offset
        super().__init__(validate_args=False)

    def log_prob(self, value: Numbers) -> Array:
        z, slope = jnp.arcsinh(value / self.offset) / _LOG_SPREAD, jnp.hypot(value, self.offset)
        return -z * z / 2 - jnp.log(slope * _LOG_SPREAD * math.sqrt(2 * math.pi))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.offset * jnp.sinh(_LOG_SPREAD * jax.random.normal(key, sample_shape))


@singledispatch
def _prior(
    block: Block, given: dist.Distribution | None, unit: float, lower: np.ndarray, upper: np.ndarray
) -> dist.Distribution:
    """The prior of a `block` whose values lie within the bounds: that `given`, or the default."""
    raise InputError(f"{block.name} has no prior")


@_prior.register
def _bounded(
    p: Parameter, given: dist.Distribution | None, unit: float, lower: np.ndarray, upper: np.ndarray
) -> dist.Distribution:
    if given is None and isinstance(p, Signed):
        given = SinhNormal(p.offset * unit)
    elif given is None:
        given = ShiftedLogNormal(math.sqrt(math.prod(p.typical)) * unit, p.offset * unit)
    if given.event_shape or given.batch_shape not in ((), lower.shape):
        each = f", or one for each of the {lower.size} states" if lower.ndim else ""
        raise InputError(f"the prior of {p.name} must be the law of one number{each}")
    least = np.maximum(lower, getattr(given.support, "lower_bound", -np.inf))
    most = np.minimum(upper, getattr(given.support, "upper_bound", np.inf))
    if (least >= most).any():
        span = f"{lower.max():.3g} to {upper.min():.3g}"
        raise InputError(f"the prior of {p.name} allows none of its possible values, {span}")
    return Bounded(given, least, most)


@_prior.register
def _shares(
    block: Shares,
    given: dist.Distribution | None,
    unit: float,
    lower: np.ndarray,
    upper: np.ndarray,
) -> dist.Distribution:
    name, shape = block.name, lower.shape
    if given is None:
        given = dist.Dirichlet(np.ones(shape), validate_args=False)
    if given.support is not dist.constraints.simplex or given.shape() not in (shape, shape[-1:]):
        raise InputError(f"the prior of {name} must be a Dirichlet or the like, of shape {shape}")
    return given.expand(shape[:-1]).to_event()


def tells_states_apart(priors: Priors, walk: Walk) -> bool:
    """Whether the priors change when the states of `walk` trade places."""

    own = np.arange(walk.n_states)
    # Off zero, where a density may vanish, and apart, since two states may sit on one bound.
    apart = {n: (v + 1e-3 * v.max() + 1e-9) / 1.01**own for n, v in walk.values.items() if v.ndim}
    probe = Walk.of(walk.kind, walk.parameters | apart)

    def density(order: np.ndarray) -> float:
        moved = probe.reordered(order).parameters
        return sum(float(prior.log_prob(moved[name])) for name, prior in priors.items())

    with jax.enable_x64():
        first, *others = map(density, [own, np.roll(own, 1), np.r_[own[1::-1], own[2:]]])
    return not np.allclose(others, first, rtol=0, atol=1e-6)


def make_priors(
    fit: Optimum, priors: Mapping[str, dist.Distribution] | None = None, pooling: bool | None = None
) -> Priors:
    """The priors of `sample` and `walk_model`: weakly informative ones, or those that you give.

    Parameters
    ----------
    fit
        Sets the model, the scale of the data, and the bounds to which every prior is cut.
    priors
        NumPyro distributions in the tracks' unit, by name: the law's parameters (one law for all
        states, or a batch of K), "transition" or "weight" (on the simplex), and "cell_sd".
    pooling
        Whether each cell has a speed of its own; by default as in `fit`.

    Examples
    --------
    >>> jm.make_priors(fit, {"sigma_theta": numpyro.distributions.Uniform(0.2, 3)})
    """
    kind, scale = check_fit(fit).model.kind, fit.observation.scale
    kind = kind if pooling is None else replace(kind, pooling=bool(pooling))
    if not isinstance(priors, Mapping | None):
        raise InputError('priors must map names to distributions, such as {"mu_r": LogNormal()}')
    space, given = Space(kind), dict(priors or {})
    for name, prior in given.items():
        if not isinstance(prior, dist.Distribution) or prior.is_discrete:
            raise InputError(
                f"the prior of {name} must be one continuous NumPyro distribution; "
                "to give each state its own, give that distribution arrays"
            )
    while nested := [name for name, prior in given.items() if isinstance(prior, dist.Independent)]:
        given[nested[0]] = given[nested[0]].base_dist
    box = space.box(fit.observation.floor / scale)
    lower, upper = (space.walk(bound).rescaled(scale).parameters for bound in box)
    made = {
        name: _prior(
            block,
            given.get(name),
            scale**block.is_length,
            *map(np.array, (lower[name], upper[name])),
        )
        for block in kind.blocks
        if block.size(kind.n_states) and (name := block.name)
    }
    if unknown := set(given) - set(made):
        raise InputError(f"this model has priors for {', '.join(made)}, not for {min(unknown)}")
    return made
