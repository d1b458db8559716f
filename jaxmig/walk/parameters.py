"""Parameter blocks. Each knows its name, axes, coordinates, bounds and starts, not its purpose."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxmig.errors import InputError
from jaxmig.walk.arrays import Numbers, namespace

STATE_AXES = ("state", "next_state")
_LOG_ODDS = 16.0  # of a switch against a stay, or of a state against the first
_LARGEST_EFFECT = 10.0


class Block(ABC):
    """A named array of a walk with `n` states, and the coordinates in which it is searched."""

    name: str
    is_length: bool = False

    @property
    @abstractmethod
    def axes(self) -> tuple[str, ...]:
        """The names of the value's axes."""

    @abstractmethod
    def size(self, n: int) -> int:
        """The number of coordinates."""

    @abstractmethod
    def value(self, z: Numbers, n: int) -> Numbers:
        """The value at the coordinates `z` (size,)."""

    @abstractmethod
    def coordinates(self, value: Numbers) -> Numbers:
        """The inverse of `value`."""

    @abstractmethod
    def bounds(self, floor: float) -> np.ndarray:
        """The least and greatest coordinate, where no spread of lengths is under `floor`."""

    @abstractmethod
    def starts(self, rng: np.random.Generator, length: np.ndarray) -> np.ndarray:
        """Random coordinates (start, size), for states with steps of `length` (start, state)."""

    @abstractmethod
    def information(self, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Roughly what one step tells of each coordinate, where states have these shares."""

    @abstractmethod
    def log_volume(self, z: Array, n: int) -> Array:
        """The log of the Jacobian determinant of `value`."""

    @abstractmethod
    def checked(self, value: ArrayLike, n: int) -> np.ndarray:
        """A user's value as an array of the right shape, or an `InputError`."""

    def reordered(self, value: Numbers, order: np.ndarray) -> Numbers:
        """The value with its states in this `order`."""
        for position, axis in enumerate(self.axes):
            if axis in STATE_AXES:
                value = value.take(order, position)
        return value


def numbers(name: str, value: ArrayLike, signed: bool = False) -> np.ndarray:
    """`value` as an array of finite floats, which may be negative only if `signed`."""
    try:
        array = np.array(value, float)
    except TypeError, ValueError:
        raise InputError(f"{name} must be plain numbers, not {value!r}") from None
    if not array.size or not np.all((signed | (array >= 0)) & (np.abs(array) < 1e150)):
        rule = "finite" if signed else "finite and not negative"
        raise InputError(f"{name} must be {rule}, not {array.tolist()}")
    return array


@dataclass(frozen=True)
class Parameter(Block):
    """A number that each state has, searched as ``log(value + offset)``.

    Attributes
    ----------
    name
        Its name in `Walk`, in tables and in posteriors.
    lower, upper
        Bounds of a fit. For a length they are multiples of the median step.
    typical
        The range that starting values are drawn from. For a length it is in multiples of a step
        drawn from the data.
    is_length
        Whether it has the tracks' length unit. Otherwise it has no unit, or is an angle.
    is_spread
        Whether the resolution of the data is also a lower bound, so that no state can shrink
        onto a spike of equal steps.
    offset
        Positive for a parameter that may be 0.
    shared
        Whether all states have one value.
    default
        Its value in a `Walk` that does not give one.
    """

    name: str
    lower: float
    upper: float
    typical: tuple[float, float]
    is_length: bool = False
    is_spread: bool = False
    offset: float = 0.0
    _: KW_ONLY
    # Stored sweeps know a law by the repr of the fields above.
    shared: bool = field(default=False, repr=False)
    default: float | None = field(default=None, repr=False)

    @property
    def least(self) -> float:
        """The end of its range."""
        return 0.0

    @property
    def unit(self) -> str:
        """Its unit, in which ``{length}`` stands for that of the tracks."""
        return "{length}" if self.is_length else ""

    @property
    def axes(self) -> tuple[str, ...]:
        return () if self.shared else ("state",)

    def to_coordinate(self, value: Numbers) -> Numbers:
        """An increasing function of the value, in which the likelihood is close to quadratic."""
        return namespace(value).log(value + self.offset)

    def from_coordinate(self, coordinate: Numbers) -> Numbers:
        """The inverse of `to_coordinate`."""
        xp = namespace(coordinate)
        if not self.offset:
            return xp.exp(coordinate)
        return self.offset * xp.expm1(coordinate - math.log(self.offset))

    def draw_typical(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Random values in the typical range."""
        low, high = np.log(self.typical)
        return np.exp(rng.uniform(low, high, shape))

    def size(self, n: int) -> int:
        return 1 if self.shared else n

    def value(self, z: Numbers, n: int) -> Numbers:
        return self.from_coordinate(z).reshape(() if self.shared else (n,))

    def coordinates(self, value: Numbers) -> Numbers:
        return self.to_coordinate(value.reshape(-1))

    def bounds(self, floor: float) -> np.ndarray:
        lower = max(self.lower, floor) if self.is_spread else self.lower
        return self.to_coordinate(np.array([lower, self.upper]))

    def starts(self, rng: np.random.Generator, length: np.ndarray) -> np.ndarray:
        length = length[:, : self.size(length.shape[1])]
        value = self.draw_typical(rng, length.shape)
        return self.to_coordinate(value * length if self.is_length else value)

    def information(self, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.ones(1) if self.shared else 2 * weight

    def log_volume(self, z: Array, n: int) -> Array:
        return jnp.log(jax.jvp(self.from_coordinate, (z,), (jnp.ones_like(z),))[1]).sum()

    def checked(self, value: ArrayLike, n: int) -> np.ndarray:
        array, shape = numbers(self.name, value, self.least < 0), () if self.shared else (n,)
        if array.shape not in ((), shape):
            wanted = (
                "be one number" if self.shared else f"have one value for each of the {n} states"
            )
            raise InputError(f"{self.name} must {wanted}")
        if not self.offset and not array.all():
            raise InputError(f"{self.name} must be positive, not {array.tolist()}")
        return np.broadcast_to(array, shape).copy()


class Signed(Parameter):
    """A parameter of either sign, searched as ``asinh(value / offset)``."""

    @property
    def least(self) -> float:
        return -math.inf

    def to_coordinate(self, value: Numbers) -> Numbers:
        return namespace(value).asinh(value / self.offset)

    def from_coordinate(self, coordinate: Numbers) -> Numbers:
        return self.offset * namespace(coordinate).sinh(coordinate)

    def draw_typical(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        low, high = self.to_coordinate(np.array(self.typical))
        return self.from_coordinate(rng.uniform(low, high, shape))


class TurnSpread(Parameter):
    """The σ of a wrapped normal, searched as the log of its circular standard deviation.

    That is log σ for narrow turns. For wide ones it follows mean cos θ, which the data still
    inform where the likelihood has gone flat in σ.
    """

    @property
    def unit(self) -> str:
        return "rad"

    def to_coordinate(self, value: Numbers) -> Numbers:
        xp = namespace(value)
        return xp.log(-xp.expm1(-(value**2) / 2)) / 2

    def from_coordinate(self, coordinate: Numbers) -> Numbers:
        xp = namespace(coordinate)
        return xp.sqrt(-2 * xp.log(-xp.expm1(2 * coordinate)))


class Shares(Block):
    """Probabilities that sum to 1 along their last axis, searched as log-odds."""

    @abstractmethod
    def _places(self, n: int) -> np.ndarray:
        """Each share's coordinate, counted from 1, or 0 where the others' odds are against it."""

    def size(self, n: int) -> int:
        return int(self._places(n).max())

    def value(self, z: Numbers, n: int) -> Numbers:
        xp = namespace(z)
        odds = xp.concatenate([xp.ones(1, z.dtype), xp.exp(z)])[self._places(n)]
        return odds / odds.sum(-1, keepdims=True)

    def coordinates(self, value: Numbers) -> Numbers:
        places = self._places(len(value))
        against = value[places == 0].reshape(*value.shape[:-1], 1)
        return namespace(value).log((value / against)[places > 0])

    def bounds(self, floor: float) -> np.ndarray:
        return np.array([-_LOG_ODDS, _LOG_ODDS])

    def log_volume(self, z: Array, n: int) -> Array:
        return jnp.log(self.value(z, n)).sum()

    def checked(self, value: ArrayLike, n: int) -> np.ndarray:
        shares, shape = np.atleast_1d(numbers(self.name, value)), (n,) * len(self.axes)
        if shares.shape != shape:
            raise InputError(
                f"{self.name} must have the shape {shape} of the states, not {shares.shape}"
            )
        total = shares.sum(-1, keepdims=True)
        if not np.allclose(total, 1, atol=2e-3):
            where = "each row of " if len(shape) == 2 else ""
            raise InputError(f"{where}{self.name} must sum to 1, not {total.ravel().tolist()}")
        return shares if np.allclose(total, 1, rtol=0, atol=1e-12) else shares / total


class Weights(Shares):
    """The share of each state, with odds against the first."""

    name = "weight"
    axes = ("state",)

    def _places(self, n: int) -> np.ndarray:
        return np.arange(n)

    def starts(self, rng: np.random.Generator, length: np.ndarray) -> np.ndarray:
        return rng.normal(0, 0.5, length[:, 1:].shape)

    def information(self, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return (value * (1 - value))[1:] / 2


class Transitions(Shares):
    """The chance of going from each state to each, with odds against staying."""

    name = "transition"
    axes = STATE_AXES

    def _places(self, n: int) -> np.ndarray:
        switches = ~np.eye(n, dtype=bool)
        return switches * switches.cumsum().reshape(n, n)

    def starts(self, rng: np.random.Generator, length: np.ndarray) -> np.ndarray:
        n_starts, n = length.shape
        return rng.normal(rng.uniform(-4.5, -0.5, (n_starts, 1)), 0.5, (n_starts, self.size(n)))

    def information(self, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return (weight[:, None] * value * (1 - value))[self._places(len(weight)) > 0] / 2

    def checked(self, value: ArrayLike, n: int) -> np.ndarray:
        transition = super().checked(value, n)
        if not np.linalg.matrix_power((transition > 0) | np.eye(n, dtype=bool), n).all():
            raise InputError(
                "transition must lead from every state to every other, in one step or several; "
                'for cells that keep their state, give weight with switching="never"'
            )
        return transition


@dataclass(frozen=True)
class Predictor(Block):
    """Coefficients (term, coordinate of `target`), by which a block's value differs by step.

    The steps bring the terms: a column for each, in ``Lanes.design[target.name]``.
    """

    target: Block
    n_terms: int

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.target.name}_effects"

    @property
    def axes(self) -> tuple[str, ...]:
        return "term", self.target.name

    def by_step(self, value: Array, effects: Array, terms: tuple[Array, ...], n: int) -> Array:
        """The target's `value` at each step: (slot, its own axes, lane)."""
        z = self.target.coordinates(value)[None, :, None]
        for slopes, term in zip(effects, terms, strict=True):
            z += slopes[None, :, None] * term[:, None]
        return jax.vmap(jax.vmap(lambda own: self.target.value(own, n), -1, -1))(z)

    def size(self, n: int) -> int:
        return self.n_terms * self.target.size(n)

    def value(self, z: Numbers, n: int) -> Numbers:
        return z.reshape(self.n_terms, self.target.size(n))

    def coordinates(self, value: Numbers) -> Numbers:
        return value.reshape(-1)

    def reordered(self, value: Numbers, order: np.ndarray) -> Numbers:
        target, n = self.target, len(order)
        # Reordering is linear in the coordinates, so slopes move as the coordinates do.
        moved = [target.coordinates(target.reordered(target.value(z, n), order)) for z in value]
        return namespace(value).stack(moved)

    def bounds(self, floor: float) -> np.ndarray:
        return np.array([-_LARGEST_EFFECT, _LARGEST_EFFECT])

    def starts(self, rng: np.random.Generator, length: np.ndarray) -> np.ndarray:
        return np.zeros((len(length), self.size(length.shape[1])))

    def information(self, value: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.full(value.size, 0.3)

    def log_volume(self, z: Array, n: int) -> Array:
        return jnp.zeros((), z.dtype)

    def checked(self, value: ArrayLike, n: int) -> np.ndarray:
        return numbers(self.name, value, signed=True).reshape(self.n_terms, self.target.size(n))


CELL_SD = Parameter("cell_sd", 1e-4, 5.0, (0.1, 1.0), offset=0.05, shared=True)
"""The standard deviation over cells of the log of their speed."""
