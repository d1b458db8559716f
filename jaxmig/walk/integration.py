"""Find where each cell's speed factor lies, and place a few nodes there. All on the host.

A cell's likelihood is narrow in its factor if the track is long, and has two peaks if the cell may
be always slow or always fast. So it is scanned on a grid, which is then refined wherever there is
mass. Gauss's rule for that mass gives the nodes that the kernels in `cells` use.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp

from jaxmig.batch import entry_jit
from jaxmig.plan import track_slots
from jaxmig.walk import cells
from jaxmig.walk.cells import NODES_AT_ONCE
from jaxmig.walk.lanes import LENGTH_ONLY, ZERO, Lanes, Quadrature
from jaxmig.walk.model import Walk

_NODES = 5
_REACH, _SPACING = 5.5, 0.17  # of the first grid: in prior SDs, and at most in log speed
_TOLERANCE, _MOST_ROUNDS = 2e-4, 12
_TEMPER = 0.2  # new points follow this power of the posterior, so they also find its weak peaks
_NEGLIGIBLE = 12.0  # a log density this far under the peak gets no node
_CELLS_AT_ONCE = 2048
INFORMATION_PER_STEP = 1.5  # about the log of the cell's speed, roughly
_GAUSS = np.polynomial.legendre.leggauss(4)

_at_nodes = entry_jit(cells.at_nodes)


class CellSpeeds(NamedTuple):
    """What the steps say of each cell's factor. Arrays over tracks are filled up to a bucket."""

    log_likelihood: np.ndarray  # (track,), with the factor integrated out
    log_factors: np.ndarray  # (node, track)
    shares: np.ndarray  # (node, track), the posterior probability of each node
    quadrature: Quadrature

    def mean(self, function: Callable[[np.ndarray], np.ndarray] = np.exp) -> np.ndarray:
        """The posterior mean (track,) of a `function` of the log factor; by default the factor."""
        return (self.shares * function(self.log_factors)).sum(0)


