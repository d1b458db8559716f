"""A parameter of a step law: its unit, its bounds and the coordinate in which it is searched."""

import math
from dataclasses import dataclass
from typing import Any


def namespace(array: Any) -> Any:
    """NumPy for a NumPy array and ``jax.numpy`` for a JAX one, so the host compiles nothing."""
    return array.__array_namespace__()


@dataclass(frozen=True)
class Parameter:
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
    """

    name: str
    lower: float
    upper: float
    typical: tuple[float, float]
    is_length: bool = False
    is_spread: bool = False
    offset: float = 0.0

    def to_coordinate(self, value: Any) -> Any:
        """An increasing function of the value, in which the likelihood is close to quadratic."""
        return namespace(value).log(value + self.offset)

    def from_coordinate(self, coordinate: Any) -> Any:
        """The inverse of `to_coordinate`."""
        xp = namespace(coordinate)
        if not self.offset:
            return xp.exp(coordinate)
        return self.offset * xp.expm1(coordinate - math.log(self.offset))


class TurnSpread(Parameter):
    """The σ of a wrapped normal, searched as the log of its circular standard deviation.

    That is log σ for narrow turns. For wide ones it follows mean cos θ, which the data still
    inform where the likelihood has gone flat in σ.
    """

    def to_coordinate(self, value: Any) -> Any:
        xp = namespace(value)
        return xp.log(-xp.expm1(-(value**2) / 2)) / 2

    def from_coordinate(self, coordinate: Any) -> Any:
        xp = namespace(coordinate)
        return xp.sqrt(-2 * xp.log(-xp.expm1(2 * coordinate)))
