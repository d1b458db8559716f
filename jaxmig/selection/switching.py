"""Do cells switch, or are there kinds of cells?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_seed
from jaxmig.estimators.mle import Fit
from jaxmig.evidence.folds import deal
from jaxmig.evidence.guard import CLEAR, MOST_FRAMES, ask_every_law, gain_table
from jaxmig.evidence.held_out import TIE, paired
from jaxmig.fitting.data import Data
from jaxmig.fitting.estimate import Estimate, check_estimate
from jaxmig.fitting.evaluation import averaged
from jaxmig.fitting.optimum import check_fit
from jaxmig.fitting.subset import some_tracks
from jaxmig.selection.models import ModelComparison, compare_models
from jaxmig.shown import Shown
from jaxmig.walk.likelihood import expected_switches

_VERDICTS = {
    "switch": "Cells switch: that predicts held-out cells clearly better than a state for each.",
    "kinds": "There are kinds of cells: letting them switch predicts held-out cells no better.",
    "alike": "One state will do: with a speed for each cell, some law needs no second one.",
    "unclear": "Switching predicts held-out cells better, but by under two standard errors.",
}


def occupancy(fit: Estimate) -> pd.DataFrame:
    """The share of time that each cell spends in each state, and how often it switches.

    Returns
    -------
    DataFrame
        A row for each track that has a step: `steps`, the `state` that it is mostly in,
        `occupancy_1` to `occupancy_K`, and `switches`. All are expectations given the track, so
        a brief visit that is 30% likely counts as 0.6 switches.

    Examples
    --------
    >>> jm.occupancy(fit).query("switches < 0.5")["state"].value_counts()
    """
    tracks, model = check_estimate(fit).tracks, fit.model
    track, n = tracks.step_arrays().track, tracks.n_tracks
    chances, steps = fit.states(method="smoothed").probability, np.bincount(track, minlength=n)
    time, switches = np.array([np.bincount(track, p, n) for p in chances.T]), np.zeros(n)
    if model.kind.switches:
        switches = np.bincount(track, averaged(expected_switches, [fit.evaluation])[0], n)
    shares = {f"occupancy_{k + 1}": row / np.maximum(steps, 1) for k, row in enumerate(time)}
    columns = {"steps": steps, "state": time.argmax(0) + 1} | shares | {"switches": switches}
    return pd.DataFrame(columns, tracks.ids.rename("track"))[steps > 0]


@dataclass(frozen=True, eq=False, repr=False)
class SwitchingComparison(Shown):
    """The result of `compare_switching`.

    Attributes
    ----------
    verdict
        "switch", "kinds", "alike" (one state does as well as either) or "unclear".
    gain, standard_error
        The held-out log-likelihood per step that switching gains over kinds of cells.
    cells
        The `occupancy` table of the fit in which cells switch.
    comparison
        The `compare_models` result for "cells switch", "kinds of cells" and "one state".
    gains
        What a second state gains under each built-in law, as in `select_states`. The verdict is
        "alike" unless all need it.
    """

    verdict: str
    gain: float
    standard_error: float
    cells: pd.DataFrame
    comparison: ModelComparison
    gains: pd.DataFrame

    @property
    def warnings(self) -> list[str]:
        """Whatever should lower trust in the verdict."""
        return self.comparison.warnings

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        switches = self.cells["switches"]
        head = _VERDICTS[self.verdict]
        if self.verdict != "alike":
            head += (
                f"\nWhere cells may switch, {(switches > 0.5).sum():,} of {len(switches):,} do; "
                f"the median cell switches {switches.median():.1f} times."
            )
        return head, *self.comparison.shown()[1:]


def compare_switching(
    fit: Fit, *, folds: int = 5, seed: int = 0, progress: bool = True
) -> SwitchingComparison:
    """Compare cells that switch state with cells that each keep one, on held-out cells.

    Parameters
    ----------
    fit
        With two or more states. The other models get its law, heading and resolution.
    folds, seed, progress
        As in `select_states`.

    Examples
    --------
    >>> jm.compare_switching(jm.fit(tracks, n_states=2)).verdict
    'switch'
    """
    if check_fit(fit).model.n_states < 2:
        raise InputError("a fit of one state has nothing to switch to; fit two or more")
    deal(fit.tracks, folds, check_seed(seed), True)  # refuses before anything is fitted
    if fit.model.kind.switches:
        switching, kinds = fit, fit.refitted(progress, switching="never")
    else:
        switching, kinds = fit.refitted(progress, switching="markov"), fit
    alike = switching.refitted(progress, n_states=1)
    part = some_tracks(fit.tracks, MOST_FRAMES, seed)
    data, dealt = Data.of(part, fit.observation), deal(part, folds, seed)
    laws = ask_every_law(data, switching.model.kind, dealt, 2, seed)
    fits = {"cells switch": switching, "kinds of cells": kinds, "one state": alike}
    comparison = compare_models(fits, folds=folds, seed=seed, progress=progress)
    scores = comparison.scores
    steps = scores.index.get_level_values("steps").to_numpy()
    gain, error = paired((scores["cells switch"] - scores["kinds of cells"]).to_numpy(), steps)
    tie = TIE / steps.sum()
    if laws.n_states == 1 or not comparison.table.loc["one state", "worse"]:
        verdict = "alike"
    elif gain > max(CLEAR * error, tie):
        verdict = "switch"
    else:
        verdict = "unclear" if gain > tie else "kinds"
    cells, gains = occupancy(switching), gain_table(laws.gains)
    return SwitchingComparison(verdict, float(gain), float(error), cells, comparison, gains)
