"""The separate optima that hold posterior mass, so that chains can start in each."""

from typing import NamedTuple

import numpy as np

from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.matching import aligned
from jaxmig.fitting.maximum import SAME_LOG_LIKELIHOOD
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.options import STARTS_PER_STATE
from jaxmig.fitting.restarts import descend, fresh_starts
from jaxmig.fitting.search import repeated
from jaxmig.uncertainty.curvature import curvatures
from jaxmig.uncertainty.sandwich import covariance

# An optimum that trails by this much log-likelihood is 400 times less likely than the best.
_RIVAL = 6.0
_PRIOR_INFORMATION = 0.5


class Mode(NamedTuple):
    optimum: Evaluation
    covariance: np.ndarray
    behind: float  # its log-likelihood less the best


def find_modes(fit: Optimum, rng: np.random.Generator) -> list[Mode]:
    """The modes, best first."""
    problem, data = fit.problem, fit.evaluation.data
    space, n_steps = problem.space, data.n_steps
    starts = fresh_starts(problem, rng, STARTS_PER_STATE * space.n_states - 1, 2 * space.n_states)
    rival = (data.log_likelihood(0) - fit.log_likelihood + _RIVAL) / n_steps
    found = descend(problem, np.vstack([fit.coordinates, starts]), to_beat=rival)
    order = np.argsort(found.value)
    order = order[found.converged[order] | (order == 0)]
    behind = (found.value[order] - found.value[order[0]]) * n_steps
    is_lower = np.diff(behind, prepend=0) > SAME_LOG_LIKELIHOOD
    kept = (is_lower | ~repeated(space, found.position[order])) & (behind < _RIVAL)
    # Priors are given for the fit's states, so each mode must have its states in that order.
    points = aligned(space, found.position[order[kept]], fit.coordinates).clip(*problem.box)
    optima = [Evaluation(space.walk(z).rescaled(data.observation.scale), data) for z in points]
    found_there = curvatures([each.problem for each in optima], list(points))
    modes = []
    for own, (information, scores), gap in zip(optima, found_there, behind[kept], strict=True):
        information = information + _PRIOR_INFORMATION * np.eye(space.size)
        spread = covariance(
            own.coordinates, information, scores.sum(0), problem.box, _PRIOR_INFORMATION
        )
        modes.append(Mode(own, spread, -gap))
    return modes
