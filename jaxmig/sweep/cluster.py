"""Hand chunks to a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

from jaxmig.errors import InputError

_AHEAD = 4  # chunks in flight for each worker thread


def _same(value: Any) -> Any:
    return value


@contextmanager
def _connected(client: Any) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError('a cluster needs Dask: pip install "jaxmig[dask]"') from None
    if isinstance(client, str):
        with distributed.Client(client, set_as_default=False) as own:
            yield own
    elif isinstance(client, distributed.Client):
        yield client
    else:
        raise InputError(f"client must be a Dask Client or an address, not {client!r}")


def ask_worker(client: Any, question: Callable[[], Any]) -> Any:
    """What `question` returns on one of the workers."""
    with _connected(client) as connection:
        return connection.submit(question, pure=False).result()


def on_cluster(
    client: Any, kernel: Callable, shared: Any, work: Iterator[tuple[range, Any]]
) -> Iterator[tuple[range, Any]]:
    """Yield the label and ``kernel(shared, own)`` of each (label, own) in `work`, as they end."""
    with ExitStack() as stack:
        client = stack.enter_context(_connected(client))
        import dask
        import distributed

        # Unlike scattered data, a task's result comes back when the worker that held it dies.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        held = client.submit(_same, _Opaque(shared), pure=False)
        labels: dict[Any, range] = {}
        stack.callback(lambda: client.cancel([held, *labels]))
        running = distributed.as_completed(loop=client.loop)

        def top_up() -> None:
            room = _AHEAD * max(1, sum(client.nthreads().values())) - len(labels)
            for label, own in islice(work, max(0, room)):
                future = client.submit(_call, kernel, held, _Opaque(own), pure=False)
                labels[future] = label
                running.add(future)

        top_up()
        for future in running:
            label, result = labels.pop(future), future.result()
            future.release()
            top_up()
            yield label, result


class _Opaque:
    """Keeps Dask from searching a value for tasks, and from rebuilding its tuples."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(kernel: Callable, shared: _Opaque, own: _Opaque) -> Any:
    return kernel(shared.value, own.value)
