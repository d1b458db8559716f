"""The separate optima that hold posterior mass, so that chains can start in each."""

import numpy as np

from jaxmig.inference.intervals.local import curvatures
from jaxmig.inference.intervals.matching import matched, reordered
from jaxmig.inference.intervals.scales import scaled
from jaxmig.inference.mle import (
    SAME_LOG_LIKELIHOOD,
    STARTS_PER_STATE,
    Fit,
    moving_lengths,
    unit_correction,
)
from jaxmig.inference.sandwich import covariance
from jaxmig.inference.search import refine_starts, repeated

# An optimum that trails by this much log-likelihood is 400 times less likely than the best.
_RIVAL = 6.0
_PRIOR_INFORMATION = 0.5


def find_modes(fit: Fit, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coordinates (mode, size), covariances, and log-likelihoods less the best. Best first."""
    problem = fit.problem
    space, lanes = problem.space, problem.data
    starts = space.random_starts(rng, moving_lengths(lanes), STARTS_PER_STATE * space.n_states - 1)
    rival = unit_correction(lanes, fit.observation).sum() - fit.log_likelihood + _RIVAL
    starts = np.vstack([fit.coordinates, starts])
    found = refine_starts(problem, starts, to_beat=rival / lanes.n_steps())
    order = np.argsort(found.value)
    order = order[found.converged[order] | (order == 0)]
    behind = (found.value[order] - found.value[order[0]]) * lanes.n_steps()
    distinct = (np.diff(behind, prepend=0) > SAME_LOG_LIKELIHOOD) | ~repeated(
        space, found.position[order]
    )
    kept = distinct & (behind < _RIVAL)
    z = found.position[order[kept]]
    # Priors are given for the fit's states, so each mode must have its states in that order.
    orders = matched(scaled(space, z), scaled(space, fit.coordinates))
    z = np.array([reordered(space, *pair) for pair in zip(z, orders, strict=True)])
    z = z.clip(*problem.box)
    information, scores = curvatures(fit, z, lanes, fit.tracks.n_tracks)
    information = np.nan_to_num(information) + _PRIOR_INFORMATION * np.eye(space.size)
    spread = covariance(z, information, scores.sum(1), problem.box, _PRIOR_INFORMATION)
    return z, spread, -behind[kept]
