"""Does the guarded analysis find the true number of states, and do its intervals cover?

python benchmarks/real_states_study.py [PART ...] [--experiments N]

The parts are stateless, states, coverage, real and published.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import jaxmig as jm
from jaxmig.evidence.folds import deal
from jaxmig.evidence.guard import LAWS, ask_every_law
from jaxmig.fitting.data import Data
from jaxmig.fitting.options import Options
from jaxmig.walk.mislinks import out_and_back

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import plain_walks as plain

PUBLISHED = "mef_control", "mef_rhog_kd", "HeLa_control_um", "HeLa_rac1_biosensor"


def chosen(tracks, most):
    """The choice of `select_states`, without the fits that it then returns."""
    options = Options.of()
    data, folds = Data.to_fit(tracks, options), deal(tracks, 5, 0)
    for law in LAWS:  # one objection is enough
        most = ask_every_law(data, options.kinds[0], folds, most, 0, [law]).n_states
    return most


def count_right(true, kinds, experiments):
    for name, draw in kinds.items():
        drawn = (draw(np.random.default_rng(seed)) for seed in range(experiments))
        found = [chosen(jm.Tracks(plain.table(each)), true + 1) for each in drawn]
        print(f"| {name} | {true} | {found.count(true)} of {experiments} |", flush=True)


def stateless(experiments):
    count_right(1, plain.ONE_STATE, experiments)


def states(experiments):
    count_right(2, plain.TWO_STATES, experiments)
    count_right(3, plain.THREE_STATES, experiments)


def coverage(experiments):
    """Overlapping states. The widths are those of equal cells, against the paper's model."""
    rows, stay = [(1.5, 0.8, 1.2), (3.5, 1.5, 0.6)], 0.9
    values = dict(zip(("mu_r", "sigma_r", "sigma_theta"), np.transpose(rows), strict=True))
    walk = jm.Walk(**values, transition=[[stay, 1 - stay], [1 - stay, stay]], cell_sd=0.35)
    truth = walk.summary().unstack().rename_axis(["parameter", "state"])
    covered, ratios, laws = [], [], []
    for seed in range(experiments):
        rng = np.random.default_rng(seed)
        equal = plain.paper(rng, *rows, stay=stay)
        fit = jm.fit(jm.Tracks(plain.table(plain.unequal(rng, equal))), progress=False)
        table = fit.intervals().set_index(["parameter", "state"]).join(truth.rename("truth"))
        table = table.dropna(subset="truth")
        covered.append(table["truth"].between(table["lower"], table["upper"]))
        laws.append(fit.model.law.name)
        widths = [
            jm.fit(jm.Tracks(plain.table(equal)), progress=False, **options)
            .intervals()
            .set_index(["parameter", "state"])
            .eval("upper - lower")
            for options in ({}, {"law": "gaussian", "pooling": False})
        ]
        ratios.append(widths[0] / widths[1])
    summary = {"coverage": pd.concat(covered, axis=1).mean(axis=1)}
    summary["width with equal cells"] = pd.concat(ratios, axis=1).mean(axis=1)
    print(pd.DataFrame(summary).dropna(how="all"), pd.Series(laws).value_counts(), sep="\n")


def real_sets():
    folder = Path(os.environ["JAXMIG_DATA"])
    for name in PUBLISHED:
        yield name, jm.read_tracks(folder / f"paper/{name}.csv")
    for name in "t_cells", "t_cells_3d", "neutrophils", "elk", "electrotaxis":
        yield name, jm.read_tracks(folder / f"studies/{name}.csv")
    for line in "4T1", "MDA":
        yield line, jm.read_tracks(sorted(folder.glob(f"studies/breast/*{line}.csv")))
    columns = {"track": ["donor", "track"]}
    yield "leukocytes", jm.read_tracks(folder / "studies/leukocytes.csv", columns=columns)


def real(_):
    """The one-state fit, and tracks drawn from the two-state fit, against the measured means."""
    print("| tracks | law | mean cosine | 1 state: speed, persistence | 2 states: the same |")
    for name, tracks in real_sets():
        one, two = (jm.fit(tracks, n, progress=False) for n in (1, 2))
        steps, drawn = tracks.step_arrays(), jm.simulate(two.model, 4000, 50).step_arrays()
        mean = steps.length[~out_and_back(steps, one.observation.jump)].mean()
        moved = drawn.length >= two.observation.resolution  # a zero step has no turn
        turns = drawn.turn[moved & np.roll(moved, 1)]
        own = one.model.summary().loc[1]
        print(
            f"| {name} | {one.model.law.name} | {np.nanmean(np.cos(steps.turn)):.2f} "
            f"| {own['speed'] / mean - 1:+.1%}, {own['persistence']:.2f} "
            f"| {drawn.length.mean() / mean - 1:+.1%}, {np.nanmean(np.cos(turns)):.2f} |",
            flush=True,
        )


def published(_):
    for _, (name, tracks) in zip(PUBLISHED, real_sets(), strict=False):
        selection = jm.select_states(tracks, 3, progress=False)
        print(name, selection, selection.fit, sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stateless, states, coverage, real, published)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--experiments", type=int, default=100)
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.experiments)
