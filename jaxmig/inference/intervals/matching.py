"""Say which state of one walk is which of another."""

import numpy as np

from jaxmig.inference.intervals.scales import LAW, SPEED, scaled
from jaxmig.inference.space import Space


def distances(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """From each state of `reference` to each of `values`, both `scaled`: (..., state, state)."""
    gaps = (values[..., None, :] - reference[..., :, None]) ** 2
    return np.nan_to_num(gaps[..., LAW, :, :].sum(-3) + gaps[..., SPEED, :, :])


def matched(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each of `values` (walk, quantity, state), the order of its states that fits best.

    Distances are squared, so a change that all states share, such as speed, does not affect it.
    """
    cost, n = distances(values, reference), values.shape[-1]
    order = cost.argmin(-1)
    for i in np.flatnonzero((np.sort(order) != np.arange(n)).any(-1)):
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        order[i] = linear_sum_assignment(cost[i])[1]
    return order


def matched_values(space: Space, z: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The `scaled` values of coordinates (walk, size), with states as in `reference`."""
    values = scaled(space, z)
    return np.take_along_axis(values, matched(values, reference)[:, None], axis=-1)


def reordered(space: Space, z: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The coordinates (size,) of the same walk with its states in this `order`."""
    return space.coordinates(space.walk(z).reordered(order))
