"""Laws, headings and switching rules side by side: `compare_models` and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_seed
from jaxmig.evidence.folds import Folds, deal
from jaxmig.evidence.guard import CLEAR, LAWS
from jaxmig.evidence.held_out import held_out_scores, keeps_up, score_table, unit_table
from jaxmig.fitting.data import Data
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.optimum import Optimum, check_fit
from jaxmig.progress import progress_bar
from jaxmig.shown import Shown
from jaxmig.walk.model import HEADINGS
from jaxmig.walk.switching import RULES

_KIND = ["n_states", "law", "heading", "switching", "pooling"]


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Shown):
    """The result of `compare_models`.

    Attributes
    ----------
    table
        A row for each model, best first: `n_states`, `law`, `heading`, `switching`, `pooling`,
        `held_out` (log-likelihood per step), its `difference` from the best with that difference's
        `standard_error`, the full fit's `parameters`, `log_likelihood`, `aic` and `bic`, and
        whether it is `worse` than the best by over two standard errors.
    fits
        The fits, by the names in the table's index.
    scores
        The held-out log-likelihood of each cell (rows) under each model (columns).
    """

    table: pd.DataFrame
    fits: dict[str, Optimum]
    scores: pd.DataFrame
    _folds: Folds

    @property
    def best(self) -> Optimum:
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


def _kind(fit: Optimum) -> dict[str, object]:
    model = fit.model
    values = model.n_states, model.law.name, model.heading, model.switching, model.kind.pooling
    return dict(zip(_KIND, values, strict=True))


def _name(fit: Optimum) -> str:
    model = fit.model
    states = f"{model.n_states} states, {model.switching}" if model.n_states > 1 else "1 state"
    polarity = ", polarity" * model.kind.polarity
    return f"{states}, {model.law.name}{polarity}{', cell speeds' * model.kind.pooling}"


def _alternatives(fit: Optimum, whole_cells: bool) -> list[dict[str, str]]:
    """Changes of either the law and heading, or the switching rule."""
    kind = fit.model.kind
    shapes = [
        {"law": law.name, "heading": heading}
        for law in LAWS[::-1]
        for heading in HEADINGS[: 1 + law.signed]
        if (law, heading == "polarity") != (kind.law, kind.polarity)
    ]
    rules = [rule for rule in RULES if rule != kind.rule and (rule.switches or whole_cells)]
    return shapes + [{"switching": rule.name} for rule in rules if kind.n_states > 1]


def _named(fits: object) -> dict[str, Optimum]:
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
    fits: Optimum | Sequence[Optimum] | Mapping[str, Optimum],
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
    if isinstance(fits, Optimum):
        whole = deal(fits.tracks, folds, seed).clusters.unit != "stretch"
        fits = [fits, *(fits.refitted(progress, **change) for change in _alternatives(fits, whole))]
    named = _named(fits)
    listed, names = list(named.values()), pd.Index(list(named), name="model")
    tracks, by_law = listed[0].tracks, {fit.model.law: fit for fit in listed}
    if len(by_law) > 1:
        for fit in by_law.values():
            fit.model.law.check_normalised(fit.evaluation.walk.by_state)
    # Cut into stretches, a cell that keeps one state or speed could change it at every cut.
    kinds = [fit.model.kind for fit in listed]
    dealt = deal(tracks, folds, seed, any(kind.lasts_for_life for kind in kinds))
    # Where any fit has counted mislinks, all are scored without them.
    jumps = [fit.observation.jump for fit in listed if fit.observation.jump]
    scores = np.empty((len(listed), len(dealt.fold)))
    with progress_bar(len(listed), "Scoring held-out cells", progress, "model") as bar:
        for row, fit in enumerate(listed):
            data = Data.of(tracks, fit.observation._replace(jump=min(jumps, default=0.0)))
            scores[row] = held_out_scores(Evaluation(fit.model, data), dealt, seed)
            bar.update()
    table = pd.DataFrame(map(_kind, listed)).join(score_table(listed, scores, dealt))
    table["worse"] = ~keeps_up(table, tracks.n_steps, CLEAR)
    table = table.set_axis(names).sort_values("held_out", ascending=False, kind="stable")
    return ModelComparison(table, named, unit_table(tracks, scores, dealt, names), dealt)
