"""The posterior in the coordinates that NUTS moves in, and where its chains start.

They are those of a fit, continued smoothly past its bounds. With pooling, that of `cell_sd`
follows, and then each cell's log speed over its standard deviation given `cell_sd`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer.util import log_density as model_log_density

from jaxmig.inference.posterior.model import TrackData, walk_model
from jaxmig.inference.posterior.nuts import Metric
from jaxmig.inference.posterior.priors import CELL_SD, Priors
from jaxmig.inference.space import Box
from jaxmig.walk.model import Walk

# About what one step tells of the log of its cell's speed.
_INFORMATION_PER_MOVE = 1.5


class Target(NamedTuple):
    data: TrackData
    priors: Priors
    box: Box
    softness: Any  # how far from a bound a coordinate begins to bend

    @property
    def pooled(self) -> bool:
        return "cell_sd" in self.priors


class Location(NamedTuple):
    coordinates: Array  # of the fit
    walk: Walk  # in the tracks' unit
    cells: dict[str, Array]  # the sites that pooling adds
    log_volume: Array  # of the sites, per unit of the coordinates


def _log_slope(parameter: Any, coordinate: Array) -> Array:
    slope = jax.jvp(parameter.from_coordinate, (coordinate,), (jnp.ones_like(coordinate),))[1]
    return jnp.log(slope).sum()


def locate(position: Array, target: Target) -> Location:
    """The walk at a position of the sampler."""
    data, space, dense = target.data, target.data.space, len(target.softness)
    # Linear between the bounds, so that a posterior that is nearly normal stays so.
    above, beyond = ((position[:dense] - bound) / target.softness for bound in target.box)
    z = target.box.lower + target.softness * (jax.nn.softplus(above) - jax.nn.softplus(beyond))
    volume = -(jax.nn.softplus(-above) + jax.nn.softplus(beyond)).sum()

    walk = space.walk(z[: space.size])
    by_parameter = z[: space.n_law].reshape(-1, space.n_states)
    volume += sum(map(_log_slope, space.law.parameters, by_parameter, strict=True))
    volume += jnp.log(walk.transition if space.switching == "markov" else walk.weight).sum()
    cells = {}
    if target.pooled:
        # This is non-centred where the cells are alike, and centred where the data tell them apart.
        cell_sd = CELL_SD.from_coordinate(z[-1])
        spread = (cell_sd**-2 + _INFORMATION_PER_MOVE * data.n_moves) ** -0.5
        cells = {"cell_sd": cell_sd, "log_cell_speed": spread * position[dense:]}
        volume += _log_slope(CELL_SD, z[-1]) + jnp.log(spread).sum()
    return Location(z[: space.size], walk.rescaled(data.scale), cells, volume)


def log_density(position: Array, target: Target) -> Array:
    """The log posterior density of `position`, up to a constant."""
    _, walk, cells, volume = locate(position, target)
    sites = walk.values | cells | {"transition": walk.transition, "weight": walk.weight}
    return model_log_density(walk_model, (target.data, target.priors), {}, sites)[0] + volume


def _box(data: TrackData, priors: Priors, box: Box) -> Box:
    """The fit's bounds, narrowed to those of the priors."""
    space = data.space

    def side(name: str, of_fit: np.ndarray) -> np.ndarray:
        parts = [
            p.to_coordinate(getattr(priors[p.name], name) / (data.scale if p.is_length else 1))
            for p in space.law.parameters
        ]
        parts.append(of_fit[space.n_law :])
        if "cell_sd" in priors:
            parts.append(CELL_SD.to_coordinate(np.array(getattr(priors["cell_sd"], name))))
        return np.hstack(parts)

    return Box(*map(side, box._fields, box, strict=True))


def prepare(
    data: TrackData, priors: Priors, box: Box, optima: np.ndarray, covariances: np.ndarray
) -> tuple[Target, np.ndarray, list[Metric]]:
    """The target, and a centre and a metric for each of `optima` (optimum, size), best first."""
    box, extra = _box(data, priors, box), 0
    if "cell_sd" in priors:
        extra, start = data.n_tracks, CELL_SD.to_coordinate(np.array(0.2))
        optima = np.pad(optima, ((0, 0), (0, 1)), constant_values=start)
        covariances = np.pad(covariances, ((0, 0), (0, 1), (0, 1)))
        covariances[:, -1, -1] = 0.05
    softness = np.minimum(np.sqrt(np.diag(covariances[0])), (box.upper - box.lower) / 4)
    centres = np.pad(np.clip(optima, *box), ((0, 0), (0, extra)))
    metrics = [
        Metric.of(np.pad(each, ((0, 0), (0, extra))), np.r_[np.diag(each), np.ones(extra)])
        for each in covariances
    ]
    return Target(data, priors, box, softness), centres, metrics
