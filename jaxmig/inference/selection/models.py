"""Laws, headings and switching rules side by side: `compare_models` and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_seed
from jaxmig.inference import mle
from jaxmig.inference.mle import Fit, check_fit
from jaxmig.inference.selection.folds import Folds, deal
from jaxmig.inference.selection.held_out import held_out_scores, keeps_up, score_table, unit_table
from jaxmig.progress import progress_bar
from jaxmig.shown import Shown
from jaxmig.walk.laws import check_normalised
from jaxmig.walk.model import SWITCHING

CLEAR = 2
"""Standard errors by which a model must trail to be called worse."""

_SHAPES = [("gaussian", "displacement"), ("gaussian", "polarity"), ("gamma", "displacement")]
_KIND = ["n_states", "law", "heading", "switching"]


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Shown):
    """The result of `compare_models`.

    Attributes
    ----------
    table
        A row for each model, best first: `n_states`, `law`, `heading`, `switching`, `held_out`
        (log-likelihood per step), its `difference` from the best with that difference's
        `standard_error`, the full fit's `parameters`, `log_likelihood`, `aic` and `bic`, and
        whether it is `worse` than the best by over two standard errors.
    fits
        The fits, by the names in the table's index.
    scores
        The held-out log-likelihood of each cell (rows) under each model (columns).
    """

    table: pd.DataFrame
    fits: dict[str, Fit]
    scores: pd.DataFrame
    _folds: Folds

    @property
    def best(self) -> Fit:
        """The fit with the highest held-out score."""
        return self.fits[self.table.index[0]]

    @property
    def enough_cells(self) -> bool:
        """Whether the steps come from at least ten independent cells, in effect."""
        return self._folds.enough_cells

    @property
    def warnings(self) -> list[str]:
        """Whatever should lower trust in the comparison."""
        return self._folds.warnings

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        head = f"Models by held-out log-likelihood per step\n{self._folds.describe()}"
        return head, self.table.drop(columns=[*_KIND, "log_likelihood"]), self.warnings


def _kind(fit: Fit) -> dict[str, Any]:
    model = fit.model
    values = model.n_states, model.law.name, model.heading, model.switching
    return dict(zip(_KIND, values, strict=True))


def _name(fit: Fit) -> str:
    model = fit.model
    states = f"{model.n_states} states, {model.switching}" if model.n_states > 1 else "1 state"
    polarity = ", polarity" * (model.heading == "polarity" and model.law.signed)
    return f"{states}, {model.law.name}{polarity}"


def refit(fit: Fit, progress: bool, **changes: Any) -> Fit:
    """Fit another model to the same tracks, observed in the same way."""
    observation = fit.observation
    return mle.fit(
        fit.tracks,
        **_kind(fit) | changes,
        seed=fit.seed,
        resolution=observation.floor or None,  # a resolution that was given is the floor too
        outlier_rate=observation.outlier_rate,
        chains=None if "n_states" in changes else fit.search.chains,
        progress=progress,
    )


def _alternatives(fit: Fit, can_try_never: bool) -> list[dict[str, Any]]:
    """Changes of either the law and heading, or the switching rule."""
    model = fit.model
    own = model.law.name, model.heading if model.law.signed else "displacement"
    shapes = [{"law": law, "heading": way} for law, way in _SHAPES if (law, way) != own]
    rules = [rule for rule in SWITCHING if rule != "never" or can_try_never]
    return shapes + [{"switching": r} for r in rules if r != model.switching and model.n_states > 1]


def _named(fits: Any) -> dict[str, Fit]:
    if isinstance(fits, Mapping):
        named = {str(name): check_fit(fit) for name, fit in fits.items()}
    elif isinstance(fits, list | tuple):
        named = {_name(check_fit(fit)): fit for fit in fits}
    else:
        raise InputError(
            f"compare_models takes a result of jaxmig.fit, or a list or dict of them, "
            f"not {type(fits).__name__}"
        )
    if len(named) < len(fits):
        raise InputError("two of the fits are of one model; give a dict that names each")
    if len(named) < 2:
        raise InputError("give two or more fits, or a single one to try its usual alternatives")
    (first_name, first), *others = named.items()
    for name, fit in others:
        steps = zip(first.tracks.step_arrays()[:4], fit.tracks.step_arrays()[:4], strict=True)
        if not all(np.array_equal(a, b) for a, b in steps):
            raise InputError(
                f"{first_name!r} and {name!r} were fitted to different tracks; "
                "to compare conditions, use jaxmig.compare"
            )
        if fit.observation.resolution != first.observation.resolution:
            raise InputError(
                f"{first_name!r} and {name!r} have different resolutions, so their likelihoods "
                "are of different data; fit both with one"
            )
    return named


def compare_models(
    fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    *,
    folds: int = 5,
    seed: int = 0,
    progress: bool = True,
) -> ModelComparison:
    """Rank models of the same tracks by how well they predict held-out cells.

    Parameters
    ----------
    fits
        Results of `fit`, in a list or in a dict by name. A single fit is compared with the other
        built-in laws and headings, and with the other switching rules, one change at a time.
    folds, seed, progress
        As in `select_states`. All models are scored on the same folds.

    Examples
    --------
    >>> jm.compare_models([jm.fit(tracks, 3), jm.fit(tracks, 2, law="gamma")]).table
    >>> jm.compare_models(jm.fit(tracks, 2)).best
    """
    seed = check_seed(seed)
    if isinstance(fits, Fit):
        whole = deal(fits.tracks, folds, seed).kind != "stretches"
        fits = [fits, *(refit(fits, progress, **change) for change in _alternatives(fits, whole))]
    named = _named(fits)
    listed, names = list(named.values()), pd.Index(list(named), name="model")
    tracks, by_law = listed[0].tracks, {fit.model.law: fit for fit in listed}
    if len(by_law) > 1:
        for fit in by_law.values():
            check_normalised(fit.model.law, fit.model.rescaled(1 / fit.observation.scale).values)
    # Cut into stretches, a cell that keeps one state would be free to change it at every cut.
    never = any(fit.model.switching == "never" and fit.model.n_states > 1 for fit in listed)
    dealt = deal(tracks, folds, seed, never)
    scores = np.empty((len(listed), len(dealt.fold)))
    with progress_bar(len(listed), "Scoring held-out cells", progress, "model") as bar:
        for row, fit in enumerate(listed):
            scores[row] = held_out_scores(fit, dealt, seed)
            bar.update()
    table = pd.DataFrame(map(_kind, listed)).join(score_table(listed, scores, dealt))
    table["worse"] = ~keeps_up(table, tracks.n_steps, CLEAR)
    table = table.set_axis(names).sort_values("held_out", ascending=False, kind="stable")
    return ModelComparison(table, named, unit_table(tracks, scores, dealt, names), dealt)
