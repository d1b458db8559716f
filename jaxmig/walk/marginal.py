"""The distribution of Δx∥ and Δy⊥ under any walk, to the accuracy of a figure."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmig.batch import entry_jit
from jaxmig.walk.model import Walk

_CELL_NODES = 9


@entry_jit
def component_cdfs(walk: Walk, x: Array) -> Array:
    """P(Δx∥ ≤ x) and P(Δy⊥ ≤ x) for a step in each state, over all cells: (2, state, point)."""
    u, shares = np.polynomial.hermite_e.hermegauss(_CELL_NODES if walk.kind.pooling else 1)
    lengths = {p.name for p in walk.law.parameters if p.is_length}
    p = {n: v * walk.step_weighting if n in lengths else v for n, v in walk.by_state.items()}
    factors = jnp.exp(walk.cell_sd * u)
    each = jax.lax.map(lambda f: walk.law.component_cdfs(p, x / f, walk.hidden), factors)
    return jnp.tensordot(shares / shares.sum(), each, 1)
