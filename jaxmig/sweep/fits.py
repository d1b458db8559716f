"""The size of a chunk of whole fits."""

from collections.abc import Callable
from typing import Any

from jaxmig.inference.mle import Recipe
from jaxmig.sweep.chunks import Job
from jaxmig.sweep.store import Chunk

_CHUNK_STEPS = 2**18


def fits_job(
    kernel: Callable[[Any, Any], Chunk],
    shared: Any,
    own: Callable[[range], Any],
    n_fits: int,
    steps: int,
    recipe: Recipe,
    settings: dict[str, Any],
) -> Job:
    """A job of `n_fits` fits to about so many `steps` each."""
    work = steps + 2000  # annealing costs the same for any number of steps
    size = max(2, _CHUNK_STEPS // work)
    held = 500 * work + 1000 * recipe.chains * recipe.space.size
    return Job(kernel, shared, own, n_fits, held, size, settings | recipe.settings(), "fit")
