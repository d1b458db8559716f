"""Steps as the likelihood takes them, and the problem of fitting a kind of walk to them."""

import math
from dataclasses import dataclass, field

import numpy as np
from jax import Array

from jaxmig.fitting.options import Options
from jaxmig.fitting.search import Problem
from jaxmig.fitting.space import Space
from jaxmig.plan import plan
from jaxmig.tracks import Tracks
from jaxmig.tracks.steps import StepArrays
from jaxmig.walk import cells, likelihood
from jaxmig.walk.lanes import LENGTH_AND_TURN, LENGTH_ONLY, Lanes, Packed, pack, unit_correction
from jaxmig.walk.model import Kind
from jaxmig.walk.observation import Observation, check_steps, observe_steps

_NODES = 5  # what the cell effect multiplies a gradient's memory by


def mean_loss(space: Space, z: Array, lanes: Lanes) -> Array:
    """The negative log-likelihood per step, with lengths in median steps."""
    return -cells.total_log_likelihood(space.walk(z), lanes) / lanes.n_steps()


def excerpt_loss(space: Space, z: Array, lanes: Lanes) -> Array:
    """`mean_loss` of lanes from `Lanes.excerpt`."""
    return -likelihood.total_log_likelihood(space.walk(z), lanes, linked=False) / lanes.n_steps()


def working_size(kind: Kind, n_slots: int) -> int:
    """The `item_size` of a gradient of the likelihood."""
    return n_slots * kind.n_states * max(kind.n_states, 2) * (_NODES if kind.pooling else 1)


@dataclass(frozen=True, eq=False)
class Data:
    """The steps of `n_tracks` tracks, and how they were observed."""

    steps: StepArrays
    n_tracks: int
    observation: Observation
    _packed: dict[int, Packed] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, tracks: Tracks, observation: Observation) -> Data:
        return cls(tracks.step_arrays(), tracks.n_tracks, observation)

    @classmethod
    def observed(cls, steps: StepArrays, n_tracks: int, options: Options) -> Data:
        """With the observation that the `steps` themselves suggest."""
        seen = observe_steps(
            steps, options.resolution, options.outlier_rate, bool(options.mislinks)
        )
        return cls(steps, n_tracks, seen)

    @classmethod
    def to_fit(cls, tracks: Tracks, options: Options) -> Data:
        return cls.observed(check_steps(tracks).step_arrays(), tracks.n_tracks, options)

    @property
    def n_steps(self) -> int:
        return len(self.steps.length)

    def packed(self, memory: int = 0) -> Packed:
        if memory not in self._packed:
            self._packed[memory] = pack(self.steps, self.observation, memory)
        return self._packed[memory]

    @property
    def n_turns(self) -> int:
        """The steps with both a length and a turn."""
        return int((self.packed().lanes.kind == LENGTH_AND_TURN).sum())

    def cut(self, piece: np.ndarray) -> Data:
        """The same steps, with each of the consecutive pieces (step,) as a track of its own."""
        return Data(self.steps._replace(track=piece), int(piece[-1]) + 1, self.observation)

    def problem(self, kind: Kind) -> Problem:
        """That of maximising the likelihood. With pooling, its lanes still need a quadrature."""
        space, lanes, seen = Space(kind), self.packed(kind.law.memory).lanes, self.observation
        box, size = space.box(seen.floor / seen.scale), working_size(kind, lanes.kind.size)
        lengths = lanes.length[lanes.kind >= LENGTH_ONLY]
        return Problem(mean_loss, space, lanes, box, size, lengths, self.n_tracks)

    def log_likelihood(self, loss: float) -> float:
        """The total in the tracks' unit, given a `mean_loss`."""
        correction = unit_correction(self.packed().lanes, self.observation).sum()
        return float(correction - loss * self.n_steps)


def on_excerpt(
    problem: Problem, shape: tuple[int, int], rng: np.random.Generator, dtype: type
) -> Problem:
    """A likelihood problem without pooling, on random stretches of its data."""
    lanes = problem.data.excerpt(shape, rng, dtype)
    size = working_size(problem.space.kind, lanes.kind.size)
    return problem._replace(objective=excerpt_loss, data=lanes, size=size)


def abridged(problem: Problem, rng: np.random.Generator) -> Problem | None:
    """`on_excerpt`, if the data are large enough to gain by that."""
    shape = plan().refining_excerpt
    is_large = problem.data.kind.size > 3 * math.prod(shape)
    return on_excerpt(problem, shape, rng, np.float64) if is_large else None
