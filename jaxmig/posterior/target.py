"""The posterior in the coordinates that NUTS moves in, and where its chains start.

They are those of a fit, continued smoothly past its bounds. With pooling, each cell's log speed
follows, over its standard deviation given `cell_sd`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer.util import log_density as model_log_density

from jaxmig.fitting.space import Box, Space
from jaxmig.posterior.model import walk_model
from jaxmig.posterior.modes import Mode
from jaxmig.posterior.nuts import Metric
from jaxmig.posterior.priors import Bounded, Priors
from jaxmig.track_data import TrackData
from jaxmig.walk.arrays import Numbers
from jaxmig.walk.integration import INFORMATION_PER_STEP
from jaxmig.walk.model import Walk


class Target(NamedTuple):
    data: TrackData
    priors: Priors
    box: Box
    softness: Numbers  # how far from a bound a coordinate begins to bend


class Location(NamedTuple):
    coordinates: Array  # of the fit
    walk: Walk  # in the tracks' unit
    log_cell_speed: Array | None
    log_volume: Array  # of the sites, per unit of the coordinates


def _cell_spread(cell_sd: Numbers, data: TrackData) -> Numbers:
    """Non-centred where the cells are alike, and centred where the data tell them apart."""
    return (cell_sd**-2 + INFORMATION_PER_STEP * data.n_moves) ** -0.5


def locate(position: Array, target: Target) -> Location:
    """The walk at a position of the sampler."""
    data, space = target.data, Space(target.data.kind)
    # Linear between the bounds, so that a posterior that is nearly normal stays so.
    above, beyond = ((position[: space.size] - bound) / target.softness for bound in target.box)
    z = target.box.lower + target.softness * (jax.nn.softplus(above) - jax.nn.softplus(beyond))
    volume = space.log_volume(z) - (jax.nn.softplus(-above) + jax.nn.softplus(beyond)).sum()
    walk, cells = space.walk(z).rescaled(data.scale), None
    if space.kind.pooling:
        spread = _cell_spread(walk.cell_sd, data)
        cells, volume = spread * position[space.size :], volume + jnp.log(spread).sum()
    return Location(z, walk, cells, volume)


def log_density(position: Array, target: Target) -> Array:
    """The log posterior density of `position`, up to a constant."""
    _, walk, cells, volume = locate(position, target)
    sites = walk.parameters | {"log_cell_speed": cells}
    return model_log_density(walk_model, (target.data, target.priors), {}, sites)[0] + volume


def _box(data: TrackData, priors: Priors, box: Box) -> Box:
    """The fit's bounds, narrowed to those of the priors."""
    narrowed = Box(*(bound.copy() for bound in box))
    for block, place in Space(data.kind).places.items():
        if isinstance(prior := priors.get(block.name), Bounded):
            for bound, end in zip(narrowed, (prior.lower, prior.upper), strict=True):
                bound[place] = block.coordinates(np.asarray(end / data.scale**block.is_length))
    return narrowed


class Start(NamedTuple):
    centre: np.ndarray
    metric: Metric


def _start(mode: Mode, data: TrackData, box: Box) -> Start:
    own, covariance = mode.optimum, mode.covariance
    centre, variance = np.clip(own.coordinates, *box), np.diag(covariance)
    if own.cells:
        spread, mean = _cell_spread(own.model.cell_sd, data), own.cells.mean(np.positive)
        scatter = (own.cells.mean(np.square) - mean**2) / spread**2
        centre, variance = np.append(centre, mean / spread), np.append(variance, scatter.clip(1e-3))
    cross = np.pad(covariance, ((0, 0), (0, len(centre) - len(covariance))))
    return Start(centre, Metric.of(cross, variance))


def prepare(data: TrackData, priors: Priors, modes: Sequence[Mode]) -> tuple[Target, list[Start]]:
    """The target, and where to start in each of `modes`, of which the first is the best."""
    box = _box(data, priors, modes[0].optimum.problem.box)
    softness = np.minimum(np.sqrt(np.diag(modes[0].covariance)), (box.upper - box.lower) / 4)
    return Target(data, priors, box, softness), [_start(mode, data, box) for mode in modes]
