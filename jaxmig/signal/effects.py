"""The effect of state on a value within cells and between cells, and its tests.

`values` has shape (frames,) and `states` holds 0 .. K − 1. Rows are sorted by cell, then by frame,
and `starts` is the first row of each cell. An effect is a state's difference from state 0.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from jaxmig.progress import progress_bar

_TIE = 1e-9
_BLOCKS = 4  # of resamples, each with a thread and a generator of its own


class Effects(NamedTuple):
    """Effects and two-sided p-values, of shape (K − 1,). NaN where the data cannot tell."""

    effect: np.ndarray
    p_value: np.ndarray


class Test(NamedTuple):
    """A statistic that grows with the association, and its values with no association."""

    observed: float
    null: np.ndarray

    @property
    def p_value(self) -> float:
        return _tail_share(self.observed, self.null)


def _tail_share(observed: float, null: np.ndarray) -> float:
    # The data count as one draw, so p is never 0, and ties count however they were rounded.
    reached = np.count_nonzero(null >= observed - _TIE * null.max(initial=observed))
    return (1 + int(reached)) / (1 + len(null))


def _inverse(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pseudo-inverse of XᵀX, and which coefficients the design X determines."""
    inverse = np.linalg.pinv(np.where(np.abs(gram) < 1e-14, 0, gram), 1e-10, hermitian=True)
    return inverse, np.isclose(np.diag(inverse @ gram), 1)


def _shifted_sums(series: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Σₜ series[t] · design[k, t − s] for every circular shift s, shape (states, shifts)."""
    return np.fft.irfft(np.fft.rfft(series) * np.fft.rfft(design).conj(), len(series))


def _cell_terms(y: np.ndarray, design: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, ...]:
    """A cell's XᵀX and Xᵀy at every shift (the last axis), less its baseline and its drift."""
    design = design - design.mean(axis=1, keepdims=True)
    time = frames - frames.mean()
    time /= np.linalg.norm(time)
    spread = np.ptp(y)
    y = y - y.mean() - time * ((y - y[0]) @ time)
    if np.ptp(y) <= _TIE * spread or not spread:  # Only rounding errors are left of a line.
        y = np.zeros_like(y)
    along_time = _shifted_sums(time, design)
    gram = (design @ design.T)[..., None] - along_time[:, None] * along_time
    return gram, _shifted_sums(y, design)


def _solve(gram: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and their inverse variances for each resample (the last axis).

    Gauss-Jordan elimination in place, which passes over a state that the others determine. LAPACK
    would be called once for each resample.
    """
    for k in range(len(gram)):
        pivot = gram[k, k]
        scale = np.divide(1, pivot, out=np.zeros_like(pivot), where=pivot > _TIE)
        column, row, solved = gram[:, k].copy(), gram[k] * scale, sums[k] * scale
        gram -= column[:, None] * row
        sums -= column * solved
        gram[:, k], gram[k], sums[k] = -column * scale, row, solved
        gram[k, k] = scale
    variance = np.einsum("kkr->kr", gram)
    return sums, np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)


def within_cells(
    values: np.ndarray,
    states: np.ndarray,
    frames: np.ndarray,
    starts: np.ndarray,
    resamples: int,
    seed: int,
) -> tuple[Effects, Test]:
    """Regress on state with a baseline and a linear drift for each cell; test by shifting states.

    FFTs give a cell's share of the normal equations at all circular shifts, and a resample looks
    it up. The statistic is the sum of squares that state explains. Without the drift, bleaching
    would favour the unshifted states, the only ones that do not wrap around.
    """
    rng = np.random.default_rng(seed)
    others = np.arange(1, states.max() + 1)[:, None]
    gram = np.zeros((len(others), len(others), 1 + resamples))  # Resample 0 is the data.
    sums = np.zeros((len(others), 1 + resamples))
    cells = (np.split(column, starts[1:]) for column in (values, states, frames))
    for y, state, frame in zip(*cells, strict=True):
        if state.min() == state.max() or len(y) < 3:
            continue
        shifts = rng.integers(len(y), size=1 + resamples)
        shifts[0] = 0
        cell_gram, cell_sums = _cell_terms(y, (state == others).astype(float), frame)
        gram += cell_gram.take(shifts, axis=-1)
        sums += cell_sums.take(shifts, axis=-1)
    known = _inverse(gram[..., 0])[1]
    effects, precision = _solve(gram, sums.copy())
    explained = np.abs((effects * sums).sum(axis=0))
    p_values = [_tail_share(own[0], own[1:]) for own in effects**2 * precision]
    return (
        Effects(np.where(known, effects[:, 0], np.nan), np.where(known, p_values, np.nan)),
        Test(float(explained[0]), explained[1:]),
    )


def between_cells(values: np.ndarray, states: np.ndarray, starts: np.ndarray) -> Effects:
    """Regress each cell's mean on its share of time in each state.

    The t test uses HC3 errors, because a short track has both a noisy mean and an extreme share.
    """
    lengths = np.diff(starts, append=len(values))
    means = np.add.reduceat(values - values[0], starts) / lengths
    indicators = states[:, None] == np.arange(1, states.max() + 1)
    shares = np.add.reduceat(indicators, starts, dtype=float) / lengths[:, None]
    means, shares = means - means.mean(), shares - shares.mean(axis=0)
    inverse, known = _inverse(shares.T @ shares)
    weights = shares @ inverse
    effect = means @ weights
    leverage = 1 / len(starts) + (weights * shares).sum(axis=1)
    p_value = np.full(len(effect), np.nan)
    if leverage.max() < 1 - _TIE:  # Otherwise one cell alone decides an effect.
        left_out = (means - shares @ effect) / (1 - leverage)
        error = np.linalg.norm(weights * left_out[:, None], axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(effect == 0, 0, np.abs(effect) / error)
        p_value = 2 * stdtr(len(starts) - round(leverage.sum()), -t)
    return Effects(np.where(known, effect, np.nan), np.where(known, p_value, np.nan))


def relabel_frames(
    values: np.ndarray, states: np.ndarray, resamples: int, seed: int, progress: bool
) -> Test:
    """The paper's test: give each frame a state at random, in the observed proportions.

    Frames of equal value are interchangeable, so one multinomial draw labels them all. The
    statistic is the highest state mean less the lowest.
    """
    values = values - values[0]
    frames = np.bincount(states)
    distinct, repeats = np.unique(values, return_counts=True)

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        sums, counts = np.zeros((2, len(frames), n))
        for value, repeat in zip(distinct, repeats, strict=True):
            drawn = rng.multinomial(repeat, frames / frames.sum(), n).T
            sums += value * drawn
            counts += drawn
            bar.update()
        with np.errstate(invalid="ignore"):
            return np.ptp(sums / counts, axis=0)

    sizes = np.diff(np.arange(_BLOCKS + 1) * resamples // _BLOCKS)
    bar = progress_bar(_BLOCKS * len(distinct), "relabelling", progress)
    with bar, ThreadPoolExecutor(_BLOCKS) as pool:
        null = np.hstack(list(pool.map(draw, np.random.default_rng(seed).spawn(_BLOCKS), sizes)))
    # A draw that leaves a state empty has no difference of means.
    return Test(float(np.ptp(np.bincount(states, values) / frames)), null[~np.isnan(null)])
