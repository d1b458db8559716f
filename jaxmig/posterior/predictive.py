"""Tracks simulated from draws of the prior and of the posterior, laid out like the data."""

import jax
import numpy as np
import xarray as xr
from jax import Array
from numpyro import handlers

from jaxmig.batch import run_batch
from jaxmig.fitting.optimum import Optimum
from jaxmig.posterior.draws import Variable, as_posterior, dataset, quantities_of, track_names
from jaxmig.posterior.model import sample_walk
from jaxmig.posterior.target import Target
from jaxmig.tracks.steps import follows
from jaxmig.walk.model import Walk
from jaxmig.walk.simulation import frames_since, paths_like

_LONGEST_GAP = 100


def _prior_draw(seed: Array, target: Target, frame_interval: Array) -> dict[str, Array]:
    with handlers.seed(rng_seed=jax.random.wrap_key_data(seed)):
        return quantities_of(*sample_walk(target.data, target.priors), frame_interval)


def _as_tracks(fit: Optimum, paths: np.ndarray) -> xr.Dataset:
    """Positions (draw, point) from each track's first, and the steps between them."""
    track, frame = fit.tracks.point_arrays()[:2]
    paths = paths - paths[:, np.searchsorted(track, track)]
    ends = np.flatnonzero(follows(track, frame))
    variables = {"x": Variable(("point",), paths.real), "y": Variable(("point",), paths.imag)}
    variables["length"] = Variable(("step",), np.abs(paths[:, ends] - paths[:, ends - 1]))
    indexes = {"point": np.arange(len(track)), "step": np.arange(len(ends))}
    made = dataset(
        variables, (1, len(paths)), indexes, dict.fromkeys(variables, fit.tracks.length_unit)
    )
    return made.assign_coords(track=("point", track_names(fit)[track]), frame=("point", frame))


def _simulated(fit: Optimum, draws: xr.Dataset, n: int, rng: np.random.Generator) -> xr.Dataset:
    model, (track, frame) = fit.model, fit.tracks.point_arrays()[:2]
    since, paths = frames_since(track, frame, _LONGEST_GAP), []
    flat = {str(name): v.values.reshape(-1, *v.shape[2:]) for name, v in draws.items()}
    for i in np.linspace(0, len(flat["speed"]) - 1, n).round().astype(int):
        drawn = {name: flat[name][i] for name in model.parameters if name in flat}
        walk = Walk.of(model.kind, model.parameters | drawn)
        factors = flat["cell_speed"][i] if model.kind.pooling else np.ones(fit.tracks.n_tracks)
        paths.append(paths_like(walk, track, since, 0, factors[None], rng)[0])
    return _as_tracks(fit, np.array(paths))


def predictive_groups(
    fit: Optimum,
    target: Target,
    posterior: xr.Dataset,
    n: int,
    rng: np.random.Generator,
    relabel: bool,
) -> dict[str, xr.Dataset]:
    """`n` draws of the prior, a data set from each and from `n` of the posterior, and the data."""
    seeds, interval = rng.integers(2**32, size=(n, 2), dtype=np.uint32), fit.tracks.frame_interval
    found = run_batch(
        _prior_draw,
        seeds,
        target,
        np.float64(interval),
        item_size=target.data.n_tracks + fit.model.kind.motion_size,
    )
    prior = as_posterior(found, np.argsort(found["speed"] * relabel, kind="stable"), (1, n), fit)
    x, y = fit.tracks.point_arrays()[2:]
    return {
        "prior": prior,
        "prior_predictive": _simulated(fit, prior, n, rng),
        "posterior_predictive": _simulated(fit, posterior, n, rng),
        "observed_data": _as_tracks(fit, (x + 1j * y)[None]).isel(chain=0, draw=0, drop=True),
    }
