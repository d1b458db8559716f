"""The likelihood or the histogram's error of given tracks, over many parameter sets."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from jax import Array

from jaxmig.batch import run_batch
from jaxmig.errors import InputError, check_choice
from jaxmig.inference.estimate import Estimate, check_states, units_of
from jaxmig.inference.histogram import (
    checked_binning,
    histogram_problem,
    kept_components,
    squared_error,
)
from jaxmig.inference.mle import unit_correction, working_size
from jaxmig.inference.space import Space
from jaxmig.sweep.chunks import Job, Run, RunOptions, run_job
from jaxmig.sweep.parameters import ParameterSets
from jaxmig.sweep.store import Chunk, digest
from jaxmig.tracks import Tracks
from jaxmig.walk.lanes import pack
from jaxmig.walk.laws import Gaussian
from jaxmig.walk.likelihood import total_log_likelihood
from jaxmig.walk.model import Walk
from jaxmig.walk.observation import observe

_CALL_ELEMENTS = 2**22
_CHUNK_ELEMENTS = 2**30


def _evaluate(function: Any, space: Space, item: tuple, data: Any, scale: Array) -> Array:
    walk = Walk.unchecked(space.law, space.switching, space.heading, *item)
    return function(walk.rescaled(1 / scale), data)


def _evaluate_chunk(shared: tuple, own: tuple) -> Chunk:
    function, space, data, scale, size = shared
    at_once = max(1, min(512, _CALL_ELEMENTS // size))
    options = {"static": (function, space), "item_size": size, "cpu_chunk": at_once}
    return {"value": run_batch(_evaluate, own, data, np.float64(scale), **options)}


def sweep_likelihood(
    tracks: Tracks,
    model: Walk | Estimate,
    parameters: dict[str, Any] | pd.DataFrame,
    objective: str = "log_likelihood",
    *,
    resolution: float | None = None,
    outlier_rate: float = 1e-3,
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
        That of `fit`, with its `resolution` and `outlier_rate`; or that of `fit_histogram`, with
        its `bins`, `max_step` and `both`.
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
    observation, space = observe(tracks, resolution, outlier_rate), Space.of(sets.model)
    units = units_of(space.law, tracks.length_unit, "frame")
    if isinstance(model, Estimate):
        model.tracks.check_same_units(tracks, ("the fit", "the tracks"))
        units = units_of(space.law, tracks.length_unit, tracks.time_unit)
    settings: dict[str, Any] = {"kind": objective, "tracks": digest(tracks.point_arrays())}
    function: Any
    if objective == "sse":
        if space.law != Gaussian():
            raise InputError("the histogram's density is that of the gaussian law")
        settings |= checked_binning(bins, max_step, both)
        components = kept_components(tracks, max_step)[0] / observation.scale
        check_states(1, int(components.any(0).sum()))
        problem = histogram_problem(components, space.n_states, bins, both)
        function, data, size = squared_error, problem.data, problem.size
        factor, offset = observation.scale**-2, 0.0
    else:
        function, data = total_log_likelihood, pack(tracks, observation)[0]
        size = working_size(space, data.kind.size)
        factor, offset = 1.0, unit_correction(data, observation).sum()
        settings |= {"resolution": resolution, "outlier_rate": outlier_rate}
    job = Job(
        _evaluate_chunk,
        (function, space, data, observation.scale, size),
        lambda items: sets.arrays(np.arange(items.start, items.stop)),
        len(sets),
        item_bytes=32 * (space.size + space.n_states),
        chunk_size=2 ** min(17, max(1, _CHUNK_ELEMENTS // size).bit_length() - 1),
        settings=settings | sets.settings(),
        unit="set",
    )
    values = run_job(job, how)["value"]
    values *= factor
    values += offset
    return sets.labelled(values, objective, units)
