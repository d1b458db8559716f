"""`compare`: did the treatment change the states?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import (
    InputError,
    check_choice,
    check_count,
    check_level,
    check_options,
    check_seed,
)
from jaxmig.inference.estimate import MOST_STATES
from jaxmig.inference.intervals.clusters import check_resamples
from jaxmig.inference.intervals.conditions import (
    cell_values,
    condition_clusters,
    count_replicates,
    fit_like,
    pool,
    split,
)
from jaxmig.inference.intervals.differences import Difference, difference, resampled_errors
from jaxmig.inference.intervals.local import Local, cluster_warnings, local_view
from jaxmig.inference.intervals.matching import distances
from jaxmig.inference.intervals.scales import DWELL_TIME, WEIGHT, chosen, varies
from jaxmig.inference.intervals.table import interval_table, unit_text, with_units
from jaxmig.inference.mle import FIT_OPTIONS, Fit, fit
from jaxmig.inference.sandwich import Errors, scaled_limits
from jaxmig.inference.space import Space
from jaxmig.shown import Shown
from jaxmig.tracks import Tracks
from jaxmig.walk.laws import find_law


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Shown):
    """The result of `compare`. States are numbered as in `pooled`, everywhere.

    Attributes
    ----------
    table
        A row per pair of conditions, parameter and state: `condition`, `reference`, `parameter`,
        `state`, `reference_estimate`, `estimate`, `difference`, its `lower` and `upper` limits,
        `p_value` and `p_unadjusted`. The limits and `p_value` allow for all `n_tests`.
    estimates
        Each condition by itself: `condition`, `parameter`, `state`, `estimate`, `lower`, `upper`.
    fits, pooled
        The `Fit` of each condition, by name, and that of all tracks together.
    unit, n_units
        What was resampled, such as "replicate" or "cell", and how many each condition has.
    level, n_tests
        The joint coverage of the intervals, and the number of distinct tests.
    warnings
        Whatever should lower trust in the result.
    """

    table: pd.DataFrame
    estimates: pd.DataFrame
    fits: dict[str, Fit]
    pooled: Fit
    unit: str
    n_units: dict[str, int]
    level: float
    n_tests: int
    warnings: list[str]

    @property
    def p_value(self) -> float:
        """Of the test that nothing differs: the least in `table`."""
        return float(self.table["p_value"].min())

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row per track and state, for a plot that shows each cell.

        `condition`, `replicate` (if any), `track`, `state`, the expected `steps` in the state,
        and the track's own `weight`, `speed` and `persistence`: NaN with under one such step.
        """
        return _stacked({name: cell_values(each) for name, each in self.fits.items()})

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        table, counts = self.table, ", ".join(f"{n} in {name}" for name, n in self.n_units.items())
        pairs = table["condition"] + " minus " + table["reference"]
        found = table[table["p_value"] < 1 - self.level]
        changed = dict.fromkeys(f"{r.parameter} of state {r.state}" for r in found.itertuples())
        labels = {"parameter": with_units(table["parameter"], self.pooled.units)}
        labels = (
            ({"pair": pairs} if len(self.fits) > 2 else {}) | labels | {"state": table["state"]}
        )
        none = "No difference was found"
        if self.pooled.model.n_states > 1:
            none += " in any state; a comparison with one state tests the motion as a whole"
        head = [
            f"Comparison: {'; '.join(pairs.unique())}",
            f"{100 * self.level:g}% intervals and p-values, adjusted for {self.n_tests} "
            f"test{'s' * (self.n_tests > 1)}; {unit_text(self.unit, counts)}",
            f"Differs: {', '.join(changed)}" if changed else none,
        ]
        numbers = table[["reference_estimate", "estimate", "difference", "lower", "upper"]]
        text = numbers.map("{:.4g}".format).assign(p_value=table["p_value"].map("{:.2g}".format))
        text = text.rename(columns={"reference_estimate": "reference"})
        text.index = pd.MultiIndex.from_frame(pd.DataFrame(labels))
        return "\n".join(head), text, self.warnings


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, names=["condition"]).reset_index(0).reset_index(drop=True)
    table.attrs = {}
    return table


def _count_tests(space: Space, tested: np.ndarray) -> int:
    """Quantities that follow from another by an identity are one test."""
    distinct = tested.copy()
    if space.switching == "independent" and tested[WEIGHT, 0]:
        distinct[DWELL_TIME] = False
    if space.n_states == 2:
        distinct[WEIGHT, 1] = False
    return int(distinct.sum())


def _rows(
    first: pd.DataFrame, second: pd.DataFrame, found: Difference, n_tests: int
) -> pd.DataFrame:
    with np.errstate(divide="ignore"):
        adjusted = -np.expm1(n_tests * np.log1p(-found.p_value))
    return first[["parameter", "state"]].assign(
        reference_estimate=first["estimate"],
        estimate=second["estimate"],
        difference=second["estimate"] - first["estimate"],
        lower=found.lower.ravel(),
        upper=found.upper.ravel(),
        p_value=adjusted.ravel(),
        p_unadjusted=found.p_value.ravel(),
    )


