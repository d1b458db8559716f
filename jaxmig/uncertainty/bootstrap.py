"""`bootstrap`: refit to cells drawn with replacement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from jaxmig.errors import check_level, check_seed
from jaxmig.fitting.estimate import EMPTY_STEPS, Estimate, check_estimate
from jaxmig.fitting.histogram import HistogramOptimum
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.scales import needs_visits
from jaxmig.fitting.space import Box
from jaxmig.shown import Shown
from jaxmig.uncertainty.clusters import check_resamples, find_clusters
from jaxmig.uncertainty.local import local_view
from jaxmig.uncertainty.refits import reweighted_histogram, reweighted_likelihood
from jaxmig.uncertainty.sandwich import Errors, degrees_of_freedom, held_steps, leverages
from jaxmig.uncertainty.table import Method, caption, interval_table, readable


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Shown):
    """The result of `bootstrap`.

    Attributes
    ----------
    fit
        The fit that was resampled.
    unit, n_units
        What was drawn, such as "cell", and how many of them there are.
    warnings
        Whatever should lower trust in the intervals.
    """

    fit: Estimate
    unit: str
    n_units: int
    warnings: list[str]
    _values: np.ndarray  # (resample, quantity, state), scaled; NaN in an empty state
    _errors: Errors

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row per `resample` and `state`, with the columns of ``fit.summary()``.

        A state that is empty in a resample has only a weight there.
        """
        n, n_quantities, n_states = self._values.shape
        rows = self.fit.scales.natural(self._values).swapaxes(1, 2).reshape(-1, n_quantities)
        labels = range(1, n + 1), range(1, n_states + 1)
        index = pd.MultiIndex.from_product(labels, names=["resample", "state"])
        return pd.DataFrame(
            rows, index, [q.name for q in self.fit.model.kind.quantities]
        ).reset_index()

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals, widened for few cells: parameter, state, estimate, lower, upper."""
        level, fit = check_level(level), self.fit
        tail, value, dof = (1 + level) / 2, self._errors.value, self._errors.dof
        known = np.where(np.isnan(self._values).all(0), value, self._values)
        ends = np.nanquantile(known, [1 - tail, tail], axis=0)
        # Resamples of n cells scatter too little, by √(1 − 1/n), and their scatter is uncertain.
        widening = np.sqrt(1 + 1 / dof) * stdtrit(dof, tail) / ndtri(tail)
        lower, upper = value + (ends - value) * widening
        bounds = fit.scales.farthest(fit.tracks.n_steps)
        least, most = self._errors.limits(level)
        lower = np.where(lower < bounds.lower + 1e-6, -np.inf, np.minimum(lower, least))
        upper = np.where(upper > bounds.upper - 1e-6, np.inf, np.maximum(upper, most))
        method = Method("bootstrap", self.unit, self.n_units, self.warnings)
        return interval_table(fit, Box(lower, upper), level, method)

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        table = self.intervals()
        return f"{len(self._values):,} resamples: {caption(table)}", readable(table), self.warnings


def bootstrap(
    fit: Estimate,
    resamples: int = 1000,
    seed: int = 0,
    *,
    unit: str | None = None,
    progress: bool = True,
) -> Bootstrap:
    """Draw whole cells with replacement, and refit to each draw.

    Every refit starts from `fit`, and its states are matched to the fit's.

    Parameters
    ----------
    fit
        From `fit` or `fit_histogram`.
    resamples
        The number of refits.
    seed
        The same seed gives the same answer.
    unit
        What to draw, as in `Fit.intervals`. By default the cell.
    progress
        Whether long work shows a progress bar.

    Examples
    --------
    >>> jm.bootstrap(fit).intervals(level=0.95)
    """
    fit, resamples = check_estimate(fit), check_resamples(resamples)
    kind, n_steps = fit.model.kind, fit.tracks.n_steps
    clusters = find_clusters(fit.tracks, unit, kind.pooling)
    counts = clusters.resampled(resamples, np.random.default_rng(check_seed(seed)))
    if isinstance(fit, Optimum):
        view = local_view(fit, clusters)
        found = reweighted_likelihood(fit, view, counts, progress)
        errors, warnings = view.errors.if_alike(), view.warnings
    else:
        assert isinstance(fit, HistogramOptimum)
        found, warnings = reweighted_histogram(fit, clusters, counts, progress), []
        value = fit.scales.values(fit.coordinates)
        unknown = needs_visits(kind) & (held_steps(kind, value, n_steps) < EMPTY_STEPS)
        dof = degrees_of_freedom(leverages(kind, clusters.steps))
        errors = Errors(kind, n_steps, value, np.where(unknown, np.inf, 0), 0 * value, dof)
    empty = held_steps(kind, found.values, n_steps) < EMPTY_STEPS
    values = np.where(needs_visits(kind) & empty[:, None], np.nan, found.values)
    warnings += [
        f"State {k} is empty in {share:.0%} of the resamples, which count only toward its weight."
        for k, share in enumerate(empty.mean(0), 1)
        if share >= 0.025
    ]
    if (stuck := 1 - found.converged.mean()) >= 0.025:
        warnings.append(f"{stuck:.0%} of the refits did not converge; try fewer states.")
    return Bootstrap(fit, clusters.unit, clusters.n, warnings, values, errors)
