"""Draws as ArviZ data, and what their diagnostics say."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxmig.errors import InputError, check_level
from jaxmig.files.hdf5 import check_heaps
from jaxmig.files.saved import StrPath
from jaxmig.posterior.nuts import MAX_DEPTH

FORMAT = "jaxmig.posterior"
FORMAT_VERSION = 1
_MOST_R_HAT = 1.01
_LEAST_ESS = 100  # for each chain


def to_tree(groups: dict[str, xr.Dataset]) -> xr.DataTree:
    """ArviZ's container of the `groups`, marked with the format that it is stored in."""
    groups["posterior"].attrs |= {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "jaxmig": version("jaxmig"),
    }
    return xr.DataTree.from_dict(groups)


def read_posterior(path: StrPath) -> xr.DataTree:
    """Read a netCDF file of draws into memory."""
    try:
        check_heaps(Path(path).expanduser())
        tree = xr.load_datatree(path, engine="h5netcdf", decode_timedelta=False)
        attrs = tree["posterior"].attrs
        newer = attrs["format"] != FORMAT or attrs["version"] > FORMAT_VERSION
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a jaxmig posterior, or is damaged ({error}); "
            "a sweep's result.nc opens with xarray.load_dataset"
        ) from None
    if newer:
        raise InputError(f"{path} was saved by a newer jaxmig; upgrade jaxmig")
    return tree


def _worst(scores: xr.Dataset, sign: int) -> tuple[float, str]:
    """The largest value times `sign`, and whose it is."""
    worst = {str(name): float((sign * score).max()) for name, score in scores.items()}
    name = max(worst, key=worst.__getitem__)
    return sign * worst[name], name


def diagnose(posterior: xr.Dataset, stats: xr.Dataset, modes: np.ndarray) -> dict[str, Any]:
    """The worst R-hat and bulk ESS, the divergences, and advice as lines of text.

    `modes` holds the log-likelihood of each optimum with posterior mass, less the best.
    """
    import arviz  # only here, since opening a stored posterior does not need it

    n_chains = posterior.sizes["chain"]
    varying = posterior[[name for name, v in posterior.items() if v.min() < v.max() < np.inf]]
    compared, half = varying, posterior.sizes["draw"] // 2
    if n_chains == 1:  # its halves stand in for two chains
        windows = (
            varying.isel(chain=0, drop=True).drop_vars("draw").coarsen(draw=half, boundary="trim")
        )
        compared = windows.construct(draw=("chain", "draw"))
    r_hat, unmixed = _worst(arviz.rhat(compared), 1)
    ess, slow = _worst(arviz.ess(varying, method="bulk"), -1)
    divergences, advice = int(stats["diverging"].sum()), []
    if len(modes) > 1:
        behind = ", ".join(f"{-gap:.1f}" for gap in modes[1:5]) + ", ..." * (len(modes) > 5)
        advice.append(
            f"The posterior has several modes: other optima trail the best by {behind} in "
            "log-likelihood, and chains started in them too. "
            + (
                "The chains move between them."
                if r_hat < _MOST_R_HAT
                else "The chains do not mix, so their shares are not the modes' probabilities; "
                "read the chains one by one, or fit fewer states."
            )
        )
    if (swapped := posterior.attrs["swapped"]) > 0.01:
        advice.append(
            f"In {swapped:.0%} of the draws the priors have put the states in another order than "
            "the fit's; give each state's prior in the fit's order, slowest first."
        )
    if divergences:
        advice.append(
            f"{divergences} transitions diverged, so the tails may be wrong; "
            "raise target_accept towards 0.99, or fit fewer states."
        )
    if not r_hat < _MOST_R_HAT:
        advice.append(
            f"R-hat of {unmixed} is {r_hat:.3f}, over {_MOST_R_HAT}; raise warmup and draws."
        )
    if not ess >= _LEAST_ESS * n_chains:
        advice.append(f"The bulk ESS of {slow} is only {ess:.0f}; raise draws.")
    if (stats["tree_depth"] >= MAX_DEPTH).mean() > 0.05:
        advice.append("Many trajectories reached their greatest length; raise warmup.")
    return {"r_hat": r_hat, "ess": ess, "divergences": divergences, "warnings": "\n".join(advice)}


def posterior_intervals(draws: xr.DataTree, level: float = 0.95) -> pd.DataFrame:
    """Medians and equal-tailed intervals of the result of `sample`.

    Returns
    -------
    DataFrame
        parameter, state, estimate, lower, upper, as from `Fit.intervals`, and each one's `units`.

    Examples
    --------
    >>> jm.posterior_intervals(jm.sample(fit), 0.9)
    """
    tail, rows = (1 - check_level(level)) / 2, []
    if not hasattr(draws, "posterior"):
        raise InputError(f"expected the result of jaxmig.sample, not {type(draws).__name__}")
    for name, values in draws.posterior.data_vars.items():
        if values.dims[2:] in ((), ("state",)):
            limits = np.quantile(values, [0.5, tail, 1 - tail], axis=(0, 1)).reshape(3, -1).T
            states = values["state"].values if values.dims[2:] else [None]
            unit = values.attrs.get("units", "")
            rows += [(name, k, *ends, unit) for k, ends in zip(states, limits, strict=True)]
    columns = ["parameter", "state", "estimate", "lower", "upper", "units"]
    return pd.DataFrame(rows, columns=columns).astype({"state": "Int64"})
