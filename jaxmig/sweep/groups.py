"""Fit every well, condition or cell of a screen: `fit_groups` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import find_column
from jaxmig.inference.estimate import units_of
from jaxmig.inference.intervals.clusters import founders
from jaxmig.inference.mle import Fit, Recipe
from jaxmig.inference.search import Task, search_all
from jaxmig.shown import Shown
from jaxmig.sweep.chunks import Run, RunOptions, run_job
from jaxmig.sweep.fits import fits_job
from jaxmig.sweep.store import Chunk, digest, law_settings
from jaxmig.tracks import Tracks
from jaxmig.walk.laws import StepLaw
from jaxmig.walk.model import quantities
from jaxmig.walk.observation import check_steps

OK = "ok"


class _Split(NamedTuple):
    """Tracks, with the rows of each group."""

    tracks: Tracks
    labels: pd.DataFrame  # a row per group
    rows: list[np.ndarray]

    @classmethod
    def of(cls, tracks: Tracks, by: Any) -> _Split:
        table = check_steps(tracks).to_frame()
        names = list(dict.fromkeys(find_column(table, name) for name in np.ravel(by).tolist()))
        if not names:
            raise InputError("by must name a column, such as 'well' or 'track'")
        group = table.groupby(names, dropna=False).ngroup().to_numpy()
        order = np.argsort(group, kind="stable")
        firsts = np.flatnonzero(np.diff(group[order], prepend=-1))
        labels = table[names].iloc[order[firsts]].reset_index(drop=True)
        return cls(tracks, labels, np.split(order, firsts[1:]))


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Shown):
    """The result of `fit_groups`. ``fits[label]`` fits one group again, for its whole `Fit`.

    Attributes
    ----------
    groups
        A row per group: its labels, `status` ("ok", "not converged", or why it has no fit),
        `n_tracks`, `n_steps`, `log_likelihood` and `warnings`.
    """

    groups: pd.DataFrame
    _values: np.ndarray  # (group, state, column)
    _columns: list[str]
    _split: _Split
    _recipe: Recipe

    def summary(self) -> pd.DataFrame:
        """A row per group and state: the labels, `state`, the columns of a fit's, and `status`."""
        n_groups, n_states, _ = self._values.shape
        labels = self._split.labels.loc[np.arange(n_groups).repeat(n_states)]
        table = pd.DataFrame(self._values.reshape(len(labels), -1), columns=self._columns)
        table.insert(0, "state", np.tile(np.arange(1, n_states + 1), n_groups))
        for name in ("n_tracks", "n_steps", "status"):
            table[name] = self.groups[name].to_numpy().repeat(n_states)
        table = _beside(labels, table)
        law, tracks = self._recipe.space.law, self._split.tracks
        table.attrs["units"] = units_of(law, tracks.length_unit, tracks.time_unit)
        return table

    def __getitem__(self, label: Any) -> Fit:
        labels = self._split.labels
        keys = list(labels.itertuples(index=False, name=None))
        key = (label,) if labels.shape[1] == 1 else label
        if key not in keys:
            first = keys[0] if len(keys[0]) > 1 else keys[0][0]
            raise InputError(f"no group is {label!r}; the first is {first!r}")
        return self._recipe.fit(self._split.tracks.take(self._split.rows[keys.index(key)]), True)

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        status, names = self.groups["status"], self._split.labels.astype(str).agg("/".join, axis=1)
        head = (
            f"{self._split.tracks!r}\nFits of {len(status):,} groups, {(status == OK).sum():,} ok"
        )
        failed = [f"{names[i]}: {why}" for i, why in status[status != OK].items()]
        failed[5:] = [f"and {len(failed) - 5:,} more; see the status of each"] * (len(failed) > 5)
        table = self.summary().drop(columns="status")
        table = table.loc[:, ~table.columns.astype(str).str.endswith(("_lower", "_upper"))]
        return head, table, failed


