"""The layout of a walk's parameter blocks as one vector in a box. Nothing else knows a position."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from jax import Array

from jaxmig.walk.arrays import Numbers, namespace
from jaxmig.walk.model import Kind, Walk
from jaxmig.walk.parameters import Block


class Box(NamedTuple):
    """The bounds of each coordinate."""

    lower: Numbers
    upper: Numbers


@dataclass(frozen=True)
class Space:
    """The walks of one `kind`, with lengths in median steps."""

    kind: Kind

    @cached_property
    def places(self) -> dict[Block, slice]:
        """Where each block's coordinates are."""
        blocks = self.kind.blocks
        ends = accumulate((block.size(self.n_states) for block in blocks), initial=0)
        return {block: slice(*own) for block, own in zip(blocks, pairwise(ends), strict=True)}

    @property
    def n_states(self) -> int:
        return self.kind.n_states

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.places[self.kind.blocks[-1]].stop

    def walk(self, z: Numbers) -> Walk:
        """The walk at the coordinates `z` (size,), a NumPy or JAX array."""
        values = {b.name: b.value(z[place], self.n_states) for b, place in self.places.items()}
        return Walk.of(self.kind, values)

    def coordinates(self, walk: Walk) -> Numbers:
        """The inverse of `walk`."""
        parts = [block.coordinates(walk.parameters[block.name]) for block in self.places]
        return namespace(parts[0]).concatenate(parts)

    def reordered(self, z: np.ndarray, order: np.ndarray) -> np.ndarray:
        """The coordinates (size,) of the same walk with its states in this `order`."""
        return self.coordinates(self.walk(z).reordered(order))

    def by_state(self, z: np.ndarray) -> np.ndarray:
        """Those of `z` (..., size) in which the states' laws differ: (..., parameter, state)."""
        return np.stack([z[..., self.places[p]] for p in self.kind.law.parameters if p.axes], -2)

    def log_volume(self, z: Array) -> Array:
        """The log of the Jacobian determinant of `walk`."""
        terms = [b.log_volume(z[place], self.n_states) for b, place in self.places.items()]
        return sum(terms[1:], terms[0])

    def box(self, floor: float) -> Box:
        """The bounds, with every spread at least `floor` median steps."""
        bounds = np.empty((2, self.size))
        for block, place in self.places.items():
            bounds[:, place] = block.bounds(floor)[:, None]
        return Box(*bounds)

    def random_starts(self, rng: np.random.Generator, lengths: np.ndarray, n: int) -> np.ndarray:
        """Coordinates (n, size) whose states are spread over the positive step `lengths`."""
        # Arcsine quantiles give the tails, where rare states are, more than their share.
        length = np.quantile(lengths, 0.02 + 0.97 * rng.beta(0.7, 0.7, (n, self.n_states)))
        return np.hstack([block.starts(rng, length) for block in self.places])

    def inverse_information(self, z: np.ndarray) -> np.ndarray:
        """A rough diagonal (size,) of the inverse Hessian per step: what is rare is unsure."""
        walk = self.walk(z)
        values, weight = walk.parameters, walk.weight
        parts = [block.information(values[block.name], weight) for block in self.places]
        return 1 / (np.concatenate(parts) + 0.005)
