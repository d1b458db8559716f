"""Standard errors from the Hessian at an optimum and the scatter of the clusters' scores."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from jaxmig.fitting.estimate import EMPTY_STEPS, NO_SWITCHES
from jaxmig.fitting.scales import Scales, needs_visits, row, varies
from jaxmig.fitting.space import Box
from jaxmig.uncertainty.clusters import enough_cells
from jaxmig.uncertainty.curvature import Curvature
from jaxmig.walk.model import Kind
from jaxmig.walk.quantities import DWELL_TIME, SPEED, WEIGHT

_FLAT = 1e-3  # information that differences of the gradient cannot tell from none
_WIDEST = 12.0  # a half-width beyond which an interval says nothing, and is open


class Errors(NamedTuple):
    """Each quantity on its own scale (see `Scales`): each array (quantity, state)."""

    kind: Kind
    n_steps: int
    value: np.ndarray
    model: np.ndarray  # the standard error if the model is true
    between: np.ndarray  # the standard error from the differences between clusters
    dof: np.ndarray  # the degrees of freedom of `between`

    def if_alike(self) -> Errors:
        """The same without the differences between clusters."""
        return self._replace(between=np.zeros_like(self.between))

    def half_width(self, level: float) -> np.ndarray:
        """That of the t interval. Cells that agree by chance cannot make it beat the model's."""
        tail = (1 + level) / 2
        half = np.maximum(stdtrit(self.dof, tail) * self.between, ndtri(tail) * self.model)
        return np.where(half < _WIDEST, half, np.inf)

    @property
    def held(self) -> np.ndarray:
        """The steps (state,) in each state."""
        return held_steps(self.kind, self.value, self.n_steps)

    @property
    def endless(self) -> np.ndarray:
        """The dwell times (quantity, state) of states that are occupied, and not seen to end."""
        found, at = np.zeros(self.value.shape, bool), row(self.kind, DWELL_TIME)
        found[at] = (self.held >= EMPTY_STEPS) & (self.held * expit(-self.value[at]) < NO_SWITCHES)
        return found

    def limits(self, level: float) -> Box:
        """The ends of each interval, on the same scales."""
        half = self.half_width(level)
        # A state that is never left has no curvature to go by, but has Poisson's limit.
        lasting = np.log(self.held / -np.log((1 - level) / 2))
        return Box(np.where(self.endless, lasting, self.value - half), self.value + half)


def held_steps(kind: Kind, values: np.ndarray, n_steps: int) -> np.ndarray:
    """How many of `n_steps` steps each state of the scaled walks holds: (..., state)."""
    odds = values[..., row(kind, WEIGHT), :]
    return n_steps * (expit(odds) if kind.n_states > 1 else np.ones_like(odds))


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


def leverages(kind: Kind, steps: np.ndarray, occupancy: np.ndarray | None = None) -> np.ndarray:
    """Each cluster's share (cluster, quantity, state) in what is known of a quantity."""
    counts = steps[:, None, None] * np.ones(varies(kind).shape)
    if occupancy is not None:
        counts = np.where(needs_visits(kind), occupancy[:, None], counts)
    return np.minimum(counts / np.maximum(counts.sum(0), 1e-300), 0.999)


def degrees_of_freedom(leverage: np.ndarray) -> np.ndarray:
    """Those of Bell and McCaffrey (2002): one fewer than the cells, if all weigh the same."""
    part = leverage**2 / (1 - leverage)
    return 1 / ((leverage**2 - part**2).sum(0) + part.sum(0) ** 2).clip(1e-9, 1)


def standard_errors(
    scales: Scales,
    z: np.ndarray,
    curvature: Curvature,
    steps: np.ndarray,
    leverage: np.ndarray,
    on_speed: np.ndarray,
) -> Errors:
    """The two standard errors of every quantity at the maximum `z`.

    `curvature` has a score for each cluster, whose numbers of `steps` are (cluster,). `on_speed`
    is each one's influence on the log of each state's speed, beyond that through the parameters.
    Without `enough_cells` there is only the model's own error.
    """
    kind, (information, scores), n_steps = scales.space.kind, curvature, int(steps.sum())
    slope = scores.sum(0)
    value, jacobian = scales.jacobian(z)
    sensitivity = jacobian @ covariance(z, information, slope, scales.box)
    model = np.sqrt((sensitivity * jacobian).sum(-1).clip(0))
    influence = np.einsum("qks,cs->cqk", sensitivity, scores - np.outer(steps / n_steps, slope))
    influence[:, scales.row(SPEED)] += on_speed
    # A cell draws the fit toward itself, which shrinks its own score's variance by 1 − leverage.
    between = np.sqrt((influence**2 / (1 - leverage)).sum(0)) * enough_cells(steps)
    model[needs_visits(kind) & (held_steps(kind, value, n_steps) < EMPTY_STEPS)] = np.inf
    model[~varies(kind)] = 0
    return Errors(kind, n_steps, value, model, between, degrees_of_freedom(leverage))
