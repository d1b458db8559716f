"""Which state each step was in."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_choice
from jaxmig.tracks import Tracks
from jaxmig.walk import likelihood
from jaxmig.walk.components import parallel_pdf
from jaxmig.walk.lanes import pack, to_stream
from jaxmig.walk.model import Walk
from jaxmig.walk.observation import Observation

METHODS = ("smoothed", "viterbi", "window")
WINDOWS = (1, 3, 5)

_smoothed = entry_jit(likelihood.smoothed)
_viterbi = entry_jit(likelihood.viterbi)


def carried_components(tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Δx∥ and Δy⊥ of each step, keeping the last known heading through zero steps; else NaN."""
    steps = tracks.step_arrays()
    row, step = np.arange(len(steps.length)), steps.dx + 1j * steps.dy
    begins = (np.diff(steps.track, prepend=-1) != 0) | (np.diff(steps.frame, prepend=0) != 1)
    last_move = np.maximum.accumulate(np.where(steps.length > 0, row, -1))
    before = np.concatenate([[-1], last_move[:-1]])
    known = before >= np.maximum.accumulate(np.where(begins, row, 0))
    rotated = step * np.conj(step[before]) / np.where(known, steps.length[before], 1)
    return np.where(known, rotated.real, np.nan), np.where(known, rotated.imag, np.nan)


def _window_probabilities(
    walk: Walk, tracks: Tracks, observation: Observation, window: int
) -> np.ndarray:
    """Bayes' rule on the product of f∥ over a centred window, cut at track ends and gaps."""
    if walk.law.name != "gaussian":
        raise InputError('method="window" needs the gaussian law; use "smoothed" or "viterbi"')
    parallel, steps = carried_components(tracks)[0], tracks.step_arrays()
    known = ~np.isnan(parallel)
    # f∥ diverges at 0, where a step says no more than that it is under the resolution.
    at = np.where(parallel == 0, observation.resolution / 2, parallel)[known, None]
    evidence = np.zeros((len(parallel), walk.n_states))
    evidence[known] = np.log(parallel_pdf(at, walk.mu_r, walk.sigma_r, walk.sigma_theta) + 1e-300)
    total = evidence + np.log(walk.weight + 1e-300)
    for lag in range(1, window // 2 + 1):
        linked = (steps.track[lag:] == steps.track[:-lag]) & (
            steps.frame[lag:] - steps.frame[:-lag] == lag
        )
        total[lag:] += evidence[:-lag] * linked[:, None]
        total[:-lag] += evidence[lag:] * linked[:, None]
    odds = np.exp(total - total.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def state_table(
    walk: Walk, tracks: Tracks, observation: Observation, method: str, window: int
) -> pd.DataFrame:
    """The table of `Estimate.predict`."""
    check_choice("method", method, METHODS)
    check_choice("window", window, WINDOWS)
    if window > 1 and method != "window":
        raise InputError(f'window={window} needs method="window"')
    flags: dict[str, Any] = {}
    if method == "window":
        probability = _window_probabilities(walk, tracks, observation, window)
        state = probability.argmax(1)
    else:
        lanes, slot = pack(tracks, observation)
        scaled = walk.rescaled(1 / observation.scale)
        with jax.enable_x64():
            probability, outlier, backward = (
                to_stream(np.asarray(a))[slot] for a in _smoothed(scaled, lanes)
            )
            state = probability.argmax(1)
            if method == "viterbi":
                state = to_stream(np.asarray(_viterbi(scaled, lanes)))[slot]
        probability = probability / probability.sum(1, keepdims=True)
        flags = {"outlier": outlier > 0.5}
        if walk.heading == "polarity":
            flags["p_backward"] = backward.clip(0, 1)
    steps = tracks.step_arrays()
    columns = {"track": tracks.ids.take(steps.track), "frame": steps.frame, "state": state + 1}
    return pd.DataFrame(columns | {f"p_{k + 1}": p for k, p in enumerate(probability.T)} | flags)
