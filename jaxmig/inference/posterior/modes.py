"""The separate optima that hold posterior mass, so that chains can start in each."""

import jax
import numpy as np

from jaxmig.batch import run_batch
from jaxmig.inference.curvature import Curvature, curvature
from jaxmig.inference.intervals.matching import matched, reordered
from jaxmig.inference.intervals.scales import scaled
from jaxmig.inference.mle import Fit, moving_lengths, unit_correction
from jaxmig.inference.sandwich import covariance
from jaxmig.inference.search import refine_starts, repeated
from jaxmig.inference.space import Space
from jaxmig.walk.lanes import Lanes

# An optimum that trails by this much log-likelihood is 400 times less likely than the best.
_RIVAL = 6.0
_SAME = 0.05
_PRIOR_INFORMATION = 0.5


def _curvature(space: Space, z: jax.Array, lanes: Lanes) -> Curvature:
    return curvature(space, z, lanes._replace(track=0 * lanes.track), 1)


def find_modes(fit: Fit, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coordinates (mode, size), covariances, and log-likelihoods less the best. Best first."""
    problem = fit.problem
    space, lanes = problem.space, problem.data
    starts = space.random_starts(rng, moving_lengths(lanes), 16 * space.n_states - 1)
    rival = unit_correction(lanes, fit.observation).sum() - fit.log_likelihood + _RIVAL
    starts = np.vstack([fit.coordinates, starts])
    found = refine_starts(problem, starts, to_beat=rival / lanes.n_steps())
    order = np.argsort(found.value)
    order = order[found.converged[order] | (order == 0)]
    behind = (found.value[order] - found.value[order[0]]) * lanes.n_steps()
    distinct = (np.diff(behind, prepend=0) > _SAME) | ~repeated(space, found.position[order])
    kept = distinct & (behind < _RIVAL)
    z = found.position[order[kept]]
    # Priors are given for the fit's states, so each mode must have its states in that order.
    orders = matched(scaled(space, z), scaled(space, fit.coordinates))
    z = np.array([reordered(space, *pair) for pair in zip(z, orders, strict=True)])
    z = z.clip(*problem.box)
    information, scores = run_batch(_curvature, z, lanes, static=(space,), item_size=problem.size)
    information = np.nan_to_num(information) + _PRIOR_INFORMATION * np.eye(space.size)
    spread = covariance(z, information, scores[:, 0], problem.box, _PRIOR_INFORMATION)
    return z, spread, -behind[kept]
