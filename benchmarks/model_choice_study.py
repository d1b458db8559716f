"""How often model choice and the checks of a fit are right, on simulated and published tracks.

python benchmarks/model_choice_study.py [polarity] [checks] [published]
"""

import numpy as np
import pandas as pd
from timing import PAPER, data_folder, run_parts

import jaxmig as jm

RUNS = 100
STICKY = [[0.9, 0.1], [0.1, 0.9]]
VALIDATION = {"mu_r": [1, 5], "sigma_r": [0.3, 1], "sigma_theta": [3, 0.5]}
TWO = jm.Walk(**VALIDATION, transition=STICKY)
PUBLISHED = ["mef_control", "mef_rhog_kd", "HeLa_control_um", "HeLa_rac1_biosensor"]


def experiments(walk, runs=RUNS, shape=(25, 70), pixel=0):
    for seed in range(runs):
        table = jm.simulate(walk, *shape, seed).to_frame()
        if pixel:
            table[["x", "y"]] = (table[["x", "y"]] / pixel).round() * pixel
        yield jm.Tracks(table)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def polarity():
    walk = jm.Walk(mu_r=7.6, sigma_r=6.6, sigma_theta=0.6, heading="polarity")
    for heading in ("polarity", "displacement"):
        fits = pd.concat(
            jm.fit(t, 1, heading=heading, **PAPER).summary() for t in experiments(walk, 400)
        )
        print(heading, fits[list(walk.values)].agg(["mean", "sem"]).round(3), sep="\n")


def checks():
    """How often each check flags the right model, and one state fitted to two."""
    for pixel in (0, 0.5, 1, 2):
        flags = [
            [
                check(fit).misfit
                for fit in (jm.fit(tracks, 2, **PAPER), jm.fit(tracks, 1, **PAPER))
                for check in (jm.residuals, jm.envelopes)
            ]
            for tracks in experiments(TWO, pixel=pixel)
        ]
        row(pixel, *np.sum(flags, axis=0))


def published():
    models = [
        {"n_states": 1},
        {"switching": "never"},
        {"switching": "independent"},
        {},
        {"heading": "polarity"},
        {"law": "gamma"},
        {"n_states": 3},
        {"n_states": 3, "heading": "polarity"},
        {"n_states": 3, "law": "gamma"},
    ]
    columns = {}
    for name in PUBLISHED:
        tracks = jm.read_tracks(data_folder() / f"paper/{name}.csv")
        fits = [jm.fit(tracks, **PAPER | options, mislinks=False) for options in models]
        comparison = jm.compare_models(fits)
        table = comparison.table.loc[list(comparison.fits)]
        cells = [
            f"{r.held_out:.3f} ({r.standard_error:.3f}){'' if r.worse else ' *'}"
            for r in table.itertuples()
        ]
        columns[name] = pd.Series(cells, table.index)
    row("model", *PUBLISHED)
    for model, cells in pd.DataFrame(columns).iterrows():
        row(model, *cells)


if __name__ == "__main__":
    run_parts(polarity, checks, published)
