"""Likelihood fits to second order: the Hessian, and each cluster's score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import check_level
from jaxmig.fitting.evaluation import Evaluation, smooth_all
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.scales import row
from jaxmig.fitting.search import Problem
from jaxmig.uncertainty.clusters import Clusters, find_clusters
from jaxmig.uncertainty.curvature import Curvature, curvatures
from jaxmig.uncertainty.sandwich import Errors, covariance, leverages, standard_errors
from jaxmig.uncertainty.table import Method, interval_table
from jaxmig.walk.quantities import SPEED


class Local(NamedTuple):
    clusters: Clusters
    problem: Problem  # whose tracks nest in the clusters
    of_track: np.ndarray  # the cluster of each of those
    scores: np.ndarray  # (cluster, size)
    on_speed: np.ndarray  # (cluster, state), see `standard_errors`
    inverse_hessian: np.ndarray  # of the fit's objective, and nowhere vast: a warm start
    leverage: np.ndarray  # (cluster, quantity, state)
    errors: Errors

    @property
    def method(self) -> Method:
        return Method("sandwich", self.clusters.unit, self.clusters.n, self.warnings)

    @property
    def warnings(self) -> list[str]:
        """Name the states that too few clusters show."""
        unit, errors, speed = self.clusters.unit, self.errors, row(self.errors.kind, SPEED)
        scarce = (errors.dof[speed] < 1.5) & np.isfinite(errors.model[speed])
        return [
            f"One {unit} holds {share:.0%} of state {k + 1}, so little is known of it in others."
            for k, share in enumerate(self.leverage[:, speed].max(0))
            if scarce[k] and share > 0.6
        ]


def _influence_on_weighting(own: Evaluation) -> np.ndarray:
    """Each track's influence (track, state) on the log of `Walk.step_weighting`, to first order.

    That is its share in the mean factor over steps, less its share in the mean and the variance
    of the log factors, which the parameters already account for.
    """
    n, sd = own.data.n_tracks, own.model.cell_sd
    if not own.cells:
        return np.zeros((n, own.model.n_states))
    mean, square = own.cells.mean(np.positive)[:n, None], own.cells.mean(np.square)[:n, None]
    reliability = (1 - (square - mean**2) / sd**2).clip(1e-6, 1)
    by_steps, by_factors = (part / (part.sum(0) + 1e-9) for part in own.visits)
    typical = (by_steps * reliability).sum(0)
    found = by_factors - by_steps - typical * mean / reliability.sum()
    found -= typical**2 * (square - sd**2) / (2 * (reliability**2).sum())
    return found - found.mean(0)


def local_views(cases: Sequence[tuple[Evaluation, Clusters]]) -> list[Local]:
    """Differentiate the likelihood at each of several optima of one kind, in one batch."""
    if not cases:
        return []
    nested = [clusters.nested(own) for own, clusters in cases]
    found = curvatures([own.problem for own, _ in nested], [own.coordinates for own, _ in cases])
    smooth_all([own for own, _ in cases if own.model.n_states > 1])
    views = []
    for (own, clusters), (cut, of_track), curvature in zip(cases, nested, found, strict=True):
        z, kind, steps = own.coordinates, own.model.kind, clusters.steps
        by_cluster = Clusters(clusters.unit, of_track, steps).totals
        scores = by_cluster(curvature.scores)
        on_speed = by_cluster(_influence_on_weighting(cut))
        occupancy = clusters.totals(own.smoothed.state) if kind.n_states > 1 else None
        leverage, information = leverages(kind, steps, occupancy), curvature.information
        clustered = Curvature(information, scores)
        errors = standard_errors(own.scales(1.0), z, clustered, steps, leverage, on_speed)
        inverse = covariance(z, information, scores.sum(0), own.problem.box, flat=1) * steps.sum()
        views.append(
            Local(clusters, cut.problem, of_track, scores, on_speed, inverse, leverage, errors)
        )
    return views


def local_view(fit: Optimum, clusters: Clusters) -> Local:
    return local_views([(fit.evaluation, clusters)])[0]


def sandwich_tables(fits: Sequence[Optimum], level: float, unit: str | None) -> list[pd.DataFrame]:
    """The table of `Fit.intervals` for each of `fits`."""
    level, alike = check_level(level), unit == "step"
    clusters = [
        find_clusters(fit.tracks, None if alike else unit, fit.model.kind.pooling) for fit in fits
    ]
    views = local_views([(fit.evaluation, own) for fit, own in zip(fits, clusters, strict=True)])
    tables = []
    for fit, view in zip(fits, views, strict=True):
        errors = view.errors.if_alike() if alike else view.errors
        method = Method("Wald", "step", fit.tracks.n_steps, []) if alike else view.method
        tables.append(interval_table(fit, errors.limits(level), level, method))
    return tables
