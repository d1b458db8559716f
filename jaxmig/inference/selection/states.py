"""How many states: `select_states` and its result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_options, check_seed
from jaxmig.inference.estimate import MOST_STATES, check_states
from jaxmig.inference.mle import FIT_OPTIONS, Fit, fit
from jaxmig.inference.selection.folds import Folds, deal
from jaxmig.inference.selection.held_out import held_out_scores, keeps_up, score_table, unit_table
from jaxmig.progress import progress_bar
from jaxmig.shown import Shown
from jaxmig.tracks import Tracks
from jaxmig.walk.lanes import LENGTH_AND_TURN
from jaxmig.walk.observation import check_steps


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Shown):
    """The result of `select_states`.

    Attributes
    ----------
    n_states
        The fewest states that score within one standard error of the best on held-out cells.
    table
        A row for each number of states: `held_out` (log-likelihood per step), its `difference`
        from the best with that difference's `standard_error`, the full fit's `parameters`,
        `log_likelihood`, `aic` and `bic`, the `smallest_weight`, and the `separation` of the
        least distinct state, from 0 (the steps say nothing about it) to 1 (every step is certain).
    fits
        The fit to all tracks for each number of states.
    scores
        The held-out log-likelihood of each cell (rows) for each number of states (columns).
    max_states
        As asked for. `table` stops earlier if the steps are too few.
    """

    n_states: int
    table: pd.DataFrame
    fits: dict[int, Fit]
    scores: pd.DataFrame
    max_states: int
    _folds: Folds

    @property
    def fit(self) -> Fit:
        """The fit with the chosen number of states."""
        return self.fits[self.n_states]

    @property
    def still_rising(self) -> bool:
        """Whether the most states that were tried beat all fewer."""
        return self.n_states == len(self.fits) > 1

    @property
    def enough_cells(self) -> bool:
        """Whether the steps come from at least ten independent cells, in effect."""
        return self._folds.enough_cells

    @property
    def warnings(self) -> list[str]:
        """Whatever should lower trust in the choice."""
        found, tried = self._folds.warnings, len(self.fits)
        if tried < self.max_states:
            found.append(f"The steps are too few to try {tried + 1} or more states.")
        if self.still_rising:
            found.append(
                f"The held-out score is still rising at {tried} states, the most that were tried. "
                "Further states may only be making up for the step law or for differences between "
                "cells: compare laws, and check the separation, before trying more."
            )
        return found

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        head = (
            f"{self.n_states} state{'s' * (self.n_states > 1)}: the fewest within one standard "
            f"error of the best log-likelihood per step\n{self._folds.describe()}"
        )
        return head, self.table.drop(columns=["parameters", "log_likelihood"]), self.warnings


def _separation(fitted: Fit) -> float:
    """The least share, over states, of the variance of being in it that the steps explain."""
    if fitted.model.n_states == 1:
        return np.nan
    p = fitted.predict()[[f"p_{k + 1}" for k in range(fitted.model.n_states)]].to_numpy()
    return float((p.var(0) / np.maximum(p.mean(0) * (1 - p.mean(0)), 1e-9)).min())


def _most_states(first: Fit, folds: Folds, max_states: int) -> int:
    """The most states, up to `max_states`, that the steps outside a fold can carry."""
    usable = int((first.problem.data.kind == LENGTH_AND_TURN).sum() * (1 - 1 / folds.n_folds))
    for n_states in range(2, max_states + 1):
        try:
            check_states(n_states, usable)
        except InputError:
            return n_states - 1
    return max_states


def select_states(
    tracks: Tracks,
    max_states: int = 4,
    *,
    folds: int = 5,
    seed: int = 0,
    progress: bool = True,
    **options: Any,
) -> Selection:
    """Fit 1 to `max_states` states, and choose by how well each predicts held-out cells.

    Parameters
    ----------
    tracks
        Cells that a ``parent`` column links are held out together. With under four cells,
        stretches of their tracks are held out instead.
    max_states
        At most 10.
    folds
        The number of groups that the cells are dealt into. Each is held out once.
    seed
        The same seed gives the same folds and fits.
    progress
        Whether long work shows a progress bar.
    **options
        Those of `fit`, such as `switching`, `heading` and `law`.

    Examples
    --------
    >>> selection = jm.select_states(tracks, max_states=4)
    >>> selection.n_states, selection.table, selection.fit
    """
    check_options(options, FIT_OPTIONS)
    if "n_states" in options:
        raise InputError("select_states chooses n_states; give max_states instead")
    max_states, seed = check_count("max_states", max_states, 1, MOST_STATES), check_seed(seed)
    dealt = deal(check_steps(tracks), folds, seed, options.get("switching") == "never")
    fits = {1: fit(tracks, 1, seed=seed, progress=False, **options)}
    tried = pd.RangeIndex(1, _most_states(fits[1], dealt, max_states) + 1, name="n_states")
    scores = np.empty((len(tried), len(dealt.fold)))
    with progress_bar(len(tried), "Choosing the number of states", progress, "model") as bar:
        for n in tried:
            if n > 1:
                fits[n] = fit(tracks, n, seed=seed, progress=progress, **options)
            scores[n - 1] = held_out_scores(fits[n], dealt, seed)
            bar.update()
    table = score_table(list(fits.values()), scores, dealt).set_axis(tried)
    table["smallest_weight"] = [fitted.model.weight.min() for fitted in fits.values()]
    table["separation"] = [_separation(fitted) for fitted in fits.values()]
    chosen = int(keeps_up(table, tracks.n_steps, 1).idxmax())
    by_cell = unit_table(tracks, scores, dealt, tried)
    return Selection(chosen, table, fits, by_cell, max_states, dealt)
