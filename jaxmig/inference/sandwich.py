"""Intervals from the curvature at an optimum and the scatter of the cells' scores.

All of it is NumPy on the host, and every argument may have the same leading axes, one fit each.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from jaxmig.inference.curvature import Curvature
from jaxmig.inference.estimate import EMPTY_STEPS, NO_SWITCHES
from jaxmig.inference.intervals.scales import DWELL_TIME, WEIGHT, jacobian, natural, varies
from jaxmig.inference.space import Box, Space
from jaxmig.walk.model import quantities

_FLAT = 1e-3  # information that differences of the gradient cannot tell from none
_WIDEST = 12.0  # a half-width beyond which an interval says nothing, and is open


class Limits(NamedTuple):
    """Of one quantity: each (..., state)."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Errors(NamedTuple):
    """Each quantity on its own scale (see `scales`): each (..., quantity, state)."""

    value: np.ndarray
    model: np.ndarray  # the standard error if cells are alike and the model is true
    between: np.ndarray  # the standard error from the differences between cells
    freedom: np.ndarray  # the degrees of freedom of `between`

    def if_alike(self) -> Errors:
        """The same without the differences between cells."""
        return self._replace(between=np.zeros_like(self.between))

    def half_width(self, level: float) -> np.ndarray:
        """That of the t interval. Cells that agree by chance cannot make it beat the model's."""
        tail = (1 + level) / 2
        half = np.maximum(stdtrit(self.freedom, tail) * self.between, ndtri(tail) * self.model)
        return np.where(half < _WIDEST, half, np.inf)


def enough_cells(steps: np.ndarray) -> np.ndarray:
    """Whether cells with these `steps` (..., cell) can be the unit: no two hold 90% of them."""
    return np.sort(steps)[..., -2:].sum(-1) <= 0.9 * steps.sum(-1)


def held_steps(values: np.ndarray, n_steps: Any) -> np.ndarray:
    """How many of `n_steps` steps each state of the `scaled` walks holds: (..., state)."""
    odds = values[..., WEIGHT, :]
    weight = expit(odds) if odds.shape[-1] > 1 else np.ones_like(odds)
    return weight * np.asarray(n_steps)[..., None]


def never_left(values: np.ndarray, n_steps: Any) -> np.ndarray:
    """Which states (..., state) of the `scaled` walks are occupied, and not seen to end."""
    held = held_steps(values, n_steps)
    return (held >= EMPTY_STEPS) & (held * expit(-values[..., DWELL_TIME, :]) < NO_SWITCHES)


def _with_eigenvalues(matrix: np.ndarray, least: float, power: int) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, least)[..., None, :] ** power @ vectors.swapaxes(-1, -2)


def covariance(
    z: np.ndarray, information: np.ndarray, slope: np.ndarray, box: Box, flat: float = _FLAT
) -> np.ndarray:
    """The inverse of `information` (..., size, size), made positive definite.

    On a bound the likelihood need not bend down, but it falls by its `slope`, which limits an
    interval as a curvature of slope² would. No direction has less information than `flat`.
    """
    held = np.minimum(z - box.lower, box.upper - z) < 1e-6
    eye, rows, columns = np.eye(z.shape[-1]), held[..., :, None], held[..., None, :]
    free = ~rows & ~columns
    inner = _with_eigenvalues(np.where(free, information, eye), flat, -1) * free
    # How all coordinates move when a held one does, and the curvature along those moves.
    moves = (eye - inner @ information) * columns
    along = _with_eigenvalues(moves.swapaxes(-1, -2) @ information @ moves, 0, 1)
    outer = _with_eigenvalues(along + eye * np.where(held, slope**2, 1)[..., None], flat, -1)
    return inner + moves @ outer @ moves.swapaxes(-1, -2)


def leverages(space: Space, steps: np.ndarray, occupancy: np.ndarray | None = None) -> np.ndarray:
    """Each cell's share (..., cell, quantity, state) in what is known of a quantity."""
    counts = steps[..., None, None] * np.ones(varies(space).shape)
    if occupancy is not None:
        counts[..., WEIGHT + 1 :, :] = occupancy[..., None, :]
    return np.minimum(counts / np.maximum(counts.sum(-3, keepdims=True), 1e-300), 0.999)


