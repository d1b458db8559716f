"""Speed of the default fit, of model choice and of the gamma law.

python benchmarks/model_choice.py [selection] [defaults] [first_call] [gamma]
"""

import time

import pandas as pd
import plain_cells
from timing import PAPER, data_folder, process_seconds, report, run_parts, seconds

import jaxmig as jm


def selection():
    tracks = jm.read_tracks(data_folder() / "paper/mef_control.csv")
    taken = seconds(lambda: jm.select_states(tracks, 3), 1)
    print(f"`select_states` on MEF control, up to three states, takes {taken:.1f} s (target 5 s)")


def defaults():
    table = pd.read_csv(data_folder() / "paper/HeLa_control_um.csv")
    fit = jm.fit(jm.read_tracks(table))
    taken = seconds(lambda: jm.fit(jm.read_tracks(table)))
    plain_cells.fit(table, fit.observation.resolution, starts=1)  # compiles
    start = time.perf_counter()
    theirs = plain_cells.fit(table, fit.observation.resolution)
    work = f"The default `fit`, HeLa control, 2 states (log-likelihood {fit.log_likelihood:.1f})"
    baseline = f"the chosen model alone, by L-BFGS-B from 4 starts ({theirs:.1f})"
    report(work, taken, baseline, time.perf_counter() - start, 5)
    tracks = jm.read_tracks(data_folder() / "paper/HeLa_rac1_biosensor.csv")
    taken = seconds(lambda: jm.fit(tracks, law="gamma", pooling=True))
    print(f"`fit` of HeLa Rac1 with the gamma law and cell speeds takes {taken:.2f} s")


def first_call():
    code = "import jaxmig as jm, sys; jm.fit(jm.read_tracks(sys.argv[1]), **{})"
    path = data_folder() / "paper/mef_control.csv"
    ours, theirs = (process_seconds("-c", code.format(own), path) for own in ({}, PAPER))
    report("A process with one default `fit`, MEF control", ours, "the paper's model", theirs, 0.67)


def gamma():
    tracks = jm.read_tracks(data_folder() / "paper/HeLa_control_um.csv")
    for n in (2, 3):
        ours, theirs = (
            seconds(lambda law=law, n=n: jm.fit(tracks, n, law=law, pooling=False))
            for law in ("gamma", "gaussian")
        )
        report(f"`fit`, gamma law, HeLa control, {n} states", ours, "Gaussian law", theirs, 0.67)


if __name__ == "__main__":
    run_parts(selection, defaults, first_call, gamma)
