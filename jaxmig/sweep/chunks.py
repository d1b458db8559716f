"""Run the items of a sweep in chunks: here or on a cluster, and stored if there is a folder."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypedDict

import numpy as np

from jaxmig.batch import DEFAULT_GIGABYTES, memory_budget
from jaxmig.errors import check_count, check_options, check_positive
from jaxmig.files.saved import StrPath
from jaxmig.plan import plan
from jaxmig.progress import progress_bar
from jaxmig.sweep.cluster import ask_worker, on_cluster
from jaxmig.sweep.store import Chunk, Store


class Job(NamedTuple):
    """A sweep. A chunk's result is ``kernel(shared, own(items))``, wherever it is computed."""

    kernel: Callable[[Any, Any], Chunk]  # module-level, so that workers can import it
    shared: Any
    own: Callable[[range], Any]
    n_items: int
    item_bytes: int  # held on the host for each item of a chunk
    chunk_size: int  # a few seconds of work on a CPU
    settings: dict[str, Any]  # all that the result depends on
    unit: str


class RunOptions(TypedDict, total=False):
    """The keywords of `Run`, which every sweep takes."""

    out: StrPath | None
    client: Any
    memory: float
    chunk_size: int | None
    progress: bool


@dataclass(frozen=True)
class Run:
    """Where and how a sweep runs. None of it changes the result.

    Attributes
    ----------
    out
        A folder that keeps each finished chunk. The same call continues from it.
    client
        A Dask `Client`, or the address of a scheduler.
    memory
        About how many gigabytes a chunk may take, on the host and on each device.
    chunk_size
        Items in a chunk; by default a few seconds of work on the device that runs it.
    progress
        Whether a long sweep shows its rate and the time left.
    """

    out: StrPath | None = None
    client: Any = None
    memory: float = DEFAULT_GIGABYTES
    chunk_size: int | None = None
    progress: bool = True

    @classmethod
    def of(cls, options: RunOptions) -> Run:
        check_options(options, RunOptions.__annotations__)
        run = cls(**options)
        check_positive("memory", run.memory)
        if run.chunk_size is not None:
            check_count("chunk_size", run.chunk_size)
        return run


def _compute(shared: tuple[Callable, Any, float], own: Any) -> Chunk:
    kernel, data, memory = shared
    with memory_budget(memory):
        return kernel(data, own)


def _finished(job: Job, run: Run, missing: list[range]) -> Any:
    shared, work = (job.kernel, job.shared, run.memory), ((m, job.own(m)) for m in missing)
    if run.client is None or not missing:
        return ((items, _compute(shared, own)) for items, own in work)
    return on_cluster(run.client, _compute, shared, work)


def _split(n_items: int, size: int) -> Iterator[range]:
    return (range(first, min(first + size, n_items)) for first in range(0, n_items, size))


def _chunk_size(job: Job, run: Run) -> int:
    if run.chunk_size:
        return run.chunk_size
    size = (
        job.chunk_size
        * (plan() if run.client is None else ask_worker(run.client, plan)).sweep_chunks
    )
    return max(1, min(size, int(run.memory * 1e9 / job.item_bytes)))


def run_job(job: Job, run: Run) -> Chunk:
    """The arrays of all items, in order."""
    size = partial(_chunk_size, job, run)
    store = None if run.out is None else Store(run.out, job.settings, size)
    whole: Chunk = {}

    def keep(items: range, chunk: Chunk) -> None:
        for name, part in chunk.items():
            if name not in whole:
                kind = object if part.dtype.kind == "U" else part.dtype  # texts differ in length
                whole[name] = np.empty((job.n_items, *part.shape[1:]), kind)
            whole[name][items.start : items.stop] = part

    missing = []
    for items in _split(job.n_items, store.chunk_size if store else size()):
        if store and (chunk := store.read(items)) is not None:
            keep(items, chunk)
        else:
            missing.append(items)
    bar = progress_bar(sum(map(len, missing)), "Sweeping", run.progress, job.unit)
    with bar, closing(_finished(job, run, missing)) as finished:
        for items, chunk in finished:
            if store:
                store.write(items, chunk)
            keep(items, chunk)
            bar.update(len(items))
    return whole
