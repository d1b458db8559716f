"""What the sweeps of whole fits share: their settings, and the size of a chunk."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from jaxmig.fitting.options import Options
from jaxmig.fitting.space import Space
from jaxmig.sweep.chunks import Job, Run
from jaxmig.sweep.store import Chunk, stored_settings

_CHUNK_STEPS = 2**18
_OMITTED_IF_FALSE = "pooling", "mislinks"


def as_stored(options: Options, given: dict[str, Any], run: Run) -> Options:
    """A sweep that is continued keeps what "auto" meant when it began."""
    stored = stored_settings(run.out)
    if "law" not in stored:
        return options
    kept = {name: stored.get(name, False) for name in ("law", *_OMITTED_IF_FALSE)}
    kept = {name: value for name, value in kept.items() if given.get(name, "auto") == "auto"}
    chosen = tuple(name for name in kept if name != "mislinks")
    return replace(Options.of(**options.keywords() | kept), chosen=chosen)


def fits_job[Shared, Own](
    kernel: Callable[[Shared, Own], Chunk],
    shared: Shared,
    own: Callable[[range], Own],
    *,
    n_fits: int,
    steps: int,
    options: Options,
    settings: dict[str, Any],
) -> Job:
    """A job of `n_fits` fits with settled `options`, to about so many `steps` each."""
    kind, work = options.kinds[0], steps + 2000  # annealing costs the same for any number of steps
    size = max(2, _CHUNK_STEPS // work // (4 if kind.pooling else 1))
    held = 500 * work + 1000 * options.n_chains * Space(kind).size
    named = options.keywords() | {"chains": options.n_chains}
    named = {name: v for name, v in named.items() if v or name not in _OMITTED_IF_FALSE}
    return Job(kernel, shared, own, n_fits, held, size, settings | named, "fit")
