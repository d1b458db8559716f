"""A walk set against data: each track's likelihood and speed, and each step's state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxmig.batch import entry_jit, run_ragged
from jaxmig.fitting.data import Data
from jaxmig.fitting.scales import Scales
from jaxmig.fitting.search import Problem
from jaxmig.plan import track_slots
from jaxmig.walk import likelihood
from jaxmig.walk.integration import CellSpeeds, integrate, with_nodes
from jaxmig.walk.lanes import MISLINKED, Lanes, Packed, unit_correction
from jaxmig.walk.likelihood import Smoothed
from jaxmig.walk.model import Walk

type Kernel[Result] = Callable[[Walk, Lanes, Array | None], Result]

_UNCHANGED = "cells", "smoothed", "visits"
_by_track = entry_jit(likelihood.track_log_likelihood, static_argnums=2)


def _apply[Result](kernel: Kernel[Result], item: tuple[Walk, Lanes, Array | None]) -> Result:
    return kernel(*item)


class Visits(NamedTuple):
    """Each (track, state), without mislinked steps."""

    steps: np.ndarray  # the expected number
    factors: np.ndarray  # the sum over them of the cell's factor


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The `model` has the length unit of the tracks that `data` come from."""

    model: Walk
    data: Data

    @cached_property
    def walk(self) -> Walk:
        """The model in median steps."""
        return self.model.rescaled(1 / self.data.observation.scale)

    @property
    def packed(self) -> Packed:
        return self.data.packed(self.model.law.memory)

    @cached_property
    def cells(self) -> CellSpeeds | None:
        """The cells' speeds, if the model has any."""
        if not self.model.kind.pooling:
            return None
        return integrate(self.walk, self.packed.lanes, self.data.n_tracks)

    @cached_property
    def problem(self) -> Problem:
        """The likelihood of the data under walks near this one."""
        problem = self.data.problem(self.model.kind)
        quadrature = self.cells and self.cells.quadrature
        return problem._replace(data=problem.data._replace(quadrature=quadrature))

    @cached_property
    def coordinates(self) -> np.ndarray:
        """The model's, in `problem`."""
        return np.clip(self.problem.space.coordinates(self.walk), *self.problem.box)

    def scales(self, frame_interval: float) -> Scales:
        units = self.data.observation.scale, frame_interval
        return Scales(self.problem.space, self.problem.box, *units, self.model.step_weighting)

    @cached_property
    def scores(self) -> np.ndarray:
        """The log-likelihood of each track, for lengths in the tracks' unit."""
        if self.cells:
            return self._in_unit(self.cells.log_likelihood)
        return self.scores_near(self.walk)

    def scores_near(self, walk: Walk) -> np.ndarray:
        """`scores` under a `walk` in median steps, so near that the cells' nodes still serve."""
        lanes = self.packed.lanes
        if self.cells:
            return self._in_unit(with_nodes(walk, lanes, self.cells.quadrature))
        with jax.enable_x64():
            return self._in_unit(
                np.asarray(_by_track(walk, lanes, track_slots(self.data.n_tracks)))
            )

    def _in_unit(self, scores: np.ndarray) -> np.ndarray:
        lanes, n = self.packed.lanes, self.data.n_tracks
        return scores[:n] + lanes.by_track(unit_correction(lanes, self.data.observation), n)

    @property
    def factors(self) -> np.ndarray:
        """The posterior mean (track,) of each cell's speed over that of the median cell."""
        return (
            self.cells.mean()[: self.data.n_tracks] if self.cells else np.ones(self.data.n_tracks)
        )

    def drawn_factors(self, rng: np.random.Generator) -> np.ndarray:
        """A draw from the posterior of each cell's factor, filled up like `cells`."""
        if not self.cells:
            return np.ones(track_slots(self.data.n_tracks))
        u, shares = self.cells.log_factors, self.cells.shares
        node = (shares.cumsum(0)[:-1] < rng.random(u.shape[1])).sum(0)
        return np.exp(u[node, np.arange(len(node))])

    @cached_property
    def visits(self) -> Visits:
        if self.model.n_states == 1:  # no need to smooth
            regular = self.packed.by_step(self.packed.lanes.kind) != MISLINKED
            steps = np.bincount(self.data.steps.track, regular, self.data.n_tracks)[:, None]
            return Visits(steps, steps * self.factors[:, None])
        found = self.smoothed
        by_step = (
            part * (1 - found.outlier[:, None]).clip(0) for part in (found.state, found.factor)
        )
        track, n = self.data.steps.track, self.data.n_tracks
        return Visits(*(np.array([np.bincount(track, p, n) for p in a.T]).T for a in by_step))

    def with_step_weighting(self) -> Evaluation:
        """The same, with a model whose speeds are means over steps, as that of `motility` is."""
        if not self.cells:
            return self
        steps, factors = (part.sum(0) for part in self.visits)
        over_cells = np.exp(self.model.cell_sd**2 / 2)
        # One imagined step keeps an empty state at the mean over cells.
        weighting = (factors / over_cells + 1) / (steps + 1)
        found = Evaluation(Walk.of(self.model.kind, self.model.parameters, weighting), self.data)
        vars(found).update({name: vars(self)[name] for name in _UNCHANGED if name in vars(self)})
        return found

    @cached_property
    def smoothed(self) -> Smoothed:
        """With a row for each step."""
        return averaged(likelihood.smoothed, [self])[0]

    def likeliest_path(self) -> np.ndarray:
        """The Viterbi states (step,), with each cell at its likeliest speed."""
        factor = None
        if self.cells:
            likeliest = self.cells.shares.argmax(0)[None]
            factor = np.exp(np.take_along_axis(self.cells.log_factors, likeliest, 0)[0])
        item, size = (self.walk, self.packed.lanes, factor), self.problem.size
        path = run_ragged(_apply, [item], static=(likelihood.viterbi,), item_size=size)[0]
        return self.packed.by_step(path)


def smooth_all(evaluations: Sequence[Evaluation]) -> None:
    """Find `Evaluation.smoothed` for all that lack it, in one batch."""
    if waiting := [each for each in evaluations if "smoothed" not in vars(each)]:
        for each, found in zip(waiting, averaged(likelihood.smoothed, waiting), strict=True):
            vars(each)["smoothed"] = found


def averaged[Result](kernel: Kernel[Result], evaluations: Sequence[Evaluation]) -> list[Result]:
    """The arrays (slot, ..., lane) of a `kernel` as (step, ...), averaged over cell speeds."""
    factors = [
        list(np.exp(each.cells.log_factors)) if each.cells else [None] for each in evaluations
    ]
    items = [
        (each.walk, each.packed.lanes, factor)
        for each, own in zip(evaluations, factors, strict=True)
        for factor in own
    ]
    size = max(each.problem.size for each in evaluations)
    results = iter(run_ragged(_apply, items, static=(kernel,), item_size=size))

    def mean(each: Evaluation) -> Result:
        if not each.cells:
            return jax.tree.map(each.packed.by_step, next(results))
        shares = each.cells.shares[:, each.data.steps.track]

        def over_nodes(*arrays: np.ndarray) -> np.ndarray:
            return np.einsum("ns,ns...->s...", shares, [each.packed.by_step(a) for a in arrays])

        return jax.tree.map(over_nodes, *(next(results) for _ in shares))

    return [mean(each) for each in evaluations]
