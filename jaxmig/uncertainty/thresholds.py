"""How far the objective may rise inside a profile's interval, for each estimator."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, stdtrit

from jaxmig.fitting.histogram import HistogramOptimum
from jaxmig.uncertainty.clusters import Clusters
from jaxmig.uncertainty.refits import resampled_densities
from jaxmig.uncertainty.sandwich import Errors

_ALIKE = 0.01  # the size of the test that cells are alike


def _excess(errors: Errors) -> np.ndarray:
    """How many times its standard error between cells is the model's, for each quantity."""
    return errors.between / np.where(errors.model > 0, errors.model, np.inf)


def cells_differ(errors: Errors) -> bool:
    """Whether cells scatter more than the model allows, in any quantity."""
    p_values = chdtrc(errors.dof, errors.dof * _excess(errors) ** 2)
    return bool(p_values.min() * p_values.size < _ALIKE)


class LikelihoodRatio(NamedTuple):
    """Half a χ² quantile, raised by as much as the cells' scatter exceeds the model's."""

    errors: Errors

    def at(self, level: float) -> np.ndarray:
        """The drop in log-likelihood (quantity, state)."""
        tail, errors = (1 + level) / 2, self.errors
        return np.maximum(ndtri(tail), stdtrit(errors.dof, tail) * _excess(errors)) ** 2 / 2


class ResampledError(NamedTuple):
    """A quantile of the SSE between the histogram and those of resampled cells."""

    sse: np.ndarray  # (resample,)

    @classmethod
    def of(
        cls, fit: HistogramOptimum, clusters: Clusters, resamples: int, rng: np.random.Generator
    ) -> ResampledError:
        densities = resampled_densities(fit, clusters, clusters.resampled(resamples, rng))
        pairs = zip(fit.problem.data, densities, strict=True)
        errors = np.hstack([resampled - h.density for h, resampled in pairs])
        return cls((errors**2).sum(1) / fit.observation.scale**2)

    def at(self, level: float) -> np.ndarray:
        """The SSE, in the unit of ``fit.sse``."""
        return np.quantile(self.sse, level)
