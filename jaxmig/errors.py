"""The error that bad input raises, and checks of the arguments that many entry points share."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause."""


def check_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, if it is a whole number from `least` to `most`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def check_seed(value: Any) -> int:
    """Return `value` as an int that seeds NumPy and JAX alike."""
    return check_count("seed", value, 0, 2**32 - 1)


def check_positive(name: str, value: Any) -> float:
    """Return `value` as a float, if it is finite and above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def check_level(value: Any, name: str = "level") -> float:
    """Return the coverage of an interval as a float strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_options(options: Collection[str], known: Collection[str]) -> None:
    """Refuse a keyword among `options` that is not `known`."""
    if unknown := set(options) - set(known):
        raise InputError(f"there is no option {min(unknown)!r}")
