"""Standard errors by resampling, and the difference between two conditions' estimates."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from jaxmig.fitting.optimum import Optimum
from jaxmig.uncertainty.local import Local
from jaxmig.uncertainty.refits import reweighted_likelihood
from jaxmig.uncertainty.sandwich import Errors

_ANGLES = np.linspace(0, np.pi / 2, 46)[:, None, None]
_VAST = 1e3


class Difference(NamedTuple):
    """Each (quantity, state), in the tracks' units."""

    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray  # not adjusted


def resampled_errors(
    fit: Optimum, view: Local, start: np.ndarray, counts: np.ndarray, progress: bool
) -> Errors:
    """The errors of `view`, raised to the scatter of refits to the resamples `counts`.

    The refits begin at the `start` that led to `fit`. Beginning at `fit` would hide that other
    cells could have led to another optimum, and equal conditions would then seem to differ.
    """
    errors, found = view.errors, reweighted_likelihood(fit, view, counts, progress, start)
    moves = found.values - errors.value
    between = np.sqrt((moves**2).mean(0) * (1 + 1 / errors.dof))
    return errors._replace(between=np.fmax(errors.between, between))


def difference(
    fits: tuple[Optimum, Optimum], errors: tuple[Errors, Errors], level: float
) -> Difference:
    """The second condition minus the first, by Welch's test on each quantity's scale.

    The interval is the range of the difference over the ellipse of pairs that the test accepts
    (Newcombe, 2011), so it holds 0 exactly when the p-value is above 1 − `level`.
    """
    value, model, between, dof, endless, held = (
        np.array([getattr(each, name) for each in errors])
        for name in ("value", "model", "between", "dof", "endless", "held")
    )
    # A state that is never left counts as left half a time (Haldane), and may last for ever.
    value = np.where(endless, np.log(2 * held)[:, None], value)
    model, between = np.where(endless, 2**0.5, model), np.where(endless, 0, between)
    model, between = model.clip(1e-12, _VAST), between.clip(1e-12, _VAST)
    dof = (between**2).sum(0) ** 2 / (between**4 / dof).sum(0)
    gap, tail = np.abs(value[1] - value[0]), (1 + level) / 2
    p_value = 2 * np.maximum(stdtr(dof, -gap / np.hypot(*between)), ndtr(-gap / np.hypot(*model)))
    between, model = between * stdtrit(dof, tail), model * ndtri(tail)
    half = np.where(np.hypot(*between) > np.hypot(*model), between, model)
    # The last angle is that at which the two values come closest.
    angles = np.vstack([_ANGLES + np.zeros_like(gap), np.arctan2(half[1], half[0])[None]])

    def differences(side: int) -> np.ndarray:
        first = fits[0].scales.natural(value[0] - side * half[0] * np.cos(angles))
        second = fits[1].scales.natural(value[1] + side * half[1] * np.sin(angles))
        with np.errstate(invalid="ignore"):
            return np.where(first == second, 0, second - first)

    lower = np.where(endless[0], -np.inf, differences(-1).min(0))
    return Difference(lower, np.where(endless[1], np.inf, differences(1).max(0)), p_value)
