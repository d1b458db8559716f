"""From the sampler's positions to labelled draws, with the states in the order of the fit."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from jaxmig.batch import run_batch
from jaxmig.fitting.matching import matched
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.scales import on_scale, scaled
from jaxmig.fitting.space import Space
from jaxmig.posterior.target import Target, locate
from jaxmig.walk.model import Walk, describe
from jaxmig.walk.parameters import STATE_AXES
from jaxmig.walk.quantities import DWELL_TIME


class Variable(NamedTuple):
    dims: tuple[str, ...]  # its own
    values: np.ndarray  # with a first axis over all draws


def quantities_of(walk: Walk, cell_speed: Array | None, frame_interval: Array) -> dict[str, Array]:
    """A kernel: all that is reported of one draw."""
    cells = {} if cell_speed is None else {"cell_speed": cell_speed}
    return (
        describe(walk, frame_interval) | walk.parameters | {"transition": walk.transition} | cells
    )


def _at(by_track: bool, position: Array, target: Target, frame_interval: Array) -> dict[str, Array]:
    z, walk, logs, _ = locate(position, target)
    cell_speed = None if logs is None else jnp.exp(logs)
    walk = Walk.of(walk.kind, walk.parameters, target.data.step_weighting)
    found = quantities_of(walk, cell_speed, frame_interval)
    found["scaled"] = on_scale(Space(walk.kind), z)
    if by_track:
        found["tracks"] = target.data.track_log_likelihood(walk, cell_speed)
    return found


def track_names(fit: Optimum) -> np.ndarray:
    """The ids as netCDF can hold them: numbers or text."""
    ids = fit.tracks.ids
    return ids.to_numpy() if ids.dtype.kind in "iuf" else np.array([str(name) for name in ids])


def as_posterior(
    found: dict[str, np.ndarray], order: np.ndarray, shape: tuple[int, ...], fit: Optimum
) -> xr.Dataset:
    """`quantities_of` each draw, with its states in `order`, as (chain, draw) of `shape`."""
    rows, kind = np.arange(len(order))[:, None], fit.model.kind
    variables = {
        q.name: Variable((), found[q.name])
        if q.shared
        else Variable(("state",), found[q.name][rows, order])
        for q in kind.quantities
        if q is not DWELL_TIME or kind.switches  # it would be infinite
    }
    if kind.switches and kind.rule.persists:
        both = rows[..., None], order[:, :, None], order[:, None, :]
        variables["transition"] = Variable(STATE_AXES, found["transition"][both])
    if kind.pooling:
        variables["cell_speed"] = Variable(
            ("track",), found["cell_speed"][:, : fit.tracks.n_tracks]
        )
    states = np.arange(1, kind.n_states + 1)
    coords = {"state": states, "next_state": states, "track": track_names(fit)}
    return dataset(variables, shape, coords, fit.units)


def dataset(
    variables: Mapping[str, Variable],
    shape: tuple[int, ...],
    coords: dict[str, np.ndarray],
    units: dict[str, str],
) -> xr.Dataset:
    """The `variables`, by chain and draw."""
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
    positions: np.ndarray, target: Target, fit: Optimum, by_track: bool, relabel: bool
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
    order = matched(fit.model.kind, found["scaled"], scaled(fit.problem.space, fit.coordinates))
    own = np.broadcast_to(np.arange(fit.model.n_states), order.shape)
    groups = {"posterior": as_posterior(found, order if relabel else own, shape, fit)}
    groups["posterior"].attrs["swapped"] = 0.0 if relabel else (order != own).any(1).mean()
    if by_track:
        has_steps = np.unique(fit.tracks.step_arrays().track)
        terms = {"tracks": Variable(("track",), found["tracks"][:, has_steps])}
        groups["log_likelihood"] = dataset(terms, shape, {"track": track_names(fit)[has_steps]}, {})
    return groups
