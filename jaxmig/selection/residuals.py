"""One-step-ahead pseudo-residuals: `residuals` and its result."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxmig.batch import entry_jit
from jaxmig.errors import check_seed
from jaxmig.fitting.data import Data
from jaxmig.fitting.estimate import Estimate, check_estimate
from jaxmig.fitting.subset import describe_subset, subset
from jaxmig.plan import track_slots
from jaxmig.selection.uniformity import check_table
from jaxmig.shown import Shown
from jaxmig.tracks.steps import StepArrays, follows
from jaxmig.walk.arrays import Numbers
from jaxmig.walk.lanes import LENGTH_AND_TURN, MISLINKED, ZERO, Lanes
from jaxmig.walk.likelihood import law_view, outlier_cdf, outlier_pdf, predicted
from jaxmig.walk.model import Walk
from jaxmig.walk.observation import Observation

_EDGE = 1e-12  # keeps every residual's normal score finite
_RINGS = 40  # spacings; beyond it, the lengths on a lattice are as good as continuous
_SHORTEST_TURN = 2.5  # spacings; a shorter step's direction is mostly rounding

_MEANINGS = {
    "length": "The lengths do not follow the fit; try more states or another law.",
    "turn": "The turns do not follow the fit; try more states, another law or another heading.",
    "length_memory": "Each length depends on the last in a way that the fit misses; try "
    'law="autoregressive", or more states with Markov switching.',
    "turn_memory": "Each turn depends on the last, which the fit misses: cells circle if "
    "the statistic is positive, and zigzag, as from localisation noise, if it is negative.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(Shown):
    """The result of `residuals`.

    Attributes
    ----------
    table
        A row per step: track, frame, and the residuals of its `length` and `turn` (NaN without
        one). Under the true model they are independent and uniform from 0 to 1.
    checks
        A row each for `length` and `turn` (Kuiper's distance from uniform) and for
        `length_memory` and `turn_memory` (the correlation of successive residuals): `n`,
        `statistic`, `tolerance`, `p_value`, and whether it is a `misfit`: both significant and
        beyond the tolerance.
    """

    table: pd.DataFrame
    checks: pd.DataFrame
    _steps_in_all: int

    @property
    def misfit(self) -> bool:
        """Whether any check fails."""
        return bool(self.checks["misfit"].any())

    @property
    def warnings(self) -> list[str]:
        """Each failed check in words, with what to try."""
        return [_MEANINGS[name] for name in self.checks.index[self.checks["misfit"]]]

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        steps = describe_subset(len(self.table), self._steps_in_all)
        head = f"Pseudo-residuals of {steps}: {'' if self.misfit else 'no '}misfit found"
        return head, self.checks, self.warnings


class _Forecast(NamedTuple):
    """All that needs the law."""

    ahead: Numbers  # (slot, state, sign before, lane), given the earlier steps
    low: Numbers  # (slot, state, lane), the CDF of the length at the two limits
    high: Numbers
    log_density: Numbers  # as in `TurnForecast`
    below: Numbers


@entry_jit
def _forecast(
    walk: Walk, lanes: Lanes, factor: Array | None, limits: Array, turn: Array
) -> _Forecast:
    law, (p, steps) = walk.law, law_view(walk, lanes, factor)
    own = jnp.ones_like(turn) if factor is None else factor[lanes.track]
    low, high = jax.lax.map(lambda limit: law.within(p, steps, (limit / own)[:, None]), limits)
    log_density, below = law.turn_forecast(p, steps, turn[:, None], walk.kind.polarity)
    log_density -= jnp.log(own)[:, None, None]
    return _Forecast(predicted(walk, lanes, factor), low, high, log_density, below)


def _length_limits(steps: StepArrays, observation: Observation, length: np.ndarray) -> np.ndarray:
    """The range (2, step) of true lengths that each step stands for, in median steps.

    The sites of a lattice at one distance stand for a ring of their own area, less what rounding
    adds, as in `pack`.
    """
    limits = np.stack([length, length]) * observation.scale
    if spacing := observation.spacing:
        axis = np.arange(-_RINGS, _RINGS + 1) ** 2
        within = np.bincount((axis[:, None] + axis[None]).ravel()).cumsum()
        squares = np.rint(np.minimum(steps.length / spacing, _RINGS) ** 2)
        on = (squares < _RINGS**2) & (squares > 0)
        ring = squares[on].astype(int)
        area = within[np.stack([ring - 1, ring])] / math.pi
        limits[:, on] = spacing * np.sqrt(np.maximum(area - 1 / 3, 0))
    return np.maximum(limits, observation.resolution) / observation.scale


def _turns(
    steps: StepArrays, spacing: float, turned: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The turns to check, else NaN. On a lattice each step is spread over the width of a site."""
    turn = np.where(turned, steps.turn, np.nan)
    if not spacing:
        return turn
    long = steps.length > _SHORTEST_TURN * spacing
    shift = rng.uniform(-0.5, 0.5, len(turn)) * spacing / np.maximum(steps.length, spacing)
    turn = (turn + shift + math.pi) % (2 * math.pi) - math.pi
    return np.where(long & np.roll(long, 1), turn, np.nan)


def residuals(fit: Estimate, *, max_frames: int | None = 20_000, seed: int = 0) -> Residuals:
    """Check a fit by where each step falls in the distribution that it predicts for that step.

    A length is predicted from the track's earlier steps, and a turn from those and the length. A
    step that counts as zero or lies on a pixel lattice stands for a range, and its residual is
    drawn at random within that range.

    Parameters
    ----------
    fit
        From `fit` or `fit_histogram`.
    max_frames
        Of larger data, random tracks that span this many frames together are checked. A track
        that spans over a tenth of it is first cut into stretches. None checks all.
    seed
        The same seed gives the same residuals.

    Examples
    --------
    >>> checked = jm.residuals(fit)
    >>> checked.misfit, checked.table["length"].hist()
    """
    observation, rng = check_estimate(fit).observation, np.random.default_rng(check_seed(seed))
    tracks, source = subset(fit.tracks, max_frames, rng)
    steps, walk, rate = tracks.step_arrays(), fit.evaluation.walk, observation.outlier_rate
    packed = Data.of(tracks, observation).packed(walk.law.memory)
    kind, length = packed.by_step(packed.lanes.kind), packed.by_step(packed.lanes.length)
    limits = _length_limits(steps, observation, length)
    limits[:, kind == ZERO] = packed.lanes.resolution
    place = rng.random(len(kind))
    turn = _turns(steps, observation.spacing, kind == LENGTH_AND_TURN, rng)
    # A draw from the posterior of a cell's speed serves as well as its true speed would.
    factor = None
    if walk.kind.pooling:
        factor = np.resize(fit.evaluation.drawn_factors(rng)[source], track_slots(len(source)))
    asked = np.array([packed.by_slot(each, 1) for each in limits])
    with jax.enable_x64():
        found = _forecast(walk, packed.lanes, factor, asked, packed.by_slot(np.nan_to_num(turn), 0))
    ahead, *cdfs, logs, below = map(packed.by_step, found)

    low, high = (1 - rate) * (cdfs * ahead.sum(2)).sum(2) + rate * outlier_cdf(limits)
    low[kind == ZERO] = 0
    of_length = np.where(kind == MISLINKED, np.nan, low + place * (high - low))

    # Without the outlier law a jump would underflow, so the likeliest state is factored out.
    offset = 0 if rate else logs.max((1, 2), keepdims=True)
    joint = (1 - rate) * ahead[..., None] * np.exp(logs - offset)[:, :, None]
    mislinked = rate * outlier_pdf(length)
    of_turn = (joint * below).sum((1, 2, 3)) + mislinked * (1 + turn / math.pi) / 2
    of_turn /= joint.sum((1, 2, 3)) + mislinked

    labels = {"track": fit.tracks.ids.take(source[steps.track]), "frame": steps.frame}
    table = pd.DataFrame({"length": of_length, "turn": of_turn}).clip(_EDGE, 1 - _EDGE)
    coarseness = observation.spacing / observation.scale
    checks = check_table(table, follows(steps.track, steps.frame), coarseness)
    return Residuals(pd.DataFrame(labels).join(table), checks, fit.tracks.n_steps)
