"""Standard errors by resampling, and the difference between two conditions' estimates."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from jaxmig.inference.intervals.local import Local
from jaxmig.inference.intervals.matching import matched_values
from jaxmig.inference.intervals.refits import reweighted_likelihood
from jaxmig.inference.intervals.scales import DWELL_TIME
from jaxmig.inference.intervals.table import in_units
from jaxmig.inference.mle import Fit
from jaxmig.inference.sandwich import Errors, held_steps, never_left

_ANGLES = np.linspace(0, np.pi / 2, 46)[:, None, None]
_VAST = 1e3


class Difference(NamedTuple):
    """Each (quantity, state), in the tracks' units."""

    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray  # not adjusted


def resampled_errors(
    fit: Fit, view: Local, start: np.ndarray, counts: np.ndarray, progress: bool
) -> Errors:
    """The errors of `view`, raised to the scatter of refits to the resamples `counts`.

    The refits begin at the `start` that led to `fit`. Beginning at `fit` would hide that other
    cells could have led to another optimum, and equal conditions would then seem to differ.
    """
    errors, found = view.errors, reweighted_likelihood(fit, view, counts, progress, start)
    moves = matched_values(fit.problem.space, found.position, errors.value) - errors.value
    between = np.sqrt((moves**2).mean(0) * (1 + 1 / errors.freedom))
    return errors._replace(between=np.fmax(errors.between, between))


def difference(fits: tuple[Fit, Fit], errors: tuple[Errors, Errors], level: float) -> Difference:
    """The second condition minus the first, by Welch's test on the scales of `scales`.

    The interval is the range of the difference over the ellipse of pairs that the test accepts
    (Newcombe, 2011), so it holds 0 exactly when the p-value is above 1 − `level`.
    """
    value, model, between, freedom = (np.array(pair) for pair in zip(*errors, strict=True))
    # A state that is never left counts as left half a time (Haldane), and may last for ever.
    n_steps, endless = np.array([fit.tracks.n_steps for fit in fits]), np.zeros(value.shape, bool)
    endless[:, DWELL_TIME] = never_left(value, n_steps)
    value = np.where(endless, np.log(2 * held_steps(value, n_steps))[:, None], value)
    model, between = np.where(endless, 2**0.5, model), np.where(endless, 0, between)
    model, between = model.clip(1e-12, _VAST), between.clip(1e-12, _VAST)
    freedom = (between**2).sum(0) ** 2 / (between**4 / freedom).sum(0)
    gap, tail = np.abs(value[1] - value[0]), (1 + level) / 2
    p_value = 2 * np.maximum(
        stdtr(freedom, -gap / np.hypot(*between)), ndtr(-gap / np.hypot(*model))
    )
    between, model = between * stdtrit(freedom, tail), model * ndtri(tail)
    half = np.where(np.hypot(*between) > np.hypot(*model), between, model)
    # The last angle is that at which the two values come closest.
    angles = np.vstack([_ANGLES + np.zeros_like(gap), np.arctan2(half[1], half[0])[None]])

    def differences(side: int) -> np.ndarray:
        first = in_units(fits[0], value[0] - side * half[0] * np.cos(angles))
        second = in_units(fits[1], value[1] + side * half[1] * np.sin(angles))
        with np.errstate(invalid="ignore"):
            return np.where(first == second, 0, second - first)

    lower = np.where(endless[0], -np.inf, differences(-1).min(0))
    return Difference(lower, np.where(endless[1], np.inf, differences(1).max(0)), p_value)
