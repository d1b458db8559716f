"""A likelihood fit to second order: its curvature, and how each cluster of steps pulls on it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxmig.batch import run_batch
from jaxmig.errors import check_level
from jaxmig.inference.curvature import Curvature, curvature
from jaxmig.inference.intervals.clusters import Clusters, find_clusters
from jaxmig.inference.intervals.scales import SPEED
from jaxmig.inference.intervals.table import interval_table
from jaxmig.inference.mle import Fit
from jaxmig.inference.sandwich import Errors, covariance, leverages, scaled_limits, standard_errors
from jaxmig.inference.space import Space
from jaxmig.walk.lanes import Lanes, track_slots


class Local(NamedTuple):
    clusters: Clusters
    lanes: Lanes  # whose tracks are the clusters
    scores: np.ndarray  # (cluster, size)
    inverse_hessian: np.ndarray  # of the fit's objective, and nowhere vast: a warm start
    leverage: np.ndarray  # (cluster, quantity, state)
    errors: Errors


def _curvature(space: Space, n_clusters: int, z: Any, lanes: Lanes) -> Curvature:
    return curvature(space, z, lanes, n_clusters)


def curvatures(fit: Fit, points: np.ndarray, lanes: Lanes, n_clusters: int) -> Curvature:
    """The curvature at each of `points` (point, size), with a score for each cluster in `lanes`."""
    static, size = (fit.problem.space, track_slots(n_clusters)), fit.problem.size
    information, scores = run_batch(_curvature, points, lanes, static=static, item_size=size)
    return Curvature(information, scores[:, :n_clusters])


def local_view(fit: Fit, clusters: Clusters) -> Local:
    """Differentiate the likelihood at `fit`."""
    space, box, z = fit.problem.space, fit.problem.box, fit.coordinates
    lanes, steps = clusters.lanes(fit.tracks, fit.observation), clusters.steps
    found = Curvature(*(part[0] for part in curvatures(fit, z[None], lanes, clusters.n)))
    if space.n_states == 1:
        occupancy = steps[:, None]
    else:
        occupancy = clusters.totals(fit.predict().filter(regex=r"^p_\d").to_numpy())
    inverse = covariance(z, found.information, found.scores.sum(0), box, flat=1) * steps.sum()
    errors = standard_errors(space, z, found, box, steps, occupancy)
    return Local(clusters, lanes, found.scores, inverse, leverages(space, steps, occupancy), errors)


def cluster_warnings(view: Local) -> list[str]:
    """Name the states that too few clusters show."""
    unit, errors = view.clusters.unit, view.errors
    scarce = (errors.freedom[SPEED] < 1.5) & np.isfinite(errors.model[SPEED])
    return [
        f"One {unit} holds {share:.0%} of state {k + 1}, so little is known of it in others."
        for k, share in enumerate(view.leverage[:, SPEED].max(0))
        if scarce[k] and share > 0.6
    ]


def sandwich_table(fit: Fit, level: float, unit: str | None) -> pd.DataFrame:
    """The table of `Fit.intervals`."""
    level, n_steps, alike = check_level(level), fit.tracks.n_steps, unit == "step"
    view = local_view(fit, find_clusters(fit.tracks, None if alike else unit))
    if alike:
        limits = scaled_limits(view.errors.if_alike(), n_steps, level)
        return interval_table(fit, *limits, "Wald", level, "step", n_steps, [])
    limits, clusters = scaled_limits(view.errors, n_steps, level), view.clusters
    warnings = cluster_warnings(view)
    return interval_table(fit, *limits, "sandwich", level, clusters.unit, clusters.n, warnings)