def degrees_of_freedom(leverage: np.ndarray) -> np.ndarray:
    """Those of Bell and McCaffrey (2002): one fewer than the cells, if all weigh the same."""
    part = leverage**2 / (1 - leverage)
    return 1 / ((leverage**2 - part**2).sum(-3) + part.sum(-3) ** 2).clip(1e-9, 1)


def standard_errors(
    space: Space,
    z: np.ndarray,
    curvature: Curvature,
    box: Box,
    steps: np.ndarray,
    occupancy: np.ndarray | None = None,
) -> Errors:
    """The two standard errors of every quantity. The arguments are those of `sandwich_limits`."""
    information, scores = (np.nan_to_num(part, posinf=0, neginf=0) for part in curvature)
    scores, slope = scores[..., : steps.shape[-1], :], scores.sum(-2)
    steps = np.broadcast_to(steps, scores.shape[:-1])
    scores = scores - (steps / steps.sum(-1, keepdims=True))[..., None] * slope[..., None, :]
    value, slopes = jacobian(space, z)
    pulls = slopes @ covariance(z, information, slope, box)[..., None, :, :]
    model = np.sqrt((pulls * slopes).sum(-1).clip(0))
    leverage = leverages(space, steps, occupancy)
    # A cell draws the fit toward itself, which shrinks its own score's variance by 1 − leverage.
    influence = np.einsum("...qks,...cs->...cqk", pulls, scores)
    between = np.sqrt((influence**2 / (1 - leverage)).sum(-3))
    between *= enough_cells(steps)[..., None, None]
    empty = held_steps(value, steps.sum(-1)) < EMPTY_STEPS
    model[..., WEIGHT + 1 :, :] += np.where(empty, np.inf, 0)[..., None, :]
    return Errors(value, np.where(varies(space), model, 0), between, degrees_of_freedom(leverage))


def scaled_limits(errors: Errors, n_steps: Any, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The ends of each interval, on the scales of `errors`, for a fit to `n_steps` steps."""
    half = errors.half_width(level)
    lower, upper = errors.value - half, errors.value + half
    # A state that is never left has no curvature to go by, but is known to last: Poisson's limit.
    lasting = np.log(held_steps(errors.value, n_steps) / -np.log((1 - level) / 2))
    known = never_left(errors.value, n_steps)
    lower[..., DWELL_TIME, :] = np.where(known, lasting, lower[..., DWELL_TIME, :])
    return lower, upper


def sandwich_limits(
    space: Space,
    z: np.ndarray,
    curvature: Curvature,
    box: Box,
    steps: np.ndarray,
    level: float = 0.95,
    *,
    scale: Any = 1.0,
    occupancy: np.ndarray | None = None,
) -> dict[str, Limits]:
    """The estimate and interval of each quantity of `describe`, with the cell as the unit.

    Without `enough_cells` the unit is the step: the intervals are the model's own. An end that the
    data do not set is the end of the quantity's range. States stay in the order of `z`.

    Parameters
    ----------
    z : (..., size)
        A maximum of the likelihood in `box`, whose bounds are (size,) or (..., size).
    curvature
        At `z`. Scores beyond the cells of `steps` are padding.
    steps : (cell,) or (..., cell)
        The number of steps of each cell. 0 is padding.
    scale : scalar or (...)
        The length that is 1 in `z`. Times are in frames.
    occupancy : (..., cell, state), optional
        The expected steps of each cell in each state. Without it, states are taken to be spread
        evenly over the cells, which overrates what is known of a state that few cells show.

    Examples
    --------
    >>> sandwich_limits(space, z, curvature, box, steps)["speed"].lower
    """
    errors = standard_errors(space, z, curvature, box, steps, occupancy)
    parts = [
        natural(space, part, box, scale, 1.0)
        for part in (errors.value, *scaled_limits(errors, steps.sum(-1), level))
    ]
    return {
        name: Limits(*(part[..., row, :] for part in parts))
        for row, name in enumerate(quantities(space.law))
    }