def _beside(labels: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    labels = labels.rename(columns={name: f"group_{name}" for name in table})
    return pd.concat([labels.reset_index(drop=True), table], axis=1)


def _columns(law: StepLaw, intervals: bool) -> list[str]:
    ends = [f"{name}_{end}" for name in quantities(law) for end in ("lower", "upper")]
    return quantities(law) + ends * intervals


def _fit_chunk(shared: tuple[Recipe, bool], groups: list[Tracks]) -> Chunk:
    recipe, intervals = shared
    shape = len(groups), recipe.space.n_states, len(_columns(recipe.space.law, intervals))
    values, totals = np.full(shape, np.nan), np.full(len(groups), np.nan)
    status, warnings = [OK] * len(groups), [""] * len(groups)
    planned: dict[int, tuple[Any, Task]] = {}
    for i, tracks in enumerate(groups):
        try:
            planned[i] = recipe.plan(tracks)
        except InputError as error:
            status[i] = str(error)
    searches = search_all([task for _, task in planned.values()])
    for (i, (observation, task)), found in zip(planned.items(), searches, strict=True):
        try:
            fit = recipe.result(groups[i], observation, task, found)
            parts = [fit.summary().to_numpy()]
            if intervals:
                ends = fit.intervals().set_index(["state", "parameter"])[["lower", "upper"]]
                every = pd.MultiIndex.from_product(
                    [range(1, shape[1] + 1), quantities(fit.model.law)]
                )
                parts.append(ends.reindex(every).to_numpy().reshape(shape[1], -1))
        except InputError as error:
            status[i] = str(error)
            continue
        values[i], totals[i], warnings[i] = (
            np.hstack(parts),
            fit.log_likelihood,
            " ".join(fit.warnings),
        )
        status[i] = OK if fit.converged else "not converged"
    return {
        "values": values,
        "status": np.array(status),
        "n_tracks": np.array([tracks.n_tracks for tracks in groups]),
        "n_steps": np.array([tracks.n_steps for tracks in groups]),
        "log_likelihood": totals,
        "warnings": np.array(warnings),
    }


def fit_groups(
    tracks: Tracks,
    by: str | Sequence[str],
    n_states: int = 2,
    switching: str = "markov",
    seed: int = 0,
    *,
    heading: str = "displacement",
    law: str | StepLaw = "gaussian",
    resolution: float | None = None,
    outlier_rate: float = 1e-3,
    chains: int | None = None,
    intervals: bool = False,
    **run: Unpack[RunOptions],
) -> GroupFits:
    """Fit each group of `tracks` as `fit` would, in batches. A group that fails spoils no other.

    Parameters
    ----------
    by
        The column or columns that label the groups, such as "well". "track" fits each cell.
    n_states, switching, seed, heading, law, resolution, outlier_rate, chains
        As in `fit`. Without a `resolution`, each group finds its own.
    intervals
        Add the ends of each group's `Fit.intervals`, as ``speed_lower`` and so on.
    **run
        `out` (a folder to continue from), `client` (Dask), `memory` (GB), `chunk_size`, `progress`.

    Examples
    --------
    >>> table = jm.fit_groups(tracks, by="well").summary()
    >>> table.pivot(index="well", columns="state", values="speed")
    """
    options = n_states, switching, seed, heading, law, resolution, outlier_rate, chains
    how, recipe, split = Run.of(run), Recipe.of(*options), _Split.of(tracks, by)
    settings = {
        "kind": "groups",
        "tracks": digest([tracks.point_arrays(), tracks.frame_interval]),
        "groups": digest([np.concatenate(split.rows), [len(rows) for rows in split.rows]]),
        "intervals": bool(intervals),
        "lineages": digest(founders(tracks) if intervals else []),
    } | law_settings(recipe.space.law)
    job = fits_job(
        _fit_chunk,
        (recipe, bool(intervals)),
        lambda items: [tracks.take(split.rows[i]) for i in items],
        len(split.rows),
        tracks.n_points // len(split.rows),
        recipe,
        settings,
    )
    found = run_job(job, how)
    values, columns = found.pop("values"), _columns(recipe.space.law, bool(intervals))
    return GroupFits(_beside(split.labels, pd.DataFrame(found)), values, columns, split, recipe)
