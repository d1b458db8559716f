"""Follow the best fit outward from an optimum while one quantity is held at other values.

Each quantity has two rays, down and up. All rays advance together, a batch of refits at a time,
and each point starts from the one before it, so that a state keeps its identity along the way.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxmig.fitting.matching import matched
from jaxmig.fitting.scales import Scales, on_scale
from jaxmig.fitting.search import Objective, Problem, refine_starts
from jaxmig.fitting.space import Box, Space

_STIFFNESS = 30.0  # of the penalty, over the curvature of the profile
_STRIDE = 0.37  # the share of a ray that one step aims to cover
_LONGEST_STEP = 1.5
_MOST_ROUNDS = 40
_HALVINGS = 3


class Point(NamedTuple):
    """The best fit with one quantity drawn to `target`."""

    target: float
    values: np.ndarray  # (quantity, state), scaled
    rise: float  # of the objective above the fit's
    position: np.ndarray
    inverse_hessian: np.ndarray
    swapped: bool  # whether its states are closer to the fit's in another order


@dataclass(eq=False)
class Ray:
    """Half of a profile. Its points run outward from the fit's."""

    index: tuple[int, int]  # (quantity, state)
    side: int  # −1 or 1
    threshold: float  # the rise that ends the interval
    reach: float  # the rise that ends the ray
    limit: float  # as far as the quantity can go
    stiffness: float  # 0 for a coordinate, which its bounds can hold
    first_step: float
    points: list[Point]
    tangent: np.ndarray  # how the coordinates follow the quantity, at the last point
    step: float  # 0 once the ray has ended
    halvings: int = 0

    def end(self, threshold: float) -> float:
        """The farthest value whose rise is `threshold`; infinite if the ray stays under it."""
        values, rises = np.transpose([(p.values[self.index], p.rise) for p in self.points])
        last = np.flatnonzero(rises <= threshold)[-1]
        if last == len(rises) - 1:
            return self.side * np.inf
        # The root of the rise is close to a straight line.
        pair = slice(last, last + 2)
        return float(np.interp(threshold**0.5, rises[pair].clip(0) ** 0.5, values[pair]))

    def extend(self, point: Point) -> None:
        """Take in the point that a step led to, and choose the next step."""
        last = self.points[-1]
        leapt = point.swapped and not last.swapped
        if leapt and last.rise > self.threshold:
            self.step = 0
        elif (leapt or not np.isfinite(point.rise)) and self.halvings < _HALVINGS:
            self.step, self.halvings = self.step / 2, self.halvings + 1
        elif not np.isfinite(point.rise):
            self.step = 0
        else:
            self.points.append(point)
            moved = abs(point.values[self.index] - last.values[self.index])
            gain = np.diff(np.sqrt(np.clip([last.rise, point.rise], 0, None) / self.reach))[0]
            stalled = moved < 0.02 * self.step and gain < 0.02
            self.tangent = (point.position - last.position) / (point.target - last.target)
            growth = np.clip(_STRIDE / max(gain, 1e-9), 0.3, 2)
            level = last.rise > self.threshold and abs(gain) < 0.02
            done = stalled or level or point.rise >= self.reach
            self.step = 0 if done else min(self.step * growth, _LONGEST_STEP)

    def next_target(self) -> float | None:
        last = self.points[-1]
        room = self.side * (self.limit - last.values[self.index])
        if not self.step or room < 1e-6:
            return None
        return last.target + self.side * (self.step if self.stiffness else min(self.step, room))


class Attempt(NamedTuple):
    """A refit with the quantity of `ray` drawn to `target`."""

    ray: Ray
    target: float
    start: np.ndarray
    inverse_hessian: np.ndarray


class _Penalty(NamedTuple):
    """Each array has a first axis over the refits."""

    place: np.ndarray  # (quantity, state)
    target: np.ndarray  # on the scale of `on_scale`
    stiffness: np.ndarray


