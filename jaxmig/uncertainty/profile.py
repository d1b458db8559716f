"""`profile`: hold each quantity on a grid, and refit the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_level, check_seed
from jaxmig.fitting.estimate import Estimate, check_estimate
from jaxmig.fitting.histogram import HistogramOptimum
from jaxmig.fitting.matching import aligned
from jaxmig.fitting.optimum import Optimum, evaluated
from jaxmig.fitting.options import STARTS_PER_STATE
from jaxmig.fitting.restarts import fresh_starts
from jaxmig.fitting.scales import chosen, varies
from jaxmig.fitting.space import Box
from jaxmig.progress import progress_bar
from jaxmig.shown import Shown
from jaxmig.uncertainty.clusters import check_resamples, find_clusters
from jaxmig.uncertainty.curves import Point, Ray, Tracer
from jaxmig.uncertainty.local import local_view
from jaxmig.uncertainty.refits import (
    HISTOGRAM_TOLERANCE,
    LIKELIHOOD_TOLERANCE,
    histogram_inverse_hessian,
)
from jaxmig.uncertainty.table import Method, caption, interval_table, readable
from jaxmig.uncertainty.thresholds import LikelihoodRatio, ResampledError, cells_differ
from jaxmig.walk.model import Walk

_RESUMPTIONS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Shown):
    """The result of `profile`.

    Attributes
    ----------
    fit, level
        As given.
    unit, n_units
        What the threshold takes to be independent, such as "cell", and how many there are.
    loss_name
        What `curves` calls loss: "drop in log-likelihood" or "SSE".
    best_loss
        The fit's own.
    better
        A `Walk` that fits better than `fit` does, if one was met; otherwise None.
    """

    fit: Estimate
    level: float
    unit: str
    n_units: int
    loss_name: str
    best_loss: float
    better: Walk | None
    _per_rise: float  # the loss per unit of the objective
    _threshold: LikelihoodRatio | ResampledError
    _chosen: np.ndarray
    _rays: list[Ray]
    _warnings: list[str]

    def _thresholds(self, level: float) -> np.ndarray:
        return np.broadcast_to(self._threshold.at(level), self._chosen.shape)

    def _end(self, ray: Ray, level: float) -> float:
        rise = (self._thresholds(level)[ray.index] - self.best_loss) / self._per_rise
        if rise < 0:
            return np.nan
        if ray.reach <= ray.points[-1].rise <= rise:
            raise InputError(f"the curves end short of this level; call profile(level={level})")
        return ray.end(rise)

    def _name(self, ray: Ray) -> tuple[str, int]:
        return self.fit.model.kind.quantities[ray.index[0]].name, ray.index[1] + 1

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row per point: parameter, state, value, loss, threshold, swapped.

        The interval is where `loss` is under `threshold`. At a `swapped` point the states have
        traded places.
        """
        parts, thresholds = [], self._thresholds(self.level)
        for down, up in zip(self._rays[::2], self._rays[1::2], strict=True):
            points, (name, state) = down.points[::-1] + up.points[1:], self._name(up)
            columns = {
                "value": self.fit.scales.natural(np.array([p.values for p in points]))[
                    :, *up.index
                ],
                "loss": [self.best_loss + p.rise * self._per_rise for p in points],
                "threshold": thresholds[up.index],
                "swapped": [p.swapped for p in points],
            }
            curve = pd.DataFrame({"parameter": name, "state": state} | columns)
            parts.append(curve.sort_values("value", kind="stable"))
        return pd.concat(parts, ignore_index=True)

    @property
    def open(self) -> list[tuple[str, int, str]]:
        """(parameter, state, "lower" or "upper") for each end at which no threshold was met."""
        return [
            (*self._name(ray), "lower" if ray.side < 0 else "upper")
            for ray in self._rays
            if np.isinf(self._end(ray, self.level))
        ]

    @property
    def empty(self) -> bool:
        """Whether the threshold lies under the best SSE, so that no value is accepted."""
        return bool((self._thresholds(self.level) < self.best_loss).any())

    @property
    def warnings(self) -> list[str]:
        """Whatever should lower trust in the intervals."""
        found = list(self._warnings)
        if self.empty:
            found.append(
                f"The threshold, {self._threshold.at(self.level):.4g}, lies under the best SSE, "
                f"{self.best_loss:.4g}: no parameters are accepted. Try more states or other bins."
            )
        if self.open:
            ends = (f"{name} of state {k} ({side})" for name, k, side in self.open)
            found.append(
                f"These intervals are open, and run to the range's end: {', '.join(ends)}."
            )
        traded = [
            "{} of state {}".format(*self._name(ray))
            for ray in self._rays
            if any(p.swapped and p.rise <= ray.threshold and not self.empty for p in ray.points)
        ]
        if traded:
            found.append(
                f"States trade places inside the interval of {', '.join(dict.fromkeys(traded))}, "
                "so the data hardly tell them apart."
            )
        return found

    def intervals(self, level: float | None = None) -> pd.DataFrame:
        """parameter, state, estimate, lower, upper; by default at the level that was profiled.

        An `open` end is that of the parameter's range, such as 0 or inf. If the profile is
        `empty`, both ends are NaN.
        """
        level, fit = self.level if level is None else check_level(level), self.fit
        ends = np.zeros((2, *self._chosen.shape))
        for ray in self._rays:
            ends[int(ray.side > 0), *ray.index] = self._end(ray, level)
        method = Method("profile", self.unit, self.n_units, self.warnings)
        table = interval_table(fit, Box(*ends), level, method)
        return table[self._chosen.ravel()].reset_index(drop=True)

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        table = self.intervals()
        return caption(table), readable(table), self.warnings


