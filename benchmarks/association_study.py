"""How often `state_association` rejects at 5%, on simulated cells with and without an effect.

Usage: python benchmarks/association_study.py [RUNS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import jaxmig as jm

CASES = {
    "10 cells × 100 frames": {},
    "6 cells": {"cells": 6},
    "autocorrelation 0.95": {"memory": 0.95},
    "30 cells of 10 to 200 frames": {"cells": 30, "frames": (10, 200)},
    "a fifth of frames missing": {"missing": 0.2},
    "three states": {"n_states": 3},
    "bleaching by 3 SD": {"bleaching": 3},
}


def simulate(
    seed, effect, cells=10, frames=(100, 100), memory=0.8, missing=0.0, n_states=2, bleaching=0
):
    """Baselines of SD 2, AR(1) noise of SD 1, and states that last 20 frames on average."""
    rng = np.random.default_rng(seed)
    tables = []
    for track, n in enumerate(rng.integers(*frames, size=cells, endpoint=True)):
        noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=200 + n))[200:]
        moves = (rng.random(n) < 0.05) * rng.integers(1, n_states, size=n)
        state = (rng.integers(n_states) + moves.cumsum()) % n_states + 1
        value = rng.normal(0, 2) + noise + effect * (state == 2) - np.linspace(0, bleaching, n)
        rows = np.c_[np.full(n, track), np.arange(n), state, value]
        tables.append(rows[rng.random(n) >= missing])
    return pd.DataFrame(np.concatenate(tables), columns=["track", "frame", "state", "foci"])


def main(runs):
    print("| case | no effect: default | no effect: between cells | 1 SD: default |")
    for name, case in CASES.items():
        null, real = (
            [
                jm.state_association(
                    simulate([run, effect], effect, **case), resamples=999, seed=run
                )
                for run in range(count)
            ]
            for effect, count in ((0, runs), (1, runs // 5))
        )
        p_values = (
            [result.p_value for result in null],
            [result.effects["between_p"].iloc[0] for result in null],
            [result.p_value for result in real],
        )
        rates = [f"{np.mean(np.array(p) <= 0.05):.1%}" for p in p_values]
        print("|", " | ".join([name, *rates]), "|", flush=True)
    relabelled = [
        jm.state_association(simulate([run, 0], 0), test="relabel", resamples=199, seed=run).p_value
        for run in range(runs // 5)
    ]
    print(f"The paper's test, first case, no effect: {np.mean(np.array(relabelled) <= 0.05):.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
