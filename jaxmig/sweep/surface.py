"""The likelihood or the histogram's error of given tracks, over many parameter sets."""

from collections.abc import Callable
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from jax import Array

from jaxmig.batch import run_batch
from jaxmig.errors import InputError, check_choice
from jaxmig.fitting.data import working_size
from jaxmig.fitting.estimate import Estimate
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.histogram import (
    checked_binning,
    histogram_problem,
    histogram_values,
    kept_components,
    squared_error,
)
from jaxmig.fitting.options import Choice, check_states
from jaxmig.fitting.space import Space
from jaxmig.plan import plan, track_slots
from jaxmig.sweep.chunks import Job, Run, RunOptions, run_job
from jaxmig.sweep.parameters import ParameterSets
from jaxmig.sweep.store import Chunk, digest
from jaxmig.track_data import data_for
from jaxmig.tracks import Tracks
from jaxmig.walk.arrays import Values
from jaxmig.walk.cells import total_log_likelihood
from jaxmig.walk.integration import even_quadrature
from jaxmig.walk.model import Kind, Walk

_CHUNK_ELEMENTS = 2**30


class _Surface(NamedTuple):
    function: Callable[[Walk, Any], Array]
    kind: Kind
    data: Any
    scale: float
    size: int  # elements of the largest array in one evaluation


def _evaluate(function: Callable, kind: Kind, item: Values, data: Any, scale: Array) -> Array:
    return function(Walk.of(kind, item).rescaled(1 / scale), data)


def _evaluate_chunk(shared: _Surface, own: Values) -> Chunk:
    found = run_batch(
        _evaluate,
        own,
        shared.data,
        np.float64(shared.scale),
        static=(shared.function, shared.kind),
        item_size=shared.size,
        cpu_chunk=plan().items_per_call(shared.size),
    )
    return {"value": found}


def sweep_likelihood(
    tracks: Tracks,
    model: Walk | Estimate,
    parameters: dict[str, Any] | pd.DataFrame,
    objective: str = "log_likelihood",
    *,
    resolution: float | None = None,
    outlier_rate: float = 1e-3,
    mislinks: Choice = "auto",
    bins: int = 35,
    max_step: float | None = None,
    both: bool = False,
    **run: Unpack[RunOptions],
) -> xr.DataArray | pd.Series:
    """Evaluate `tracks` under up to 10⁷ variations of a walk.

    Parameters
    ----------
    tracks
        From `read_tracks` or `simulate`.
    model
        A fit or a `Walk`, which supplies whatever is not swept. Its states keep their numbers.
    parameters
        A dict of lists, whose every combination is evaluated, or a DataFrame with a row per set.
        Names are such as ``mu_r_2`` (state 2), ``sigma_theta`` (every state), ``weight_1`` (the
        others share the rest) and ``transition_1_2`` (staying takes the rest). ``speed_2`` and
        ``dwell_time_2`` are in the units of a fit, or per frame for a `Walk`.
    objective : {"log_likelihood", "sse"}
        That of `fit`, with its `resolution`, `outlier_rate` and `mislinks`; or that of
        `fit_histogram`, with its `bins`, `max_step` and `both`.
    **run
        `out` (a folder to continue from), `client` (Dask), `memory` (GB), `chunk_size`, `progress`.

    Returns
    -------
    DataArray or Series
        With an axis for each name of a grid, or on the index of a table.

    Examples
    --------
    >>> grid = {"mu_r_2": np.linspace(4, 6, 50), "sigma_theta_2": np.linspace(0.3, 0.8, 50)}
    >>> jm.sweep_likelihood(tracks, fit.model, grid).max()
    """
    check_choice("objective", objective, ("log_likelihood", "sse"))
    if objective == "sse" and (resolution, outlier_rate) != (None, 1e-3):
        raise InputError('resolution and outlier_rate do not go with objective="sse"')
    if objective != "sse" and (bins, max_step, both) != (35, None, False):
        raise InputError('bins, max_step and both need objective="sse"')
    how, sets = Run.of(run), ParameterSets.of(model, parameters)
    if isinstance(model, Estimate) and mislinks == "auto":
        mislinks = bool(model.observation.jump)
    steps, kind = data_for(sets.model, tracks, resolution, outlier_rate, mislinks), sets.model.kind
    observation, units = steps.observation, kind.units(tracks.length_unit, "frame")
    if isinstance(model, Estimate):
        model.tracks.check_same_units(tracks, ("the fit", "the tracks"))
        units = kind.units(tracks.length_unit, tracks.time_unit)
    settings: dict[str, Any] = {"kind": objective, "tracks": digest(tracks.point_arrays())}
    function: Any
    if objective == "sse":
        histogram_values(sets.model)
        settings |= checked_binning(bins, max_step, both)
        components = kept_components(tracks, max_step)[0] / observation.scale
        check_states(1, int(components.any(0).sum()))
        problem = histogram_problem(components, kind.n_states, bins, both)
        function, data, size = squared_error, problem.data, problem.size
        factor, offset = observation.scale**-2, 0.0
    else:
        function, data = total_log_likelihood, steps.packed(kind.law.memory).lanes
        size, factor, offset = working_size(kind, data.kind.size), 1.0, steps.log_likelihood(0)
        if kind.pooling:
            own = Evaluation(sets.model, steps).problem.data.quadrature
            cell_sd = sets.columns.get("cell_sd", np.array(sets.model.cell_sd)).max()
            # The swept walks may be somewhat narrower than the model.
            narrowness = 1.5 * cell_sd * own.information.max() ** 0.5
            grid = even_quadrature(narrowness, track_slots(steps.n_tracks), kind.n_states)
            data, size = data._replace(quadrature=grid), size * len(grid.points) // 10
        settings |= {"resolution": resolution, "outlier_rate": outlier_rate}
        settings |= {"jump": observation.jump} if observation.jump else {}
    job = Job(
        _evaluate_chunk,
        _Surface(function, kind, data, observation.scale, size),
        lambda items: sets.arrays(np.arange(items.start, items.stop)),
        len(sets),
        item_bytes=32 * (Space(kind).size + kind.n_states),
        chunk_size=2 ** min(17, max(1, _CHUNK_ELEMENTS // size).bit_length() - 1),
        settings=settings | sets.settings(),
        unit="set",
    )
    values = run_job(job, how)["value"]
    values *= factor
    values += offset
    return sets.labelled(values, objective, units)