def _doubts(fit: Fit, view: Local) -> list[str]:
    found = [f"State {k} is empty, so only its weight can be compared." for k in fit.empty_states]
    if not fit.converged:
        found.append("The refinement did not converge; try fewer states or another seed.")
    return found + cluster_warnings(view)


def _strayed(errors: Errors, reference: Errors) -> list[int]:
    """The states that look more like another of the reference's, even with all sped up alike."""
    centred = (e.value - e.value.mean(1, keepdims=True) for e in (reference, errors))
    nearest = distances(*centred).argmin(1)
    return (np.flatnonzero(nearest != np.arange(len(nearest))) + 1).tolist()


def compare(
    conditions: Mapping[Any, Tracks] | Tracks,
    n_states: int = 2,
    switching: str = "markov",
    seed: int = 0,
    *,
    by: str = "condition",
    reference: Any = None,
    all_pairs: bool = False,
    parameters: str | Iterable[str] | None = None,
    unit: str | None = None,
    level: float = 0.95,
    resamples: int = 400,
    progress: bool = True,
    **options: Any,
) -> Comparison:
    """Test whether conditions differ in any state's parameters, occupancy or dwell time.

    All tracks are fitted together, and each condition is refitted from there, so that a state
    means the same in all. Standard errors come from resampling replicates or cells.

    Parameters
    ----------
    conditions
        Tracks by name, in the same units and at the same frame interval; or one `Tracks` whose
        column `by` names the conditions.
    n_states, switching, seed, **options
        As in `fit`.
    reference
        The condition that the others are compared with. By default the first, which for one
        `Tracks` is that of the first id.
    all_pairs
        Compare the others with each other too.
    parameters
        Columns of ``fit.summary()``; by default all. Fewer, chosen beforehand, give more power.
    unit
        What is independent, as in `Fit.intervals`. By default the replicate if every condition
        has at least three, and otherwise the cell.
    level
        The chance that all intervals hold together.
    resamples
        Refits of each condition.
    progress
        Whether long work shows a progress bar.

    Examples
    --------
    >>> jm.compare({"control": a, "knockdown": b}, n_states=2).table
    """
    check_options(options, FIT_OPTIONS)
    named, level = split(conditions, by), check_level(level)
    if reference is not None:
        check_choice("reference", str(reference), named)
        named = {str(reference): named[str(reference)]} | named
    clusters = condition_clusters(named, unit)
    resamples, rng = check_resamples(resamples), np.random.default_rng(check_seed(seed))
    law = find_law(options.get("law", "gaussian"))
    space = Space(law, check_count("n_states", n_states, 1, MOST_STATES), switching, "displacement")
    tested = chosen(space, parameters) & varies(space)
    pooled = fit(pool(named), n_states, switching, seed, progress=progress, **options)

    fits, errors, estimates, warnings = {}, {}, {}, []
    if pooled.search.n_best == 1 < pooled.search.n_starts:
        warnings.append("Only one start reached the pooled optimum; raise chains.")
    for name, tracks in named.items():
        try:
            own = fit(tracks, n_states, switching, seed, progress=progress, **options)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        fits[name], start, notes = fit_like(pooled, own, name)
        view = local_view(fits[name], clusters[name])
        counts = view.clusters.resampled(resamples, rng)
        errors[name] = resampled_errors(fits[name], view, start, counts, progress)
        limits = scaled_limits(errors[name], tracks.n_steps, level)
        how = "bootstrap", level, view.clusters.unit, view.clusters.n
        estimates[name] = interval_table(fits[name], limits[0], limits[1], *how, warnings=[])
        warnings += notes + [f"{name}: {text}" for text in _doubts(fits[name], view)]

    first = next(iter(named))
    pairs = [pair for pair in combinations(named, 2) if all_pairs or pair[0] == first]
    n_tests, parts = len(pairs) * _count_tests(space, tested), []
    for a, b in pairs:
        # Šidák's adjustment holds however the estimates are correlated.
        found = difference((fits[a], fits[b]), (errors[a], errors[b]), level ** (1 / n_tests))
        rows = _rows(estimates[a], estimates[b], found, n_tests)[tested.ravel()]
        parts.append(pd.DataFrame({"condition": b, "reference": a}, rows.index).join(rows))
        warnings += [
            f"State {k} of {b} is more like another state of {a}, so the match is in doubt."
            for k in _strayed(errors[b], errors[a])
        ]

    used = "/".join(sorted({each.unit for each in clusters.values()}))
    if unit is None and used != "replicate" and max(map(count_replicates, named.values())) > 1:
        warnings.append(
            "Not every condition has three replicates, so what differs between replicates "
            "counts as a difference between conditions."
        )
    table, n_units = pd.concat(parts, ignore_index=True), {c: clusters[c].n for c in named}
    table.attrs = {"units": pooled.units, "unit": used, "level": level}
    return Comparison(
        table, _stacked(estimates), fits, pooled, used, n_units, level, n_tests, warnings
    )