@cache
def _penalised(objective: Objective) -> Objective:
    # Whatever value the quantity settles at, the other parameters are the best for that value.
    def penalised(space: Space, z: Array, data: tuple[Any, _Penalty]) -> Array:
        own, (index, target, stiffness) = data
        gap = on_scale(space, z)[index[0], index[1]] - target
        return objective(space, z, own) + stiffness / 2 * gap**2

    return penalised


def _beside(data: Any, penalty: _Penalty) -> tuple[Any, _Penalty]:
    return data, penalty


class Tracer:
    """The profiles of one optimum `z` of `problem`, to `n_steps` steps."""

    def __init__(
        self,
        problem: Problem,
        scales: Scales,
        z: np.ndarray,
        inverse_hessian: np.ndarray,
        tolerance: float,
        n_steps: int,
    ) -> None:
        self.problem, self.tolerance, self.rays = problem, tolerance, list[Ray]()
        self.scales, self.bounds = scales, scales.farthest(n_steps)
        self.values, self.slopes = scales.jacobian(z)
        self.best = 0.0
        self.best = self.free(z[None], inverse_hessian, Box(z, z))[0].rise
        self.origin = Point(0, self.values, 0, z, inverse_hessian, False)

    def _solve(
        self, starts: np.ndarray, inverses: np.ndarray, box: Box, held: _Penalty
    ) -> list[Point]:
        space, (index, target, stiffness) = self.problem.space, held
        penalty = held._replace(target=target - self.scales.shift[*index.T])
        problem = self.problem._replace(objective=_penalised(self.problem.objective), box=box)
        found = refine_starts(
            problem, starts, inverses, tolerance=self.tolerance, vary=_beside, variations=penalty
        )
        values = self.scales.values(found.position)
        gap = values[np.arange(len(values)), *index.T] - target
        rises = found.value - stiffness / 2 * gap**2 - self.best
        swapped = (matched(space.kind, values, self.values) != np.arange(space.n_states)).any(1)
        fields = target, values, rises, found.position, found.inverse_hessian, swapped
        return list(map(Point._make, zip(*fields, strict=True)))

    def free(self, starts: np.ndarray, inverses: np.ndarray, box: Box | None = None) -> list[Point]:
        """The minima that `starts` lead to, with nothing held."""
        none = np.zeros(len(starts))
        penalty = _Penalty(np.zeros((len(starts), 2), int), none, none)
        return self._solve(starts, inverses, box or self.problem.box, penalty)

    def _held(self, attempts: Sequence[Attempt]) -> list[Point]:
        if not attempts:
            return []
        rays, *rest = zip(*attempts, strict=True)
        targets, starts, inverses = map(np.array, rest)
        index, stiffness = np.array([r.index for r in rays]), np.array([r.stiffness for r in rays])
        coordinate = self.scales.coordinate[*index.T]
        held = np.arange(starts.shape[1]) == coordinate[:, None]
        box = Box(*(np.where(held, targets[:, None], bound) for bound in self.problem.box))
        return self._solve(starts, inverses, box, _Penalty(index, targets, stiffness))

    def add(self, index: tuple[int, int], threshold: float, reach: float) -> None:
        """Add the two rays of a quantity."""
        inverse, slope = self.origin.inverse_hessian, self.slopes[index]
        is_coordinate = self.scales.coordinate[index] >= 0
        along = inverse @ slope
        variance = max(slope @ along, 1e-12)
        stiffness = 0.0 if is_coordinate else _STIFFNESS / variance
        taken = 1 if is_coordinate else _STIFFNESS / (_STIFFNESS + 1)
        inverse = inverse - taken * np.outer(along, along) / variance  # Sherman and Morrison
        first = self.origin._replace(target=self.values[index], inverse_hessian=inverse)
        step, tangent = min(_STRIDE * (2 * reach * variance) ** 0.5, 0.5), taken * along / variance
        for side, bound in zip((-1, 1), self.bounds, strict=True):
            self.rays.append(
                Ray(
                    index,
                    side,
                    threshold,
                    reach,
                    bound[index],
                    stiffness,
                    step,
                    [first],
                    tangent,
                    step,
                )
            )

    def march(self) -> None:
        """Extend every ray until it rises to its reach, or can go no farther."""
        for _ in range(_MOST_ROUNDS):
            attempts = []
            for ray in self.rays:
                if (target := ray.next_target()) is not None:
                    last = ray.points[-1]
                    move = ray.tangent * (target - last.target)
                    start = last.position + move / max(1, np.abs(move).max() / _LONGEST_STEP)
                    attempts.append(Attempt(ray, target, start, last.inverse_hessian))
            if not attempts:
                return
            for (ray, *_), point in zip(attempts, self._held(attempts), strict=True):
                ray.extend(point)

    def resume(self, others: Iterable[Point]) -> bool:
        """Restart each ray from any known point that shows it to have ended too soon."""
        known = [p for p in (*others, *(p for r in self.rays for p in r.points)) if not p.swapped]
        values, rises = np.array([p.values for p in known]), np.array([p.rise for p in known])
        attempts, sources = [], []
        for ray in self.rays:
            beyond = ray.side * (values[:, *ray.index] - ray.end(ray.threshold))
            beyond[~(rises <= ray.threshold)] = -np.inf
            if beyond.max() > 0.1 * ray.first_step:
                point = known[beyond.argmax()]
                sources.append(point._replace(target=point.values[ray.index]))
                inverse = ray.points[0].inverse_hessian
                attempts.append(Attempt(ray, sources[-1].target, point.position, inverse))
        for (ray, target, *_), source, point in zip(
            attempts, sources, self._held(attempts), strict=True
        ):
            inner = [p for p in ray.points if ray.side * (target - p.target) > 0]
            ray.points = [*inner, source if point.swapped else point]
            ray.tangent, ray.step = np.zeros_like(ray.tangent), ray.first_step
        return bool(attempts)

    def fill(self, n_points: int) -> None:
        """Add points between those of each pair of rays, until it has `n_points`."""
        attempts, allowed = [], []
        for pair in zip(self.rays[::2], self.rays[1::2], strict=True):
            gaps = [(ray, *ends) for ray in pair for ends in pairwise(ray.points)]
            # The gap in which the interval ends gets twice the share.
            shares = np.cumsum([0] + [1 + (a.rise <= r.threshold < b.rise) for r, a, b in gaps])
            spare = max(0, n_points - len(gaps) - 1)
            counts = np.diff(np.rint(shares * spare / max(int(shares[-1]), 1))).astype(int)
            for (ray, inner, outer), count in zip(gaps, counts, strict=True):
                for part in np.arange(1, count + 1) / (count + 1):
                    target = inner.target + part * (outer.target - inner.target)
                    start = inner.position + part * (outer.position - inner.position)
                    attempts.append(Attempt(ray, target, start, outer.inverse_hessian))
                    allowed.append(inner.swapped or outer.swapped)
        for (ray, *_), may_swap, point in zip(attempts, allowed, self._held(attempts), strict=True):
            if np.isfinite(point.rise) and (may_swap or not point.swapped):
                ray.points.append(point)
        for ray in self.rays:
            ray.points.sort(key=lambda point: ray.side * point.target)

    def relax(self) -> None:
        """Retry each point that lies above the next, whose minimum may reach back to it."""
        tried = set[tuple[Ray, int, float]]()
        for _ in range(_MOST_ROUNDS):
            places = [
                (ray, i, outer.rise)
                for ray in self.rays
                for i, (inner, outer) in enumerate(pairwise(ray.points))
                if i and inner.rise > outer.rise + 0.01 * ray.threshold and not outer.swapped
            ]
            places = [place for place in places if place not in tried]
            if not places:
                return
            tried.update(places)
            attempts = [
                Attempt(ray, ray.points[i].target, outer.position, outer.inverse_hessian)
                for ray, i, _ in places
                for outer in [ray.points[i + 1]]
            ]
            for (ray, i, _), point in zip(places, self._held(attempts), strict=True):
                if point.rise < ray.points[i].rise - 0.001 * ray.threshold and not point.swapped:
                    ray.points[i] = point
