"""Say which state of one walk is which of another."""

import numpy as np

from jaxmig.fitting.scales import scaled
from jaxmig.fitting.space import Space
from jaxmig.walk.model import Kind
from jaxmig.walk.quantities import SPEED


def distances(kind: Kind, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """From each state of `reference` to each of `values`, both `scaled`: (..., state, state)."""
    telling = [q is SPEED or q.parameter in kind.law.parameters for q in kind.quantities]
    gaps = (values[..., None, :] - reference[..., :, None]) ** 2
    return np.nan_to_num(gaps[..., telling, :, :].sum(-3))


def matched(kind: Kind, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each of `values` (walk, quantity, state), the order of its states that fits best.

    Distances are squared, so a change that all states share, such as speed, does not affect it.
    """
    cost = distances(kind, values, reference)
    order = cost.argmin(-1)
    for i in np.flatnonzero((np.sort(order) != np.arange(kind.n_states)).any(-1)):
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        order[i] = linear_sum_assignment(cost[i])[1]
    return order


def aligned(space: Space, z: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Coordinates `z` (walk, size) with their states in the order of those of `reference`."""
    orders, z = matched(space.kind, scaled(space, z), scaled(space, reference)), z.copy()
    for i in np.flatnonzero((orders != np.arange(space.n_states)).any(1)):
        z[i] = space.reordered(z[i], orders[i])
    return z