class _Fine(NamedTuple):
    """The posterior on a fine grid: each (track, point)."""

    u: np.ndarray
    width: np.ndarray
    log_density: np.ndarray  # up to the cell's likelihood as a factor
    curvature: np.ndarray  # minus the second derivative of the log-likelihood

    @classmethod
    def of(cls, u: np.ndarray, log_likelihood: np.ndarray, sd: float) -> _Fine:
        """Join the scanned points by cubics, each through its two neighbours as well."""
        order = np.argsort(u)
        u, y = (np.take_along_axis(part, order, 1) for part in (u, log_likelihood))
        gap = np.maximum(np.diff(u), 1e-12 * sd)
        slope = np.diff(y) / gap
        # Newton's divided differences. The two outermost intervals are parabolas.
        second = np.pad(np.diff(slope) / (gap[:, 1:] + gap[:, :-1]), ((0, 0), (1, 1)), "edge")
        wide = np.pad(gap, ((0, 0), (1, 1)), "edge")
        third = np.diff(second) / (wide[:, :-2] + gap + wide[:, 2:])
        t = gap[..., None] * (_GAUSS[0] + 1) / 2
        bend = second[:, :-1, None] + third[..., None] * (t + wide[:, :-2, None])
        values = y[:, :-1, None] + t * (slope[..., None] + (t - gap[..., None]) * bend)
        at = u[:, :-1, None] + t
        log_density = values - (at / sd) ** 2 / 2 - math.log(math.sqrt(2 * math.pi) * sd)
        fields = at, gap[..., None] * _GAUSS[1] / 2, log_density, -2 * bend
        return cls(*(field.reshape(len(u), -1) for field in fields))

    def mass(self, power: float = 1.0) -> np.ndarray:
        """The share of each point in a `power` of the density."""
        below = self.log_density - self.log_density.max(1, keepdims=True)
        mass = self.width * np.exp(power * below) * (power * below > -_NEGLIGIBLE)
        return mass / mass.sum(1, keepdims=True)

    def log_total(self) -> np.ndarray:
        peak = self.log_density.max(1)
        return peak + np.log((self.width * np.exp(self.log_density - peak[:, None])).sum(1))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Points (track, level) that divide the tempered posterior."""
        mass = self.mass(_TEMPER)
        above = mass.cumsum(1)
        point = (above[:, None] < levels[:, None]).sum(2).clip(max=mass.shape[1] - 1)
        u, width, own, upto = (
            np.take_along_axis(part, point, 1) for part in (self.u, self.width, mass, above)
        )
        return u + width * (0.5 - (upto - levels) / np.maximum(own, 1e-300))

    def gauss_rule(self) -> tuple[np.ndarray, ...]:
        """Nodes and shares (track, node), and the mean curvature (track,), by Golub and Welsch."""
        mass = self.mass()
        mean = (mass * self.u).sum(1, keepdims=True)
        spread = np.sqrt((mass * ((self.u - mean) ** 2 + 1e-6 * self.width**2)).sum(1))[:, None]
        x, jacobi = (self.u - mean) / spread, np.zeros((len(mass), _NODES + 1, _NODES + 1))
        before, now = np.zeros_like(x), np.sqrt(mass)
        for k in range(_NODES):  # the recurrence of the orthonormal polynomials
            jacobi[:, k, k] = (x * now**2).sum(1)
            after = (x - jacobi[:, k, k, None]) * now - jacobi[:, k, k - 1, None] * before
            jacobi[:, k + 1, k] = np.sqrt((after**2).sum(1)) + 1e-9
            before, now = now, after / jacobi[:, k + 1, k, None]
        roots, vectors = np.linalg.eigh(jacobi[:, :-1, :-1])
        return mean + spread * roots, vectors[:, 0] ** 2, (mass * self.curvature).sum(1)


def _scanned(walk: Walk, lanes: Lanes, u: np.ndarray) -> np.ndarray:
    """The log-likelihood at the log factors `u` (track, point), always by the same program."""
    padded = np.pad(u.T, ((0, -u.shape[1] % NODES_AT_ONCE), (0, 0)), "edge")
    with jax.enable_x64():
        parts = [
            _at_nodes(walk, lanes, part) for part in np.split(padded, len(padded) // NODES_AT_ONCE)
        ]
    return np.vstack(parts)[: u.shape[1]].T


def _on_device(lanes: Lanes) -> Lanes:
    with jax.enable_x64():
        return jax.device_put(lanes._replace(quadrature=None))


def rough_log_factors(lanes: Lanes, n_tracks: int) -> tuple[np.ndarray, np.ndarray]:
    """The log of each cell's mean step over that of the typical cell, and its variance."""
    counted = (lanes.kind >= LENGTH_ONLY) | (lanes.kind == ZERO)
    length = np.where(lanes.kind == ZERO, lanes.resolution / 2, lanes.length) * counted
    total, steps = lanes.by_track(length, n_tracks), lanes.by_track(counted, n_tracks)
    logs = np.log(np.where(steps > 0, total / steps.clip(1), 1))
    centred = (logs - logs[steps > 0].mean()) * (steps > 0)
    return centred, 1 / (INFORMATION_PER_STEP * steps + 1e-9)


def _first_grid(walk: Walk, lanes: Lanes, n_tracks: int) -> np.ndarray:
    """Even points (track, point) over the prior, and over where a cell's own steps point."""
    rough, variance = rough_log_factors(lanes, n_tracks)
    moving = lanes.length[lanes.kind >= LENGTH_ONLY]
    overall = np.log(moving.mean()) - cells.log_length(walk, walk.weight) if len(moving) else 0
    sd = float(walk.cell_sd)
    # Steps of very even lengths tell thirty times more than usual.
    pulled = (rough + overall) * sd**2 / (sd**2 + variance / 30)
    reach = min(_REACH * sd, 4.0 + sd)
    low, high = np.minimum(pulled - sd, -reach), np.maximum(pulled + sd, reach)
    calls = np.clip(math.ceil(2 * reach / _SPACING / NODES_AT_ONCE), 2, 6)
    return np.linspace(low, high, calls * NODES_AT_ONCE, axis=1)


