"""`sample`: the posterior of a walk, by NUTS."""

import warnings
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import xarray as xr

from jaxmig.errors import InputError, check_count, check_positive, check_seed
from jaxmig.inference.intervals.clusters import find_clusters
from jaxmig.inference.intervals.local import local_view
from jaxmig.inference.intervals.thresholds import cells_differ
from jaxmig.inference.mle import Fit
from jaxmig.inference.posterior.draws import dataset, posterior_groups
from jaxmig.inference.posterior.model import TrackData
from jaxmig.inference.posterior.modes import find_modes
from jaxmig.inference.posterior.nuts import run_chains
from jaxmig.inference.posterior.output import diagnose, to_tree
from jaxmig.inference.posterior.predictive import predictive_groups
from jaxmig.inference.posterior.priors import make_priors, tells_states_apart
from jaxmig.inference.posterior.target import log_density, prepare

_MOST_VALUES = 10**8  # in any one array of draws


class SamplingWarning(UserWarning):
    """The draws should not be trusted as they are. The message says what to do."""


def _check_room(what: str, n: int, advice: str) -> None:
    if n > _MOST_VALUES:
        raise InputError(f"{what} would be {n:,} values, over {_MOST_VALUES:,}; {advice}")


def _cells_differ(fit: Fit) -> bool:
    clusters = find_clusters(fit.tracks)
    return clusters.unit != "stretch" and cells_differ(local_view(fit, clusters).errors)


def sample(
    fit: Fit,
    seed: int = 0,
    *,
    draws: int = 1000,
    warmup: int = 400,
    chains: int = 4,
    priors: Mapping[str, Any] | None = None,
    pooling: bool = False,
    predictive: int = 0,
    target_accept: float = 0.85,
    progress: bool = True,
) -> xr.DataTree:
    """Draw from the posterior of the model of `fit`, with the states summed out.

    Chains start around the fit, and around any other optimum that is nearly as good. In every
    draw, state k is the one that is closest to the fit's state k, unless the priors differ between
    states: then it is the one with the kth prior.

    Parameters
    ----------
    fit
        From `fit`.
    seed
        The same seed gives the same draws.
    draws, warmup, chains
        The first two count the transitions of each chain.
    priors
        Replacements for the weakly informative defaults; see `make_priors`.
    pooling
        Give each cell a speed scale, `cell_speed`, that is log-normal with the SD `cell_sd`. The
        other parameters are then those of the median cell.
    predictive
        Simulate this many data sets from the prior and from the posterior.
    target_accept
        Raise it towards 1 if transitions diverge.
    progress
        Whether long sampling shows a progress bar.

    Returns
    -------
    xarray.DataTree
        ArviZ's own container. `posterior` has the columns of ``fit.summary()`` over the dimension
        `state`, and `transition`; its `attrs` have the worst `r_hat` and `ess`, `divergences` and
        `warnings`. `log_likelihood` has each track's, up to 10⁸ values.

    Warns
    -----
    SamplingWarning
        With what to do, on divergences, a high R-hat, a low ESS, several modes or unequal cells.

    Examples
    --------
    >>> draws = jm.sample(fit)
    >>> (draws.posterior["speed"].sel(state=2) > 0.5).mean()
    """
    data, seed = TrackData.of(fit), check_seed(seed)
    shape = check_count("chains", chains, 1, 1024), check_count("draws", draws, 10, 10**6)
    warmup, total = check_count("warmup", warmup, 20, 10**6), shape[0] * shape[1]
    predictive = check_count("predictive", predictive, 0, total)
    if not check_positive("target_accept", target_accept) < 1:
        raise InputError(f"target_accept must lie between 0 and 1, not {target_accept!r}")
    _check_room("the draws", total * (data.space.size + pooling * data.n_tracks), "lower draws")
    _check_room("the predictive tracks", predictive * fit.tracks.n_steps, "lower predictive")
    with jax.enable_x64():
        given, priors = priors, make_priors(fit, priors, pooling)
    relabel = not (given and tells_states_apart(priors, fit.model))

    rng = np.random.default_rng(seed)
    optima, covariances, modes = find_modes(fit, rng)
    # At least half of the chains start in the best mode, and one in each next best.
    kinds = np.maximum(np.arange(chains) - max(chains - len(optima), (chains - 1) // 2), 0)
    used = slice(kinds.max() + 1)
    target, centres, metrics = prepare(
        data, priors, fit.problem.box, optima[used], covariances[used]
    )
    starts = np.array(
        [centres[k] + metrics[k].move(rng.normal(size=centres.shape[1])) for k in kinds]
    )
    how = warmup, draws, target_accept, rng, fit.problem.size, progress
    found = run_chains(log_density, target, starts, metrics, kinds, *how)
    if not np.isfinite(found.lp).all() or (found.lp < -1e299).any():
        raise InputError("the priors rule out the fitted parameters, so no chain could start")

    by_track = total * data.n_tracks <= _MOST_VALUES
    groups = posterior_groups(found.position, target, fit, by_track, relabel)
    stats = {
        name: ((), part.ravel()) for name, part in found._asdict().items() if name != "position"
    }
    groups["sample_stats"] = dataset(stats, shape, {}, {})
    groups["sample_stats"]["start_mode"] = "chain", kinds + 1
    groups["posterior"].attrs |= {"seed": seed, "warmup": warmup, "modes": modes}
    posterior = groups["posterior"]
    if predictive:
        groups |= predictive_groups(fit, target, posterior, predictive, rng, relabel)
    too_narrow = not pooling and _cells_differ(fit)
    posterior.attrs |= diagnose(posterior, groups["sample_stats"], modes, too_narrow)
    if posterior.attrs["warnings"]:
        warnings.warn(posterior.attrs["warnings"], SamplingWarning, stacklevel=2)
    return to_tree(groups)
