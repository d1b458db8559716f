"""Draw tracks from a walk."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_count, check_positive, check_seed
from jaxmig.plan import bucket
from jaxmig.tracks import Tracks
from jaxmig.walk.arrays import Numbers
from jaxmig.walk.model import Walk, check_walk

_MOST_STEPS = 50_000_000

PATH_BATCH = bucket(2**16)
"""Up to this many points, `paths_like` runs one program."""


class Drawn(NamedTuple):
    """The step that ends in each point of tracks laid end to end, each array (n,)."""

    state: Numbers  # counted from 0
    length: Numbers
    angle: Numbers  # the turn, or the direction under a law with memory

    def positions(self, walk: Walk, start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The points x + iy of tracks that `start` at the origin, heading in any direction."""
        length, angle = (np.array(part)[: len(start)] for part in (self.length, self.angle))
        n_tracks, length[start] = int(start.sum()), 0
        if not walk.law.memory:
            angle[start] = rng.uniform(-np.pi, np.pi, n_tracks)
            angle = _running_sums(angle, start)
        if walk.kind.pooling:
            weighting = np.broadcast_to(walk.step_weighting, walk.n_states)
            length *= weighting[np.asarray(self.state)[: len(start)]]
            length *= rng.lognormal(0, walk.cell_sd, n_tracks)[start.cumsum() - 1]
        return _running_sums(length * np.exp(1j * angle), start)


