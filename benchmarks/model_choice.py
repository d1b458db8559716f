"""Speed of model choice and of the gamma law.

python benchmarks/model_choice.py [selection] [gamma]
"""

from timing import data_folder, report, run_parts, seconds

import jaxmig as jm

WALK = jm.Walk(
    mu_r=[1, 5], sigma_r=[0.3, 1], sigma_theta=[3, 0.5], transition=[[0.9, 0.1], [0.1, 0.9]]
)


def selection_case(name, tracks, most=4):
    plain = seconds(lambda: [jm.fit(tracks, n + 1) for n in range(most)], 1)
    ours = seconds(lambda: jm.select_states(tracks, most), 1)
    report(f"`select_states`, {name}", ours, f"the {most} plain fits", plain, 0.33)


def selection():
    selection_case("25 × 70 steps", jm.simulate(WALK))
    selection_case("HeLa control", jm.read_tracks(data_folder() / "paper/HeLa_control_um.csv"))


def gamma():
    tracks = jm.read_tracks(data_folder() / "paper/HeLa_control_um.csv")
    for n in (2, 3):
        ours, theirs = (
            seconds(lambda law=law, n=n: jm.fit(tracks, n, law=law))
            for law in ("gamma", "gaussian")
        )
        report(f"`fit`, gamma law, HeLa control, {n} states", ours, "Gaussian law", theirs, 0.67)


if __name__ == "__main__":
    run_parts(selection, gamma)
