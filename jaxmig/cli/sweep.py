"""Run the sweep that a TOML file describes. Running it again continues.

It writes result.csv and, for a likelihood grid or a recovery, result.nc (for xarray). A grid of
over a million points, which no spreadsheet opens, is written as result.nc alone. A recovery
of several parameter sets also gets power.csv.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import jaxmig as jm
from jaxmig.cli.cache import enable_compilation_cache
from jaxmig.cli.model import given
from jaxmig.cli.output import Output
from jaxmig.errors import InputError

_FILES = "result.csv", "result.nc", "power.csv"
_MOST_ROWS = 10**6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("spec", type=Path, metavar="SPEC.toml", help="see docs/sweeps.md")
    add("--out", type=Path, required=True, metavar="DIR", help="for the chunks and the result")
    add("--scheduler", dest="client", metavar="ADDRESS", help="of a Dask cluster to run on")
    add("--memory", type=float, metavar="GB", help="that a chunk may take (default: 2)")
    add("--chunk-size", type=int, metavar="N", help="items in a chunk")
    parser.set_defaults(overwrite=True)  # its own results only, as `run` makes sure


def _views(result: Any) -> tuple[object, Any, Any]:
    """A result to print, as a table and as labelled arrays; None where it has no such form."""
    import pandas as pd

    if isinstance(result, jm.Recovery):
        return result, result.summary(), result.runs
    if isinstance(result, jm.GroupFits):
        return result, result.summary(), None
    pick = result.argmin if result.name == "sse" else result.argmax
    if isinstance(result, pd.Series):
        text = f"The best of {len(result):,} sets is row {pick() + 1}: {result.iloc[pick()]:.8g}"
        return text, pd.DataFrame({"row": range(1, len(result) + 1), result.name: result}), None
    best = result.isel(pick(...))
    where = ", ".join(f"{name} = {value.item():g}" for name, value in best.coords.items())
    text = f"The best {result.name} on a grid of {result.size:,} is {best.item():.8g}, at {where}"
    table = (
        result.to_dataframe().reset_index() if result.ndim and result.size <= _MOST_ROWS else None
    )
    return text, table, result


def run(args: argparse.Namespace) -> None:
    from jaxmig.files.saved import write_netcdf

    output, folder = Output.of(args, *_FILES), args.out.expanduser()
    # Where there is a sweep.json, only the same sweep may run, and it writes the same result.
    earlier = [name for name in _FILES if (folder / name).exists()]
    if earlier and not (folder / "sweep.json").exists():
        raise InputError(f"{folder} already holds {earlier[0]}; choose another --out")
    enable_compilation_cache()
    result = jm.run_sweep(args.spec, **given(args, "out", "client", "memory", "chunk_size"))
    text, table, arrays = _views(result)
    several = isinstance(result, jm.Recovery) and result.runs.sizes["set"] > 1
    powers = result.powers() if several else None
    contents = table, None if arrays is None else partial(write_netcdf, arrays), powers
    files = {name: each for name, each in zip(_FILES, contents, strict=True) if each is not None}
    with output.saved(lambda: files):
        print(text)
        if powers is not None:
            print("\nHow often each design tells a later set from the first, by one test that was")
            print("named beforehand. `jaxmig compare` adjusts for all the parameters it is given.")
            print(powers.to_string(index=False, max_rows=60, float_format="{:.3g}".format))
