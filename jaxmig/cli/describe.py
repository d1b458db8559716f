"""Print what was read from tracks, and their motility statistics.

With --out, also write motility.csv, track_statistics.csv, msd.csv and autocorrelation.csv.
"""

import argparse
from typing import TYPE_CHECKING

import jaxmig as jm
from jaxmig.cli.empty import read_files
from jaxmig.cli.groups import name_blanks
from jaxmig.cli.output import Output, add_output_arguments, with_unit_columns
from jaxmig.cli.reading import add_reading_arguments

if TYPE_CHECKING:
    import pandas as pd

_FILES = ("motility.csv", "track_statistics.csv", "msd.csv", "autocorrelation.csv")
_PRINTED_LAGS = [1, 2, 5, 10, 20, 50, 100]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("--by", metavar="COLUMN", help="describe each group, such as replicate")
    parser.add_argument(
        "--max-lag", type=int, default=20, metavar="N", help="last lag, in frames (default: 20)"
    )
    add_output_arguments(parser)


def _show(tracks: jm.Tracks, summary: "pd.DataFrame", curves: "pd.DataFrame") -> None:
    print(tracks)
    if not tracks.n_steps:
        print("No two points are in consecutive frames. If frames count in Ns, use --subsample N.")
        return
    length, time = tracks.length_unit, tracks.time_unit
    units = {
        "speed": f"{length}/{time}",
        "diffusion": f"{length}²/{time}",
        "persistence_time": time,
        "direction": "rad",
        "time": time,
        "msd": f"{length}²",
    }
    titles = {name: f"{name} ({unit})" for name, unit in units.items()}
    cells = summary.map(lambda value: f"{value:,}" if isinstance(value, int) else f"{value:.4g}")
    print("", cells.rename(columns=titles).T.to_string(), sep="\n")
    shown = curves[curves["lag"].isin(_PRINTED_LAGS)].drop(columns="pairs").rename(columns=titles)
    print("", shown.to_string(index=False, float_format="{:.4g}".format), sep="\n")
    if (summary["rayleigh_p"] < 0.01 / len(summary)).any():
        print(
            "\nThe cells prefer a direction, which the walk model assumes they do not. "
            "If the stage drifted, add --remove-drift."
        )


def run(args: argparse.Namespace) -> None:
    import pandas as pd

    from jaxmig.tracks.statistics import split_tracks

    output = Output.of(args, *_FILES)
    tracks, _ = read_files(args)
    if args.by is not None:
        tracks = name_blanks(tracks, [args.by])
    summary = jm.motility(tracks, args.by, args.max_lag)
    groups = split_tracks(tracks, args.by)
    msd, autocorrelation = (
        pd.concat({name: curve(group, args.max_lag) for name, group in groups.items()}).droplevel(1)
        for curve in (jm.msd, jm.direction_autocorrelation)
    )
    each = jm.track_statistics(tracks, args.max_lag)
    label = summary.index.name
    if label in {*summary, *each, *msd, *autocorrelation, "length_unit", "time_unit"}:
        label = f"group_{label}"
    each, summary = each.reset_index(), summary.rename_axis(label)
    msd, autocorrelation = (curve.reset_index(names=label) for curve in (msd, autocorrelation))
    if args.by is not None and label != "track":
        each.insert(0, label, tracks.per_track(args.by).to_numpy())
    tables = summary.reset_index(), each, msd, autocorrelation
    files = dict(zip(_FILES, (with_unit_columns(table, tracks) for table in tables), strict=True))
    with output.saved(lambda: files):
        curves = msd.merge(autocorrelation[[label, "lag", "autocorrelation"]], how="left")
        _show(tracks, summary, curves)
