"""One-step-ahead pseudo-residuals: `residuals` and its result."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxmig.batch import entry_jit
from jaxmig.errors import check_seed
from jaxmig.inference.estimate import Estimate, check_estimate
from jaxmig.inference.selection.subset import describe_subset, subset
from jaxmig.inference.selection.uniformity import check_table
from jaxmig.shown import Shown
from jaxmig.tracks.steps import StepArrays, follows
from jaxmig.walk.lanes import LENGTH_AND_TURN, ZERO, Lanes, pack, to_lanes, to_stream
from jaxmig.walk.likelihood import outlier_cdf, outlier_pdf, predicted
from jaxmig.walk.model import Walk
from jaxmig.walk.observation import Observation

_ARCS = np.linspace(0, math.pi, 1025)  # turn densities are integrated over these
_EDGE = 1e-12  # keeps every residual's normal score finite
_RINGS = 40  # spacings; beyond it, the lengths on a lattice are as good as continuous
_SHORTEST_TURN = 2.5  # spacings; a shorter step's direction is mostly rounding

_MEANINGS = {
    "length": "The lengths do not follow the fit; try more states or another law.",
    "turn": "The turns do not follow the fit; try more states, another law or another heading.",
    "length_memory": "Each length depends on the last in a way that the fit misses; try more "
    "states, with Markov switching.",
    "turn_memory": "Each turn depends on the last, which no walk here allows for: cells circle if "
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


@entry_jit
def _forecast(walk: Walk, lanes: Lanes, limits: Array) -> tuple[Array, Array, Array, Array]:
    """All that needs the law: `predicted`, the CDF at `limits`, log g(±ρ), and w on the arcs."""
    law, p = walk.law, {name: value[None, :, None] for name, value in walk.values.items()}
    length, middle = lanes.length[:, None], ((_ARCS[1:] + _ARCS[:-1]) / 2)[:, None, None]
    logs = [law.distance_log_density(p, sign * length) for sign in (1, -1)[: 1 + law.signed]]
    turns = law.turn_density(p, jnp.asarray(middle), jnp.asarray(np.cos(middle)))
    turns = jnp.broadcast_to(turns, (len(middle), walk.n_states, 1))[:, :, 0]
    return predicted(walk, lanes), law.length_cdf(p, limits[:, None]), jnp.stack(logs, 2), turns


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


def _turn_residuals(
    turn: np.ndarray, joint: np.ndarray, mislinked: np.ndarray, density: np.ndarray, polarity: bool
) -> np.ndarray:
    """The CDF of each `turn`, given the past and the step's length.

    `joint` (step, state, sign before, sign) and `mislinked` (step,) are the densities of that
    length with each explanation of it, and `density` (arc, state) is the law of the turn.
    """
    angle, below = np.abs(turn), mislinked * np.abs(turn) / math.pi
    for state, arcs in enumerate(density.T):
        within = np.append(0, arcs.cumsum()) / arcs.sum()
        ways = np.interp(angle, _ARCS, within), 1 - np.interp(math.pi - angle, _ARCS, within)
        for before, sign in np.ndindex(joint.shape[2:]):
            below += joint[:, state, before, sign] * ways[sign ^ before if polarity else sign]
    return (1 + np.sign(turn) * below / (joint.sum((1, 2, 3)) + mislinked)) / 2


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
    steps, (lanes, slot) = tracks.step_arrays(), pack(tracks, observation)
    kind, length = to_stream(lanes.kind)[slot], to_stream(lanes.length)[slot]
    limits = _length_limits(steps, observation, length)
    limits[:, kind == ZERO] = lanes.resolution
    streams = np.ones((2, slot[-1] + 1))
    streams[:, slot] = limits
    folded = np.concatenate([to_lanes(stream, lanes.kind.shape, 1) for stream in streams])
    with jax.enable_x64():
        walk = fit.model.rescaled(1 / observation.scale)
        ahead, cdf, logs, turn_density = jax.device_get(_forecast(walk, lanes, folded))
    ahead, logs, rate = to_stream(ahead)[slot], to_stream(logs)[slot], observation.outlier_rate

    regular = [(to_stream(part)[slot] * ahead.sum(2)).sum(1) for part in np.split(cdf, 2)]
    low, high = (1 - rate) * np.array(regular) + rate * outlier_cdf(limits)
    low[kind == ZERO] = 0
    of_length = low + rng.random(len(low)) * (high - low)

    # Without the outlier law a jump would underflow, so the likeliest state is factored out.
    offset = 0 if rate else logs.max((1, 2), keepdims=True)
    joint = (1 - rate) * ahead[..., None] * np.exp(logs - offset)[:, :, None]
    mislinked = rate * outlier_pdf(length)
    turn = _turns(steps, observation.spacing, kind == LENGTH_AND_TURN, rng)
    of_turn = _turn_residuals(turn, joint, mislinked, turn_density, walk.heading == "polarity")

    labels = {"track": fit.tracks.ids.take(source[steps.track]), "frame": steps.frame}
    found = pd.DataFrame({"length": of_length, "turn": of_turn}).clip(_EDGE, 1 - _EDGE)
    coarseness = observation.spacing / observation.scale
    checks = check_table(found, follows(steps.track, steps.frame), coarseness)
    return Residuals(pd.DataFrame(labels).join(found), checks, fit.tracks.n_steps)
