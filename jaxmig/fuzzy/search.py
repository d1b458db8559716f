"""Choose the regressors and the rules by cross-validation.

One rule is the starting point. Clustered rules are tried for each set of regressors and radius. If
held-out folds show that any of them beat one rule, the fewest rules that do as well are found by
refinement, and must then beat the best linear model.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.fuzzy.clustering import check_radius
from jaxmig.fuzzy.consequents import on_one_blas_thread
from jaxmig.fuzzy.evidence import WORTH_A_RULE, needs_rules, ratio, simplest
from jaxmig.fuzzy.refinement import Paths, descend
from jaxmig.fuzzy.rules import Rules
from jaxmig.fuzzy.training import (
    MOST_COEFFICIENTS,
    Examples,
    Prepared,
    Settings,
    Trained,
    fit_consequents,
    prepare,
)

RADII = (0.2, 0.35, 0.5, 0.7, 1.0)
SEARCH_ROWS = 16_000
_CLUSTER_ROWS = 2304
_RULE_COUNTS = (2, 3, 4, 6, 12, 24)
_FEW_RULES = 6
_ITERATIONS, _PATIENCE = 300, 30
# Refinement seldom makes up for more than this ratio of squared errors to the best linear model.
_WITHIN_REACH = 1.5


class Effort(NamedTuple):
    """The radii to try, and how large a candidate may be."""

    radii: tuple[float, ...]
    most_coefficients: int = MOST_COEFFICIENTS

    @classmethod
    def of(cls, radii: Sequence[float]) -> Effort:
        """Check a user's `radii`."""
        checked = tuple(check_radius(radius) for radius in np.atleast_1d(radii).tolist())
        if not checked:
            raise InputError("a search needs at least one radius")
        return cls(checked)


QUICK = Effort((0.2, 0.35), 250)


class Candidate(NamedTuple):
    """A model that was tried. `errors` has the squared error of each fold when held out."""

    subset: int  # which set of regressors
    radius: float  # NaN for the linear model
    premises: Rules  # in standard units
    refined: bool
    shrinkage: float
    errors: np.ndarray

    @property
    def n_rules(self) -> int:
        """The number of rules."""
        return len(self.premises.centres)


class Choice(NamedTuple):
    """The candidate chosen, with its premises in the user's units, and the scores of all."""

    subset: int
    radius: float
    premises: Rules
    gain: float | None
    scores: pd.DataFrame

    def trained(self, examples: Examples, settings: Settings) -> Trained:
        """Fit the consequents to all `examples`, which hold just the chosen regressors."""
        data = prepare(examples, settings.scaling)
        return fit_consequents(data, data.units.premises(self.premises), settings, self.gain)


def search_data(examples: Examples, settings: Settings) -> Prepared:
    """Prepare the rows, at most `SEARCH_ROWS`, on which candidates are compared."""
    return prepare(examples, settings.scaling, _CLUSTER_ROWS if settings.is_tuned else None)


def _refinements(start: Candidate, data: Prepared, settings: Settings) -> list[Candidate]:
    """Refine more and more of the rules of `start` while that helps, then drop the spare ones."""
    paths = Paths.of(data)

    def refined(premises: Rules) -> Candidate:
        shrinkage = data.validated(premises, settings).shrinkage
        shrinkage = min(shrinkage, start.shrinkage)
        rules = descend(premises, data, paths, shrinkage, _ITERATIONS, _PATIENCE).rules
        return Candidate(start.subset, start.radius, rules, True, *data.validated(rules, settings))

    def without_one(premises: Rules) -> Rules:
        everyone = np.arange(len(premises.centres))
        fewer = [premises.take(everyone != rule) for rule in everyone]
        return min(fewer, key=lambda each: data.validated(each, settings).errors.sum())

    tried: list[Candidate] = []
    for count in [*(count for count in _RULE_COUNTS if count < start.n_rules), start.n_rules]:
        tried.append(refined(start.premises.take(slice(count))))
        best = _fewest_rules([start, *tried])
        # The first few clusters may all lie in one regime, so small counts prove nothing.
        if count >= _FEW_RULES and best.n_rules < count:
            break
    while 2 < best.n_rules <= _FEW_RULES:
        tried.append(refined(without_one(best.premises)))
        if (best := _fewest_rules([start, *tried])) is not tried[-1]:
            break
    return tried


def _fewest_rules(candidates: list[Candidate]) -> Candidate:
    """The smallest that is about the best, over all folds and on the last.

    Only the last fold is new to refined premises, but alone it is a noisy judge.
    """

    def near_best(among: list[Candidate], folds: slice) -> list[Candidate]:
        best = min((each.errors[folds] for each in among), key=np.sum)
        return [each for each in among if ratio(each.errors[folds], best) <= WORTH_A_RULE]

    close = near_best(near_best(candidates, slice(-1, None)), slice(None))
    return min(close, key=lambda each: (each.n_rules, each.errors[-1]))


def _simplest(candidates: list[Candidate]) -> Candidate:
    by_size = sorted(candidates, key=lambda each: each.premises.coefficients.size)
    return by_size[simplest([each.errors for each in by_size])]


@on_one_blas_thread
def choose(
    data: Prepared, subsets: Sequence[np.ndarray], settings: Settings, effort: Effort
) -> Choice:
    """Choose among `subsets`, which are masks over the regressors of `data`, and among rules."""
    views = [data.only(subset) for subset in subsets]

    def candidate(subset: int, radius: float, premises: Rules) -> Candidate:
        validated = views[subset].validated(premises, settings)
        return Candidate(subset, radius, premises, False, *validated)

    linear = [
        candidate(i, np.nan, view.one_rule(settings.membership)) for i, view in enumerate(views)
    ]
    clustered = [
        candidate(
            i, radius, view.clustered(replace(settings, radius=radius), effort.most_coefficients)
        )
        for i, view in enumerate(views)
        for radius in (effort.radii if settings.max_rules > 1 else ())
    ]
    tried, one = linear + clustered, _simplest(linear)
    promising = [
        each
        for each in clustered
        if needs_rules(each.errors, linear[each.subset].errors)
        and ratio(each.errors, one.errors) < _WITHIN_REACH
    ]
    chosen = one
    if not settings.is_tuned:
        chosen = _simplest(clustered or linear)
    elif promising:
        start = _simplest(promising)
        refined = _refinements(start, views[start.subset], settings)
        tried += refined
        best = _fewest_rules([start, *refined])
        if needs_rules(best.errors, one.errors) and best.errors[-1] < one.errors[-1]:
            chosen = best
    scale = data.units.sd[-1] / len(data.examples.weight) ** 0.5
    scores = pd.DataFrame(
        {
            "subset": each.subset,
            "radius": each.radius,
            "shrinkage": each.shrinkage,
            "rules": each.n_rules,
            "coefficients": each.premises.coefficients.size,
            "refined": each.refined,
            "rmse": each.errors.sum() ** 0.5 * scale,
            "chosen": each is chosen,
        }
        for each in tried
    )
    gain = 1 - ratio(chosen.errors, one.errors) if settings.is_tuned and clustered else None
    radius = settings.radius if np.isnan(chosen.radius) else chosen.radius
    premises = views[chosen.subset].units.restore(chosen.premises)
    return Choice(chosen.subset, radius, premises, gain, scores)
