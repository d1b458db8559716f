"""Draw from the posterior of the migration states, by NUTS.

Prints each quantity's median and interval, and the diagnostics. With --out it writes
posterior.csv (that table), posterior.nc (the draws, for ArviZ or jaxmig.load) and
posterior_fit.json (the fit that the chains started from).
"""

import argparse
import warnings

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.model import add_model_arguments, fit_from, given
from jaxmig.cli.output import add_output_arguments, result_folder
from jaxmig.cli.reading import add_reading_arguments, tracks_from
from jaxmig.errors import check_level

FILES = "posterior.csv", "posterior.nc", "posterior_fit.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    add_model_arguments(parser)
    add = parser.add_argument_group("sampling").add_argument
    add("--draws", type=int, metavar="N", help="of each chain (default: 1000)")
    add("--warmup", type=int, metavar="N", help="default: 400")
    add("--nuts-chains", type=int, default=4, metavar="N", help="default: 4")
    add("--target-accept", type=float, metavar="RATE", help="default: 0.85")
    add("--pooling", action="store_true", help="give each cell a speed scale of its own")
    add("--predictive", type=int, metavar="N", help="also simulate N prior and posterior data sets")
    add("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from jaxmig.files.saved import atomic_path
    from jaxmig.files.spreadsheet import write_csv

    folder, level = result_folder(args, *FILES), check_level(args.level)
    tracks = tracks_from(args)
    enable_compilation_cache()
    fit = fit_from(args, tracks)
    options = given(args, "seed", "draws", "warmup", "target_accept", "pooling", "predictive")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", jm.SamplingWarning)  # printed below
        draws = jm.sample(fit, chains=args.nuts_chains, **options)
    table, found = jm.posterior_intervals(draws, level), draws.posterior.attrs
    print(f"{fit.header}\n\nPosterior medians and {100 * level:g}% intervals")
    print(table.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    print(
        f"\nR-hat at most {found['r_hat']:.3f}; bulk ESS at least {found['ess']:.0f}; "
        f"{found['divergences']} divergences\n{found['warnings']}".rstrip()
    )
    if folder is not None:
        fit.save(folder / "posterior_fit.json")
        with atomic_path(folder / "posterior.nc") as scratch:
            draws.to_netcdf(str(scratch), engine="h5netcdf")
        write_csv(table, folder / "posterior.csv")
        print(f"\nWrote {', '.join(FILES)} to {folder}")
