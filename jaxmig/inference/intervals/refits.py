"""Many fits of problems close to one that is solved, with its cells reweighted."""

import numpy as np

from jaxmig.errors import InputError
from jaxmig.inference.histogram import Histogram, HistogramFit, binned_density, kept_components
from jaxmig.inference.intervals.clusters import Clusters
from jaxmig.inference.intervals.local import Local
from jaxmig.inference.mle import Fit
from jaxmig.inference.refine import Refined
from jaxmig.inference.sandwich import covariance
from jaxmig.inference.search import refine_starts
from jaxmig.walk.lanes import Lanes, to_lanes, to_stream, track_slots

# A log-likelihood this far under its maximum is about a hundredth of a standard error away.
LIKELIHOOD_TOLERANCE = 1e-4
HISTOGRAM_TOLERANCE = 1e-9
_STEP = 1e-5


def reweighted_likelihood(
    fit: Fit, view: Local, counts: np.ndarray, progress: bool, start: np.ndarray | None = None
) -> Refined:
    """Refit with each cluster counted as often as each row of `counts` (refit, cluster) says.

    Refits begin at the coordinates `start`, or else at the fit.
    """
    lanes, n, n_steps = view.lanes, view.clusters.n, fit.tracks.n_steps
    if view.clusters.unit == "stretch":
        if fit.model.switching == "never":
            raise InputError("cells that never switch are resampled whole, which needs three")
        # The likelihood weighs whole tracks only, so each stretch becomes one.
        begins = to_lanes(np.diff(to_stream(lanes.track), prepend=-1) != 0, lanes.start.shape)
        lanes = lanes._replace(start=lanes.start | begins)
    if start is None:  # the scores give each refit its first Newton step for nothing
        moves = np.einsum("rc,cs->rs", counts, view.scores) @ view.inverse_hessian / n_steps
        start = fit.coordinates + moves / np.abs(moves).max(1, keepdims=True).clip(0.5) / 2
    return refine_starts(
        fit.problem._replace(data=lanes),
        np.broadcast_to(start, (len(counts), start.shape[-1])),
        view.inverse_hessian,
        progress,
        tolerance=LIKELIHOOD_TOLERANCE / n_steps,
        vary=Lanes.weighted,
        variations=np.pad(counts, ((0, 0), (0, track_slots(n) - n))),
    )


def resampled_densities(
    fit: HistogramFit, clusters: Clusters, counts: np.ndarray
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


def histogram_inverse_hessian(fit: HistogramFit) -> np.ndarray:
    """That of the fit's objective, by Gauss-Newton, and nowhere vast: a warm start."""
    (_, space, histograms, box, *_), z = fit.problem, fit.coordinates

    def density(point: np.ndarray) -> np.ndarray:
        walk = space.walk(point)
        return np.hstack([binned_density(walk, h, i).sum(0) for i, h in enumerate(histograms)])

    slopes = (np.array([density(z + move) for move in _STEP * np.eye(len(z))]) - density(z)) / _STEP
    hessian = 2 * slopes @ slopes.T / sum((h.density**2).sum() for h in histograms)
    return covariance(z, hessian, np.zeros_like(z), box, flat=1e-3)


def reweighted_histogram(
    fit: HistogramFit, clusters: Clusters, counts: np.ndarray, progress: bool
) -> Refined:
    """As `reweighted_likelihood`. The bins stay those of the fit."""
    return refine_starts(
        fit.problem,
        np.tile(fit.coordinates, (len(counts), 1)),
        histogram_inverse_hessian(fit),
        progress,
        tolerance=HISTOGRAM_TOLERANCE,
        vary=_with_densities,
        variations=resampled_densities(fit, clusters, counts),
    )
