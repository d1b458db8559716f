"""Simulate cells that switch between two states, and recover the states.

With --out it writes what `jaxmig fit` writes, and the simulated tracks.csv.
"""

import argparse

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.fit import FILES, show_and_write
from jaxmig.cli.output import add_output_arguments, result_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="of the simulation (default: 0)")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from jaxmig.files.spreadsheet import write_csv

    folder = result_folder(args, *FILES, "tracks.csv")
    enable_compilation_cache()
    truth = jm.Walk(
        mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=[[0.9, 0.1], [0.1, 0.9]]
    )
    tracks = jm.simulate(
        truth, seed=args.seed, length_unit="µm", time_unit="min", frame_interval=10
    )
    print("The simulated truth:")
    print(
        truth.summary(tracks.frame_interval)
        .reset_index()
        .to_string(index=False, float_format="{:.4g}".format)
    )
    print()
    fit = jm.fit(tracks, n_states=2)
    show_and_write(fit, fit.intervals(), folder)
    table = tracks.to_frame()
    both = fit.predict().merge(table, on=["track", "frame"])
    right = (both["state_x"] == both["state_y"]).mean()
    print(f"\n{right:.1%} of the steps were given their true state.")
    if folder is not None:
        names = {"x": "x (µm)", "y": "y (µm)", "state": "true_state"}
        table.insert(2, "time (min)", table["frame"] * tracks.frame_interval)
        write_csv(table.rename(columns=names), folder / "tracks.csv")
