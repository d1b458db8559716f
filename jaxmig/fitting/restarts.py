"""Refit from several starts: the one way to look for other optima of a problem."""

from dataclasses import replace

import jax
import numpy as np

from jaxmig.batch import in_threads
from jaxmig.fitting.data import abridged, working_size
from jaxmig.fitting.refine import TOLERANCE, Refined
from jaxmig.fitting.search import Problem, refine_starts, repeated
from jaxmig.fitting.space import Box, Space
from jaxmig.walk.integration import integrate, rough_log_factors

_MOST_ROUNDS = 15
_SETTLED = 0.01  # a gain in log-likelihood too small to move the cells' nodes for
_TRUSTED = 1.5  # how far a coordinate may go on one placing of the nodes
_ROUGHLY = 0.01  # log-likelihood short of an optimum, at which starts are told apart


def _evened(problem: Problem) -> tuple[Problem, float]:
    """A stand-in without pooling, whose cells are scaled to one speed; and their former SD."""
    lanes, kind = problem.data._replace(quadrature=None), replace(problem.space.kind, pooling=False)
    logs, variance = rough_log_factors(lanes, problem.n_tracks)
    seen = variance < 1
    between = max((logs**2 - variance)[seen].mean() if seen.any() else 0, 0.01)
    lanes = lanes.shrunk(np.exp(-logs * between / (between + variance))[lanes.track])
    space, size = Space(kind), working_size(kind, lanes.kind.size)
    box = Box(*(space.coordinates(problem.space.walk(bound)) for bound in problem.box))
    return problem._replace(space=space, data=lanes, box=box, size=size), between**0.5


def fresh_starts(problem: Problem, rng: np.random.Generator, n: int, keep: int = 1) -> np.ndarray:
    """Coordinates (n, size) of random walks.

    With pooling a descent is dear, so they first descend on a cheap stand-in, and only the `keep`
    best distinct optima of that are returned.
    """
    if not problem.space.kind.pooling:
        return np.clip(problem.space.random_starts(rng, problem.lengths, n), *problem.box)
    evened, cell_sd = _evened(problem)
    space = evened.space
    if space.n_states == 1:  # it has one optimum
        best = space.random_starts(rng, np.median(problem.lengths, keepdims=True), 1)
    else:
        evened = abridged(evened, rng) or evened
        tolerance = _ROUGHLY / evened.data.n_steps()
        found = refine_starts(evened, fresh_starts(evened, rng, n), tolerance=tolerance)
        best = found.position[np.argsort(found.value)]
    walks = [space.walk(z).with_cell_sd(cell_sd) for z in best[~repeated(space, best)][:keep]]
    return np.clip([problem.space.coordinates(walk) for walk in walks], *problem.box)


def _descend_pooled(
    problem: Problem, z: np.ndarray, inverse: np.ndarray | None, tolerance: float
) -> Refined:
    """Place the cells' nodes, descend with them, and repeat until that gains nothing."""
    lanes, n, n_steps = problem.data, problem.n_tracks, problem.data.n_steps()
    weight = np.zeros(n)
    np.maximum.at(weight, lanes.track.ravel(), lanes.weight.ravel())
    expected = np.inf
    for _ in range(_MOST_ROUNDS):
        cells = integrate(problem.space.walk(z), lanes, n)
        value = -(cells.log_likelihood[:n] @ weight) / n_steps
        near = Box(*(np.clip(z + side * _TRUSTED, *problem.box) for side in (-1, 1)))
        local = problem._replace(data=lanes._replace(quadrature=cells.quadrature), box=near)
        # Until the nodes stay put, there is no use in finding their optimum exactly.
        rough = max(tolerance, _ROUGHLY / n_steps) if np.isinf(expected) else tolerance
        found = Refined(
            *(part[0] for part in refine_starts(local, z[None], inverse, tolerance=rough))
        )
        if not (value - found.value) * n_steps > _SETTLED and rough == tolerance:
            return found
        z, inverse, expected = found.position, found.inverse_hessian, found.value
    return found._replace(converged=np.False_)


def descend(
    problem: Problem,
    starts: np.ndarray,
    inverse_hessians: np.ndarray | None = None,
    *,
    tolerance: float = TOLERANCE,
    to_beat: float = np.inf,
) -> Refined:
    """`refine_starts`, for `starts` that may be far from any optimum, also with pooling."""
    if not problem.space.kind.pooling:
        return refine_starts(
            problem, starts, inverse_hessians, tolerance=tolerance, to_beat=to_beat
        )

    def from_start(i: int) -> Refined:
        inverse = None if inverse_hessians is None else inverse_hessians[i]
        return _descend_pooled(problem, np.clip(starts[i], *problem.box), inverse, tolerance)

    return jax.tree.map(lambda *parts: np.array(parts), *in_threads(from_start, range(len(starts))))
