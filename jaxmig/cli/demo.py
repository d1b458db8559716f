"""Simulate cells that switch between two states, and recover the states.

It writes what `jaxmig fit` writes, and the simulated tracks.csv.
"""

import argparse
from pathlib import Path

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.fit import FILES, SOMETIMES, fit_files, show_fit
from jaxmig.cli.output import Output, add_output_arguments, unused_name
from jaxmig.cli.report import add_report_argument, report_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="of the simulation (default: 0)")
    add_output_arguments(parser, "a new folder, jaxmig-demo")
    add_report_argument(parser)


def run(args: argparse.Namespace) -> None:
    args.out = args.out or Path(unused_name(Path(), "jaxmig-demo"))
    output = Output.of(args, *FILES, *report_name(args), "tracks.csv", sometimes=SOMETIMES)
    enable_compilation_cache()
    truth = jm.Walk(
        mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=[[0.9, 0.1], [0.1, 0.9]]
    )
    tracks = jm.simulate(
        truth, seed=args.seed, length_unit="µm", time_unit="min", frame_interval=10
    )
    fit = jm.fit(tracks, n_states=2)
    intervals, table = fit.intervals(), tracks.to_frame()
    both = fit.predict().merge(table, on=["track", "frame"])
    names = {"x": "x (µm)", "y": "y (µm)", "state": "true_state"}
    table.insert(2, "time (min)", table["frame"] * tracks.frame_interval)
    simulated = {"tracks.csv": table.rename(columns=names)}
    with output.saved(lambda: {**fit_files(args, fit, intervals), **simulated}):
        summary = truth.summary(tracks.frame_interval).reset_index()
        print("The simulated truth:")
        print(summary.to_string(index=False, float_format="{:.4g}".format), end="\n\n")
        show_fit(fit, intervals)
        right = (both["state_x"] == both["state_y"]).mean()
        print(f"\n{right:.1%} of the steps got their true state.")
