"""`sample`: the posterior of a walk, by NUTS."""

import warnings
from collections.abc import Mapping

import jax
import numpy as np
import xarray as xr
from numpyro.distributions import Distribution

from jaxmig.errors import InputError, check_count, check_positive, check_seed
from jaxmig.fitting.optimum import Optimum, check_fit
from jaxmig.fitting.space import Space
from jaxmig.plan import track_slots
from jaxmig.posterior.draws import Variable, dataset, posterior_groups
from jaxmig.posterior.modes import find_modes
from jaxmig.posterior.nuts import run_chains
from jaxmig.posterior.output import diagnose, to_tree
from jaxmig.posterior.predictive import predictive_groups
from jaxmig.posterior.priors import make_priors, tells_states_apart
from jaxmig.posterior.target import log_density, prepare
from jaxmig.track_data import TrackData

_MOST_VALUES = 10**8  # in any one array of draws


class SamplingWarning(UserWarning):
    """The draws should not be trusted as they are. The message says what to do."""


def _check_room(what: str, n: int, advice: str) -> None:
    if n > _MOST_VALUES:
        raise InputError(f"{what} would be {n:,} values, over {_MOST_VALUES:,}; {advice}")


def sample(
    fit: Optimum,
    seed: int = 0,
    *,
    draws: int = 1000,
    warmup: int = 400,
    chains: int = 4,
    priors: Mapping[str, Distribution] | None = None,
    pooling: bool | None = None,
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
        Whether each cell has a speed of its own, `cell_speed`; by default as in `fit`.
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
        With what to do, on divergences, a high R-hat, a low ESS or several modes.

    Examples
    --------
    >>> draws = jm.sample(fit)
    >>> (draws.posterior["speed"].sel(state=2) > 0.5).mean()
    """
    fit, seed = check_fit(fit), check_seed(seed)
    shape = check_count("chains", chains, 1, 1024), check_count("draws", draws, 10, 10**6)
    warmup, total = check_count("warmup", warmup, 20, 10**6), shape[0] * shape[1]
    predictive = check_count("predictive", predictive, 0, total)
    if not check_positive("target_accept", target_accept) < 1:
        raise InputError(f"target_accept must lie between 0 and 1, not {target_accept!r}")
    pooling = fit.model.kind.pooling if pooling is None else bool(pooling)
    size = Space(fit.model.kind).size + pooling * track_slots(fit.tracks.n_tracks)
    _check_room("the draws", total * size, "lower draws")
    _check_room("the predictive tracks", predictive * fit.tracks.n_steps, "lower predictive")
    with jax.enable_x64():
        given, priors = priors, make_priors(fit, priors, pooling)
    fit = fit.with_pooling(pooling)
    relabel = not (given and tells_states_apart(priors, fit.model))

    rng = np.random.default_rng(seed)
    modes = find_modes(fit, rng)
    behind = np.array([mode.behind for mode in modes])
    # At least half of the chains start in the best mode, and one in each next best.
    in_best = max(chains - len(modes) + 1, (chains + 1) // 2)
    start_mode = np.append(np.zeros(in_best, int), np.arange(1, chains - in_best + 1))
    data = TrackData.of(fit).padded()
    target, starts = prepare(data, priors, modes[: start_mode.max() + 1])
    positions = [
        starts[k].centre + starts[k].metric.move(rng.normal(size=len(starts[k].centre)))
        for k in start_mode
    ]
    found = run_chains(
        log_density,
        target,
        np.array(positions),
        [start.metric for start in starts],
        start_mode,
        warmup=warmup,
        draws=draws,
        target=target_accept,
        rng=rng,
        item_size=fit.problem.size,
        progress=progress,
    )
    if not np.isfinite(found.lp).all() or (found.lp < -1e299).any():
        raise InputError("the priors rule out the fitted parameters, so no chain could start")

    by_track = total * data.n_tracks <= _MOST_VALUES
    groups = posterior_groups(found.position, target, fit, by_track, relabel)
    stats = {
        name: Variable((), part.ravel())
        for name, part in found._asdict().items()
        if name != "position"
    }
    groups["sample_stats"] = dataset(stats, shape, {}, {})
    groups["sample_stats"]["start_mode"] = "chain", start_mode + 1
    groups["posterior"].attrs |= {"seed": seed, "warmup": warmup, "modes": behind}
    posterior = groups["posterior"]
    if predictive:
        groups |= predictive_groups(fit, target, posterior, predictive, rng, relabel)
    posterior.attrs |= diagnose(posterior, groups["sample_stats"], behind)
    if posterior.attrs["warnings"]:
        warnings.warn(posterior.attrs["warnings"], SamplingWarning, stacklevel=2)
    return to_tree(groups)
