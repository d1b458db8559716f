"""Fit every well, condition or cell of a screen: `fit_groups` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from jaxmig.batch import in_threads
from jaxmig.errors import InputError
from jaxmig.estimators.mle import Fit
from jaxmig.files.table import find_column
from jaxmig.fitting.data import Data
from jaxmig.fitting.maximum import MOST_SETS_TO_CHOOSE, check_enough, maximise, settle
from jaxmig.fitting.options import Choice, Options
from jaxmig.shown import Shown
from jaxmig.sweep.chunks import Run, RunOptions, run_job
from jaxmig.sweep.fits import as_stored, fits_job
from jaxmig.sweep.store import Chunk, digest, law_settings
from jaxmig.tracks import Tracks
from jaxmig.uncertainty.clusters import founders
from jaxmig.uncertainty.local import sandwich_tables
from jaxmig.walk.laws import Law
from jaxmig.walk.observation import check_steps
from jaxmig.walk.switching import Switching

OK = "ok"


class _Split(NamedTuple):
    """Tracks, with the rows of each group."""

    tracks: Tracks
    labels: pd.DataFrame  # a row per group
    rows: list[np.ndarray]

    @classmethod
    def of(cls, tracks: Tracks, by: str | Sequence[str]) -> _Split:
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
    options
        Those of `fit` that every group got, with each "auto" settled.
    """

    groups: pd.DataFrame
    _values: np.ndarray  # (group, state, column)
    _columns: list[str]
    _split: _Split
    options: Options

    def summary(self) -> pd.DataFrame:
        """A row per group and state: the labels, `state`, the columns of a fit's, and `status`."""
        n_groups, n_states, _ = self._values.shape
        labels = self._split.labels.loc[np.arange(n_groups).repeat(n_states)]
        table = pd.DataFrame(self._values.reshape(len(labels), -1), columns=self._columns)
        table.insert(0, "state", np.tile(np.arange(1, n_states + 1), n_groups))
        for name in ("n_tracks", "n_steps", "status"):
            table[name] = self.groups[name].to_numpy().repeat(n_states)
        table = _beside(labels, table)
        kind, tracks = self.options.kinds[0], self._split.tracks
        table.attrs["units"] = kind.units(tracks.length_unit, tracks.time_unit)
        return table

    def __getitem__(self, label: Any) -> Fit:
        labels = self._split.labels
        keys = list(labels.itertuples(index=False, name=None))
        key = (label,) if labels.shape[1] == 1 else label
        if key not in keys:
            first = keys[0] if len(keys[0]) > 1 else keys[0][0]
            raise InputError(f"no group is {label!r}; the first is {first!r}")
        return Fit.find(
            self._split.tracks.take(self._split.rows[keys.index(key)]), self.options, True
        )

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        status, names = (
            self.groups["status"],
            self._split.labels.astype(str).fillna("(blank)").agg("/".join, axis=1),
        )
        head = (
            f"{self._split.tracks!r}\nFits of {len(status):,} groups, {(status == OK).sum():,} ok"
            f"; {self.options.law} law{', with a speed for each cell' * bool(self.options.pooling)}"
        )
        failed = [f"{names[i]}: {why}" for i, why in status[status != OK].items()]
        failed[5:] = [f"and {len(failed) - 5:,} more; see the status of each"] * (len(failed) > 5)
        table = self.summary().drop(columns="status")
        table = table.loc[:, ~table.columns.astype(str).str.endswith(("_lower", "_upper"))]
        return head, table, failed


