"""How often model choice and the checks of a fit are right, on simulated and published tracks.

python benchmarks/model_choice_study.py [states] [leak] [polarity] [switching] [checks] [published]
"""

from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
from timing import data_folder, run_parts

import jaxmig as jm
from jaxmig.inference.search import refine_starts
from jaxmig.inference.selection import held_out

RUNS = 100
STICKY = [[0.9, 0.1], [0.1, 0.9]]
VALIDATION = {"mu_r": [1, 5], "sigma_r": [0.3, 1], "sigma_theta": [3, 0.5]}
ONE = jm.Walk(mu_r=3, sigma_r=1.5, sigma_theta=0.8)
TWO = jm.Walk(**VALIDATION, transition=STICKY)
THREE = jm.Walk(
    mu_r=[1, 5, 12],
    sigma_r=[0.3, 1, 2],
    sigma_theta=[3, 0.5, 1],
    transition=0.85 * np.eye(3) + 0.05,
)
PUBLISHED = ["mef_control", "mef_rhog_kd", "HeLa_control_um", "HeLa_rac1_biosensor"]


def experiments(walk, runs=RUNS, shape=(25, 70), pixel=0):
    for seed in range(runs):
        table = jm.simulate(walk, *shape, seed).to_frame()
        if pixel:
            table[["x", "y"]] = (table[["x", "y"]] / pixel).round() * pixel
        yield jm.Tracks(table)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def choices(selection):
    table = selection.table
    best = table["held_out"].idxmax()
    return {
        "select_states": selection.n_states,
        "best score": best,
        "AIC": table["aic"].idxmin(),
        "BIC": table["bic"].idxmin(),
    }


def states():
    for name, walk in {"1": ONE, "2": TWO, "3": THREE}.items():
        chosen = pd.DataFrame(choices(jm.select_states(tracks)) for tracks in experiments(walk))
        row(name, *(f"{rule}: {n}" for rule, n in (chosen == walk.n_states).sum().items()))


def separate_fits(selection, n_states):
    """The held-out total from a whole `fit` to each fold's complement."""
    fit, cells, total = selection.fits[n_states], selection.scores.index.to_frame(index=False), 0
    for _, held in cells.groupby("fold")["track"]:
        model = jm.fit(fit.tracks.select(fit.tracks.ids.difference(held)), n_states).model
        total += jm.Fit(model, fit.tracks, fit.observation, fit.search, 0, 0).score()[held].sum()
    return total


def from_the_full_fit(problem, seen, rng):
    found = refine_starts(problem, seen[None])
    return type(found)(*(part[0] for part in found))


def leak():
    """What a surplus state adds to the held-out total, by how the folds are fitted."""
    gains = []
    for tracks in experiments(ONE):
        selection = jm.select_states(tracks, 2)
        with mock.patch.object(held_out, "_search_fold", from_the_full_fit):
            warm = jm.select_states(tracks, 2)
        gains.append(
            {
                "separate fits": separate_fits(selection, 2) - separate_fits(selection, 1),
                "select_states": selection.scores.sum().diff()[2],
                "from the full fit": warm.scores.sum().diff()[2],
            }
        )
    print(pd.DataFrame(gains).agg(["mean", "sem"]).round(2))


def polarity():
    walk = jm.Walk(mu_r=7.6, sigma_r=6.6, sigma_theta=0.6, heading="polarity")
    for heading in ("polarity", "displacement"):
        fits = pd.concat(jm.fit(t, 1, heading=heading).summary() for t in experiments(walk, 400))
        print(heading, fits[list(walk.values)].agg(["mean", "sem"]).round(3), sep="\n")


def switching():
    walks = {
        "stays of 10 frames": TWO,
        "stays of 100 frames": jm.Walk(**VALIDATION, transition=[[0.99, 0.01], [0.01, 0.99]]),
        "two kinds of cells": jm.Walk(**VALIDATION, switching="never"),
        "one state": ONE,
    }
    for name, walk in walks.items():
        verdicts = Counter(jm.compare_switching(jm.fit(t)).verdict for t in experiments(walk, 50))
        row(name, dict(verdicts))


def checks():
    """How often each check flags the right model, and one state fitted to two."""
    for pixel in (0, 0.5, 1, 2):
        flags = [
            [
                check(fit).misfit
                for fit in (jm.fit(tracks, 2), jm.fit(tracks, 1))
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
        fits = [jm.fit(tracks, **options) for options in models]
        comparison = jm.compare_models(fits)
        table = comparison.table.loc[list(comparison.fits)]
        cells = [
            f"{r.held_out:.3f} ({r.standard_error:.3f}){'' if r.worse else ' *'}"
            for r in table.itertuples()
        ]
        chosen = [jm.select_states(tracks, seed=seed) for seed in range(3)]
        columns[name] = pd.Series(cells, table.index)
        columns[name]["select_states, 3 seeds"] = " ".join(
            f"{each.n_states}{'+' * each.still_rising}" for each in chosen
        )
        columns[name]["compare_switching"] = jm.compare_switching(fits[3]).verdict
    row("model", *PUBLISHED)
    for model, cells in pd.DataFrame(columns).iterrows():
        row(model, *cells)


if __name__ == "__main__":
    run_parts(states, leak, polarity, switching, checks, published)
