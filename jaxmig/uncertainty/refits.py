"""Many fits of problems close to one that is solved, with its cells reweighted."""

from typing import NamedTuple

import numpy as np

from jaxmig.errors import InputError
from jaxmig.fitting.histogram import Histogram, HistogramOptimum, binned_density, kept_components
from jaxmig.fitting.matching import aligned
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.refine import Refined
from jaxmig.fitting.search import refine_starts
from jaxmig.plan import track_slots
from jaxmig.uncertainty.clusters import Clusters
from jaxmig.uncertainty.local import Local
from jaxmig.uncertainty.sandwich import covariance
from jaxmig.walk.lanes import Lanes
from jaxmig.walk.quantities import SPEED

# A log-likelihood this far under its maximum is about a hundredth of a standard error away.
LIKELIHOOD_TOLERANCE = 1e-4
HISTOGRAM_TOLERANCE = 1e-9
_STEP = 1e-5


class Refits(NamedTuple):
    values: np.ndarray  # (refit, quantity, state), scaled, with the states of the fit
    converged: np.ndarray

    @classmethod
    def of(cls, fit: Optimum | HistogramOptimum, found: Refined) -> Refits:
        z = aligned(fit.problem.space, found.position, fit.coordinates)
        return cls(fit.scales.values(z), found.converged)


def reweighted_likelihood(
    fit: Optimum, view: Local, counts: np.ndarray, progress: bool, start: np.ndarray | None = None
) -> Refits:
    """Refit with each cluster counted as often as each row of `counts` (refit, cluster) says.

    Refits begin at the coordinates `start`, or else at the fit.
    """
    n, n_steps = view.problem.n_tracks, fit.tracks.n_steps
    if view.clusters.unit == "stretch" and not fit.model.kind.rule.switches:
        raise InputError("cells that never switch are resampled whole, which needs three")
    if start is None:  # the scores give each refit its first Newton step for nothing
        moves = np.einsum("rc,cs->rs", counts, view.scores) @ view.inverse_hessian / n_steps
        start = fit.coordinates + moves / np.abs(moves).max(1, keepdims=True).clip(0.5) / 2
    found = refine_starts(
        view.problem,
        np.broadcast_to(start, (len(counts), start.shape[-1])),
        view.inverse_hessian,
        progress,
        tolerance=LIKELIHOOD_TOLERANCE / n_steps,
        vary=Lanes.weighted,
        variations=np.pad(counts[:, view.of_track], ((0, 0), (0, track_slots(n) - n))),
    )
    refits = Refits.of(fit, found)
    refits.values[:, fit.scales.row(SPEED)] += np.einsum("rc,ck->rk", counts, view.on_speed)
    return refits


def resampled_densities(
    fit: HistogramOptimum, clusters: Clusters, counts: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each of the fit's histograms (resample, bin), with clusters counted as `counts` says."""
    components, kept = kept_components(fit.tracks, fit.max_step)
    found = []
    for histogram, values in zip(
        fit.problem.data, components / fit.observation.scale, strict=False
    ):
        each = np.zeros((clusters.n, fit.bins))
        np.add.at(each, (clusters.of_step[kept], histogram.bin(values)), 1)
        totals = np.vstack(
            [rows @ each for rows in np.array_split(counts, 1 + counts.size // 2**22)]
        )
        found.append(totals / totals.sum(1, keepdims=True).clip(1) / histogram.width)
    return tuple(found)


def _with_densities(histograms: tuple[Histogram, ...], densities: tuple) -> tuple[Histogram, ...]:
    return tuple(h._replace(density=d) for h, d in zip(histograms, densities, strict=True))


def histogram_inverse_hessian(fit: HistogramOptimum) -> np.ndarray:
    """That of the fit's objective, by Gauss-Newton, and nowhere vast: a warm start."""
    space, histograms, z = fit.problem.space, fit.problem.data, fit.coordinates

    def density(point: np.ndarray) -> np.ndarray:
        walk = space.walk(point)
        return np.hstack([binned_density(walk, h, i).sum(0) for i, h in enumerate(histograms)])

    slopes = (np.array([density(z + move) for move in _STEP * np.eye(len(z))]) - density(z)) / _STEP
    hessian = 2 * slopes @ slopes.T / sum((h.density**2).sum() for h in histograms)
    return covariance(z, hessian, np.zeros_like(z), fit.problem.box, flat=1e-3)


def reweighted_histogram(
    fit: HistogramOptimum, clusters: Clusters, counts: np.ndarray, progress: bool
) -> Refits:
    """As `reweighted_likelihood`. The bins stay those of the fit."""
    found = refine_starts(
        fit.problem,
        np.tile(fit.coordinates, (len(counts), 1)),
        histogram_inverse_hessian(fit),
        progress,
        tolerance=HISTOGRAM_TOLERANCE,
        vary=_with_densities,
        variations=resampled_densities(fit, clusters, counts),
    )
    return Refits.of(fit, found)