def integrate(walk: Walk, lanes: Lanes, n_tracks: int) -> CellSpeeds:
    """Integrate each cell's likelihood under `walk`, whose lengths are in the unit of `lanes`."""
    sd, n = float(walk.cell_sd), track_slots(n_tracks)
    u, lanes = _first_grid(walk, lanes, n), _on_device(lanes)
    y = _scanned(walk, lanes, u)

    def each_cell(function: Callable[[_Fine], tuple[np.ndarray, ...]]) -> list[np.ndarray]:
        rows = (slice(i, i + _CELLS_AT_ONCE) for i in range(0, n, _CELLS_AT_ONCE))
        parts = (function(_Fine.of(u[own], y[own], sd)) for own in rows)
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def survey(levels: np.ndarray, fine: _Fine) -> tuple[np.ndarray, ...]:
        return fine.log_total(), fine.quantiles(levels)

    total = np.full(n, np.inf)
    for turn in range(_MOST_ROUNDS):
        levels = (np.arange(NODES_AT_ONCE) + (0.5 + 0.382 * turn) % 1) / NODES_AT_ONCE
        latest, more = each_cell(partial(survey, levels))
        if not np.abs(latest - total).max() > _TOLERANCE:
            break
        total, u, y = latest, np.hstack([u, more]), np.hstack([y, _scanned(walk, lanes, more)])
    at, shares, curvature = each_cell(_Fine.gauss_rule)
    return _placed(walk, latest, at.T, shares.T, _scanned(walk, lanes, at).T, curvature.clip(0))


def _placed(
    walk: Walk,
    total: np.ndarray,
    u: np.ndarray,
    shares: np.ndarray,
    log_likelihood: np.ndarray,
    information: np.ndarray,
) -> CellSpeeds:
    """The quadrature that has the nodes `u` under `walk`, and gives exactly `total` there."""
    precision, centre = information + walk.cell_sd**-2, (shares * u).sum(0)
    score = centre * precision + information * cells.log_length(walk, walk.weight)
    points = (u - centre) * np.sqrt(precision)
    bare = Quadrature(points, np.zeros_like(u), information, score, walk.weight)
    terms = log_likelihood + cells.nodes(walk, bare)[1] - total
    # A node in the valley between two peaks would need a vast weight, and mislead other walks.
    widest = np.log(4 * np.sqrt((shares * points**2).sum(0) + 1))
    log_shares = np.minimum(np.log(shares + 1e-300), terms + widest)
    log_shares -= logsumexp(log_shares, axis=0)
    return CellSpeeds(total, u, shares, bare._replace(log_weights=log_shares - terms))


def with_nodes(walk: Walk, lanes: Lanes, quadrature: Quadrature) -> np.ndarray:
    """The log-likelihood (track,) of each cell, by nodes that were placed for a walk nearby."""
    u, log_weights = cells.nodes(walk, quadrature)
    return logsumexp(_scanned(walk, _on_device(lanes), u.T).T + log_weights, axis=0)


def even_quadrature(narrowness: float, n: int, n_states: int) -> Quadrature:
    """An even grid over the prior, for `n` tracks. It serves any walk, with many more nodes.

    `narrowness` is the most by which a cell's posterior is narrower than the prior.
    """
    n_points = max(33, int(2 * _REACH * narrowness / 1.4))  # such a spacing is good to 1e-4
    points, gap = np.linspace(-_REACH, _REACH, n_points, retstep=True)
    points = np.tile(points[:, None], n)
    log_weights = np.full_like(points, math.log(gap))
    return Quadrature(points, log_weights, np.zeros(n), np.zeros(n), np.zeros(n_states))


def promise(walk: Walk, lanes: Lanes, n_tracks: int) -> tuple[float, float]:
    """What a walk without the cell effect would gain by it, to second order, and at which SD."""
    move, n = 0.05, track_slots(n_tracks)
    below, at, above = _scanned(walk, _on_device(lanes), np.tile([-move, 0, move], (n, 1))).T
    score, information = (above - below) / (2 * move), (2 * at - above - below).clip(0) / move**2
    sd = np.geomspace(0.02, 1, 30)[:, None]
    gains = (score**2 / (information + sd**-2) - np.log1p(information * sd**2)).sum(1) / 2
    return float(gains.max()), float(sd[gains.argmax(), 0])
