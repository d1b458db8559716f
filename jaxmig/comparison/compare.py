"""`compare`: did the treatment change the states?"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import pandas as pd

from jaxmig.comparison.conditions import (
    cell_values,
    condition_clusters,
    count_replicates,
    fit_like,
    own_clusters,
    pool,
    split,
)
from jaxmig.comparison.differences import Difference, difference, resampled_errors
from jaxmig.errors import InputError, check_choice, check_level
from jaxmig.estimators.mle import Fit
from jaxmig.fitting.data import Data
from jaxmig.fitting.matching import distances
from jaxmig.fitting.maximum import check_enough, maximise
from jaxmig.fitting.options import Keywords, Options
from jaxmig.fitting.scales import chosen, row, varies
from jaxmig.shown import Shown
from jaxmig.tracks import Tracks
from jaxmig.uncertainty.clusters import check_resamples
from jaxmig.uncertainty.local import local_view
from jaxmig.uncertainty.sandwich import Errors
from jaxmig.uncertainty.table import interval_table, unit_text, with_units
from jaxmig.walk.model import Kind
from jaxmig.walk.quantities import DWELL_TIME, WEIGHT
from jaxmig.walk.switching import Switching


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
    status
        For each condition that was given: "ok", or why it was left out.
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
    status: dict[str, str]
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
        shared = [q.name for q in self.pooled.model.kind.quantities if q.shared]
        changed = dict.fromkeys(
            r.parameter if r.parameter in shared else f"{r.parameter} of state {r.state}"
            for r in found.itertuples()
        )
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


def _count_tests(kind: Kind, tested: np.ndarray) -> int:
    """Quantities that follow from another by an identity are one test."""
    distinct, weight = tested.copy(), row(kind, WEIGHT)
    if not kind.rule.persists and tested[weight, 0]:
        distinct[row(kind, DWELL_TIME)] = False
    if kind.n_states == 2:
        distinct[weight, 1] = False
    distinct[[q.shared for q in kind.quantities], 1:] = False
    return int(distinct.sum())


def _usable(named: dict[str, Tracks], options: Options) -> tuple[dict[str, Data], dict[str, str]]:
    """The data of the conditions that can be compared, and each condition's status."""
    usable, status = {}, {}
    for name, tracks in named.items():
        try:
            data = Data.to_fit(tracks, options)
            own_clusters(tracks, None)
            usable[name], status[name] = check_enough(data, options), "ok"
        except InputError as error:
            status[name] = str(error)
    if len(usable) < 2:
        raise InputError(next(f"{name}: {status[name]}" for name in named if name not in usable))
    return usable, status


def _having(options: Options, parameters: str | Iterable[str] | None) -> Options:
    """Leave "auto" only the choices that have the `parameters`, or refuse them before any fit."""
    poolings = (False, True) if options.pooling == "auto" else (bool(options.pooling),)
    kinds = [replace(kind, pooling=pooling) for kind in options.kinds for pooling in poolings]
    usable, refusals = [], []
    for kind in kinds:
        try:
            chosen(kind, parameters)
            usable.append(kind)
        except InputError as error:
            refusals.append(error)
    if not usable:
        raise refusals[0]
    if len({kind.law for kind in usable}) == 1:
        options = replace(options, law=usable[0].law.name)
    return replace(options, pooling=True) if all(kind.pooling for kind in usable) else options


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


def _strayed(errors: Errors, reference: Errors) -> list[int]:
    """The states that look more like another of the reference's, even with all sped up alike."""
    centred = (e.value - e.value.mean(1, keepdims=True) for e in (reference, errors))
    nearest = distances(errors.kind, *centred).argmin(1)
    return (np.flatnonzero(nearest != np.arange(len(nearest))) + 1).tolist()


def compare(
    conditions: Mapping[Any, Tracks] | Tracks,
    n_states: int = 2,
    switching: str | Switching = "markov",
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
    **options: Unpack[Keywords],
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
        As in `fit`. Each "auto" is settled once, by the conditions' summed likelihood.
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
    named, level = split(conditions, by), check_level(level)
    asked = Options.of(n_states=n_states, switching=switching, seed=seed, **options)
    resamples, rng = check_resamples(resamples), np.random.default_rng(asked.seed)
    usable, status = _usable(named, asked)
    if reference is not None:
        check_choice("reference", reference := str(reference), named)
        if reference not in usable:
            raise InputError(f"{reference}: {status[reference]}")
        usable = {reference: usable[reference]} | usable
    named = {name: named[name] for name in usable}
    clusters = condition_clusters(named, unit)
    parameters = list(parameters) if isinstance(parameters, Iterator) else parameters
    asked = _having(asked, parameters)
    alone = maximise(list(usable.values()), asked, progress=progress)
    kind = alone[0].walk.kind
    tested = chosen(kind, parameters) & varies(kind)
    pooled = Fit.find(pool(named), asked.settled(kind), progress)

    fits, errors, estimates = {}, {}, {}
    warnings = [f"{name} was left out: {why}." for name, why in status.items() if why != "ok"]
    if pooled.search.n_best == 1 < pooled.search.n_starts:
        warnings.append("Only one start reached the pooled optimum; raise chains.")
    for (name, data), own in zip(usable.items(), alone, strict=True):
        fits[name], start, notes = fit_like(
            pooled, named[name], data.observation, own.checked(), name
        )
        view = local_view(fits[name], clusters[name])
        counts = view.clusters.resampled(resamples, rng)
        errors[name] = resampled_errors(fits[name], view, start, counts, progress)
        method = view.method._replace(method="bootstrap")
        estimates[name] = interval_table(fits[name], errors[name].limits(level), level, method)
        warnings += notes + [f"{name}: {text}" for text in fits[name].warnings + view.warnings]

    first = next(iter(named))
    pairs = [pair for pair in combinations(named, 2) if all_pairs or pair[0] == first]
    n_tests, parts = len(pairs) * _count_tests(kind, tested), []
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
        table, _stacked(estimates), fits, pooled, used, n_units, level, n_tests, status, warnings
    )