def _other_minima(tracer: Tracer, rng: np.random.Generator) -> list[Point]:
    """The SSE has several close minima, and the threshold may take in more than the fit's."""
    space = tracer.problem.space
    starts = fresh_starts(tracer.problem, rng, STARTS_PER_STATE * space.n_states)
    found = tracer.free(starts, np.array([np.diag(space.inverse_information(z)) for z in starts]))
    z = aligned(space, np.array([point.position for point in found]), tracer.origin.position)
    return [
        point._replace(values=values, position=position, swapped=False)
        for point, values, position in zip(found, tracer.scales.values(z), z, strict=True)
    ]


def _better(tracer: Tracer, others: list[Point], margin: float) -> Point | None:
    points = [*others, *(point for ray in tracer.rays for point in ray.points)]
    lowest = min(points, key=lambda point: point.rise)
    if lowest.rise > -margin:
        return None
    return tracer.free(lowest.position[None], tracer.origin.inverse_hessian)[0]


def profile(
    fit: Estimate,
    parameters: str | Iterable[str] | None = None,
    points: int = 40,
    level: float = 0.95,
    seed: int = 0,
    *,
    unit: str | None = None,
    resamples: int = 4000,
    progress: bool = True,
) -> Profile:
    """Hold each quantity at a range of values, refit the rest, and see how much worse the fit is.

    After `fit` the intervals are likelihood-ratio intervals. After `fit_histogram` they follow
    Allen et al. (2020): the SSE must stay under its `level` quantile between the histogram and
    histograms of resampled cells.

    Parameters
    ----------
    fit
        From `fit` or `fit_histogram`.
    parameters
        Columns of ``fit.summary()``; by default all.
    points
        On each curve. A curve has more if it takes more to find its ends.
    level
        The coverage. The curves go a little farther.
    seed, resamples
        For the threshold of a histogram fit.
    unit
        As in `Fit.intervals`. By default a likelihood ratio is used as it is ("step") if the cells
        are alike, and its threshold is raised for the scatter between them if they are not.
    progress
        Whether long work shows a progress bar.

    Examples
    --------
    >>> result = jm.profile(fit, ["weight", "dwell_time"])
    >>> result.intervals(), result.curves
    """
    fit, points = check_estimate(fit), check_count("points", points, 3, 1000)
    level, resamples = check_level(level), check_resamples(resamples)
    rng, problem, n_steps = np.random.default_rng(check_seed(seed)), fit.problem, fit.tracks.n_steps
    wanted = chosen(fit.model.kind, parameters)
    alike = unit == "step" and isinstance(fit, Optimum)
    clusters = find_clusters(fit.tracks, None if alike else unit, fit.model.kind.pooling)
    threshold: LikelihoodRatio | ResampledError
    if isinstance(fit, Optimum):
        view = local_view(fit, clusters)
        alike = alike or (unit is None and not cells_differ(view.errors))
        threshold = LikelihoodRatio(view.errors.if_alike() if alike else view.errors)
        inverse, tolerance = view.inverse_hessian, LIKELIHOOD_TOLERANCE / n_steps
        loss_name, best, per_rise, margin = "drop in log-likelihood", 0.0, float(n_steps), 0.05
        warnings = view.warnings
    else:
        assert isinstance(fit, HistogramOptimum)
        threshold = ResampledError.of(fit, clusters, resamples, rng)
        inverse, tolerance = histogram_inverse_hessian(fit), HISTOGRAM_TOLERANCE
        per_rise = sum((h.density**2).sum() for h in problem.data) / fit.observation.scale**2
        loss_name, best, margin, warnings = "SSE", fit.sse, 1e-3 * fit.sse, []

    rise, wider = (
        np.broadcast_to(threshold.at(share) - best, wanted.shape)
        for share in (level, 1 - (1 - level) / 5)
    )
    rise = np.where(rise > 0, rise, best / 2)  # an empty profile still has curves to show
    reach = np.maximum(np.clip(wider, 1.5 * rise, 3 * rise), best / 4)
    with progress_bar(3, "Profiling", progress, "stage") as bar:
        tracer = Tracer(problem, fit.scales, fit.coordinates, inverse, tolerance, n_steps)
        for row, state in np.argwhere(wanted & varies(fit.model.kind)).tolist():
            tracer.add((row, state), rise[row, state] / per_rise, reach[row, state] / per_rise)
        others = [] if isinstance(fit, Optimum) else _other_minima(tracer, rng)
        tracer.march()
        bar.update()
        for _ in range(_RESUMPTIONS):
            if not tracer.resume(others):
                break
            tracer.march()
        bar.update()
        tracer.fill(points)
        tracer.relax()

    better = None
    if lowest := _better(tracer, others, margin / per_rise):
        better = evaluated(problem.space.walk(lowest.position), fit.evaluation.data).model
        warnings.append(
            f"The profile met a better optimum than the fit, by {-lowest.rise * per_rise:.3g} in "
            f"{loss_name.split()[-1]}; fit again with more chains."
        )
    unit, n_units = ("step", n_steps) if alike else (clusters.unit, clusters.n)
    private = per_rise, threshold, wanted, tracer.rays, warnings
    return Profile(fit, level, unit, n_units, loss_name, best, better, *private)
