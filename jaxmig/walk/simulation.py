"""Draw tracks from a walk."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxmig.batch import bucket, entry_jit
from jaxmig.errors import InputError, check_count, check_seed
from jaxmig.tracks import Tracks
from jaxmig.walk.model import Walk, check_walk

_MOST_STEPS = 50_000_000

PATH_BATCH = bucket(2**16)
"""Up to this many points, `draw_paths` runs one program."""


class Drawn(NamedTuple):
    """A stream of steps, each array (n,)."""

    state: Array  # counted from 0
    length: Array
    turn: Array  # from the previous displacement, in [−π, π]; arbitrary at a start


def _draw_states(key: Array, walk: Walk, start: Array) -> Array:
    """Run the chain in log₂ n parallel rounds, by composing each frame's map of states."""
    n, uniform = len(start), jax.random.uniform(key, start.shape, walk.weight.dtype)
    rows = jnp.where(start[:, None, None], walk.weight[None, None], walk.transition[None])
    maps = (uniform[:, None, None] >= rows.cumsum(-1)[..., :-1]).sum(-1, dtype=jnp.int8)
    if walk.switching == "independent":
        return maps[:, 0]

    def compose(doubling: Array, maps: Array) -> Array:
        earlier = maps[jnp.maximum(jnp.arange(n) - (1 << doubling), 0)]
        return jnp.take_along_axis(maps, earlier, axis=1)

    return jax.lax.fori_loop(0, (n - 1).bit_length(), compose, maps)[:, 0]


def draw_steps(key: Array, walk: Walk, start: Array) -> Drawn:
    """Draw tracks laid end to end. `start` (n,) flags the first step of each, and so of all."""
    state_key, step_key = jax.random.split(key)
    state = _draw_states(state_key, walk, start)
    distance, turn = walk.law.sample(step_key, {name: v[state] for name, v in walk.values.items()})
    reverses = distance < 0
    if walk.heading == "polarity":
        reverses ^= jnp.roll(reverses, 1)
    turn = jnp.where(reverses, turn, turn + math.pi) % (2 * math.pi) - math.pi
    return Drawn(state, jnp.abs(distance), turn)


_draw_steps = entry_jit(lambda seed, walk, start: draw_steps(jax.random.key(seed), walk, start))


def draw_paths(walk: Walk, start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions x + iy (n,) of tracks of any lengths, laid end to end.

    `start` (n,) flags the first point of each, which lies anywhere and heads in any direction.
    """
    n = len(start)
    padded = np.pad(start, (0, bucket(max(n, PATH_BATCH)) - n))
    with jax.enable_x64():
        drawn = _draw_steps(int(rng.integers(2**32)), walk, padded)
        length, turn = np.array(drawn.length)[:n], np.array(drawn.turn)[:n]
    turn[start] = rng.uniform(-np.pi, np.pi, start.sum())
    return np.cumsum(length * np.exp(1j * turn.cumsum()))


def frames_since(track: np.ndarray, frame: np.ndarray, most: int) -> np.ndarray:
    """The frames from the point before to each point, up to `most`; 1 for a track's first."""
    since = np.minimum(np.diff(frame, prepend=frame[0]), most)
    return np.where(np.diff(track, prepend=-1) != 0, 1, since)


def paths_like(
    walk: Walk,
    track: np.ndarray,
    since: np.ndarray,
    spacing: float,
    copies: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Positions (copy, point) with the tracks and `frames_since` of data, on their lattice."""
    place = since.cumsum() - 1
    start = np.zeros(place[-1] + 1, bool)
    start[place[np.diff(track, prepend=-1) != 0]] = True
    paths = draw_paths(walk, np.tile(start, copies), rng).reshape(copies, -1)[:, place]
    if spacing:
        corner = rng.random((copies, track[-1] + 1, 2)).view(complex)[:, track, 0]
        paths = np.round(paths / spacing + corner) * spacing
    return paths


def simulate(
    model: Walk,
    n_tracks: int = 25,
    n_steps: int = 70,
    seed: int = 0,
    *,
    length_unit: str = "px",
    time_unit: str = "frame",
    frame_interval: float = 1.0,
) -> Tracks:
    """Draw tracks that start at the origin, each heading in a random direction.

    Parameters
    ----------
    model
        The walk, such as ``fit.model``.
    n_tracks, n_steps
        Each track has ``n_steps + 1`` points, at frames 0 to `n_steps`.
    seed
        The same seed gives the same tracks.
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
    check_walk(model)
    shape = check_count("n_tracks", n_tracks), check_count("n_steps", n_steps) + 1
    n, seed = math.prod(shape), check_seed(seed)
    if n > _MOST_STEPS:
        raise InputError(
            f"{n:,} points are more than the {_MOST_STEPS:,} that one simulation holds"
        )
    # Frame 0 has a step too. It sets the first heading and is then dropped.
    start = np.arange(bucket(max(n, 2048))) % shape[1] == 0
    with jax.enable_x64():
        drawn = _draw_steps(seed, model, start)
        state, length, turn = (np.array(part)[:n].reshape(shape) for part in drawn)
    length[:, 0], turn[:, 0] = 0, np.random.default_rng(seed).uniform(-np.pi, np.pi, n_tracks)
    position = np.cumsum(length * np.exp(1j * turn.cumsum(1)), axis=1).ravel()
    track, frame = np.divmod(np.arange(n), shape[1])
    columns = {"x": position.real, "y": position.imag, "state": state.ravel().astype(int) + 1}
    table = pd.DataFrame({"track": track + 1, "frame": frame} | columns)
    return Tracks(
        table, length_unit=length_unit, time_unit=time_unit, frame_interval=frame_interval
    )
