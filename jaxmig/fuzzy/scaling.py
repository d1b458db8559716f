"""Ranges that a spike cannot stretch, and the standard units that fits work in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxmig.errors import InputError
from jaxmig.fuzzy.rules import Rules

SCALINGS = ("robust", "minmax")
_LARGEST = 1e100
# In multiples of the span of the central 90%. For normal data: 4.9 and 8.2 SD from the mean.
_RANGE_FENCE = 1.0
_SPIKE_FENCE = 2.0
_SPIKE_SHARE = 0.002


def check_finite(name: str, values: np.ndarray) -> None:
    """Refuse infinities and values whose squares would overflow. NaN passes."""
    if (np.abs(values) > _LARGEST).any():
        raise InputError(f"{name} has values that are infinite or beyond ±{_LARGEST:g}")


def column_ranges(columns: np.ndarray, scaling: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the low end and the extent of `columns` (D, n), and which of the n rows hold a spike.

    Robust ranges span the values inside the fences, so on clean data they equal min-max. Far values
    count as spikes only while they are rare in their column: frequent ones are part of the signal.
    """
    inside, spikes = np.ones(columns.shape, bool), np.zeros(columns.shape[1], bool)
    if scaling == "robust":
        lower, upper = np.quantile(columns, [0.05, 0.95], axis=1, keepdims=True)
        span = np.where(upper > lower, upper - lower, np.inf)
        excess = np.maximum(lower - columns, columns - upper) / span
        inside, far = excess <= _RANGE_FENCE, excess > _SPIKE_FENCE
        spikes = far[far.sum(axis=1) <= max(1, _SPIKE_SHARE * len(spikes))].any(axis=0)
    low = columns.min(axis=1, where=inside, initial=np.inf)
    extent = columns.max(axis=1, where=inside, initial=-np.inf) - low
    return low, np.where(extent > 0, extent, 1.0), spikes


class Units(NamedTuple):
    """Mean and standard deviation (D + 1,) of the regressors and, last, the target."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, weight: np.ndarray) -> Units:
        """Measure `columns` (D + 1, n). A constant column becomes exactly zero."""
        share = weight / weight.sum()
        mean = np.where(np.ptp(columns, axis=1) > 0, columns @ share, columns[:, 0])
        sd = np.sqrt((columns - mean[:, None]) ** 2 @ share)
        return cls(mean, np.where(sd > 0, sd, 1.0))

    def standardise(self, columns: np.ndarray) -> np.ndarray:
        """Convert regressors (D, n), with or without the target after them, to standard units."""
        used = slice(len(columns))
        return (columns - self.mean[used, None]) / self.sd[used, None]

    def restore_coefficients(self, standard: np.ndarray) -> np.ndarray:
        """Convert coefficients (..., D + 1) to the user's units."""
        slopes = standard[..., :-1] * self.sd[-1] / self.sd[:-1]
        intercept = standard[..., -1] * self.sd[-1] + self.mean[-1] - slopes @ self.mean[:-1]
        return np.concatenate([slopes, intercept[..., None]], axis=-1)

    def standard_coefficients(self, coefficients: np.ndarray) -> np.ndarray:
        """Undo `restore_coefficients`."""
        slopes = coefficients[..., :-1]
        intercept = coefficients[..., -1:] + (slopes @ self.mean[:-1])[..., None] - self.mean[-1]
        parts: list[np.ndarray] = [slopes * self.sd[:-1], intercept]
        joined: np.ndarray = np.concatenate(parts, axis=-1)
        return joined / self.sd[-1]

    def restore(self, rules: Rules) -> Rules:
        """Convert rules to the user's units."""
        return replace(
            rules,
            centres=rules.centres * self.sd[:-1] + self.mean[:-1],
            widths=rules.widths * self.sd[:-1],
            coefficients=self.restore_coefficients(rules.coefficients),
        )

    def premises(self, rules: Rules) -> Rules:
        """Convert the memberships of `rules` to standard units, with zero consequents."""
        return replace(
            rules,
            centres=(rules.centres - self.mean[:-1]) / self.sd[:-1],
            widths=rules.widths / self.sd[:-1],
            coefficients=np.zeros_like(rules.coefficients),
        )
