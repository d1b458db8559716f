"""Tracks simulated from draws of the prior and of the posterior, laid out like the data."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from numpyro import handlers

from jaxmig.batch import run_batch
from jaxmig.inference.mle import Fit
from jaxmig.inference.posterior.draws import as_posterior, dataset, quantities_of, track_names
from jaxmig.inference.posterior.model import sample_walk
from jaxmig.inference.posterior.target import Target
from jaxmig.tracks.steps import follows
from jaxmig.walk.model import Walk
from jaxmig.walk.simulation import frames_since, paths_like

_LONGEST_GAP = 100


def _prior_draw(seed: Array, target: Target, frame_interval: Array) -> dict[str, Array]:
    with handlers.trace() as sites, handlers.seed(rng_seed=jax.random.wrap_key_data(seed)):
        walk, cell_speed = sample_walk(target.data, target.priors)
    cells = (
        {"cell_sd": sites["cell_sd"]["value"], "cell_speed": cell_speed} if target.pooled else {}
    )
    return quantities_of(walk, frame_interval) | jax.tree.map(jnp.asarray, cells)


def _as_tracks(fit: Fit, paths: np.ndarray) -> xr.Dataset:
    """Positions (draw, point) from each track's first, and the steps between them."""
    track, frame = fit.tracks.point_arrays()[:2]
    paths = paths - paths[:, np.searchsorted(track, track)]
    ends = np.flatnonzero(follows(track, frame))
    variables = {"x": (("point",), paths.real), "y": (("point",), paths.imag)}
    variables["length"] = ("step",), np.abs(paths[:, ends] - paths[:, ends - 1])
    indexes = {"point": np.arange(len(track)), "step": np.arange(len(ends))}
    made = dataset(
        variables, (1, len(paths)), indexes, dict.fromkeys(variables, fit.tracks.length_unit)
    )
    return made.assign_coords(track=("point", track_names(fit)[track]), frame=("point", frame))


def _simulated(fit: Fit, draws: xr.Dataset, n: int, rng: np.random.Generator) -> xr.Dataset:
    model, (track, frame) = fit.model, fit.tracks.point_arrays()[:2]
    since, paths = frames_since(track, frame, _LONGEST_GAP), []
    flat: dict[Any, np.ndarray] = {
        name: v.values.reshape(-1, *v.shape[2:]) for name, v in draws.items()
    }
    chain = flat.get(
        "transition", flat["weight"][:, None] if model.switching == "markov" else flat["weight"]
    )
    for i in np.linspace(0, len(chain) - 1, n).round().astype(int):
        values = {name: flat[name][i] for name in model.values}
        walk = Walk.unchecked(model.law, model.switching, model.heading, values, chain[i])
        speed = flat["cell_speed"][i][track] if "cell_speed" in flat else 1
        paths.append(speed * paths_like(walk, track, since, 0, 1, rng)[0])
    return _as_tracks(fit, np.array(paths))


def predictive_groups(
    fit: Fit, target: Target, posterior: xr.Dataset, n: int, rng: np.random.Generator, relabel: bool
) -> dict[str, xr.Dataset]:
    """`n` draws of the prior, a data set from each and from `n` of the posterior, and the data."""
    seeds, interval = rng.integers(2**32, size=(n, 2), dtype=np.uint32), fit.tracks.frame_interval
    found = run_batch(
        _prior_draw, seeds, target, np.float64(interval), item_size=target.data.n_tracks
    )
    prior = as_posterior(found, np.argsort(found["speed"] * relabel, kind="stable"), (1, n), fit)
    x, y = fit.tracks.point_arrays()[2:]
    return {
        "prior": prior,
        "prior_predictive": _simulated(fit, prior, n, rng),
        "posterior_predictive": _simulated(fit, posterior, n, rng),
        "observed_data": _as_tracks(fit, (x + 1j * y)[None]).isel(chain=0, draw=0, drop=True),
    }
