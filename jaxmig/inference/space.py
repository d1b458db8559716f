"""The walks that a fit chooses among, as a box of coordinates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxmig.walk.laws import StepLaw
from jaxmig.walk.model import Walk
from jaxmig.walk.parameters import namespace

# Log-odds of a switch against a stay, or of a state against the first.
_LOG_ODDS = 16.0


class Box(NamedTuple):
    """The bounds of each coordinate."""

    lower: Any
    upper: Any


@dataclass(frozen=True)
class Space:
    """A kind of walk. It is hashable, so kernels are compiled for it.

    The coordinates are those of the law's first parameter in each state, then of its second, and
    so on. Log-odds follow: under Markov switching, of each switch against staying, row by row;
    otherwise of each state's weight against the first's. Lengths are in median steps.
    """

    law: StepLaw
    n_states: int
    switching: str
    heading: str

    @classmethod
    def of(cls, walk: Walk) -> Space:
        return cls(walk.law, walk.n_states, walk.switching, walk.heading)

    @property
    def n_law(self) -> int:
        """The number of coordinates that belong to the step law."""
        return len(self.law.parameters) * self.n_states

    @property
    def size(self) -> int:
        """The number of coordinates."""
        rows = self.n_states if self.switching == "markov" else 1
        return self.n_law + rows * (self.n_states - 1)

    def walk(self, z: Any) -> Walk:
        """The walk at the coordinates `z` (size,), a NumPy or JAX array."""
        xp, n = namespace(z), self.n_states
        values = {
            p.name: p.from_coordinate(z[i * n : (i + 1) * n])
            for i, p in enumerate(self.law.parameters)
        }
        odds = xp.concatenate([xp.ones(1, z.dtype), xp.exp(z[self.n_law :])])
        if self.switching == "markov":
            position = np.zeros((n, n), int)
            position[~np.eye(n, dtype=bool)] = np.arange(1, n * (n - 1) + 1)
            odds = odds[position]
        chain = odds / odds.sum(-1, keepdims=True)
        return Walk.unchecked(self.law, self.switching, self.heading, values, chain)

    def coordinates(self, walk: Walk) -> Any:
        """The inverse of `walk`."""
        xp = namespace(walk.weight)
        parts = [p.to_coordinate(walk.values[p.name]) for p in self.law.parameters]
        if self.switching == "markov":
            odds = walk.transition / xp.diag(walk.transition)[:, None]
            odds = odds[~np.eye(self.n_states, dtype=bool)]
        else:
            odds = walk.weight[1:] / walk.weight[0]
        return xp.concatenate([*parts, xp.log(odds)])

    def box(self, floor: float) -> Box:
        """The bounds, with every spread at least `floor` median steps."""
        bounds = [
            p.to_coordinate(np.array([max(p.lower, floor if p.is_spread else 0), p.upper]))
            for p in self.law.parameters
        ]
        log_odds = np.tile([-_LOG_ODDS, _LOG_ODDS], (self.size - self.n_law, 1))
        return Box(*np.concatenate([np.repeat(bounds, self.n_states, axis=0), log_odds]).T)

    def random_starts(self, rng: np.random.Generator, lengths: np.ndarray, n: int) -> np.ndarray:
        """Coordinates (n, size) whose states are spread over the positive step `lengths`."""
        shape = n, self.n_states
        # Arcsine quantiles give the tails, where rare states are, more than their share.
        length = np.quantile(lengths, 0.02 + 0.97 * rng.beta(0.7, 0.7, shape))
        parts = []
        for p in self.law.parameters:
            value = np.exp(rng.uniform(np.log(p.typical[0]), np.log(p.typical[1]), shape))
            parts.append(p.to_coordinate(value * length if p.is_length else value))
        centre = rng.uniform(-4.5, -0.5, (n, 1)) if self.switching == "markov" else 0
        return np.hstack([*parts, rng.normal(centre, 0.5, (n, self.size - self.n_law))])

    def inverse_information(self, z: Any) -> Any:
        """A rough diagonal (size,) of the inverse curvature per step: what is rare is unsure."""
        xp, walk = namespace(z), self.walk(z)
        if self.switching == "markov":
            flow = walk.weight[:, None] * walk.transition * (1 - walk.transition)
            flow = flow[~np.eye(self.n_states, dtype=bool)]
        else:
            flow = (walk.weight * (1 - walk.weight))[1:]
        share = xp.concatenate([xp.tile(2 * walk.weight, len(self.law.parameters)), flow / 2])
        return 1 / (share + 0.005)