def _running_sums(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Sums that begin again at each `start`."""
    sizes = np.diff(np.flatnonzero(start), append=len(start))
    if not np.ptp(sizes):
        return values.reshape(len(sizes), -1).cumsum(1).ravel()
    sums = values.cumsum()
    return sums - (sums - values)[start].repeat(sizes)


def _draw_states(key: Array, walk: Walk, start: Array) -> Array:
    """Run the chain in log₂ n parallel rounds, by composing each frame's map of states."""
    n, weight = len(start), walk.weight
    uniform = jax.random.uniform(key, start.shape, weight.dtype)
    rows = jnp.where(start[:, None, None], weight[None, None], walk.transition[None])
    maps = (uniform[:, None, None] >= rows.cumsum(-1)[..., :-1]).sum(-1, dtype=jnp.int8)
    if not walk.kind.rule.persists:
        return maps[:, 0]

    def compose(doubling: Array, maps: Array) -> Array:
        earlier = maps[jnp.maximum(jnp.arange(n) - (1 << doubling), 0)]
        return jnp.take_along_axis(maps, earlier, axis=1)

    return jax.lax.fori_loop(0, (n - 1).bit_length(), compose, maps)[:, 0]


def draw_steps(key: Array, walk: Walk, start: Array) -> Drawn:
    """A kernel. `start` (n,) flags each track's first point, whose step only sets a heading."""
    state_key, step_key = jax.random.split(key)
    state = _draw_states(state_key, walk, start)
    values = {name: value[state] for name, value in walk.by_state.items()}
    first_step = start | jnp.roll(start, 1)
    return Drawn(state, *walk.law.draw(step_key, values, first_step, walk.kind.polarity))


_draw_steps = entry_jit(lambda seed, walk, start: draw_steps(jax.random.key(seed), walk, start))


def _draw_paths(
    walk: Walk, start: np.ndarray, seed: int, rng: np.random.Generator, least: int
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and states (n,), by the program for at least `least` points."""
    with jax.enable_x64():
        padding = bucket(max(len(start), least)) - len(start)
        drawn = _draw_steps(seed, walk, np.pad(start, (0, padding)))
        return drawn.positions(walk, start, rng), np.asarray(drawn.state)[: len(start)]


def frames_since(track: np.ndarray, frame: np.ndarray, most: int) -> np.ndarray:
    """The frames from the point before to each point, up to `most`; 1 for a track's first."""
    since: np.ndarray = np.diff(frame, prepend=frame[0])
    is_first: np.ndarray = np.diff(track, prepend=-1) != 0
    return np.where(is_first, 1, since.clip(max=most))


def paths_like(
    walk: Walk,
    track: np.ndarray,
    since: np.ndarray,
    spacing: float,
    factors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Positions (copy, point) with the tracks and `frames_since` of data, on their lattice.

    `factors` (copy, track) are the cells' speeds, in place of the walk's own draws of them.
    """
    place, copies = since.cumsum() - 1, len(factors)
    start = np.zeros(place[-1] + 1, bool)
    start[place[np.diff(track, prepend=-1) != 0]] = True
    alike, seed = walk.with_cell_sd(0), int(rng.integers(2**32))
    paths = _draw_paths(alike, np.tile(start, copies), seed, rng, PATH_BATCH)[0]
    paths = paths.reshape(copies, -1)[:, place] * factors[:, track]
    if spacing:
        corner = rng.random((copies, track[-1] + 1, 2)).view(complex)[:, track, 0]
        paths = np.round(paths / spacing + corner) * spacing
    return paths


@dataclass(frozen=True)
class PersistentWalk:
    """The persistent random walk, the usual model of a cell with no states, for `simulate`.

    Its velocity is an Ornstein-Uhlenbeck process, followed exactly between frames.

    Attributes
    ----------
    speed
        The mean speed at an instant, in lengths per frame. Steps are shorter, since paths bend.
    persistence_time
        The frames over which the velocity forgets itself.

    Examples
    --------
    >>> null = jm.simulate(jm.PersistentWalk(speed=2, persistence_time=3), noise=0.5, cell_sd=0.3)
    """

    speed: float
    persistence_time: float

    def __post_init__(self) -> None:
        check_positive("speed", self.speed)
        if not check_positive("persistence_time", self.persistence_time) <= 1e4:
            raise InputError("persistence_time must be at most 10,000 frames")

    def paths(self, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        """Positions x + iy (track, point) from the origin."""
        from scipy.signal import lfilter  # slow to import

        time, sd = self.persistence_time, self.speed / math.sqrt(math.pi / 2)
        kept, (kick, own) = math.exp(-1 / time), rng.normal(0, sd, (2, *shape, 2)).view(complex)
        kick[:, 1:] *= math.sqrt(1 - kept**2)
        velocity = lfilter([1], [1, -kept], kick[..., 0])
        # Given the velocities at both ends of a frame, the step between them is normal.
        mean = time * math.tanh(0.5 / time)
        spread = math.sqrt(2 * time * (1 - 2 * mean))
        steps = mean * (velocity[:, 1:] + velocity[:, :-1]) + spread * own[:, 1:, 0]
        return np.pad(steps, ((0, 0), (1, 0))).cumsum(1)


def simulate(
    model: Walk | PersistentWalk,
    n_tracks: int = 25,
    n_steps: int = 70,
    seed: int = 0,
    *,
    cell_sd: float | None = None,
    noise: float = 0.0,
    length_unit: str = "px",
    time_unit: str = "frame",
    frame_interval: float = 1.0,
) -> Tracks:
    """Draw tracks that start at the origin, each heading in a random direction.

    Parameters
    ----------
    model
        A `Walk`, such as ``fit.model``, or a `PersistentWalk`.
    n_tracks, n_steps
        Each track has ``n_steps + 1`` points, at frames 0 to `n_steps`.
    seed
        The same seed gives the same tracks.
    cell_sd
        The SD over cells of the log of their speed; by default that of `model`.
    noise
        The SD of the error in each coordinate of each position.
    length_unit, time_unit, frame_interval
        Labels for the tracks. The model's lengths are taken to be in `length_unit`, per frame.

    Returns
    -------
    Tracks
        With a column ``state``: the true state, from 1, of the step that ends in each row.

    Examples
    --------
    >>> walk = jm.Walk(mu_r=[1, 5], sigma_r=[0.3, 1], sigma_theta=[3, 0.5], weight=[0.5, 0.5])
    >>> jm.simulate(walk, n_tracks=25, n_steps=70, seed=0).n_steps
    1750
    """
    shape = check_count("n_tracks", n_tracks), check_count("n_steps", n_steps) + 1
    n, rng = math.prod(shape), np.random.default_rng(check_seed(seed))
    if n > _MOST_STEPS:
        raise InputError(
            f"{n:,} points are more than the {_MOST_STEPS:,} that one simulation holds"
        )
    noise = noise if noise == 0 else check_positive("noise", noise)
    track, frame = np.divmod(np.arange(n), shape[1])
    if isinstance(model, PersistentWalk):
        factors = rng.lognormal(0, check_cell_sd(cell_sd or 0), (n_tracks, 1))
        position, state = (model.paths(shape, rng) * factors).ravel(), np.zeros(n)
    else:
        walk = check_walk(model)
        walk = walk if cell_sd is None else walk.with_cell_sd(check_cell_sd(cell_sd))
        position, state = _draw_paths(walk, frame == 0, seed, rng, 2048)
    if noise:
        position = position + rng.normal(0, noise, (n, 2)).view(complex)[:, 0]
    columns = {"x": position.real, "y": position.imag, "state": state.astype(int) + 1}
    table = pd.DataFrame({"track": track + 1, "frame": frame} | columns)
    return Tracks(
        table, length_unit=length_unit, time_unit=time_unit, frame_interval=frame_interval
    )


def check_cell_sd(cell_sd: float) -> float:
    """Refuse anything but a plausible SD of log speeds."""
    if cell_sd != 0 and not check_positive("cell_sd", cell_sd) <= 2:
        raise InputError(f"cell_sd is the SD of a logarithm, from 0 to 2, not {cell_sd!r}")
    return float(cell_sd)
