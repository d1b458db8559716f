"""Fit several conditions so that a state means the same in all of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from jaxmig.errors import InputError
from jaxmig.estimators.mle import Fit
from jaxmig.fitting.data import Data
from jaxmig.fitting.matching import aligned
from jaxmig.fitting.maximum import Maximum
from jaxmig.fitting.restarts import descend
from jaxmig.tracks import Tracks
from jaxmig.tracks.experiments import prefix_ids
from jaxmig.tracks.table import check_tracks
from jaxmig.uncertainty.clusters import Clusters, find_clusters
from jaxmig.walk.observation import Observation

_DECISIVE = 1e-4  # the p-value at which a condition's own optimum replaces the shared one
_NOTABLE = 2.0  # a gain in log-likelihood


def split(conditions: object, by: str) -> dict[str, Tracks]:
    """Named tracks in the same units, from a mapping or from the column `by` of one `Tracks`."""
    if isinstance(conditions, Tracks):
        labels = conditions.labels(by)
        first_seen = labels.unique()
        conditions = {name: conditions.select(labels.index[labels == name]) for name in first_seen}
    if not isinstance(conditions, Mapping):
        raise InputError(
            'conditions must be named tracks, such as {"control": a, "knockdown": b}, '
            f"or Tracks with a column {by}, not {type(conditions).__name__}"
        )
    named = {str(name): tracks for name, tracks in conditions.items()}
    if len(named) < max(2, len(conditions)):
        raise InputError(f"give at least two conditions with distinct names, not {[*conditions]}")
    first = next(iter(named))
    for name, tracks in named.items():
        try:
            check_tracks(tracks)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        named[first].check_same_units(tracks, (first, name))
    return named


def count_replicates(tracks: Tracks) -> int:
    """The number of distinct labels in the column replicate, if there is one."""
    table = tracks.to_frame()
    return table["replicate"].nunique() if "replicate" in table else 0


def own_clusters(tracks: Tracks, unit: str | None) -> Clusters:
    """The clusters of one condition, if there are enough to compare it."""
    found = find_clusters(tracks, unit)
    if found.unit == "stretch":
        raise InputError(
            "a comparison needs at least three cells, no two with 90% of the steps; "
            "fewer cannot tell a condition's effect from a cell's"
        )
    return found


def condition_clusters(conditions: dict[str, Tracks], unit: str | None) -> dict[str, Clusters]:
    """Replicates if every condition has enough, otherwise cells; or else the given `unit`."""
    if unit is None:
        try:
            return condition_clusters(conditions, "replicate")
        except InputError:
            pass
    found = {}
    for name, tracks in conditions.items():
        try:
            found[name] = own_clusters(tracks, unit)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return found


def pool(conditions: dict[str, Tracks]) -> Tracks:
    """All tracks together, with ids ``condition/id``."""
    table = pd.concat(
        [
            tracks.to_frame().drop(columns="parent", errors="ignore").assign(condition=name)
            for name, tracks in conditions.items()
        ],
        ignore_index=True,
    )
    first = next(iter(conditions.values()))
    return Tracks(
        prefix_ids(table, table[["condition"]]),
        length_unit=first.length_unit,
        time_unit=first.time_unit,
        frame_interval=first.frame_interval,
    )


def _is_decisively_better(one: Fit, other: Fit) -> bool:
    """A t test of the cells' gains in log-likelihood."""
    gains = (one.score() - other.score()).to_numpy()
    error = gains.std(ddof=1) / len(gains) ** 0.5
    return bool(stdtr(len(gains) - 1, -gains.mean() / max(error, 1e-12)) < _DECISIVE)


class Matched(NamedTuple):
    fit: Fit
    start: np.ndarray  # the coordinates that led to it
    warnings: list[str]


def fit_like(pooled: Fit, tracks: Tracks, seen: Observation, alone: Maximum, name: str) -> Matched:
    """The fit to `tracks` that has the states of `pooled`, given their own maximum `alone`.

    Real tracks have several optima of like height. Searches that pick different ones by chance
    would show differences between equal conditions, so the optimum next to the pooled one is used
    unless the condition's own is better beyond doubt.
    """
    # What is a jump depends on how far the condition's own cells step.
    data, space = Data.of(tracks, pooled.observation._replace(jump=seen.jump)), pooled.problem.space
    starts = [
        pooled.coordinates,
        space.coordinates(alone.walk.rescaled(seen.scale / data.observation.scale)),
    ]
    found = descend(data.problem(space.kind), np.array(starts))
    totals = [data.log_likelihood(value) for value in found.value]

    def record(i: int) -> Fit:
        walk = space.walk(aligned(space, found.position, pooled.coordinates)[i])
        own = Maximum(walk, totals[i], alone.search._replace(converged=bool(found.converged[i])))
        return Fit.at(own, tracks, data, pooled.options, in_order=True)

    shared = record(0)
    gain = totals[1] - totals[0]
    if gain < _NOTABLE:
        return Matched(shared, pooled.coordinates, [])
    other = f"Fitted alone, {name} has other states (log-likelihood +{gain:.0f})"
    if _is_decisively_better(best := record(1), shared):
        advice = (
            "; they are matched by likeness, so check that they correspond, or fit more states."
        )
        return Matched(best, best.coordinates, [other + advice])
    advice = ", but not beyond doubt; those of the pooled fit are compared."
    return Matched(shared, pooled.coordinates, [other + advice])


def cell_values(fit: Fit) -> pd.DataFrame:
    """Each track's own occupancy, speed and persistence in each state. Jumps are left out."""
    tracks, states = fit.tracks, fit.states()
    steps, n_states = tracks.step_arrays(), fit.model.n_states
    cells = Clusters.of("cell", steps.track)
    share = states.probability * ~states.flags["outlier"][:, None]
    held = cells.totals(share)

    def mean(values: np.ndarray) -> np.ndarray:
        count = cells.totals(share * ~np.isnan(values)[:, None])
        total = cells.totals(share * np.nan_to_num(values)[:, None])
        return (total / np.where(count >= 1, count, np.nan)).ravel()

    rows = np.unique(steps.track).repeat(n_states)
    labels = (
        {"replicate": tracks.per_track("replicate").array[rows]} if count_replicates(tracks) else {}
    )
    columns = {
        "track": tracks.ids.take(rows),
        "state": np.tile(np.arange(1, n_states + 1), cells.n),
        "steps": held.ravel(),
        "weight": (held / held.sum(1, keepdims=True).clip(1e-300)).ravel(),
        "speed": mean(steps.length) / tracks.frame_interval,
        "persistence": mean(np.cos(steps.turn)),
    }
    return pd.DataFrame(labels | columns)
