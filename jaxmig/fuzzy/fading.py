"""How fast a free run must fall back to the mean.

A model fitted to one step can drift, ring or explode over many. So it is run from many training
origins, each time without the fold that it forecasts. For each number of steps, the measured
distance from the mean is regressed on the forecast's. That slope is the share of its distance that
a forecast may keep.
"""

from dataclasses import replace

import numpy as np

from jaxmig.fuzzy.blocks import block_sums, jackknife_margin
from jaxmig.fuzzy.consequents import shrunk_fits
from jaxmig.fuzzy.forecasts import Fade, Forecaster
from jaxmig.fuzzy.panel import Panel
from jaxmig.fuzzy.rules import Rules
from jaxmig.fuzzy.training import Examples, Settings, Trained, prepare

_FULL_TRUST = 0.95  # keeping all of such a forecast costs under 0.3% of the variance it explains
_FEWEST_RUNS = 0.25  # as a share of the runs of one step


def _shrunk_ratio(terms: np.ndarray, blockings: list[np.ndarray]) -> float:
    """The ratio of the sums of two rows of `terms`, fading to 0 as it nears its margin of error."""

    def ratio(totals: np.ndarray) -> np.ndarray:
        return totals[0] / np.maximum(totals[1], 1e-300)

    totals = [block_sums(terms, blocks) for blocks in blockings]
    estimate, margin = ratio(terms.sum(axis=1)), jackknife_margin(ratio, totals)
    return float(estimate - margin**2 / estimate) if abs(estimate) > margin else 0.0


def _without_each_fold(trained: Trained, settings: Settings, rows: Examples) -> dict[int, Rules]:
    """For each fold, the rules with consequents that have not seen it."""
    data, rules = prepare(rows, settings.scaling), trained.rules
    grams = data.grams(data.units.premises(rules))

    def fitted(gram: np.ndarray) -> np.ndarray:
        fits = shrunk_fits(settings.solver, len(rules.centres), gram, np.array([trained.shrinkage]))
        return data.units.restore_coefficients(fits[0])

    # Refined consequents are not those of least squares, so only the change is carried over.
    total = grams.sum(axis=0)
    offset = rules.coefficients - fitted(total)
    return {
        fold: replace(rules, coefficients=offset + fitted(total - gram))
        for fold, gram in zip(np.unique(data.examples.folds).tolist(), grams, strict=True)
    }


def estimate_fade(
    model: Forecaster,
    trained: Trained,
    settings: Settings,
    panel: Panel,
    examples: Examples,
    origins: np.ndarray,
) -> Fade:
    """The level to fall back to, and a trust that never rises and is 0 once it is in doubt.

    One retraction can set the mean of a short recording, and an edge at rest has a velocity of 0.
    So the level is the mean only as far as the data can tell that from 0.
    """
    fold_at, forecasts = np.full(len(panel.rows), -1), np.array(np.nan)
    fold_at[origins + 1] = examples.folds
    for fold, rules in _without_each_fold(trained, settings, examples).items():
        positions, measured, own = model._replace(rules=rules).trials(panel, origins, held=False)
        forecasts = np.where(fold_at[positions] == fold, own, forecasts)
    targets = np.stack([examples.columns[-1] * examples.weight, examples.weight])
    level = _shrunk_ratio(targets, panel.places(origins).blockings())
    known = ~np.isnan(measured - forecasts)
    trust = [1.0]  # the first step is the one-step forecast
    for step in range(1, len(known)):
        used = known[step]
        if used.sum() <= _FEWEST_RUNS * known[0].sum() or not trust[-1]:
            break
        truth, guess = ((x[step, used] - level) / model.sd for x in (measured, forecasts))
        blockings = panel.places(positions[step, used]).blockings(memory=step + 1)
        share = max(_shrunk_ratio(np.stack([truth * guess, guess**2]), blockings), 0.0)
        trust.append(min(trust[-1], 1.0 if share > _FULL_TRUST else share))
    return Fade(level, tuple(trust))
