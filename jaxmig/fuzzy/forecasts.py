"""One-step, many-step and free-run forecasts of a panel, and how far they tend to miss."""

from typing import NamedTuple

import numpy as np

from jaxmig.errors import InputError, check_count, check_level
from jaxmig.fuzzy.panel import Lags, Panel, within
from jaxmig.fuzzy.recursion import paths
from jaxmig.fuzzy.rules import Rules, predict_rows
from jaxmig.fuzzy.training import thinned

FREE = "free"
MOST_STEPS = 100
LEVELS = np.r_[np.arange(8) / 10, 0.75, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995]
_CALIBRATION_ORIGINS = 4096
_FEWEST_ERRORS = 10


def is_free(steps: object) -> bool:
    """Whether `steps` asks for a free run."""
    return isinstance(steps, str) and steps == FREE


def _inputs_known(panel: Panel) -> np.ndarray:
    """For each origin, how many steps a run on the measured inputs can take."""
    positions = np.arange(len(panel.rows))
    missing = np.where(np.isnan(panel.values[1:]).any(axis=0), positions, len(positions))
    return np.minimum(panel.after, np.minimum.accumulate(missing[::-1])[::-1] - positions)


class Trials(NamedTuple):
    """Runs from many origins, as (steps, origins). `measured` is NaN where a run cannot go."""

    positions: np.ndarray
    measured: np.ndarray
    forecasts: np.ndarray


class Fade(NamedTuple):
    """How a free run falls back to `level`.

    After each step, a forecast keeps the share `trust` of its distance from it. The last share
    holds for all later steps.
    """

    level: float = 0.0
    trust: tuple[float, ...] = (1.0,)

    @classmethod
    def from_saved(cls, content: list) -> Fade:
        """Rebuild a fade from its fields as a list."""
        level, trust = content
        if not trust or not all(0 <= share <= 1 for share in trust):
            raise ValueError("the trust in a free run must lie from 0 to 1")
        return cls(float(level), tuple(map(float, trust)))


class Forecaster(NamedTuple):
    """Rules with what it takes to run them."""

    rules: Rules
    lags: Lags
    horizon: int
    sd: float  # of the output in training
    fade: Fade = Fade()

    def widened(self, lags: Lags) -> Forecaster:
        """The same forecasts from longer `lags`, or more signals, which are ignored."""
        own = within((*self.lags, *[0] * (len(lags) - len(self.lags))), lags)
        centres, slopes = np.zeros((2, len(self.rules.centres), len(own)))
        widths = np.full(centres.shape, np.inf)
        centres[:, own], widths[:, own] = self.rules.centres, self.rules.widths
        slopes[:, own] = self.rules.coefficients[:, :-1]
        coefficients = np.hstack([slopes, self.rules.coefficients[:, -1:]])
        rules = Rules(centres, widths, coefficients, self.rules.membership)
        return self._replace(rules=rules, lags=lags)

    def check_steps(self, steps: int | str, free: bool = True) -> None:
        """Refuse a number of steps that this model cannot take."""
        if not (free and is_free(steps)):
            check_count(
                f"steps{', unless ' + repr(FREE) + ',' if free else ''}", steps, 1, MOST_STEPS
            )
        if steps != 1 and self.horizon > 1:
            raise InputError(f"a model with horizon={self.horizon} takes one step only")

    def ahead(self, panel: Panel, origins: np.ndarray, steps: int, held: bool) -> np.ndarray:
        """Forecasts (steps, len(origins))."""
        if steps == 1:
            return predict_rows(self.rules, panel.regressors(self.lags, origins))[None]
        values = paths(self.rules, self.lags, panel, origins, steps, held, self.sd)
        if held:
            return values
        trust = np.take(self.fade.trust, np.arange(steps), mode="clip")[:, None]
        return trust * values + (1 - trust) * self.fade.level

    def predict(self, panel: Panel, steps: int | str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions that can be forecast, their forecasts, and how many steps each took."""
        self.check_steps(steps)
        if isinstance(steps, str):
            return self._free_run(panel)
        origins = panel.origins(self.lags, steps * self.horizon)
        values = self.ahead(panel, origins, steps, held=True)[-1]
        return origins + steps * self.horizon, values, np.full(len(origins), steps)

    def _free_run(self, panel: Panel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        origins = panel.origins(self.lags, 1)
        lengths = _inputs_known(panel)[origins]
        # Origins that share an end lie on one run, which starts from the first of them.
        starts = np.diff(origins + lengths, prepend=-1) != 0
        origins, lengths = origins[starts], lengths[starts]
        found = [(np.empty(0, int), np.empty(0), np.empty(0, int))]
        # Runs of like length go together, so that one long run does not pad all the short ones.
        sizes = (np.log2(lengths.max(initial=1) / lengths) // 3).astype(int)
        for size in np.unique(sizes):
            first, length = origins[sizes == size], lengths[sizes == size]
            values = self.ahead(panel, first, int(length.max()), held=False)
            step = np.broadcast_to(np.arange(1, len(values) + 1)[:, None], values.shape)
            real = step <= length
            found.append(((first + step)[real], values[real], step[real]))
        positions, values, steps = map(np.concatenate, zip(*found, strict=True))
        return positions, values, steps

    def trials(self, panel: Panel, origins: np.ndarray, held: bool) -> Trials:
        """Run up to `MOST_STEPS` from a sample of `origins`."""
        origins = origins[thinned(len(origins), _CALIBRATION_ORIGINS)]
        steps = MOST_STEPS if self.horizon == 1 else 1
        ahead = self.horizon * np.arange(1, steps + 1)[:, None]
        possible = ahead <= (panel.after if held or steps == 1 else _inputs_known(panel))[origins]
        positions = np.where(possible, origins + ahead, origins)
        measured = np.where(possible, panel.values[0, positions], np.nan)
        return Trials(positions, measured, self.ahead(panel, origins, steps, held))

    def error_quantiles(self, panel: Panel, origins: np.ndarray, held: bool) -> np.ndarray:
        """Quantiles (steps, LEVELS) of the absolute error, for as many steps as the panel shows."""
        _, measured, forecasts = self.trials(panel, origins, held)
        errors = np.abs(measured - forecasts)
        enough = np.cumprod((~np.isnan(errors)).sum(axis=1) >= _FEWEST_ERRORS).sum()
        quantiles = [np.nanquantile(row, LEVELS, method="weibull") for row in errors[:enough]]
        return np.reshape(quantiles, (-1, len(LEVELS)))


def half_widths(quantiles: np.ndarray, steps: np.ndarray, level: float, free: bool) -> np.ndarray:
    """Half the interval after each of `steps`. A free run keeps the last width known."""
    if check_level(level) > LEVELS[-1]:
        raise InputError(f"level can be at most {LEVELS[-1]}, not {level!r}")
    if len(quantiles) < (1 if free else steps.max(initial=1)):
        raise InputError(
            f"the training data support intervals up to {len(quantiles)} steps ahead; "
            "ask for fewer steps, or train on longer windows"
        )
    widths = np.array([np.interp(level, LEVELS, row) for row in quantiles])
    return widths[np.minimum(steps, len(widths)) - 1]
