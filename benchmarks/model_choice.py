"""Speed of model choice, of the gamma law, and of the checks of a fit.

python benchmarks/model_choice.py [selection] [gamma] [checks]
"""

import subprocess
import sys

import pandas as pd
import plain_jax
from timing import data_folder, report, run_parts, seconds

import jaxmig as jm

WALK = jm.Walk(
    mu_r=[1, 5], sigma_r=[0.3, 1], sigma_theta=[3, 0.5], transition=[[0.9, 0.1], [0.1, 0.9]]
)


def cost(work, ours, reference, theirs, limit):
    """A row for work that may take up to `limit` times as long as its reference."""
    cells = [work, f"{ours:.3g} s", reference, f"{theirs:.3g} s", f"{ours / theirs:.2f}×"]
    print("|", " | ".join(cells), f"| at most {limit:g}× |", flush=True)


def selection_case(name, tracks, most=4):
    plain = seconds(lambda: [jm.fit(tracks, n + 1) for n in range(most)], 1)
    ours = seconds(lambda: jm.select_states(tracks, most), 1)
    cost(f"`select_states`, {name}", ours, f"the {most} plain fits", plain, 3)
    return ours


def plain_selection(table, resolution, most=4):
    """The baseline's fits to all cells and to each of five folds; scoring them is left out."""
    fold = pd.factorize(table["track"])[0] % 5
    for n in range(1, most + 1):
        for held in range(-1, 5):
            plain_jax.fit(table[fold != held], n, resolution, starts=16 if held < 0 else 8)


def selection():
    tracks = jm.simulate(WALK)
    ours = selection_case("25 × 70 steps", tracks)
    resolution = jm.fit(tracks).observation.resolution
    theirs = seconds(lambda: plain_selection(tracks.to_frame(), resolution), 1)
    report("`select_states`, 25 × 70 steps", ours, "L-BFGS-B on each fold", theirs, 5)
    selection_case("HeLa control", jm.read_tracks(data_folder() / "paper/HeLa_control_um.csv"))
    selection_case("1,000 × 100 steps", jm.simulate(WALK, 1000, 100))


def gamma():
    tracks = jm.read_tracks(data_folder() / "paper/HeLa_control_um.csv")
    for n in (2, 3):
        ours, theirs = (
            seconds(lambda law=law, n=n: jm.fit(tracks, n, law=law))
            for law in ("gamma", "gaussian")
        )
        cost(f"`fit`, gamma law, HeLa control, {n} states", ours, "Gaussian law", theirs, 1.5)


def checks():
    """Each size runs in a process of its own, so that its first call compiles."""
    for shape in [(25, 70), (10_000, 100), (1, 1_000_000)]:
        subprocess.run([sys.executable, __file__, "--size", *map(str, shape)], check=True)


def one_size(n_tracks, n_steps):
    fit = jm.fit(jm.simulate(WALK, n_tracks, n_steps))
    for check in jm.residuals, jm.envelopes:
        cold, warm = (seconds(lambda check=check: check(fit), 1, False) for _ in range(2))
        print(f"| `{check.__name__}`, {n_tracks:,} × {n_steps:,} | {cold:.2g} s | {warm:.2g} s |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--size"]:
        one_size(*map(int, sys.argv[2:]))
    else:
        run_parts(selection, gamma, checks)
