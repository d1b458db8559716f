"""How many states: `select_states` and its result."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import pandas as pd

from jaxmig.batch import in_threads
from jaxmig.errors import InputError, check_count
from jaxmig.estimators.mle import Fit
from jaxmig.evidence.folds import Folds, deal
from jaxmig.evidence.guard import MOST_FRAMES, Gain, Verdict, ask_every_law, gain_table
from jaxmig.evidence.held_out import held_out_scores, score_table, unit_table
from jaxmig.fitting.data import Data
from jaxmig.fitting.maximum import SAME_LOG_LIKELIHOOD, check_enough
from jaxmig.fitting.options import MOST_STATES, STEPS_PER_STATE, Keywords, Options
from jaxmig.fitting.subset import some_tracks
from jaxmig.progress import progress_bar
from jaxmig.shown import Shown, for_printing
from jaxmig.tracks import Tracks
from jaxmig.walk.switching import Switching


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Shown):
    """The result of `select_states`.

    Attributes
    ----------
    n_states
        The most states that every built-in law needs on held-out cells; see `gains`.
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
    _gains: list[Gain]

    @property
    def gains(self) -> pd.DataFrame:
        """A row for each further state and law, up to the first state that some law does not need.

        `gain` is in held-out log-likelihood per step, and `needed` says whether it is clear.
        """
        return gain_table(self._gains)

    @property
    def conclusion(self) -> str:
        """What was concluded, and why."""
        n, against = self.n_states, [gain for gain in self._gains if not gain.needed]
        reasons = [f"every law predicts held-out cells better with {n} than with fewer"] * (n > 1)
        reasons += [f"there is no case for {n + 1}, since {gain.objection}" for gain in against[:1]]
        return f"{n} state{'s' * (n > 1)}: {'; '.join(reasons) or 'no more were tried'}."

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
                "Raise max_states to see whether every law needs more, and check the separation."
            )
        return found

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        lines, model = [self.conclusion, self._folds.describe()], self.fit.model
        if self._gains:
            gains, style = for_printing(self.gains)
            lines += ["", "What each state gains per step:", gains.to_string(**style)]
        lines += [
            "",
            f"Fits of the {model.law.name} law{', with cell speeds' * model.kind.pooling}:",
        ]
        return (
            "\n".join(lines),
            self.table.drop(columns=["parameters", "log_likelihood"]),
            self.warnings,
        )


def _separation(fitted: Fit) -> float:
    """The least share, over states, of the variance of being in it that the steps explain."""
    if fitted.model.n_states == 1:
        return np.nan
    p = fitted.states().probability
    return float((p.var(0) / np.maximum(p.mean(0) * (1 - p.mean(0)), 1e-9)).min())


def _scores(fit: Fit, verdict: Verdict, folds: Folds, seed: int) -> np.ndarray:
    """The held-out scores of `fit`, which are known already if the laws' check met its optimum."""
    total, scores = verdict.scores.get(fit.model.kind, (np.inf, np.zeros(0)))
    is_known = abs(total - fit.log_likelihood) < SAME_LOG_LIKELIHOOD
    return scores if is_known else held_out_scores(fit.evaluation, folds, seed)


def select_states(
    tracks: Tracks,
    max_states: int = 4,
    *,
    folds: int = 5,
    seed: int = 0,
    switching: str | Switching = "markov",
    progress: bool = True,
    **options: Unpack[Keywords],
) -> Selection:
    """Fit 1 to `max_states` states, and choose by how well each predicts held-out cells.

    A state counts only if the Gaussian, the gamma and the autoregressive law, each with a speed for
    every cell, all predict held-out cells clearly better with it.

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
    switching, **options
        Those of `fit`, for the fits that are returned. Each "auto" is settled once, at the chosen
        number of states.

    Examples
    --------
    >>> selection = jm.select_states(tracks, max_states=4)
    >>> selection.n_states, selection.gains, selection.fit
    """
    if "n_states" in options:
        raise InputError("select_states chooses n_states; give max_states instead")
    max_states = check_count("max_states", max_states, 1, MOST_STATES)
    asked = Options.of(n_states=1, switching=switching, seed=seed, **options)
    data, like = check_enough(Data.to_fit(tracks, asked), asked), asked.kinds[0]
    whole = replace(like, n_states=2).lasts_for_life
    dealt = deal(tracks, folds, seed, whole)
    usable = int(data.n_turns * (1 - 1 / dealt.n_folds)) // STEPS_PER_STATE
    tried = pd.RangeIndex(1, max(1, min(max_states, usable)) + 1, name="n_states")
    if asked.pooling == "auto" and dealt.clusters.unit == "stretch":
        asked = replace(asked, pooling=False)

    with progress_bar(3, "Choosing the number of states", progress, "stage") as bar:
        part = some_tracks(tracks, MOST_FRAMES, seed)
        own = data if part is tracks else Data.of(part, data.observation)
        verdict = ask_every_law(own, like, deal(part, folds, seed, whole), len(tried), seed)
        bar.update()
        first = Fit.find(tracks, replace(asked, n_states=verdict.n_states))
        bar.update()

        def fitted(n: int) -> tuple[Fit, np.ndarray]:
            options = replace(first.options, n_states=n)
            fit = first if n == verdict.n_states else Fit.find(tracks, options)
            return fit, _scores(fit, verdict, dealt, seed)

        fits, listed = zip(*in_threads(fitted, list(tried)), strict=True)
    scores, gains = np.array(listed), verdict.gains
    if not first.model.law.is_built_in:  # a user's own law has a say too
        steps = zip(fits[1 : verdict.n_states + 1], np.diff(scores, axis=0), strict=False)
        gains += [Gain.of(fit.model, gained, dealt.steps) for fit, gained in steps]
    chosen = min((gain.n_states - 1 for gain in gains if not gain.needed), default=len(tried))
    table = score_table(fits, scores, dealt).set_axis(tried)
    table["smallest_weight"] = [fit.model.weight.min() for fit in fits]
    table["separation"] = [_separation(fit) for fit in fits]
    by_cell = unit_table(tracks, scores, dealt, tried)
    by_number = dict(zip(tried, fits, strict=True))
    return Selection(chosen, table, by_number, by_cell, max_states, dealt, sorted(gains))
