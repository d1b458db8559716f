"""What an experiment of a given size can find: `sweep_recovery` and its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Unpack

import jax
import numpy as np
import pandas as pd
import xarray as xr

from jaxmig.batch import run_batch
from jaxmig.errors import InputError, check_choice, check_count, check_level
from jaxmig.fitting.estimate import Estimate
from jaxmig.fitting.options import Choice, Options, check_states
from jaxmig.plan import plan
from jaxmig.shown import Shown
from jaxmig.sweep.chunks import Run, RunOptions, run_job
from jaxmig.sweep.fits import as_stored, fits_job
from jaxmig.sweep.parameters import ParameterSets, check_limit
from jaxmig.sweep.trials import Trial, run_trials
from jaxmig.walk.arrays import Values
from jaxmig.walk.model import Kind, Walk, check_walk, describe
from jaxmig.walk.simulation import check_cell_sd

MOST_FITS = 10**6
_MOST_STEPS = 10**7
_DESIGN = ["set", "n_tracks", "n_steps"]
_UNITS = ["length_unit", "time_unit"]


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Shown):
    """The result of `sweep_recovery`, in the units of the fit, or per frame for a bare `Walk`.

    Attributes
    ----------
    runs
        Over set, n_tracks, n_steps and repeat: `accuracy` (the share of steps given their true
        state) and `converged`; also over parameter and state: `estimate`, `lower` and `upper`. The
        `truth` and the swept values are over set, and `units` over parameter. A run that could not
        be fitted has NaN.
    """

    runs: xr.Dataset

    def _table(self, columns: dict[str, xr.DataArray], dims: list[str]) -> pd.DataFrame:
        table = xr.Dataset(columns).to_dataframe(dims).reset_index()
        swept = [name for name in table if name not in (*dims, *columns)]
        table = table[["set", *swept, *dims[1:], *columns]]
        table = table.assign(**{name: self.runs.attrs[name] for name in _UNITS})
        return table.rename(columns={name: name.removeprefix("true_") for name in swept})

    def summary(self) -> pd.DataFrame:
        """Truth, bias, rmse, coverage, accuracy and failed, by set, design, parameter and state."""
        runs = self.runs
        error, fitted = runs["estimate"] - runs["truth"], runs["accuracy"].notnull()
        # A true value of 0 is the end of its interval only up to rounding.
        slack = 1e-9 * abs(runs["estimate"])
        inside = (runs["lower"] - slack <= runs["truth"]) & (runs["truth"] <= runs["upper"] + slack)
        columns = {
            "truth": runs["truth"],
            "bias": error.mean("repeat"),
            "rmse": (error**2).mean("repeat") ** 0.5,
            "coverage": inside.where(fitted).mean("repeat"),
            "accuracy": runs["accuracy"].mean("repeat"),
            "failed": (~fitted).sum("repeat"),
        }
        return self._table(columns, [*_DESIGN, "parameter", "state"])

    def power(self, parameter: str, state: int) -> pd.DataFrame:
        """How often each design tells each later parameter set from the first.

        Each repeat pairs an experiment of either set. A difference is seen if its interval, made
        from the two fits' own, leaves out 0.

        Returns
        -------
        DataFrame
            A row per set and design: the true `difference`, and the `power`.
        """
        check_choice("parameter", parameter, self.runs["parameter"].values.tolist())
        check_choice("state", state, self.runs["state"].values.tolist())
        if self.runs.sizes["set"] < 2:
            raise InputError("power needs two parameter sets, such as {'mu_r_2': [5, 5.5]}")
        runs = self.runs.sel(parameter=parameter, state=state, drop=True)
        first, later = runs.isel(set=0, drop=True), runs.isel(set=slice(1, None))

        def above(a: xr.Dataset, b: xr.Dataset) -> xr.DataArray:
            reach = (a["estimate"] - a["lower"]) ** 2 + (b["upper"] - b["estimate"]) ** 2
            return a["estimate"] - b["estimate"] > reach**0.5

        seen = above(later, first) | above(first, later)
        columns = {"difference": later["truth"] - first["truth"], "power": seen.mean("repeat")}
        return self._table(columns, _DESIGN)

    def powers(self) -> pd.DataFrame:
        """`power` for every `parameter` and `state` in which a later set differs from the first."""
        pairs = product(*(self.runs[name].values.tolist() for name in ("parameter", "state")))
        table = pd.concat({pair: self.power(*pair) for pair in pairs}, names=["parameter", "state"])
        return table[table["difference"].abs() > 1e-12].reset_index([0, 1]).reset_index(drop=True)

    def smallest_design(self, parameter: str, state: int, power: float = 0.8) -> pd.DataFrame:
        """For each later set, the row of `power` with the fewest steps that reaches `power`.

        `enough` is false if none does, and the row is then the most powerful.
        """
        table = self.power(parameter, state)
        table["enough"] = table["power"] >= check_level(power, "power")
        cost = np.where(table["enough"], table["n_tracks"] * table["n_steps"], np.inf)
        best_first = table.iloc[np.lexsort([-table["power"], cost, table["set"]])]
        return best_first.drop_duplicates("set").reset_index(drop=True)

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        sizes, table = self.runs.sizes, self.summary()
        counts = sizes["set"], sizes["n_tracks"] * sizes["n_steps"], sizes["repeat"]
        head = "Recovery; parameter sets: {:,}, designs: {:,}, repeats: {:,}".format(*counts)
        head += "\nLengths in {length_unit}, times in {time_unit}".format(**self.runs.attrs)
        alike = ["The cells were simulated alike. Real ones differ: see cell_sd."]
        table = table.drop(columns=_UNITS)
        return head, table, alike * (not self.runs.attrs["cell_sd"])


def _counts(name: str, values: Any, least: int) -> list[int]:
    several = pd.api.types.is_list_like(values) and not isinstance(values, dict)
    listed = list(values) if several else [values]
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"{name} must be one number or a list of different ones")
    return [check_count(name, value, least, _MOST_STEPS) for value in listed]


def _truth(kind: Kind, values: Values) -> dict[str, jax.Array]:
    return describe(Walk.of(kind, values))


def sweep_recovery(
    model: Walk | Estimate,
    parameters: dict[str, Any] | pd.DataFrame | None = None,
    n_tracks: int | Sequence[int] = 25,
    n_steps: int | Sequence[int] = 70,
    repeats: int = 100,
    seed: int = 0,
    *,
    cell_sd: float | None = None,
    pooling: Choice = "auto",
    level: float = 0.95,
    **run: Unpack[RunOptions],
) -> Recovery:
    """Simulate experiments and fit each as `fit` would, up to 10⁶ in all.

    Parameters
    ----------
    model, parameters
        The true walks, as in `sweep_likelihood`; by default `model` alone.
    n_tracks, n_steps
        Cells, and steps for each. Every combination is a design.
    repeats
        Experiments for each parameter set and design.
    seed
        An experiment depends on this and on its own position in the sweep alone.
    cell_sd
        The SD of the log of each cell's speed; by default that of `model`. It decides the power,
        so several sets require it. `fit` estimates it.
    pooling
        Whether the fits give each cell a speed of its own; by default, if the cells differ.
        Without it, the true `speed` is that of the median cell.
    level
        Of the intervals.
    **run
        `out` (a folder to continue from), `client` (Dask), `memory` (GB), `chunk_size`, `progress`.

    Examples
    --------
    >>> found = jm.sweep_recovery(fit, {"speed_2": [0.5, 0.6]}, n_tracks=[10, 20], cell_sd=0.25)
    >>> found.smallest_design("speed", state=2)
    """
    how, given = Run.of(run), model.model if isinstance(model, Estimate) else check_walk(model)
    if cell_sd is None and given.kind.pooling:
        cell_sd = float(given.cell_sd)
    sets = ParameterSets.of(model, {} if parameters is None else parameters)
    units = ["the model's unit", "frame"]
    if isinstance(model, Estimate):
        units = [model.tracks.length_unit, model.tracks.time_unit]
    walk = sets.model
    cells, lengths = _counts("n_tracks", n_tracks, 1), _counts("n_steps", n_steps, 2)
    shape = len(sets), len(cells), len(lengths), check_count("repeats", repeats)
    check_limit(math.prod(shape), "fits", MOST_FITS)
    check_limit(max(cells) * max(lengths), "steps in one experiment", _MOST_STEPS)
    check_states(walk.n_states, min(cells) * (min(lengths) - 1))
    if cell_sd is None and len(sets) > 1:
        raise InputError(
            "how well parameter sets can be told apart depends on how much cells differ in speed; "
            "give cell_sd: about 0.25 for real cells, or 0 for identical ones"
        )
    cell_sd = check_cell_sd(cell_sd or 0)
    kind = {"n_states": walk.n_states, "switching": walk.kind.rule, "heading": walk.heading}
    recipe = Options.of(**kind, law=walk.law, seed=seed, pooling=pooling, mislinks=False)
    recipe = as_stored(recipe, {"law": walk.law, "pooling": pooling, "mislinks": False}, how)
    recipe = recipe if recipe.is_settled else replace(recipe, pooling=cell_sd > 0)
    arrays = sets.arrays(np.arange(len(sets)), cell_sd if recipe.pooling else 0)

    def trial(index: int) -> Trial:
        which, i, j, _ = np.unravel_index(index, shape)
        truth = Walk.of(walk.kind, {name: array[which] for name, array in arrays.items()})
        return Trial(index, truth.with_cell_sd(cell_sd), cells[i], lengths[j])

    design = {"n_tracks": cells, "n_steps": lengths}
    options = {"cell_sd": cell_sd, "level": check_level(level)}
    settings = {"kind": "recovery", "repeats": shape[3]} | sets.settings() | design | options
    job = fits_job(
        run_trials,
        (recipe, options["level"]),
        lambda items: list(map(trial, items)),
        n_fits=math.prod(shape),
        steps=max(cells) * max(lengths),
        options=recipe,
        settings=settings,
    )
    found = {name: a.reshape(*shape, *a.shape[1:]) for name, a in run_job(job, how).items()}
    fitted, size = recipe.kinds[0], walk.kind.motion_size
    at_once = plan().items_per_call(32 * size)
    truth = run_batch(_truth, arrays, static=(fitted,), item_size=size, cpu_chunk=at_once)
    dims, own, names = (
        [*_DESIGN, "repeat"],
        ["parameter", "state"],
        [q.name for q in fitted.quantities],
    )
    ends = zip(("estimate", "lower", "upper"), np.moveaxis(found.pop("limits"), -3, 0), strict=True)
    variables = {name: (dims + own, values) for name, values in ends}
    variables |= {name: (dims, values) for name, values in found.items()}
    variables["truth"] = ["set", *own], np.stack([truth[name] for name in names], 1)
    of_quantity = fitted.units(*units)
    variables["units"] = ["parameter"], np.array([of_quantity.get(name, "") for name in names])
    coords = {
        "set": np.arange(1, len(sets) + 1),
        "parameter": names,
        "state": np.arange(1, walk.n_states + 1),
    }
    swept = {f"true_{name}": ("set", v) for name, v in sets.rows(np.arange(len(sets))).items()}
    runs = xr.Dataset(variables, coords | design | swept, options | {"seed": recipe.seed})
    runs.attrs |= dict(zip(_UNITS, units, strict=True))
    factors = [q.factor(1.0, sets.frame_interval) for q in fitted.quantities]
    factor = xr.DataArray(factors, dims="parameter")
    for name in ("estimate", "lower", "upper", "truth"):
        runs[name] = runs[name] * factor
    # A dwell time that the model makes infinite has no error.
    return Recovery(runs.sel(parameter=(runs["truth"] < np.inf).any(["set", "state"])))
