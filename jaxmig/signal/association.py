"""Whether a per-frame signal differs between migration states."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_choice, check_count, check_seed
from jaxmig.signal.balance import equal_frames
from jaxmig.signal.effects import between_cells, relabel_frames, within_cells
from jaxmig.signal.join import join_signal

_TESTS = {
    "shift": "states shifted in time within each cell",
    "relabel": "frames relabelled independently, as in the paper",
}
_MOST_STATES = 10
_MOST_RESAMPLES = 1_000_000


def _difference(effect: float, p_value: float) -> str:
    if np.isnan(effect):
        return "cannot be estimated"
    test = "too few cells for a test" if np.isnan(p_value) else f"p = {p_value:.2g}"
    return f"{effect:+.3g} ({test})"


@dataclass(frozen=True, repr=False, eq=False)
class Association:
    """The result of `state_association`. Means and effects are in the signal's unit.

    Attributes
    ----------
    value
        The name of the signal.
    table
        A row per state: `state`, `frames`, `cells`, and the `mean` and `sd` over its frames.
    effects
        A row per state but the first: `state`, `reference` (the first), and the difference from
        the reference `within` cells and `between` cells, with `within_p` and `between_p`.
        `within` allows for each cell's own baseline and linear drift.
    cells
        A row per cell and state: `track`, `state`, `frames`, `mean`.
    data
        The rows that were used: `track`, `frame`, `state`, `value`.
    test, p_value
        The test of any difference between the states, and its p-value.
    statistic, null
        That test's statistic, and its value in each resample, of shape (resamples,).
    left_out
        The number of rows that were not used, by cause.
    """

    value: str
    table: pd.DataFrame
    effects: pd.DataFrame
    cells: pd.DataFrame
    data: pd.DataFrame
    test: str
    p_value: float
    statistic: float
    null: np.ndarray
    left_out: dict[str, int]

    def __repr__(self) -> str:
        states_per_cell = self.cells["track"].value_counts(sort=False).loc[lambda n: n > 0]
        switching = int((states_per_cell > 1).sum())
        lines = [
            f"{self.value} by state, in {len(self.data):,} frames of {len(states_per_cell):,} "
            f"cell(s), of which {switching:,} change state",
            self.table.to_string(index=False, float_format="{:.3g}".format),
        ]
        for row in self.effects.itertuples():
            lines += [
                f"State {row.state} minus state {row.reference}",
                f"  within cells:  {_difference(row.within, row.within_p)}",
                f"  between cells: {_difference(row.between, row.between_p)}",
            ]
        if self.test == "shift" and not switching:
            lines.append("No cell changes state, so only the effect between cells says anything.")
        else:
            lines.append(
                f"Any difference between states: p = {self.p_value:.2g} "
                f"({_TESTS[self.test]}, {len(self.null):,} times)"
            )
        if self.test == "relabel":
            lines.append("That p is too small if cells differ or the signal persists over frames.")
        lines += [f"Left out: {n:,} {cause}" for cause, n in self.left_out.items()]
        return "\n".join(lines)


def _state_codes(data: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    present = data["state"].cat.remove_unused_categories().cat
    states = present.categories
    if len(states) < 2:
        raise InputError(f"every row used is in state {states[0]}, so there is nothing to compare")
    if len(states) > _MOST_STATES:
        raise InputError(f"the state column has {len(states):,} values; at most {_MOST_STATES} fit")
    return present.codes.to_numpy(int), states


def state_association(
    table: Any,
    value: str = "foci",
    *,
    signal: Any = None,
    frame_offset: int | None = None,
    test: str = "shift",
    equal_weight: bool = False,
    resamples: int = 50_000,
    seed: int = 0,
    progress: bool = True,
) -> Association:
    """Compare a per-frame value, such as foci, intensity or area, between migration states.

    Parameters
    ----------
    table
        A DataFrame or a file with `track`, `frame` and `state`, such as ``fit.predict()``.
    value
        The column to compare. It is in `signal`, or else in `table`.
    signal
        A DataFrame or a file with `track`, `frame` and `value`, such as `count_foci` returns.
    frame_offset
        A number to add to the frames of `signal`. It is asked for when one table seems to count
        from 0 and the other from 1.
    test
        ``"shift"`` moves each cell's states circularly in time against its signal, which keeps
        the cell's baseline and the autocorrelation of both. ``"relabel"`` is the test of Allen et
        al. (2020), which takes frames to be independent; use it only to reproduce published work.
    equal_weight
        Keep the first n frames of the m cells that have n, with n × m largest, as the paper does.
    resamples, seed
        The number of random shifts or relabellings, up to a million, and their seed.
    progress
        Whether a long run shows a progress bar.

    Returns
    -------
    Association
        Means per state, effects within and between cells, and a p-value.

    Examples
    --------
    >>> result = jm.state_association(fit.predict(), value="foci", signal=counts)
    >>> result.table, result.effects, result.p_value
    """
    check_choice("test", test, _TESTS)
    resamples, seed = check_count("resamples", resamples, 99, _MOST_RESAMPLES), check_seed(seed)
    if frame_offset is not None:
        if not isinstance(frame_offset, Integral) or abs(frame_offset) > 2**53:
            raise InputError(f"the frame offset must be a whole number, not {frame_offset!r}")
        if signal is None:
            raise InputError("a frame offset moves the frames of a signal table; none was given")

    data, left_out = join_signal(table, value, signal, frame_offset)
    if equal_weight:
        joined, data = len(data), equal_frames(data).reset_index(drop=True)
        left_out["rows to give each cell the same number of frames"] = joined - len(data)
    codes, states = _state_codes(data)
    values = data["value"].to_numpy()
    starts = np.flatnonzero(~data["track"].duplicated())

    within, result = within_cells(values, codes, data["frame"].to_numpy(), starts, resamples, seed)
    between = between_cells(values, codes, starts)
    if test == "relabel":
        result = relabel_frames(values, codes, resamples, seed, progress)

    by_state = data["value"].groupby(codes)
    by_cell = data.groupby(["track", "state"], sort=False)["value"]
    cells = by_cell.agg(frames="size", mean="mean").reset_index()
    means = {
        "state": states,
        "frames": np.bincount(codes),
        "cells": np.bincount(states.get_indexer(cells["state"])),
        "mean": by_state.mean(),
        "sd": by_state.std(),
    }
    effects = {
        "state": states[1:],
        "reference": states[0],
        "within": within.effect,
        "within_p": within.p_value,
        "between": between.effect,
        "between_p": between.p_value,
    }
    return Association(
        value=str(value),
        table=pd.DataFrame(means),
        effects=pd.DataFrame(effects),
        cells=cells.assign(state=cells["state"].astype(states.dtype)),
        data=data.assign(state=data["state"].astype(states.dtype)),
        test=test,
        p_value=result.p_value,
        statistic=result.observed,
        null=result.null,
        left_out=dict(+left_out),
    )