def _beside(labels: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    labels = labels.rename(columns={name: f"group_{name}" for name in table})
    return pd.concat([labels.reset_index(drop=True), table], axis=1)


def _columns(options: Options, intervals: bool) -> list[str]:
    names = [q.name for q in options.kinds[0].quantities]
    return names + [f"{name}_{end}" for name in names for end in ("lower", "upper")] * intervals


def _prepared(tracks: Tracks, options: Options) -> Data | str:
    """The data of a group, or why it cannot be fitted."""
    try:
        return check_enough(Data.to_fit(tracks, options), options)
    except InputError as error:
        return str(error)


def _settled(split: _Split, options: Options) -> Options:
    """Settle each "auto" by some groups, spread over all."""
    order = np.random.default_rng(options.seed).permutation(len(split.rows))
    groups = (_prepared(split.tracks.take(split.rows[i]), options) for i in order)
    usable = (data for data in groups if isinstance(data, Data))
    return settle(list(islice(usable, MOST_SETS_TO_CHOOSE)), options)


def _fit_chunk(shared: tuple[Options, bool], groups: list[Tracks]) -> Chunk:
    options, intervals = shared
    shape = len(groups), options.n_states, len(_columns(options, intervals))
    values, totals = np.full(shape, np.nan), np.full(len(groups), np.nan)
    prepared, warnings = [_prepared(tracks, options) for tracks in groups], [""] * len(groups)
    status = [each if isinstance(each, str) else OK for each in prepared]
    usable = {i: each for i, each in enumerate(prepared) if isinstance(each, Data)}
    maxima = dict(zip(usable, maximise(list(usable.values()), options), strict=True))

    def record(i: int) -> Fit | None:
        try:
            fit = Fit.at(maxima[i], groups[i], usable[i], options)
        except InputError as error:
            status[i] = str(error)
            return None
        totals[i], warnings[i] = fit.log_likelihood, " ".join(fit.warnings)
        status[i] = OK if fit.converged else "not converged"
        return fit

    fits = {i: fit for i, fit in zip(usable, in_threads(record, list(usable)), strict=True) if fit}
    tables = sandwich_tables(list(fits.values()), 0.95, None) if intervals and fits else []
    for n, (i, fit) in enumerate(fits.items()):
        parts = [fit.summary().to_numpy()]
        if intervals:
            ends = tables[n][["lower", "upper"]].to_numpy().reshape(-1, options.n_states, 2)
            parts += list(ends)
        values[i] = np.hstack(parts)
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
    switching: str | Switching = "markov",
    seed: int = 0,
    *,
    heading: str = "displacement",
    law: str | Law = "auto",
    pooling: Choice = "auto",
    mislinks: Choice = "auto",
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
    n_states, switching, seed, heading, law, pooling, mislinks, resolution, outlier_rate, chains
        As in `fit`. Each "auto" is settled once, by up to six of the groups.
        Without a `resolution`, each group finds its own.
    intervals
        Add the ends of each group's `Fit.intervals`, as ``speed_lower`` and so on.
    **run
        `out` (a folder to continue from), `client` (Dask), `memory` (GB), `chunk_size`, `progress`.

    Examples
    --------
    >>> table = jm.fit_groups(tracks, by="well").summary()
    >>> table.pivot(index="well", columns="state", values="speed")
    """
    choices: dict[str, Any] = {"law": law, "pooling": pooling, "mislinks": mislinks}
    options = Options.of(
        n_states=n_states,
        switching=switching,
        seed=seed,
        heading=heading,
        resolution=resolution,
        outlier_rate=outlier_rate,
        chains=chains,
        **choices,
    )
    how, split = Run.of(run), _Split.of(tracks, by)
    options = as_stored(options, choices, how)
    options = options if options.is_settled else _settled(split, options)
    settings = {
        "kind": "groups",
        "tracks": digest([tracks.point_arrays(), tracks.frame_interval]),
        "groups": digest([np.concatenate(split.rows), [len(rows) for rows in split.rows]]),
        "intervals": bool(intervals),
        "lineages": digest(founders(tracks) if intervals else []),
    } | law_settings(options.kinds[0].law)
    job = fits_job(
        _fit_chunk,
        (options, bool(intervals)),
        lambda items: [tracks.take(split.rows[i]) for i in items],
        n_fits=len(split.rows),
        steps=tracks.n_points // len(split.rows),
        options=options,
        settings=settings,
    )
    found = run_job(job, how)
    values, columns = found.pop("values"), _columns(options, bool(intervals))
    return GroupFits(_beside(split.labels, pd.DataFrame(found)), values, columns, split, options)
