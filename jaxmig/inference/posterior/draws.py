"""From the sampler's positions to labelled draws, with the states in the order of the fit."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from jaxmig.batch import run_batch
from jaxmig.inference.intervals.matching import matched
from jaxmig.inference.intervals.scales import on_scale, scaled
from jaxmig.inference.mle import Fit
from jaxmig.inference.posterior.target import Target, locate
from jaxmig.walk.model import Walk, describe, quantities


def quantities_of(walk: Walk, frame_interval: Array) -> dict[str, Array]:
    """A kernel: all that is reported of one walk."""
    return describe(walk, frame_interval) | {"transition": walk.transition}


def _at(by_track: bool, position: Array, target: Target, frame_interval: Array) -> dict[str, Array]:
    z, walk, cells, _ = locate(position, target)
    found = quantities_of(walk, frame_interval) | {"scaled": on_scale(target.data.space, z)}
    if cells:
        found |= {"cell_sd": cells["cell_sd"], "cell_speed": jnp.exp(cells["log_cell_speed"])}
    if by_track:
        found["tracks"] = target.data.track_log_likelihood(walk, found.get("cell_speed"))
    return found


def track_names(fit: Fit) -> np.ndarray:
    """The ids as netCDF can hold them: numbers or text."""
    ids = fit.tracks.ids
    return ids.to_numpy() if ids.dtype.kind in "iuf" else np.array([str(name) for name in ids])


def as_posterior(
    found: dict[str, np.ndarray], order: np.ndarray, shape: tuple[int, ...], fit: Fit
) -> xr.Dataset:
    """`quantities_of` each draw, with its states in `order`, as (chain, draw) of `shape`."""
    rows, model = np.arange(len(order))[:, None], fit.model
    variables: dict[str, Any] = {
        name: (("state",), found[name][rows, order]) for name in quantities(model.law)
    }
    if model.switching == "never" or model.n_states == 1:
        del variables["dwell_time"]  # infinite
    elif model.switching == "markov":
        both = rows[..., None], order[:, :, None], order[:, None, :]
        variables["transition"] = ("state", "next_state"), found["transition"][both]
    if "cell_sd" in found:
        variables["cell_sd"] = (), found["cell_sd"]
        variables["cell_speed"] = ("track",), found["cell_speed"][:, : fit.tracks.n_tracks]
    states = np.arange(1, model.n_states + 1)
    coords = {"state": states, "next_state": states, "track": track_names(fit)}
    return dataset(variables, shape, coords, fit.units)


def dataset(
    variables: dict[str, Any], shape: tuple[int, ...], coords: dict[str, Any], units: dict[str, str]
) -> xr.Dataset:
    """Variables of (their own dimensions, values with a first axis of all draws), by chain."""
    made = xr.Dataset(
        {
            name: (
                ("chain", "draw", *dims),
                values.reshape(*shape, *values.shape[1:]),
                {"units": units[name]} if name in units else {},
            )
            for name, (dims, values) in variables.items()
        }
    )
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])} | coords
    return made.assign_coords({name: coords[name] for name in coords if name in made.dims})


def posterior_groups(
    positions: np.ndarray, target: Target, fit: Fit, by_track: bool, relabel: bool
) -> dict[str, xr.Dataset]:
    """The group posterior and, `by_track`, log_likelihood, from `positions` (chain, draw, size).

    Without `relabel` the states keep the sampler's numbers. The share of draws in which those are
    not the fit's is the attribute "swapped".
    """
    shape = positions.shape[:2]
    found = run_batch(
        _at,
        positions.reshape(-1, positions.shape[2]),
        target,
        np.float64(fit.tracks.frame_interval),
        static=(by_track,),
        item_size=fit.problem.size,
        cpu_chunk=50,
    )
    order = matched(found["scaled"], scaled(target.data.space, fit.coordinates))
    own = np.broadcast_to(np.arange(fit.model.n_states), order.shape)
    groups = {"posterior": as_posterior(found, order if relabel else own, shape, fit)}
    groups["posterior"].attrs["swapped"] = 0.0 if relabel else (order != own).any(1).mean()
    if by_track:
        has_steps = np.flatnonzero(target.data.n_steps)
        terms = {"tracks": (("track",), found["tracks"][:, has_steps])}
        groups["log_likelihood"] = dataset(terms, shape, {"track": track_names(fit)[has_steps]}, {})
    return groups
