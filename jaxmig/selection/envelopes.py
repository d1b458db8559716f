"""The data's histograms and curves against simulations of the fit: `envelopes` and its result."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_level, check_seed
from jaxmig.fitting.estimate import Estimate, check_estimate
from jaxmig.fitting.subset import (
    describe_subset,
    subset,
)
from jaxmig.shown import Shown
from jaxmig.tracks.lags import Spectrum, dot_products, lagged_sums, squared_distances
from jaxmig.tracks.steps import follows
from jaxmig.walk.mislinks import out_and_back
from jaxmig.walk.simulation import PATH_BATCH, frames_since, paths_like

_COVERED = 0.99  # the share of steps that a histogram spans
_COARSE = 0.25  # median steps
_TITLES = {
    "parallel": "histogram of parallel steps",
    "perpendicular": "histogram of perpendicular steps",
    "msd": "MSD",
    "autocorrelation": "direction autocorrelation",
}


@dataclass(frozen=True, eq=False, repr=False)
class Envelopes(Shown):
    """The result of `envelopes`.

    Attributes
    ----------
    parallel, perpendicular
        A row per bin: its `centre` (length unit), and densities.
    msd, autocorrelation
        A row per `lag` (frames), with its `time`. All four tables go on with `observed`, the
        simulations' `expected` value, the envelope's `lower` and `upper`, and `outside`.
    checks
        A row for each of the four: its `points`, how many are `outside`, and a `p_value`.
    level, n_simulations
        The chance that data from the fit stay inside all four, and the number of simulations.
    n_steps
        Of the data that were used.
    n_jumps
        Steps left out as mislinked, for being longer than any in the first simulations.
    """

    parallel: pd.DataFrame
    perpendicular: pd.DataFrame
    msd: pd.DataFrame
    autocorrelation: pd.DataFrame
    checks: pd.DataFrame
    level: float
    n_simulations: int
    n_steps: int
    n_jumps: int
    length_unit: str
    time_unit: str
    _steps_in_all: int
    _coarseness: float

    @property
    def misfit(self) -> bool:
        """Whether the data leave any envelope."""
        return bool(self.checks["outside"].any())

    @property
    def warnings(self) -> list[str]:
        """Each envelope that the data leave, in words."""
        left = self.checks.index[self.checks["outside"] > 0]
        found = [f"The data's {_TITLES[name]} leaves its envelope." for name in left]
        if found and self._coarseness > _COARSE:
            found.append(
                f"A pixel is {self._coarseness:.0%} of the median step, which by itself biases a "
                "fit enough to do that; the residuals allow for it."
            )
        return found

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        head = (
            f"{100 * self.level:g}% envelopes from {self.n_simulations:,} simulations of "
            f"{describe_subset(self.n_steps, self._steps_in_all)}"
        )
        jumps = [f"Mislinked jumps that were left out: {self.n_jumps:,}"]
        return head, self.checks, self.warnings + jumps * (self.n_jumps > 0)


class _Layout(NamedTuple):
    """What the data and every simulation share. Positions are complex, (copy, point)."""

    clock: np.ndarray  # (point,), frames, with tracks over `max_lag` apart
    resolution: float
    edges: np.ndarray
    max_lag: int

    def steps(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step that ends in each point, and its length. Both are 0 where none moves."""
        step = np.diff(position, prepend=0)
        length = np.abs(step)
        moved = (np.diff(self.clock, prepend=self.clock[0]) == 1) & (length >= self.resolution)
        return step * moved, length * moved

    def _lagged(self, values: np.ndarray, present: np.ndarray, spectrum: Spectrum) -> np.ndarray:
        copy, point = np.nonzero(present)
        parts = np.stack([values.real[present], values.imag[present]])
        copy, lag, total, pairs = lagged_sums(
            copy, self.clock[point], parts, spectrum, self.max_lag
        )
        means = np.full((len(values), self.max_lag), np.nan)
        means[copy, lag - 1] = total / pairs
        return means

    def statistics(self, position: np.ndarray) -> list[np.ndarray]:
        """Both histograms as shares of the steps with a heading, the MSD, the autocorrelation."""
        step, length = self.steps(position)
        direction = step / np.where(length > 0, length, 1)
        headed = (length[:, :-1] > 0) & (np.diff(self.clock) == 1)[None]
        copy, rotated = np.nonzero(headed)[0], (step[:, 1:] * direction[:, :-1].conj())[headed]
        shape, shares = (len(position), len(self.edges) + 1), []
        for part in rotated.real, rotated.imag:
            place = np.floor((part - self.edges[0]) / (self.edges[1] - self.edges[0])) + 1
            cell = copy * shape[1] + place.clip(0, shape[1] - 1).astype(int)
            counts = np.bincount(cell, minlength=math.prod(shape)).reshape(shape)
            shares.append(counts[:, 1:-1] / np.maximum(counts.sum(1, keepdims=True), 1))
        msd = self._lagged(position, np.ones(position.shape, bool), squared_distances)
        return [*shares, msd.clip(0), self._lagged(direction, length > 0, dot_products)]


