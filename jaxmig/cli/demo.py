"""Simulate cells that switch between two states, and recover the states.

It writes what `jaxmig fit` writes, and the simulated tracks.csv.
"""

import argparse
from itertools import chain, count
from pathlib import Path

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.fit import FILES, show_and_write
from jaxmig.cli.output import add_output_arguments, result_folder
from jaxmig.cli.report import REPORT, add_report_argument, write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="of the simulation (default: 0)")
    add_output_arguments(parser, "a new folder, jaxmig-demo")
    add_report_argument(parser)


def run(args: argparse.Namespace) -> None:
    from jaxmig.files.spreadsheet import write_csv

    unused = (Path(f"jaxmig-demo{n}") for n in chain([""], count(-2, -1)))
    folder = result_folder(args, *FILES, REPORT, "tracks.csv")
    folder = folder or next(path for path in unused if not path.exists())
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
    intervals, table = fit.intervals(), tracks.to_frame()
    both = fit.predict().merge(table, on=["track", "frame"])
    names = {"x": "x (µm)", "y": "y (µm)", "state": "true_state"}
    table.insert(2, "time (min)", table["frame"] * tracks.frame_interval)
    write_csv(table.rename(columns=names), folder / "tracks.csv")
    show_and_write(fit, intervals, folder)
    print(f"{(both['state_x'] == both['state_y']).mean():.1%} of the steps got their true state.")
    write_report(args, folder, fit, intervals=intervals)
