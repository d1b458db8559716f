"""Step laws: how far a cell in one state moves in a frame, and how much it turns."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import special

from jaxmig.errors import InputError, check_choice
from jaxmig.walk.circle import is_narrow, wrapped_normal
from jaxmig.walk.parameters import Parameter, TurnSpread

Values = dict[str, Array]
_LAWS: dict[str, type[StepLaw]] = {}
# Arguments and attributes of `Walk`, and columns of its summary.
_TAKEN = {"weight", "transition", "switching", "heading", "law", "values"}
_TAKEN |= {"speed", "persistence", "dwell_time"}


class StepLaw(ABC):
    """Independent laws of a distance r and of a turn θ that is symmetric about 0.

    A subclass is known by its `name` wherever a ``law=`` is taken. Its methods are pure JAX
    functions of `p`, a dict of the parameters, and broadcast `p` against their other arguments.
    """

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    signed: ClassVar[bool] = False
    """Whether r can be negative: a step backward."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _LAWS[cls.name] = cls

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return repr(self.name)

    @abstractmethod
    def distance_log_density(self, p: Values, r: Array) -> Array:
        """The log density of r."""

    @abstractmethod
    def distance_cdf(self, p: Values, r: Array) -> Array:
        """The probability of a distance of at most r."""

    @abstractmethod
    def turn_density(self, p: Values, angle: Array, cosine: Array) -> Array:
        """The density on the circle at `angle` in [0, π], whose `cosine` is given too."""

    @abstractmethod
    def mean_length(self, p: Values) -> Array:
        """The mean of |r|."""

    @abstractmethod
    def sample(self, key: Array, p: Values) -> tuple[Array, Array]:
        """One distance and one turn for each element of the parameters, which share a shape."""

    def length_cdf(self, p: Values, length: Array) -> Array:
        """The probability that |r| is at most `length`."""
        below = self.distance_cdf(p, length)
        return below - self.distance_cdf(p, -length) if self.signed else below

    def mean_cosine(self, p: Values) -> Array:
        """The mean of cos θ, by the midpoint rule, which converges geometrically on a circle."""
        p = {name: value[..., None] for name, value in p.items()}
        like = next(iter(p.values()))
        angle = (jnp.arange(256, dtype=like.dtype) + 0.5) * (math.pi / 256)
        angle = angle.reshape((1,) * (like.ndim - 1) + (-1,))
        density = self.turn_density(p, angle, jnp.cos(angle))
        return (density * jnp.cos(angle)).sum(-1) / density.sum(-1)


class Gaussian(StepLaw):
    """A normal signed distance and a wrapped normal turn (Allen et al., 2020)."""

    name = "gaussian"
    signed = True
    parameters = (
        Parameter("mu_r", 0.0, 1e4, (0.3, 1.3), is_length=True, offset=0.2),
        Parameter("sigma_r", 0.005, 1e4, (0.15, 1.0), is_length=True, is_spread=True),
        TurnSpread("sigma_theta", 0.1, 3.5, (0.3, 2.5)),
    )

    def distance_log_density(self, p: Values, r: Array) -> Array:
        z = (r - p["mu_r"]) * (1 / p["sigma_r"])
        return -0.5 * z * z - jnp.log(math.sqrt(2 * math.pi) * p["sigma_r"])

    def distance_cdf(self, p: Values, r: Array) -> Array:
        return special.erfc((p["mu_r"] - r) / (math.sqrt(2) * p["sigma_r"])) / 2

    def turn_density(self, p: Values, angle: Array, cosine: Array) -> Array:
        return wrapped_normal(angle, cosine, p["sigma_theta"], is_narrow(p["sigma_theta"]))

    def mean_length(self, p: Values) -> Array:
        z = p["mu_r"] / (math.sqrt(2) * p["sigma_r"])
        return p["mu_r"] * special.erf(z) + p["sigma_r"] * math.sqrt(2 / math.pi) * jnp.exp(-z * z)

    def mean_cosine(self, p: Values) -> Array:
        return jnp.exp(-(p["sigma_theta"] ** 2) / 2)

    def sample(self, key: Array, p: Values) -> tuple[Array, Array]:
        distance, turn = jax.random.normal(key, (2, *p["mu_r"].shape), p["mu_r"].dtype)
        return p["mu_r"] + p["sigma_r"] * distance, p["sigma_theta"] * turn