def bin_edges(length: np.ndarray, bins: int, spacing: float) -> np.ndarray:
    """Bins about 0. On a lattice, where many steps tie, no edge falls on a multiple of it."""
    reach = np.quantile(length, _COVERED)
    width = 2 * reach / bins
    if spacing:
        width = (2 * (width / spacing // 2) + 1) * spacing
        bins = 2 * math.ceil(reach / width - 0.5) + 1
    return (np.arange(bins + 1) - bins / 2) * width


def _band(
    observed: np.ndarray, simulated: np.ndarray, least_spread: float, level: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The limits that `level` of the simulations never leave, and the data's p-value.

    Each simulation is measured against the others' mean and spread, as the data are against all.
    """
    n, mean, variance = len(simulated), simulated.mean(0), simulated.var(0)
    off = (simulated - mean) * n / (n - 1)
    others = np.maximum(variance * n / (n - 1) - off**2 / n, 0)
    worst = np.sort((np.abs(off) / np.sqrt(others + least_spread**2)).max(1, initial=0))
    spread = np.sqrt(variance + least_spread**2)
    reach = worst[math.ceil(level * (n + 1) - 1e-9) - 1] * spread
    ours = (np.abs(observed - mean) / spread).max(initial=0)
    return mean - reach, mean + reach, float(1 + (worst >= ours).sum()) / (n + 1)


def _table(
    labels: dict[str, np.ndarray], values: np.ndarray, power: float, noise: float, level: float
) -> tuple[pd.DataFrame, float]:
    """The envelope of `values` (data and simulations, point), and the data's p-value.

    It is made for ``values ** power``, which is near normal with a spread of at least `noise`.
    """
    known = ~np.isnan(values).any(0)
    values = values[:, known]
    lower, upper, p_value = _band(values[0] ** power, values[1:] ** power, noise, level)
    lower, upper = (lower.clip(-1 if power == 1 else 0) ** (1 / power), upper ** (1 / power))
    columns = {name: label[known] for name, label in labels.items()} | {
        "observed": values[0],
        "expected": values[1:].mean(0),
        "lower": lower,
        "upper": upper,
        "outside": (values[0] < lower) | (values[0] > upper),
    }
    return pd.DataFrame(columns), p_value


def envelopes(
    fit: Estimate,
    *,
    n_simulations: int = 99,
    level: float = 0.95,
    bins: int = 35,
    max_lag: int = 20,
    max_frames: int | None = 5_000,
    seed: int = 0,
) -> Envelopes:
    """Set the data's Δx∥, Δy⊥, MSD and direction autocorrelation against simulations of a fit.

    The simulations have the data's own track lengths, gaps, cell speeds and pixel lattice. The
    envelopes hold whole curves, so one point outside it is evidence of a misfit.

    Parameters
    ----------
    fit
        From `fit` or `fit_histogram`.
    n_simulations, level
        The number of simulated experiments, and the least share of such experiments that stay
        inside all four envelopes.
    bins
        Of the histograms. On a lattice, the nearest number that gives each an odd width in pixels.
    max_lag
        Of the curves, in frames.
    max_frames, seed
        As in `residuals`.

    Examples
    --------
    >>> msd = jm.envelopes(fit).msd
    >>> msd.plot(x="time", y=["observed", "lower", "upper"], loglog=True)
    """
    observation, level = check_estimate(fit).observation, check_level(level)
    each = 1 - (1 - level) / len(_TITLES)
    least = max(19, math.ceil(each / (1 - each) - 1e-9))
    if check_count("n_simulations", n_simulations, 1, 100_000) < least:
        raise InputError(f"a level of {level:g} needs n_simulations of at least {least:,}")
    bins, max_lag = check_count("bins", bins, 3, 1000), check_count("max_lag", max_lag, 1, 1000)
    rng = np.random.default_rng(check_seed(seed))
    tracks, source = subset(fit.tracks, max_frames, rng)
    track, frame, x, y = tracks.point_arrays()
    data, length = (x + 1j * y)[None], tracks.step_arrays().length
    # No statistic spans a gap of over `max_lag` frames, so a longer one is simulated as that.
    since, first = frames_since(track, frame, max_lag + 1), np.diff(track, prepend=-1) != 0
    batch = max(1, PATH_BATCH // int(since.sum()))
    factors = np.array([fit.evaluation.drawn_factors(rng)[source] for _ in range(n_simulations)])
    batches = (
        paths_like(fit.model, track, since, observation.spacing, factors[done : done + batch], rng)
        for done in range(0, n_simulations, batch)
    )
    edges = bin_edges(np.append(length[length > 0], observation.scale), bins, observation.spacing)
    layout = _Layout((since + max_lag * first).cumsum(), observation.resolution, edges, max_lag)
    # One mislinked jump would outweigh all else in the MSD, so every copy is broken where it is.
    trial = next(batches)
    longest = layout.steps(trial)[1].max() if observation.outlier_rate else np.inf
    jumps = layout.steps(data)[1][0] > longest
    jumps[follows(track, frame)] |= out_and_back(tracks.step_arrays(), observation.jump)
    layout = layout._replace(clock=layout.clock + max_lag * jumps.cumsum())
    found = [layout.statistics(paths) for paths in itertools.chain([data, trial], batches)]
    parallel, perpendicular, msd, autocorrelation = map(np.concatenate, zip(*found, strict=True))

    width, lag = edges[1] - edges[0], np.arange(1, max_lag + 1)
    centres = {"centre": (edges[1:] + edges[:-1]) / 2}
    lags = {"lag": lag, "time": lag * fit.tracks.frame_interval}
    # The root of a count has a spread of 1/2, which a nearly empty bin's simulations understate.
    rare = 0.25 / math.sqrt(tracks.n_steps * width)
    made = {
        "parallel": _table(centres, parallel / width, 1 / 2, rare, each),
        "perpendicular": _table(centres, perpendicular / width, 1 / 2, rare, each),
        "msd": _table(lags, msd, 1 / 3, 1e-9 * observation.scale ** (2 / 3), each),
        "autocorrelation": _table(lags, autocorrelation, 1, 1e-9, each),
    }
    rows = [(len(table), table["outside"].sum(), p_value) for table, p_value in made.values()]
    checks = pd.DataFrame(
        rows, pd.Index(list(made), name="check"), ["points", "outside", "p_value"]
    )
    return Envelopes(
        **{name: table for name, (table, _) in made.items()},
        checks=checks,
        level=level,
        n_simulations=n_simulations,
        n_steps=tracks.n_steps,
        n_jumps=int(jumps.sum()),
        length_unit=tracks.length_unit,
        time_unit=tracks.time_unit,
        _steps_in_all=fit.tracks.n_steps,
        _coarseness=observation.spacing / observation.scale,
    )
