"""Do cells switch, or are there kinds of cells?"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_seed
from jaxmig.inference.estimate import Estimate, check_estimate
from jaxmig.inference.mle import Fit, check_fit
from jaxmig.inference.selection.folds import deal
from jaxmig.inference.selection.held_out import TIE, paired
from jaxmig.inference.selection.models import (
    CLEAR,
    ModelComparison,
    compare_models,
    refit,
)
from jaxmig.shown import Shown
from jaxmig.walk.lanes import Lanes, pack, track_slots
from jaxmig.walk.likelihood import track_log_likelihood
from jaxmig.walk.model import Walk

_VERDICTS = {
    "switch": "Cells switch: that predicts held-out cells clearly better than a state for each.",
    "kinds": "There are kinds of cells: letting them switch predicts held-out cells no better.",
    "alike": "Neither switching nor kinds of cells predict clearly better than a single state.",
    "unclear": "Switching predicts held-out cells better, but by under two standard errors.",
}


@partial(entry_jit, static_argnums=2)
def _expected_switches(walk: Walk, lanes: Lanes, n_tracks: int) -> Array:
    """A path's probability has a factor for each switch, so scaling those counts them."""

    def by_track(transition: Array) -> Array:
        kind, leaves = (walk.law, "markov", walk.heading), (walk.values, walk.weight, transition)
        return track_log_likelihood(Walk.tree_unflatten(kind, leaves), lanes, n_tracks)

    switching = jnp.where(jnp.eye(walk.n_states, dtype=bool), 0, walk.transition)
    return jax.jvp(by_track, (walk.transition,), (switching,))[1]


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
    states, steps = fit.predict(method="smoothed"), np.bincount(track, minlength=n)
    time = np.array([np.bincount(track, states[f"p_{k + 1}"], n) for k in range(model.n_states)])
    switches = np.zeros(n)
    if model.n_states > 1 and model.switching != "never":
        scaled, lanes = model.rescaled(1 / fit.observation.scale), pack(tracks, fit.observation)[0]
        with jax.enable_x64():
            switches = np.asarray(_expected_switches(scaled, lanes, track_slots(n)))[:n]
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
    """

    verdict: str
    gain: float
    standard_error: float
    cells: pd.DataFrame
    comparison: ModelComparison

    @property
    def warnings(self) -> list[str]:
        """Whatever should lower trust in the verdict."""
        return self.comparison.warnings

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        switches = self.cells["switches"]
        head = (
            f"{_VERDICTS[self.verdict]}\nWhere cells may switch, {(switches > 0.5).sum():,} of "
            f"{len(switches):,} do; the median cell switches {switches.median():.1f} times."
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
    if fit.model.switching == "never":
        switching, kinds = refit(fit, progress, switching="markov"), fit
    else:
        switching, kinds = fit, refit(fit, progress, switching="never")
    alike = refit(switching, progress, n_states=1)
    fits = {"cells switch": switching, "kinds of cells": kinds, "one state": alike}
    comparison = compare_models(fits, folds=folds, seed=seed, progress=progress)
    scores = comparison.scores
    steps = scores.index.get_level_values("steps").to_numpy()
    gain, error = paired((scores["cells switch"] - scores["kinds of cells"]).to_numpy(), steps)
    tie = TIE / steps.sum()
    if not comparison.table.loc["one state", "worse"]:
        verdict = "alike"
    elif gain > max(CLEAR * error, tie):
        verdict = "switch"
    else:
        verdict = "unclear" if gain > tie else "kinds"
    return SwitchingComparison(verdict, float(gain), float(error), occupancy(switching), comparison)
