"""Speed of `state_association` on the paper's counts, against NumPy loops over resamples.

Usage: python benchmarks/association.py [RESAMPLES]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import detrend
from timing import data_folder, report, seconds

import jaxmig as jm


def shift_loop(table, resamples):
    rng = np.random.default_rng(0)
    cells = []
    for _, cell in table.groupby("track"):
        if cell["state"].nunique() > 1:
            fast = (cell["state"] == "fast").to_numpy(float)
            time = (cell["frame"] - cell["frame"].mean()).to_numpy()
            cells.append((detrend(cell["foci"]), fast - fast.mean(), time / np.linalg.norm(time)))
    total = sum(fast @ fast for _, fast, _ in cells)

    def explained(shifts):
        product, spread = 0.0, total
        for (foci, fast, time), shift in zip(cells, shifts, strict=True):
            moved = np.roll(fast, shift)
            product += foci @ moved
            spread -= (time @ moved) ** 2
        return product**2 / spread

    shifts = rng.integers([len(cell[0]) for cell in cells], size=(resamples, len(cells)))
    null = np.array([explained(row) for row in shifts])
    return (1 + np.sum(null >= explained([0] * len(cells)) - 1e-9)) / (1 + resamples)


def relabel_loop(table, resamples):
    rng = np.random.default_rng(0)
    foci, fast = table["foci"].to_numpy(float), (table["state"] == "fast").to_numpy()
    observed, share = abs(foci[fast].mean() - foci[~fast].mean()), fast.mean()
    reached = 0
    for _ in range(resamples):
        drawn = rng.random(len(foci)) < share
        reached += abs(foci[drawn].mean() - foci[~drawn].mean()) >= observed
    return (1 + reached) / (1 + resamples)


def main(resamples):
    table = pd.read_csv(data_folder() / "paper" / "rac1_foci.csv")
    for test, loop in (("shift", shift_loop), ("relabel", relabel_loop)):
        ours = partial(jm.state_association, table, test=test, resamples=resamples)
        theirs = partial(loop, table, resamples)
        # Four standard errors of the difference of two Monte Carlo p-values.
        np.testing.assert_allclose(ours().p_value, theirs(), atol=4 * np.sqrt(0.5 / resamples))
        work = f"`state_association`, {test}, {resamples:,} resamples"
        report(work, seconds(ours), "NumPy loop", seconds(theirs, warm_up=False), 20)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
