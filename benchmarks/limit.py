"""The machine's limit for kernels that are made of exponentials."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from timing import seconds

from jaxmig.batch import cores


@partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
def _exponentials(x):
    return jax.lax.fori_loop(0, 500, lambda _, y: sum(jnp.exp(-k * y) for k in (1, 2, 3, 4)), x)


def exponentials_per_second():
    """Of float64 in XLA, on all cores, with the operands in the cache."""
    x = np.random.default_rng(0).random((64, 2048))

    def one(row):
        with jax.enable_x64():
            return np.asarray(_exponentials(row))

    with ThreadPoolExecutor(cores()) as pool:
        return 2000 * x.size / seconds(lambda: list(pool.map(one, x)))
