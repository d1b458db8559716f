"""Heterogeneous protrusion with known rules."""

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_positive, check_seed
from jaxmig.fuzzy.rules import Rules, activation, predict_rows
from jaxmig.fuzzy.windows import windows_table

_BURN_IN = 30
_MOST_ROWS = 20_000_000
_SWITCH_RATE = 1 / 25
_FLICKER_SD, _FLICKER_MEMORY = 0.15, 0.5


def protrusion_rules() -> Rules:
    """The simulator's truth, over the previous frame's velocity, mDia1 and actin.

    Rule 1 is protrusion driven by mDia1, rule 2 protrusion sustained by actin, and rule 3
    retraction where both are low. Only the two intensities decide which rule holds.
    """
    return Rules(
        centres=np.array([[0.0, 2.0, 1.0], [0.0, 1.0, 2.0], [0.0, 1.0, 1.0]]),
        widths=np.tile([np.inf, 0.25, 0.25], (3, 1)),
        coefficients=np.array(
            [[0.2, 1.5, 0.0, -2.2], [0.8, 0.0, 0.5, -0.9], [0.5, -0.6, -0.8, 1.0]]
        ),
    )


def simulate_protrusion(
    n_windows: int = 40, n_frames: int = 200, noise: float = 0.1, seed: int = 0
) -> pd.DataFrame:
    """Simulate edge windows that switch among the three mechanisms of `protrusion_rules`.

    Each window's intensities flicker around one rule's levels, and draw a new rule about every 25
    frames. Velocity follows the rules, plus normal noise with standard deviation `noise`.

    Returns
    -------
    A row per window and frame: window, frame, velocity, mdia1, actin, and the truth: `mechanism`,
    the strongest rule behind that velocity, and `expected`, the velocity before noise.

    Examples
    --------
    >>> table = jm.fuzzy.simulate_protrusion(n_windows=40, n_frames=200, seed=0)
    """
    n_windows, n_frames = check_count("n_windows", n_windows), check_count("n_frames", n_frames)
    if n_windows * n_frames > _MOST_ROWS:
        raise InputError(f"n_windows × n_frames can be at most {_MOST_ROWS:,}")
    noise, rng = check_positive("noise", noise), np.random.default_rng(check_seed(seed))
    rules, length = protrusion_rules(), n_frames + _BURN_IN
    frames = np.arange(length + 1)[:, None]
    drawn_at = np.maximum.accumulate(frames * (rng.random((length + 1, n_windows)) < _SWITCH_RATE))
    regime = np.take_along_axis(rng.integers(3, size=drawn_at.shape), drawn_at, axis=0)
    flicker = rng.normal(0, _FLICKER_SD * (1 - _FLICKER_MEMORY**2) ** 0.5, (2, *regime.shape))
    for frame in range(1, length + 1):
        flicker[:, frame] += _FLICKER_MEMORY * flicker[:, frame - 1]
    signals = rules.centres.T[1:, regime] + flicker

    # The shares depend on the intensities alone, which leaves velocity a linear recursion.
    x = np.vstack([np.zeros(length * n_windows), signals[:, :-1].reshape(2, -1)])
    shares = activation(rules, x).reshape(3, length, n_windows)
    drive = predict_rows(rules, x).reshape(length, n_windows)
    memory = np.tensordot(rules.coefficients[:, 0], shares, 1)
    errors = rng.normal(0, noise, drive.shape)
    velocity = drive + errors
    for frame in range(1, length):
        velocity[frame] += memory[frame] * velocity[frame - 1]
    columns = {
        "velocity": velocity,
        "mdia1": signals[0],
        "actin": signals[1],
        "mechanism": shares.argmax(axis=0) + 1,
        "expected": velocity - errors,
    }
    return windows_table({name: array[-n_frames:].T for name, array in columns.items()})
