"""A walk's quantities on the scales on which they get their intervals.

Arrays end in the axes (quantity, state), in the order of `Kind.quantities`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmig.batch import run_batch
from jaxmig.errors import InputError, check_choice
from jaxmig.fitting.space import Box, Space
from jaxmig.plan import plan
from jaxmig.walk.model import Kind, describe
from jaxmig.walk.quantities import DWELL_TIME, PERSISTENCE, SPEED, WEIGHT, Quantity

_STEP = 1e-6


def row(kind: Kind, quantity: Quantity) -> int:
    """Where a quantity is on its axis."""
    return [each.name for each in kind.quantities].index(quantity.name)


def varies(kind: Kind) -> np.ndarray:
    """Which quantities (quantity, state) the data have a say in."""
    found = np.ones((len(kind.quantities), kind.n_states), bool)
    found[row(kind, WEIGHT)], found[row(kind, DWELL_TIME)] = kind.n_states > 1, kind.switches
    return found


def needs_visits(kind: Kind) -> np.ndarray:
    """Which quantities (quantity, 1) are known only from the steps in their own state."""
    return np.array([[q is not WEIGHT and not q.shared] for q in kind.quantities])


def chosen(kind: Kind, parameters: str | Iterable[str] | None) -> np.ndarray:
    """Which quantities (quantity, state) a user asks for, by one name, several or None for all."""
    names = [each.name for each in kind.quantities]
    if isinstance(parameters, Iterable) and not isinstance(parameters, str):
        asked = list(parameters)
    else:
        asked = names if parameters is None else [str(parameters)]
    for name in asked or [str(parameters)]:
        check_choice("parameters", name, names)
    found = np.isin(names, asked)[:, None].repeat(kind.n_states, 1)
    if not (found & varies(kind)).any():
        raise InputError(f"{', '.join(asked)} cannot vary in this model; choose other parameters")
    return found


def on_scale(space: Space, z: Array) -> Array:
    """A kernel: the quantities at the coordinates `z` (size,), or 0 where they cannot vary."""
    values, rows = describe(space.walk(z)), []
    for quantity, free in zip(space.kind.quantities, varies(space.kind)[:, 0], strict=True):
        if quantity.parameter:
            found = z[space.places[quantity.parameter]]
        else:
            found = quantity.to_scale(values[quantity.name]) if free else jnp.zeros((), z.dtype)
        rows.append(jnp.broadcast_to(found, space.n_states))
    return jnp.stack(rows)


def scaled(space: Space, z: np.ndarray) -> np.ndarray:
    """`on_scale` on the host, for coordinates (..., size)."""
    flat, size = np.asarray(z, float).reshape(-1, space.size), space.kind.motion_size
    at_once = plan().items_per_call(8 * size)
    found = run_batch(on_scale, flat, static=(space,), item_size=size, cpu_chunk=at_once)
    return found.reshape(*z.shape[:-1], *found.shape[1:])


@cache
def _can_reverse(space: Space) -> bool:
    """Whether the law has walks of negative persistence, by the corners of its box."""
    box, places = space.box(0), [space.places[p] for p in space.kind.law.parameters if p.axes]
    corners = np.tile(np.clip(0, *box), (2 ** len(places), 1))
    for corner, sides in zip(corners, product(box, repeat=len(places)), strict=True):
        for place, side in zip(places, sides, strict=True):
            corner[place] = side[place]
    return bool((scaled(space, corners)[:, row(space.kind, PERSISTENCE)] < -1e-6).any())


@dataclass(frozen=True, eq=False)
class Scales:
    """The quantities of the walks near one fit, on their scales and in the units of its tracks."""

    space: Space
    box: Box
    median_step: float
    frame_interval: float
    step_weighting: np.ndarray | float

    def row(self, quantity: Quantity) -> int:
        return row(self.space.kind, quantity)

    @cached_property
    def shift(self) -> np.ndarray:
        """What the fit's `step_weighting` adds to `on_scale`."""
        shift = np.zeros(varies(self.space.kind).shape)
        shift[self.row(SPEED)] = np.log(self.step_weighting)
        return shift

    @cached_property
    def coordinate(self) -> np.ndarray:
        """Which coordinate each quantity is, or −1."""
        every, places = np.arange(self.space.size), self.space.places
        rows = [
            every[places[q.parameter]] if q.parameter else -1 for q in self.space.kind.quantities
        ]
        return np.array([np.broadcast_to(each, self.space.n_states) for each in rows])

    def values(self, z: np.ndarray) -> np.ndarray:
        """The scaled quantities at the coordinates `z` (..., size)."""
        return scaled(self.space, z) + self.shift

    def jacobian(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`values` at `z` (size,), and their derivative (quantity, state, size)."""
        moves = _STEP * np.eye(len(z))
        found = self.values(z + np.vstack([np.zeros(len(z)), moves, -moves]))
        ahead, behind = np.split(found[1:], 2)
        return found[0], np.moveaxis(ahead - behind, 0, -1) / (2 * _STEP)

    @cached_property
    def bounds(self) -> Box:
        """How far each quantity can go in a fit."""
        lower, upper = (
            np.where(self.coordinate >= 0, bound[self.coordinate], far)
            for bound, far in zip(self.box, (-np.inf, np.inf), strict=True)
        )
        lower[self.row(PERSISTENCE)] = -np.inf if _can_reverse(self.space) else 0
        return Box(lower, upper)

    def farthest(self, n_steps: int) -> Box:
        """`bounds`, less the odds at which twenty such data sets would not show an event."""
        counts = np.array([[q.counts_events] for q in self.space.kind.quantities])
        rarest, (lower, upper) = np.log(20 * n_steps), self.bounds
        return Box(np.where(counts, -rarest, lower), np.where(counts, rarest, upper))

    def natural(self, values: np.ndarray) -> np.ndarray:
        """Undo `values`. A parameter past a bound of the fit goes to the end of its range."""
        kind, (lower, upper) = self.space.kind, self.bounds
        found, inside = np.empty(values.shape), values.clip(lower, upper)
        for i, quantity in enumerate(kind.quantities):
            with np.errstate(over="ignore"):
                own = quantity.from_scale(inside[..., i, :])
            if p := quantity.parameter:
                own = np.where(values[..., i, :] < lower[i] - 1e-9, p.least, own.clip(p.least))
            found[..., i, :] = own * quantity.factor(self.median_step, self.frame_interval)
        found[values > upper + 1e-9] = np.inf
        for quantity, fixed in (WEIGHT, 1), (DWELL_TIME, np.inf):
            found[..., self.row(quantity), ~varies(kind)[self.row(quantity)]] = fixed
        return found
