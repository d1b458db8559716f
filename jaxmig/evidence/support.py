"""A quick check of whether the data need a fit's last state. `select_states` is the full one."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jaxmig.batch import in_threads
from jaxmig.evidence.folds import units_to_hold_out
from jaxmig.evidence.guard import LAWS, MOST_FRAMES, Gain, gain_table, quick_optimum
from jaxmig.fitting.data import Data
from jaxmig.fitting.maximum import check_enough
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.space import Space
from jaxmig.fitting.subset import some_tracks
from jaxmig.walk.model import Kind, Walk

# What each parameter of a surplus state gains by chance, and would lose again on other cells.
_OPTIMISM = 1.5


@dataclass(frozen=True, repr=False)
class Support:
    """Whether a fit's states are findings. It is true if they are, and prints as a sentence.

    Attributes
    ----------
    n_states
        Those of the fit.
    """

    n_states: int
    _gains: list[Gain]
    _few_cells: bool = False

    @property
    def gains(self) -> pd.DataFrame:
        """For each law that was asked: the last state's `gain` per step, and whether `needed`."""
        return gain_table(self._gains)

    def __bool__(self) -> bool:
        return all(gain.needed for gain in self._gains)

    def __repr__(self) -> str:
        n = self.n_states
        if n == 1:
            return ""
        if self and self._few_cells:
            return f"These few cells show {n} states, but cannot tell them from unequal cells."
        if self:
            return f"The data support {n} states: memory and unequal cells cannot explain them."
        objection = next(gain for gain in self._gains if not gain.needed).objection
        return (
            f"The data do not support {n} states: {objection}. Do not report these states as "
            "findings; select_states (jaxmig select) is the full check."
        )


def check_support(fit: Optimum) -> Support:
    """Compare the fit's number of states with one fewer, on the cells that were fitted."""
    own, n, chosen = fit.model.kind, fit.model.n_states, fit.options.chosen
    if n == 1:
        return Support(n, [])
    tracks = some_tracks(fit.tracks, MOST_FRAMES, fit.seed)
    whole = tracks is fit.tracks
    data = fit.evaluation.data if whole else Data.of(tracks, fit.observation)
    check_enough(data, fit.options)
    units = units_to_hold_out(tracks, own.lasts_for_life).clusters
    can_pool = units.unit != "stretch"

    def scores(kind: Kind) -> tuple[Walk, np.ndarray]:
        found = fit.evaluation if whole and kind == own else quick_optimum(data, kind, fit.seed)
        nested, of_track = units.nested(found)
        size = _OPTIMISM * Space(kind).size * units.steps / units.steps.sum()
        return found.model, np.bincount(of_track, nested.scores, units.n) - size

    # What "auto" has just rejected need not be tried again.
    laws = dict.fromkeys([LAWS[0], own.law, *(() if "law" in chosen else LAWS)])
    pooling = own.pooling or (can_pool and "pooling" not in chosen)
    gains = []
    for law in laws:
        kind = replace(own, law=law, pooling=pooling)
        (walk, more), (_, fewer) = in_threads(
            scores, [kind, replace(kind, n_states=n - 1, pooling=can_pool)]
        )
        gains.append(Gain.of(walk, more - fewer, units.steps))
        if not gains[-1].needed:
            break
    return Support(n, gains, units.unit == "stretch" or not units.enough)
