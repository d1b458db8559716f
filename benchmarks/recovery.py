"""How well and how reliably the two estimators recover a walk.

python benchmarks/recovery.py [precision] [states] [seeds]
"""

import numpy as np
from timing import PAPER, data_folder, run_parts

import jaxmig as jm

MEF = {"mu_r": [3.40, 3.53], "sigma_r": [0.53, 3.08], "sigma_theta": [0.68, 1.32]}
RAC1 = {"mu_r": [0.28, 2.91], "sigma_r": [0.59, 3.58], "sigma_theta": [0.68, 0.67]}
WALKS = {"MEF": jm.Walk(**MEF, weight=[0.12, 0.88]), "Rac1": jm.Walk(**RAC1, weight=[0.807, 0.193])}
RUNS = 60


def errors(model, truth):
    """Of the seven parameters, with the states matched by their spread of lengths."""
    a, b = (
        walk.summary().sort_values("sigma_r")[["weight", *truth.values]].to_numpy().T.ravel()[1:]
        for walk in (model, truth)
    )
    return a - b


def precision():
    for name, truth in WALKS.items():
        experiments = [jm.simulate(truth, 25, 70, seed) for seed in range(RUNS)]
        likelihood, histogram = (
            np.sqrt(np.mean([errors(estimate(t).model, truth) ** 2 for t in experiments], axis=0))
            for estimate in (jm.fit, jm.fit_histogram)
        )
        ratio = np.exp(np.log(histogram / likelihood).mean())
        print(f"{name}: the RMSE of fit_histogram is {ratio:.2f} times that of fit")


def states():
    leaving = 0.1 * 0.193 / 0.807
    lasting = jm.Walk(**RAC1, transition=[[1 - leaving, leaving], [0.1, 0.9]])
    for name, truth in [("independent", WALKS["Rac1"]), ("lasting ten frames", lasting)]:
        right = []
        for seed in range(RUNS):
            tracks = jm.simulate(truth, 25, 70, seed)
            both = jm.fit(tracks, **PAPER).predict().merge(tracks.to_frame(), on=["track", "frame"])
            right.append((both["state_x"] == both["state_y"]).mean())
        print(f"Rac1 states, {name}: {np.mean(right):.1%} right, at worst {min(right):.1%}")


def seeds():
    published = ["mef_control", "mef_rhog_kd", "HeLa_control_um", "HeLa_rac1_biosensor"]
    for name in [*(f"paper/{name}" for name in published), "tracks/bt549"]:
        tracks = jm.read_tracks(data_folder() / f"{name}.csv")
        for n in (2, 3):
            found = np.array(
                [jm.fit(tracks, n, seed=seed, **PAPER).log_likelihood for seed in range(10)]
            )
            reached = (found > found.max() - 0.1).sum()
            print(f"{name}, {n} states: {reached} of 10 seeds reach {found.max():.2f}")


if __name__ == "__main__":
    run_parts(precision, states, seeds)
