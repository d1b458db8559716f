"""How often intervals hold the truth, and how often `compare` finds a difference.

python benchmarks/uncertainty_study.py [coverage] [unequal] [histogram]
python benchmarks/uncertainty_study.py [size] [power] [halves] [stretched]
"""

import numpy as np
import pandas as pd
from timing import PAPER, data_folder, run_parts

import jaxmig as jm

VALIDATION = {"mu_r": [1, 5], "sigma_r": [0.3, 1], "sigma_theta": [3, 0.5]}
RAC1 = {"mu_r": [0.28, 2.91], "sigma_r": [0.59, 3.58], "sigma_theta": [0.68, 0.67]}
STICKY, ENTERING = [[0.9, 0.1], [0.1, 0.9]], 0.1 * 0.193 / 0.807
WALKS = {
    "validation": jm.Walk(**VALIDATION, weight=[0.5, 0.5]),
    "lasting validation": jm.Walk(**VALIDATION, transition=STICKY),
    "lasting Rac1": jm.Walk(**RAC1, transition=[[1 - ENTERING, ENTERING], [0.1, 0.9]]),
}
RUNS = 200
METHODS = {
    "sandwich": lambda fit: fit.intervals(),
    "profile": lambda fit: jm.profile(fit, points=20).intervals(),
    "bootstrap": lambda fit: jm.bootstrap(fit, 400).intervals(),
}


def experiment(walk, seed, n_tracks=25, n_steps=70, cell_sd=0.0, replicates=1, replicate_sd=0.0):
    """Tracks whose cells and replicates differ in speed by log-normal factors."""
    table, rng = jm.simulate(walk, n_tracks, n_steps, seed).to_frame(), np.random.default_rng(seed)
    cell = table["track"].to_numpy() - 1
    factor = rng.lognormal(0, cell_sd, n_tracks)[cell]
    factor *= rng.lognormal(0, replicate_sd, replicates)[cell % replicates]
    scaled = table.assign(x=table["x"] * factor, y=table["y"] * factor)
    return jm.Tracks(scaled.assign(replicate=cell % replicates))


def print_coverage(name, truth, fits, methods):
    """The share of intervals that hold `truth`: overall, and for the worst and best quantity."""
    expected, held = truth.summary().to_numpy().T.ravel(), {method: [] for method in methods}
    for fit in fits:
        for method, intervals in methods.items():
            table = intervals(fit).set_index(["parameter", "state"])
            held[method].append((table["lower"] <= expected) & (expected <= table["upper"]))
    for method, rows in held.items():
        share = pd.DataFrame(rows).mean()
        share.index = [f"({parameter} {state})" for parameter, state in share.index]
        print(
            f"{name}, {method}: {share.mean():.1%}, from {share.min():.1%} {share.idxmin()} "
            f"to {share.max():.1%} {share.idxmax()}",
            flush=True,
        )


def coverage():
    for name in ("validation", "lasting Rac1"):
        fits = (jm.fit(experiment(WALKS[name], seed), **PAPER) for seed in range(RUNS))
        print_coverage(name, WALKS[name], fits, METHODS)
    walk = WALKS["lasting Rac1"]
    fits = (jm.fit(experiment(walk, seed, 1, 1750), **PAPER) for seed in range(RUNS))
    print_coverage("one long track", walk, fits, METHODS)


def unequal():
    """The truth is what a fit to very many such cells gives."""
    walk = WALKS["lasting validation"]
    truth = jm.fit(experiment(walk, RUNS, 10_000, cell_sd=0.3), **PAPER).model
    methods = METHODS | {"step as the unit": lambda fit: fit.intervals(unit="step")}
    for n_tracks in (25, 6):
        fits = (
            jm.fit(experiment(walk, seed, n_tracks, cell_sd=0.3), **PAPER) for seed in range(RUNS)
        )
        print_coverage(f"{n_tracks} unequal cells", truth, fits, methods)


def histogram():
    walk = WALKS["validation"]
    fits = (jm.fit_histogram(experiment(walk, seed)) for seed in range(RUNS // 2))
    methods = {"profile": METHODS["profile"], "bootstrap": lambda fit: fit.intervals()}
    print_coverage("validation histogram", walk, fits, methods)


def comparisons(first, second, **design):
    for seed in range(RUNS):
        a, b = experiment(first, 2 * seed, **design), experiment(second, 2 * seed + 1, **design)
        yield jm.compare({"a": a, "b": b}, **PAPER)


def size():
    designs = [
        ("validation", {}),
        ("lasting Rac1", {}),
        ("lasting validation", {"replicates": 3, "replicate_sd": 0.15}),
    ]
    for name, design in designs:
        results = comparisons(WALKS[name], WALKS[name], cell_sd=0.3, **design)
        share = np.mean([result.p_value < 0.05 for result in results])
        print(f"{name}, unequal cells {design}: a difference in {share:.1%}", flush=True)


def power():
    faster = jm.Walk(**VALIDATION | {"mu_r": [1, 5.5]}, weight=[0.5, 0.5])
    rows = pd.concat(
        result.table.query("parameter == 'mu_r' and state == 2")
        for result in comparisons(WALKS["validation"], faster)
    )
    found, held = rows["p_value"] < 0.05, (rows["lower"] <= 0.5) & (rows["upper"] >= 0.5)
    print(f"mu_r 10% higher: found in {found.mean():.1%}, in the interval in {held.mean():.1%}")


def halves():
    """Random halves of one real condition do not differ, however wrong the model is for them."""
    for name, n in [("mef_control", 2), ("mef_control", 3), ("mef_rhog_kd", 2)]:
        tracks, found = jm.read_tracks(data_folder() / f"paper/{name}.csv"), []
        for seed in range(RUNS // 2):
            ids = np.random.default_rng(seed).permutation(tracks.ids)
            both = {"a": tracks.select(ids[::2]), "b": tracks.select(ids[1::2])}
            found.append(jm.compare(both, n, resamples=100, **PAPER).p_value < 0.05)
        print(f"halves of {name}, {n} states: a difference in {np.mean(found):.1%}", flush=True)


def stretched():
    """Halves of MEF control again, one with all its steps half as long again."""
    tracks, found = jm.read_tracks(data_folder() / "paper/mef_control.csv"), []
    for seed in range(RUNS // 4):
        ids = np.random.default_rng(seed).permutation(tracks.ids)
        table = tracks.select(ids[1::2]).to_frame()
        faster = jm.Tracks(table.assign(x=1.5 * table["x"], y=1.5 * table["y"]))
        both = {"a": tracks.select(ids[::2]), "b": faster}
        found.append([jm.compare(both, n, resamples=100, **PAPER).p_value < 0.05 for n in (1, 2)])
    print("one half 50% faster, with 1 and 2 states: a difference in", np.mean(found, 0))


if __name__ == "__main__":
    run_parts(coverage, unequal, histogram, size, power, halves, stretched)
