"""A state counts only if every built-in law, with a speed for each cell, needs it.

Each law has its blind spot. One without memory takes a lasting velocity for states, and the law
with memory takes some shapes of the steps for states. A real state is one that all of them see.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.batch import in_threads
from jaxmig.evidence.folds import Folds
from jaxmig.evidence.held_out import held_out_scores, paired
from jaxmig.fitting.data import Data
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.restarts import descend, fresh_starts
from jaxmig.fitting.space import Space
from jaxmig.walk.laws import Autoregressive, Gamma, Gaussian, Law
from jaxmig.walk.model import Kind, Walk

LAWS = Autoregressive(), Gamma(), Gaussian()
CLEAR = 2
"""Standard errors by which one model must beat another to be called better."""
MOST_FRAMES = 30_000
"""Of larger data, the laws are asked about a random part."""

# No law is exact for real cells, so on enough steps any further state gains a little.
_LEAST_GAIN_PER_STEP = 0.015
# A state that does not last may only be mending the shape of the steps, so it must gain more.
_LEAST_GAIN_IF_FLEETING, _LEAST_MEMORY = 0.06, 0.25
_STARTS_PER_STATE = 6
_MEANINGS = {
    "autoregressive": "a velocity that lasts, or localisation noise,",
    "gamma": "unequal cells, or widely spread steps,",
    "gaussian": "unequal cells, or the odd backward step,",
}


class Gain(NamedTuple):
    """What the state number `n_states` adds under one law, in log-likelihood per step."""

    n_states: int
    law: str
    gain: float
    standard_error: float
    lasts: bool
    needed: bool

    @classmethod
    def of(cls, walk: Walk, differences: np.ndarray, steps: np.ndarray) -> Gain:
        """From each independent unit's gain under the `walk` with that state, and its `steps`."""
        kind, lasts = walk.kind, abs(np.linalg.eigvals(walk.transition)).min() > _LEAST_MEMORY
        gain, error = map(float, paired(differences, steps))
        # By having seen the held-out cells, a surplus state gains under 1 for each parameter.
        further = Space(kind).size - Space(replace(kind, n_states=kind.n_states - 1)).size
        floor = _LEAST_GAIN_PER_STEP if lasts else _LEAST_GAIN_IF_FLEETING
        least = max(CLEAR * error, further / steps.sum(), floor)
        return cls(kind.n_states, kind.law.name, gain, error, bool(lasts), bool(gain > least))

    @property
    def objection(self) -> str:
        """Why this law does not need the state, as part of a sentence."""
        fewer = self.n_states - 1
        if not self.lasts and self.gain > max(_LEAST_GAIN_PER_STEP, CLEAR * self.standard_error):
            return (
                f"under the {self.law} law the further state does not last and gains little, so "
                "it may only be mending the shape of the steps"
            )
        return (
            f"the {self.law} law does about as well with {fewer} state{'s' * (fewer > 1)}, so "
            f"{_MEANINGS.get(self.law, 'chance')} can explain the rest"
        )


def gain_table(gains: list[Gain]) -> pd.DataFrame:
    return pd.DataFrame(gains, columns=Gain._fields).set_index(["n_states", "law"])


def quick_optimum(data: Data, kind: Kind, seed: int) -> Evaluation:
    """The best of a few descents from fresh starts, with no annealing."""
    problem, rng = data.problem(kind), np.random.default_rng(seed)
    starts = fresh_starts(problem, rng, _STARTS_PER_STATE * kind.n_states, keep=kind.n_states)
    found = descend(problem, starts, tolerance=1e-3 / data.n_steps)
    walk = problem.space.walk(found.position[np.nan_to_num(found.value, nan=np.inf).argmin()])
    return Evaluation(walk.rescaled(data.observation.scale), data)


class Verdict(NamedTuple):
    """The most states that every law needs on held-out cells."""

    n_states: int
    gains: list[Gain]
    scores: dict[Kind, tuple[float, np.ndarray]]  # each fit's log-likelihood and held-out scores


def ask_every_law(
    data: Data, like: Kind, folds: Folds, most: int, seed: int, laws: Sequence[Law] = LAWS
) -> Verdict:
    """Add states, up to `most`, until a law does not need one. The walks switch as `like` does."""
    # Stretches of a cell or two cannot show how cells differ.
    like = replace(like, pooling=folds.clusters.unit != "stretch")
    scores: dict[Kind, tuple[float, np.ndarray]] = {}
    gains, walks = [], {}

    def score(kind: Kind) -> tuple[float, np.ndarray]:
        best = quick_optimum(data, kind, seed)
        walks[kind] = best.model
        return float(best.scores.sum()), held_out_scores(best, folds, seed)

    for n in range(2, most + 1):
        kinds = [replace(like, law=law, n_states=k) for k in (n, n - 1) for law in laws]
        waiting = [kind for kind in kinds if kind not in scores]
        scores |= dict(zip(waiting, in_threads(score, waiting), strict=True))
        for kind in kinds[: len(laws)]:
            gained = scores[kind][1] - scores[replace(kind, n_states=n - 1)][1]
            gains.append(Gain.of(walks[kind], gained, folds.steps))
        if not all(gain.needed for gain in gains):
            return Verdict(n - 1, gains, scores)
    return Verdict(most, gains, scores)
