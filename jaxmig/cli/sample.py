"""Draw from the posterior of the migration states, by NUTS.

FILE is a tracker's export, or the fit.json of `jaxmig fit`, which holds tracks and a model.
Prints each quantity's median and interval, and the diagnostics. With --out it writes
posterior.csv (that table), posterior.nc (the draws, for ArviZ or jaxmig.load) and
posterior_fit.json (the fit that the chains started from).
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.earlier import note_other_fit
from jaxmig.cli.empty import read_files
from jaxmig.cli.model import add_model_arguments, fit_from, given
from jaxmig.cli.output import Output, add_output_arguments
from jaxmig.cli.reading import add_reading_arguments
from jaxmig.errors import InputError, check_level

FILES = "posterior.csv", "posterior.nc", "posterior_fit.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    add_model_arguments(parser, chains="--annealing-chains")
    add = parser.add_argument_group("sampling").add_argument
    add("--draws", type=int, metavar="N", help="of each chain (default: 1000)")
    add("--warmup", type=int, metavar="N", help="default: 400")
    add("--chains", dest="nuts_chains", type=int, default=4, metavar="N", help="default: 4")
    add("--target-accept", type=float, metavar="RATE", help="default: 0.85")
    add("--predictive", type=int, metavar="N", help="also simulate N prior and posterior data sets")
    add("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    add_output_arguments(parser)


def _saved_fit(args: argparse.Namespace) -> jm.Fit:
    from jaxmig.fitting.optimum import check_fit

    fixed = argparse.ArgumentParser()
    add_reading_arguments(fixed, files=False)
    add_model_arguments(fixed)
    defaults = vars(fixed.parse_args([]))
    del defaults["seed"], defaults["pooling"]  # sampling takes these too
    changed = [name for name in defaults if vars(args)[name] != defaults[name]]
    if changed or len(args.files) > 1:
        extra = changed[0].replace("_", " ") if changed else "files"
        raise InputError(f"a saved fit has its own tracks and model, so give no other {extra}")
    fit = jm.load(args.files[0])
    check_fit(fit)
    return fit


def run(args: argparse.Namespace) -> None:
    from jaxmig.files.saved import write_netcdf

    output, level = Output.of(args, *FILES), check_level(args.level)
    tracks = None if Path(args.files[0]).suffix.lower() == ".json" else read_files(args)[0]
    enable_compilation_cache()
    fit = _saved_fit(args) if tracks is None else fit_from(args, tracks)
    options = given(args, "seed", "draws", "warmup", "target_accept", "pooling", "predictive")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", jm.SamplingWarning)  # printed below
        draws = jm.sample(fit, chains=args.nuts_chains, **options)
    table, found = jm.posterior_intervals(draws, level), draws.posterior.attrs
    contents = table, partial(write_netcdf, draws), fit.save
    with output.saved(lambda: dict(zip(FILES, contents, strict=True))):
        print(f"{fit.header}\n\nPosterior medians and {100 * level:g}% intervals")
        print(table.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
        print(
            f"\nR-hat at most {found['r_hat']:.3f}; bulk ESS at least {found['ess']:.0f}; "
            f"{found['divergences']} divergences\n{found['warnings']}".rstrip()
        )
    note_other_fit(output.folder)
