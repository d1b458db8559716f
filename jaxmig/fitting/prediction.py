"""Which state each step was in."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_choice
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.tracks import Tracks
from jaxmig.tracks.steps import StepArrays, follows
from jaxmig.walk.components import gaussian_values, parallel_pdf

METHODS = ("smoothed", "viterbi", "window")
WINDOWS = (1, 3, 5)


def carried_components(steps: StepArrays) -> tuple[np.ndarray, np.ndarray]:
    """Δx∥ and Δy⊥ of each step, keeping the last known heading through zero steps; else NaN."""
    row, step = np.arange(len(steps.length)), steps.dx + 1j * steps.dy
    begins = (np.diff(steps.track, prepend=-1) != 0) | (np.diff(steps.frame, prepend=0) != 1)
    last_move = np.maximum.accumulate(np.where(steps.length > 0, row, -1))
    before = np.concatenate([[-1], last_move[:-1]])
    known = before >= np.maximum.accumulate(np.where(begins, row, 0))
    rotated = step * np.conj(step[before]) / np.where(known, steps.length[before], 1)
    return np.where(known, rotated.real, np.nan), np.where(known, rotated.imag, np.nan)


def _window_probabilities(own: Evaluation, window: int) -> np.ndarray:
    """Bayes' rule on the product of f∥ over a centred window, cut at track ends and gaps."""
    walk, steps, observation = own.model, own.data.steps, own.data.observation
    values = gaussian_values(walk, 'method="window"')
    parallel = carried_components(steps)[0] / own.factors[steps.track]
    known = ~np.isnan(parallel)
    # f∥ diverges at 0, where a step says no more than that it is under the resolution.
    at = np.where(parallel == 0, observation.resolution / 2, parallel)[known, None]
    evidence = np.zeros((len(parallel), walk.n_states))
    evidence[known] = np.log(parallel_pdf(at, *values) + 1e-300)
    total = evidence + np.log(walk.weight + 1e-300)
    for lag in range(1, window // 2 + 1):
        linked = (steps.track[lag:] == steps.track[:-lag]) & (
            steps.frame[lag:] - steps.frame[:-lag] == lag
        )
        total[lag:] += evidence[:-lag] * linked[:, None]
        total[:-lag] += evidence[lag:] * linked[:, None]
    odds = np.exp(total - total.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


class States(NamedTuple):
    """Each array has a row for each step."""

    state: np.ndarray  # counted from 0
    probability: np.ndarray  # (step, state)
    flags: dict[str, np.ndarray]

    def table(self, tracks: Tracks) -> pd.DataFrame:
        """That of `Estimate.predict`."""
        steps = tracks.step_arrays()
        labels = {"track": tracks.ids.take(steps.track), "frame": steps.frame}
        chances = {f"p_{k}": p for k, p in enumerate(self.probability.T, 1)}
        table = pd.DataFrame(labels | {"state": self.state + 1} | chances | self.flags)
        if "source_frame" in (points := tracks.to_frame()):
            ends = follows(*tracks.point_arrays()[:2])
            table["source_frame"] = points["source_frame"].array[ends]
        return table


def find_states(own: Evaluation, method: str, window: int) -> States:
    """The state of each step, by one of `METHODS`."""
    check_choice("method", method, METHODS)
    check_choice("window", window, WINDOWS)
    if method == "window":
        probability = _window_probabilities(own, window)
        return States(probability.argmax(1), probability, {})
    if window > 1:
        raise InputError(f'window={window} needs method="window"')
    probability, outlier, backward, _ = own.smoothed
    state = own.likeliest_path() if method == "viterbi" else probability.argmax(1)
    flags = {"outlier": outlier > 0.5}
    if own.model.heading == "polarity":
        flags["p_backward"] = backward.clip(0, 1)
    return States(state, probability / probability.sum(1, keepdims=True), flags)
