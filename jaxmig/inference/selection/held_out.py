"""Score fits on cells that they were not fitted to."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.inference.mle import Fit, abridged, by_track, moving_lengths, unit_correction
from jaxmig.inference.refine import Refined
from jaxmig.inference.search import Problem, refine_starts
from jaxmig.inference.selection.folds import Folds
from jaxmig.tracks import Tracks
from jaxmig.walk.lanes import Lanes, pack, track_slots

TIE = 1.0
"""Held-out totals this close are equal. Two fits of one walk differ by next to nothing, and
by a standard error that is smaller still."""

_FRESH_STARTS = 7
_ROUGHLY = 1e-3  # log-likelihood short of an optimum, at which starts are first compared


def _search_fold(problem: Problem, seen: np.ndarray, rng: np.random.Generator) -> Refined:
    """The best optimum from fresh starts, unless that near the full data's, `seen`, is far better.

    A state that the data do not need settles on a fluke. Started from `seen`, it would keep a
    fluke that the held-out cells helped to choose, and score too well on them. Flukes gain less
    than one unit of log-likelihood per parameter, so more than that is an optimum that was missed.
    """
    lanes, space = problem.data, problem.space
    lengths = moving_lengths(lanes)
    fresh = space.random_starts(rng, lengths if len(lengths) else np.ones(1), _FRESH_STARTS)
    starts = np.vstack([np.clip(fresh, *problem.box), seen])
    rough = refine_starts(problem, starts, tolerance=_ROUGHLY / lanes.n_steps())
    leader = rough.value[:_FRESH_STARTS].min()
    found = refine_starts(problem, rough.position, rough.inverse_hessian, to_beat=leader)
    handicap = np.append(np.zeros(_FRESH_STARTS), space.size / lanes.n_steps())
    best = (found.value + handicap).argmin()
    return Refined(*(part[best] for part in found))


def _fit_folds(
    problem: Problem, seen: np.ndarray, training: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The optimum (fold, size) for each row of unit weights in `training`."""
    rough = abridged(problem, rng) or problem
    # Weighted on the host, a fold runs the program that the fit has compiled already.
    found = [_search_fold(rough._replace(data=rough.data.weighted(w)), seen, rng) for w in training]
    starts = np.array([fold.position for fold in found])
    if rough is problem:
        return starts
    inverses = np.array([fold.inverse_hessian for fold in found])
    return refine_starts(
        problem, starts, inverses, vary=Lanes.weighted, variations=training
    ).position


def held_out_scores(fit: Fit, folds: Folds, seed: int) -> np.ndarray:
    """The log-likelihood (unit,) of each unit, with `fit`'s model fitted to the other folds."""
    lanes = folds.relabel(*pack(fit.tracks, fit.observation))
    problem, n = fit.problem._replace(data=lanes), len(folds.fold)
    padded = track_slots(n)
    training = np.zeros((folds.n_folds, padded))
    training[:, :n] = folds.fold != np.arange(folds.n_folds)[:, None]
    optima = _fit_folds(problem, fit.coordinates, training, np.random.default_rng([seed, 1]))
    scores = np.bincount(lanes.track.ravel(), unit_correction(lanes, fit.observation).ravel(), n)
    for fold, z in enumerate(optima):
        with jax.enable_x64():
            by_unit = np.asarray(by_track(problem.space.walk(z), lanes, padded))[:n]
        scores += np.where(folds.fold == fold, by_unit, 0)
    if not np.isfinite(scores).all():
        raise InputError(f"the {fit.model.law.name} law gives a held-out cell no finite likelihood")
    return scores


def paired(differences: np.ndarray, steps: np.ndarray) -> tuple[Any, Any]:
    """The mean per step of `differences` (..., unit), and its standard error over units."""
    mean, n = differences.sum(-1) / steps.sum(), len(steps)
    scatter = ((differences - mean[..., None] * steps) ** 2).sum(-1)
    return mean, np.sqrt(scatter * n / (n - 1)) / steps.sum()


def score_table(fits: Sequence[Fit], scores: np.ndarray, folds: Folds) -> pd.DataFrame:
    """A row for each fit, from its `scores` (fit, unit)."""
    steps = folds.steps
    difference, error = paired(scores - scores[scores.sum(1).argmax()], steps)
    size = np.array([fit.problem.space.size for fit in fits])
    total = np.array([fit.log_likelihood for fit in fits])
    columns = {
        "held_out": scores.sum(1) / steps.sum(),
        "difference": difference,
        "standard_error": error,
        "parameters": size,
        "log_likelihood": total,
        "aic": 2 * size - 2 * total,
        "bic": np.log(steps.sum()) * size - 2 * total,
    }
    return pd.DataFrame(columns)


def keeps_up(table: pd.DataFrame, n_steps: int, errors: float) -> pd.Series:
    """Whether each row of a `score_table` is within this many standard `errors` of the best."""
    return -table["difference"] <= (errors * table["standard_error"]).clip(lower=TIE / n_steps)


def unit_table(tracks: Tracks, scores: np.ndarray, folds: Folds, names: pd.Index) -> pd.DataFrame:
    """A row for each unit: its first track, fold, steps and each model's held-out score."""
    labels = {"track": tracks.ids.take(folds.track), "fold": folds.fold + 1}
    index = pd.MultiIndex.from_arrays([*labels.values(), folds.steps], names=[*labels, "steps"])
    return pd.DataFrame(scores.T, index, names)
