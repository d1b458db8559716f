"""Run one kernel over many independent items, in the way that suits the device.

An accelerator takes the items as a ``vmap`` batch. On a CPU that is slower: the batch falls out of
the cache, waits for its slowest item, and XLA leaves cores idle. There the same kernel takes a few
items at a time, from one thread per core. Several local devices each take a share of every chunk.
"""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from operator import itemgetter
from threading import Lock
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmig.plan import COMPILER_OPTIONS, plan
from jaxmig.progress import progress_bar

DEFAULT_GIGABYTES = 2.0
_budget = ContextVar("gigabytes", default=DEFAULT_GIGABYTES)
# A kernel keeps about sixteen float64 arrays of the size of its largest.
_BYTES_PER_ELEMENT = 128

# Threads that need one program wait for the first, instead of compiling it again.
_first_calls: defaultdict[Hashable, Lock] = defaultdict(Lock)

entry_jit = partial(jax.jit, compiler_options=COMPILER_OPTIONS)
"""``jax.jit`` for a kernel that only the host calls. Inside another, its options are lost."""


def cores() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


def map_items(function: Callable, items: Any) -> Any:
    """Inside a kernel, apply `function` along the first axis of `items`, as suits the device."""
    if plan().side_by_side:
        return jax.vmap(function)(items)

    def item(index: Any) -> Any:
        return jax.tree.map(lambda leaf: jax.lax.dynamic_index_in_dim(leaf, index, 0, False), items)

    return map_carried(function, item, len(jax.tree.leaves(items)[0]))


def map_carried(function: Callable, item: Callable, n: int) -> Any:
    """Stack ``function(item(i))`` for i up to `n`. `item` must also take `n` itself.

    Carrying each item makes XLA copy it. A slice that is fused into the function's loops, as
    under ``lax.map``, keeps a CPU from vectorising them, and they run four times slower.
    """
    return jax.lax.scan(lambda now, i: (item(i), function(now)), item(0), np.arange(1, n + 1))[1]


def _mesh() -> Mesh | None:
    """The local devices, if there are several and this thread has not chosen one."""
    if jax.config.values["jax_default_device"] is not None or jax.local_device_count() == 1:
        return None
    return Mesh(np.array(jax.local_devices()), ("item",))


def _run_chunk(kernel: Callable, static: tuple, mesh: Mesh | None, items: Any, shared: Any) -> Any:
    def own_share(items: Any, shared: Any) -> Any:
        return map_items(lambda item: kernel(*static, item, *shared), items)

    if mesh is None:
        return own_share(items, shared)
    # Each device runs its own loops, so none waits for another's slowest item.
    split, whole = PartitionSpec("item"), PartitionSpec()
    return jax.shard_map(
        own_share, mesh=mesh, in_specs=(split, whole), out_specs=split, check_vma=False
    )(items, shared)


_run_compiled = entry_jit(_run_chunk, static_argnums=(0, 1, 2))


@contextmanager
def memory_budget(gigabytes: float) -> Iterator[None]:
    """Size this thread's chunks to about so much working memory on each device."""
    token = _budget.set(gigabytes)
    try:
        yield
    finally:
        _budget.reset(token)


def run_batch(
    kernel: Callable,
    items: Any,
    *shared: Any,
    static: tuple[Hashable, ...] = (),
    item_size: int,
    cpu_chunk: int = 1,
    description: str = "",
    progress: bool = False,
) -> Any:
    """Return ``kernel(*static, item, *shared)`` for every item, stacked as NumPy arrays.

    Parameters
    ----------
    kernel
        A module-level pure function, so that its compiled form is found again. It runs with
        64-bit types enabled.
    items
        A pytree of NumPy arrays whose first axis counts the items.
    *shared
        Pytrees that every item sees.
    static
        Hashable arguments that the kernel is compiled for.
    item_size
        About how many elements the kernel's largest array has. See `memory_budget`.
    cpu_chunk
        Items per call on a CPU. Raise it until a call takes a millisecond.
    description, progress
        The label of the progress bar, and whether long work shows one.
    """
    n = len(jax.tree.leaves(items)[0])
    device = jax.config.values["jax_default_device"]  # per thread, like the 64-bit setting
    mesh = _mesh()
    n_devices = 1 if mesh is None else mesh.size
    at_once = max(1, int(_budget.get() * 1e9 / (_BYTES_PER_ELEMENT * item_size)))
    if not plan().side_by_side:
        width, threads = cpu_chunk * n_devices, min(at_once, max(1, cores() // n_devices))
    else:
        # Every width is compiled, which costs more than padding to a power of four.
        each = 4 ** math.ceil(((n - 1) // n_devices).bit_length() / 2)
        width, threads = min(each, at_once) * n_devices, 1
    everywhere = None if mesh is None else NamedSharding(mesh, PartitionSpec())
    on_device: list[tuple] = []
    first_call = _first_calls[kernel, static]

    def run(first: int) -> Any:
        rows = np.minimum(np.arange(first, first + width), n - 1)
        chunk = jax.tree.map(lambda leaf: leaf[rows], items)
        with jax.enable_x64(), jax.default_device(device):
            call = partial(_run_compiled, kernel, static, mesh, chunk)
            result = None
            with first_call:
                if not on_device:
                    on_device.append(jax.device_put(shared, everywhere))
                    result = call(on_device[0])
            result = call(on_device[0]) if result is None else result
            return jax.tree.map(lambda leaf: np.asarray(leaf)[: n - first], result)

    if n <= width:
        return run(0)
    pool = ThreadPoolExecutor(threads)
    results = []
    try:
        with progress_bar(n, description, progress) as bar:
            for result in pool.map(run, range(0, n, width)):
                results.append(result)
                bar.update(len(jax.tree.leaves(result)[0]))
    finally:
        pool.shutdown(cancel_futures=True)
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *results)


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`function` of each of `items`, a thread for each core, for host code that calls kernels."""
    if len(items) < 2:
        return list(map(function, items))
    device, context = jax.config.values["jax_default_device"], copy_context()

    def run(item: Item) -> Result:
        with jax.default_device(device):
            return context.copy().run(function, item)

    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(run, items))
    finally:
        pool.shutdown(cancel_futures=True)


def run_ragged(kernel: Callable, items: list[Any], *shared: Any, **options: Any) -> list[Any]:
    """`run_batch` for a list of pytrees of different shapes: those of one shape run together."""
    by_shape = defaultdict(list)
    for i, item in enumerate(items):
        by_shape[tuple(np.shape(leaf) for leaf in jax.tree.leaves(item))].append(i)
    results = [None] * len(items)
    for members in by_shape.values():
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *(items[i] for i in members))
        found = run_batch(kernel, stacked, *shared, **options)
        for row, i in enumerate(members):
            results[i] = jax.tree.map(itemgetter(row), found)
    return results
