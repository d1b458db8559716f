"""Score fits on cells that they were not fitted to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.evidence.folds import Folds
from jaxmig.fitting.data import abridged
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.refine import Refined
from jaxmig.fitting.restarts import descend, fresh_starts
from jaxmig.fitting.search import Problem, refine_starts
from jaxmig.plan import track_slots
from jaxmig.tracks import Tracks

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
    n_steps, space = problem.data.n_steps(), problem.space
    starts = np.vstack([fresh_starts(problem, rng, _FRESH_STARTS), seen])
    found = descend(problem, starts, tolerance=_ROUGHLY / n_steps)
    leader = found.value[:-1].min()
    found = descend(problem, found.position, found.inverse_hessian, to_beat=leader)
    handicap = np.append(np.zeros(len(starts) - 1), space.size / n_steps)
    best = np.nan_to_num(found.value + handicap, nan=np.inf).argmin()
    return Refined(*(part[best : best + 1] for part in found))


def _weighted(problem: Problem, training: np.ndarray) -> Problem:
    """Weighted on the host, a fold runs the program that the fit has compiled already."""
    weight = np.pad(training, (0, track_slots(len(training)) - len(training)))
    return problem._replace(data=problem.data.weighted(weight))


def _scores_after(own: Evaluation, training: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The log-likelihood of each track, under the model fitted to the `training` tracks."""
    problem, seen = _weighted(own.problem, training), own.coordinates
    if own.cells:  # fresh starts would take ten times as long, so these stay near the full fit
        found = refine_starts(problem, seen[None], tolerance=_ROUGHLY / problem.data.n_steps())
    else:
        excerpt = abridged(own.problem, rng)
        found = _search_fold(_weighted(excerpt, training) if excerpt else problem, seen, rng)
        if excerpt:
            found = descend(problem, found.position, found.inverse_hessian)
    return own.scores_near(problem.space.walk(found.position[0]))


def held_out_scores(fit: Evaluation, folds: Folds, seed: int) -> np.ndarray:
    """The log-likelihood of each cluster, with the model of `fit` fitted to the other folds."""
    own, of_track = folds.clusters.nested(fit)
    rng, fold, scores = (
        np.random.default_rng([seed, 1]),
        folds.fold[of_track],
        np.zeros(len(of_track)),
    )
    for held in range(folds.n_folds):
        scores[fold == held] = _scores_after(own, fold != held, rng)[fold == held]
    if not np.isfinite(scores).all():
        raise InputError(f"the {fit.model.law.name} law gives a held-out cell no finite likelihood")
    return np.bincount(of_track, scores, folds.clusters.n)


def paired(differences: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean per step of `differences` (..., unit), and its standard error over units."""
    mean, n = differences.sum(-1) / steps.sum(), len(steps)
    scatter = ((differences - mean[..., None] * steps) ** 2).sum(-1)
    return mean, np.sqrt(scatter * n / max(n - 1, 1)) / steps.sum()


def score_table(fits: Sequence[Optimum], scores: np.ndarray, folds: Folds) -> pd.DataFrame:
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
    first = np.unique(folds.clusters.of_step, return_index=True)[1]
    labels = {"track": tracks.ids.take(tracks.step_arrays().track[first]), "fold": folds.fold + 1}
    index = pd.MultiIndex.from_arrays([*labels.values(), folds.steps], names=[*labels, "steps"])
    return pd.DataFrame(scores.T, index, names)
