"""Fit several conditions so that a state means the same in all of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from jaxmig.errors import InputError
from jaxmig.inference.intervals.clusters import Clusters, find_clusters
from jaxmig.inference.intervals.matching import matched
from jaxmig.inference.intervals.scales import scaled
from jaxmig.inference.mle import Fit, likelihood_problem, unit_correction
from jaxmig.inference.search import refine_starts
from jaxmig.tracks import Tracks
from jaxmig.tracks.experiments import prefix_ids
from jaxmig.walk.lanes import pack
from jaxmig.walk.observation import check_steps

_DECISIVE = 1e-4  # the p-value at which a condition's own optimum replaces the shared one
_NOTABLE = 2.0  # a gain in log-likelihood


def split(conditions: Any, by: str) -> dict[str, Tracks]:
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
            check_steps(tracks)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        named[first].check_same_units(tracks, (first, name))
    return named


def count_replicates(tracks: Tracks) -> int:
    """The number of distinct labels in the column replicate, if there is one."""
    table = tracks.to_frame()
    return table["replicate"].nunique() if "replicate" in table else 0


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
            found[name] = find_clusters(tracks, unit)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if found[name].unit == "stretch":
            raise InputError(
                f"{name}: a comparison needs at least three cells, no two with 90% of the steps; "
                "fewer cannot tell a condition's effect from a cell's"
            )
    return found


def pool(conditions: dict[str, Tracks]) -> Tracks:
    """All tracks together, with ids ``condition/id``."""
    table = pd.concat(
        [
            tracks.to_frame()[["track", "frame", "x", "y"]].assign(condition=name)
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


def fit_like(pooled: Fit, own: Fit, name: str) -> tuple[Fit, np.ndarray, list[str]]:
    """The fit to the tracks of `own` that has the states of `pooled`, its start, and warnings.

    Real tracks have several optima of like height. Searches that pick different ones by chance
    would show differences between equal conditions, so the optimum next to the pooled one is used
    unless the condition's own is better beyond doubt.
    """
    space, observation = pooled.problem.space, pooled.observation
    lanes = pack(own.tracks, observation)[0]
    starts = [pooled.coordinates, space.coordinates(own.model.rescaled(1 / observation.scale))]
    found = refine_starts(likelihood_problem(space, lanes, observation), np.array(starts))
    orders = matched(scaled(space, found.position), scaled(space, pooled.coordinates))
    totals = -found.value * lanes.n_steps() + unit_correction(lanes, observation).sum()
    shared, best = (
        replace(
            own,
            model=space.walk(found.position[i]).rescaled(observation.scale).reordered(orders[i]),
            observation=observation,
            search=own.search._replace(converged=bool(found.converged[i])),
            log_likelihood=float(totals[i]),
        )
        for i in range(2)
    )
    gain = totals[1] - totals[0]
    if gain < _NOTABLE:
        return shared, pooled.coordinates, []
    other = f"Fitted alone, {name} has other states (log-likelihood +{gain:.0f})"
    if _is_decisively_better(best, shared):
        advice = (
            "; they are matched by likeness, so check that they correspond, or fit more states."
        )
        return best, best.coordinates, [other + advice]
    advice = ", but not beyond doubt; those of the pooled fit are compared."
    return shared, pooled.coordinates, [other + advice]


def cell_values(fit: Fit) -> pd.DataFrame:
    """Each track's own occupancy, speed and persistence in each state. Jumps are left out."""
    tracks, states = fit.tracks, fit.predict()
    steps, n_states = tracks.step_arrays(), fit.model.n_states
    cells = Clusters.of("cell", steps.track)
    share = states.filter(regex=r"^p_\d").to_numpy() * ~states[["outlier"]].to_numpy()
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