class Gamma(StepLaw):
    """A gamma length and a von Mises turn, the usual model of animal movement."""

    name = "gamma"
    parameters = (
        Parameter("mean_r", 0.001, 1e4, (0.7, 1.4), is_length=True),
        Parameter("sd_r", 0.005, 1e4, (0.25, 1.0), is_length=True, is_spread=True),
        Parameter("kappa", 0.0, 100.0, (0.1, 8.0), offset=1.0),
    )

    @staticmethod
    def _shape_and_rate(p: Values) -> tuple[Array, Array]:
        return (p["mean_r"] / p["sd_r"]) ** 2, p["mean_r"] / p["sd_r"] ** 2

    def distance_log_density(self, p: Values, r: Array) -> Array:
        shape, rate = self._shape_and_rate(p)
        return (
            (shape - 1) * jnp.log(r) - rate * r + (shape * jnp.log(rate) - special.gammaln(shape))
        )

    def distance_cdf(self, p: Values, r: Array) -> Array:
        shape, rate = self._shape_and_rate(p)
        return special.gammainc(shape, rate * r)

    def turn_density(self, p: Values, angle: Array, cosine: Array) -> Array:
        return jnp.exp(p["kappa"] * (cosine - 1)) * (1 / (2 * math.pi * special.i0e(p["kappa"])))

    def mean_length(self, p: Values) -> Array:
        return p["mean_r"]

    def sample(self, key: Array, p: Values) -> tuple[Array, Array]:
        length_key, turn_key = jax.random.split(key)
        shape, rate = self._shape_and_rate(p)
        length = jax.random.gamma(length_key, shape, dtype=shape.dtype) / rate
        return length, _von_mises(turn_key, p["kappa"])


def _von_mises(key: Array, kappa: Array) -> Array:
    """Draw by rejection from a wrapped Cauchy envelope (Best and Fisher, 1979)."""
    tau = 1 + jnp.sqrt(1 + 4 * kappa**2)
    rho = 2 * kappa / (tau + jnp.sqrt(2 * tau))

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        key, turn = carry
        key, draw = jax.random.split(key)
        position, height = jax.random.uniform(draw, (2, *kappa.shape), kappa.dtype)
        proposal = 2 * jnp.arctan((1 - rho) / (1 + rho) * jnp.tan(math.pi * (position - 0.5)))
        # The ratio of the two densities is proportional to c·exp(−c), which peaks at c = 1.
        c = (1 + rho**2 - 2 * rho * jnp.cos(proposal)) * (tau + jnp.sqrt(2 * tau)) / 4
        accepted = ~(height > c * jnp.exp(1 - c))
        return key, jnp.where(jnp.isinf(turn) & accepted, proposal, turn)

    waiting = jnp.full_like(kappa, jnp.inf)
    return jax.lax.while_loop(lambda carry: jnp.isinf(carry[1]).any(), attempt, (key, waiting))[1]


def find_law(law: str | StepLaw | type[StepLaw]) -> StepLaw:
    """Return the law with this name. A law of the user's is known once its class is defined."""
    kind: Any = type(law) if isinstance(law, StepLaw) else law
    if not (isinstance(kind, type) and issubclass(kind, StepLaw)):
        check_choice("law", law, _LAWS)
        kind = _LAWS[kind]
    if not isinstance(vars(kind).get("name"), str):
        raise InputError(f"the step law {kind.__name__} needs a name of its own, to be saved by")
    declared = getattr(kind, "parameters", None)
    listed = declared if isinstance(declared, tuple | list) else ()
    names = {p.name for p in listed if isinstance(p, Parameter)} - _TAKEN
    if not listed or len(names) < len(listed):
        raise InputError(
            f"the step law {kind.name!r} needs parameters: a tuple of Parameter with distinct "
            f"names, none of them {', '.join(sorted(_TAKEN))}"
        )
    try:
        found = law if isinstance(law, StepLaw) else kind()
    except TypeError as error:
        raise InputError(f"the step law {kind.name!r} is incomplete: {error}") from None
    if vars(found):
        raise InputError(
            f"the step law {kind.name!r} is compiled and saved by its class, so it cannot keep "
            f"{', '.join(vars(found))} on an instance; make a subclass for each value"
        )
    return found


@partial(jax.jit, static_argnums=0)
def _totals(law: StepLaw, values: Values) -> Array:
    """Three numbers for each state that are 1 in a proper law."""
    p = {name: value[None] for name, value in values.items()}
    angle = (jnp.arange(4096)[:, None] + 0.5) * (math.pi / 4096)
    turns = 2 * math.pi * law.turn_density(p, angle, jnp.cos(angle)).mean(0)
    r = law.mean_length(p)
    below, above, all_ = law.length_cdf(p, r * jnp.array([[1 - 1e-7], [1 + 1e-7], [1e12]]))
    density = sum(jnp.exp(law.distance_log_density(p, s * r)) for s in (1, -1)[: 1 + law.signed])
    # The constant passes a state that has next to no density at its mean.
    ratio = ((2 * r * density)[0] + 1e-4) / ((above - below) / 1e-7 + 1e-4)
    return jnp.stack(jnp.broadcast_arrays(turns, all_, ratio))


def check_normalised(law: StepLaw, values: Values) -> None:
    """Refuse a law whose densities lack a constant factor, by which it would beat other laws."""
    with jax.enable_x64():
        totals = np.asarray(_totals(law, values))
    faults = (
        "turn_density must integrate to 1 over the circle",
        "distance_cdf must rise to 1",
        "distance_log_density must be the log of the slope of distance_cdf",
    )
    for fault, total in zip(faults, totals, strict=True):
        if not np.allclose(total, 1, atol=0.005):
            raise InputError(f"the {law.name} law cannot be compared with others: its {fault}")
