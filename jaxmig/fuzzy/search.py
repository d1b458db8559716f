"""Cross-validated search over regressors, radius and shrinkage.

Every fold is clustered and fitted without its held-out rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxmig.batch import run_batch
from jaxmig.errors import InputError
from jaxmig.fuzzy import clustering
from jaxmig.fuzzy.consequents import fold_grams, shrunk_fits, squared_errors
from jaxmig.fuzzy.rules import Rules
from jaxmig.fuzzy.training import Examples, Settings, padded, padded_count, prepare

RADII = (0.2, 0.35, 0.5, 0.7, 1.0)
_MANY_ROWS = 20_000
_TIE = 1.005  # of the lowest RMSE


def _cluster(radius: jax.Array, points: jax.Array, weights: jax.Array, most: Any) -> jax.Array:
    return clustering.centre_ranks(points, weights, radius, most)


def _held_out_errors(solver: str, item: tuple, rows: jax.Array, shrinkages: jax.Array) -> Any:
    rules, fold = item
    grams = fold_grams(rules, rows)
    fits = shrunk_fits(solver, len(rules.centres), grams.sum(axis=0) - grams[fold], shrinkages)
    return squared_errors(fits, grams[fold])


def score_candidates(
    examples: Examples, settings: Settings, radii: Sequence[float]
) -> pd.DataFrame:
    """A row per radius and shrinkage: mean rules and coefficients per fold, and held-out RMSE."""
    radii = [clustering.check_radius(radius) for radius in np.atleast_1d(radii).tolist()]
    data = prepare(examples, settings.scaling)
    used = np.unique(data.sample.folds)
    if not radii or len(used) < 2:
        raise InputError("a search needs at least one radius, and two groups of rows to split")
    radius, fold = (grid.ravel() for grid in np.meshgrid(radii, used, indexing="ij"))
    weights = clustering.tiled(data.sample.weight * (data.sample.folds != used[:, None]))
    ranks = run_batch(
        _cluster,
        np.array(radii),
        *(data.points, weights, settings.most_rules(data)),
        item_size=weights.shape[2] * max(weights.shape),
    ).reshape(len(fold), -1)
    premises = [
        data.premises(*pair, settings.membership) for pair in zip(ranks, radius, strict=True)
    ]
    n_rules = np.array([len(rules.centres) for rules in premises])

    if len(data.examples.weight) > _MANY_ROWS:
        counts = np.array([padded_count(max(n, 2)) for n in n_rules.tolist()])
    else:  # padding costs less than compiling, so two sizes of program serve all
        counts = np.where(n_rules <= 12, 12, padded_count(int(n_rules.max())))
    rows, shrinkages = data.rows(), settings.shrinkages
    errors = np.empty((len(premises), len(shrinkages)))
    for count in np.unique(counts).tolist():
        chosen = np.flatnonzero(counts == count)
        group = [padded(premises[i], count) for i in chosen]
        stacked: Rules = jax.tree.map(lambda *leaves: np.stack(leaves), *group)
        size = group[0].coefficients.size
        errors[chosen] = run_batch(
            _held_out_errors,
            (stacked, fold[chosen]),
            *(rows, shrinkages),
            static=(settings.solver,),
            item_size=size * max(len(rows) * size, rows.shape[-1]),
            description="search",
            progress=True,
        )
    mse = errors.reshape(len(radii), len(used), -1).sum(axis=1) / len(data.examples.weight)
    mean_rules = np.repeat(n_rules.reshape(len(radii), -1).mean(axis=1), len(shrinkages))
    return pd.DataFrame(
        {
            "radius": np.repeat(radii, len(shrinkages)),
            "shrinkage": np.tile(shrinkages, len(radii)),
            "rules": mean_rules,
            "coefficients": mean_rules * len(data.extent),
            "rmse": np.sqrt(mse.ravel()) * data.units.sd[-1],
        }
    )


def choose(table: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, Settings]:
    """Mark as `chosen` the smallest model within 0.5% of the lowest RMSE; return its settings."""
    close = table[table["rmse"] <= _TIE * table["rmse"].min()]
    best = close.sort_values(["coefficients", "rmse"], kind="stable").iloc[0]
    found = replace(settings, radius=float(best["radius"]), shrinkage=float(best["shrinkage"]))
    return table.assign(chosen=table.index == best.name), found
