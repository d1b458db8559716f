"""A tracker's out-and-back jumps: one point linked to the wrong cell, between two right ones."""

from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

from jaxmig.tracks.steps import StepArrays, follows

_BACK = 0.7  # a pair of steps returns if it ends within this share of its shorter leg
_LEGS = 2 * 1.25 ** np.arange(14)  # median steps
_EXCESS, _SHARE, _P_VALUE = 2.5, 0.45, 1e-3


class _Pairs(NamedTuple):
    """Each step with the one before it."""

    shorter: np.ndarray  # 0 where there is none before it
    longer: np.ndarray
    returns: np.ndarray

    @classmethod
    def of(cls, steps: StepArrays) -> _Pairs:
        before = np.roll(steps.length, 1) * follows(steps.track, steps.frame)
        shorter, longer = np.minimum(before, steps.length), np.maximum(before, steps.length)
        net = (steps.dx + np.roll(steps.dx, 1)) ** 2 + (steps.dy + np.roll(steps.dy, 1)) ** 2
        return cls(shorter, longer, net < (_BACK * shorter) ** 2)


def jump_length(steps: StepArrays, median: float) -> float:
    """The length above which pairs of steps return too often to be motion; 0 if there is none.

    Too often is about half of the time, and far more often than random turns or the shorter
    steps' own tendency to turn back would explain.
    """
    pairs = _Pairs.of(steps)
    shorter, longer, returns = (part[pairs.shorter > 0] for part in pairs)
    # The law of cosines gives the turns that would end that close.
    cosine = (longer / shorter + (1 - _BACK**2) * shorter / longer) / 2
    chance = np.arccos(np.minimum(cosine, 1)) / np.pi
    level = np.searchsorted(_LEGS * median, shorter)
    all_, seen, by_chance = (
        np.bincount(level, counted, len(_LEGS) + 1) for counted in (None, returns, chance)
    )
    tendency = max(1, seen[0] / max(by_chance[0], 1))
    for i, leg in enumerate(_LEGS, 1):
        found, expected = seen[i:].sum(), tendency * by_chance[i:].sum()
        often = found > max(_SHARE * all_[i:].sum(), _EXCESS * expected)
        if often and pdtrc(found - 1, expected) < _P_VALUE:
            return float(leg * median)
    return 0.0


def out_and_back(steps: StepArrays, jump: float) -> np.ndarray:
    """Which steps are a leg of a pair that returns and is longer than `jump`; none for 0."""
    if not jump:
        return np.zeros(len(steps.length), bool)
    pairs = _Pairs.of(steps)
    back = pairs.returns & (pairs.shorter > jump)
    return back | np.roll(back, -1)
