"""Tracks drawn with plain NumPy, many of them from models that jaxmig does not have.

Each function takes a generator and returns positions x + iy of the shape (cell, frame).
"""

from functools import partial

import numpy as np
import pandas as pd

SHAPE = 30, 70


def table(positions):
    track, frame = np.indices(positions.shape).reshape(2, -1)
    x, y = positions.real.ravel(), positions.imag.ravel()
    return pd.DataFrame({"track": track + 1, "frame": frame, "x": x, "y": y})


def joined(steps):
    return np.pad(steps, ((0, 0), (1, 0))).cumsum(1)


def normal_vectors(rng, shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def state_paths(rng, n_states, stay, shape):
    moves = (rng.random(shape) > stay) * rng.integers(1, max(n_states, 2), shape)
    moves[:, 0] = rng.integers(n_states, size=shape[0])
    return moves.cumsum(1) % n_states


def paper(rng, *states, stay=0.9, shape=SHAPE):
    """The paper's walk, with a row (mu_r, sigma_r, sigma_theta) for each of the `states`."""
    mu, sigma, spread = np.array(states).T[:, state_paths(rng, len(states), stay, shape)]
    distance = rng.normal(mu, sigma)
    turn = rng.normal(0, spread) + np.pi * (distance < 0)
    turn[:, 0] = rng.uniform(-np.pi, np.pi, shape[0])
    return joined(abs(distance) * np.exp(1j * turn.cumsum(1)))


def persistent(rng, frames, shape=SHAPE, parts=10):
    """An Ornstein-Uhlenbeck velocity that lasts so many `frames`, followed in small `parts`."""
    kept, velocity, path = np.exp(-1 / frames / parts), normal_vectors(rng, shape[0]), []
    for _ in range(shape[1] * parts):
        velocity = kept * velocity + np.sqrt(1 - kept**2) * normal_vectors(rng, shape[0])
        path.append(velocity)
    return joined(3 * np.reshape(path, (-1, parts, shape[0])).mean(1).T)


def in_space(rng, shape=SHAPE):
    """Steps of nearly one length, whose direction wanders in three dimensions, seen from above."""
    heading, steps = rng.normal(size=(shape[0], 3)), []
    for _ in range(shape[1]):
        heading = heading / np.linalg.norm(heading, axis=1, keepdims=True)
        steps.append((heading[:, 0] + 1j * heading[:, 1]) * rng.normal(4, 1.2, shape[0]))
        heading = heading + rng.normal(0, 0.6, heading.shape)
    return joined(np.transpose(steps))


def skewed(rng, shape=SHAPE):
    """Log-normal lengths and wrapped Cauchy turns."""
    turn = 0.5 * rng.standard_cauchy(shape)
    return joined(rng.lognormal(1, 0.7, shape) * np.exp(1j * turn.cumsum(1)))


def noisy(rng, positions, sd=1.0):
    return positions + sd * normal_vectors(rng, positions.shape)


def unequal(rng, positions, cell_sd=0.35):
    return positions * rng.lognormal(0, cell_sd, (len(positions), 1))


def drifting(positions, per_frame=1.5):
    return positions + per_frame * np.arange(positions.shape[1])


def rounded(rng, positions, spacing=1.5):
    return np.round(positions / spacing + rng.random((len(positions), 1)) * (1 + 1j)) * spacing


def mislinked(rng, positions, share=0.02, size=25):
    """A `share` of the inner points lie on another cell, about `size` away."""
    wrong = rng.random(positions.shape) < share
    wrong[:, [0, -1]] = False
    way = np.exp(2j * np.pi * rng.random(wrong.shape))
    return positions + wrong * size * rng.uniform(0.7, 1.5, wrong.shape) * way


NARROW, WIDE, SLOW, FAST = (3, 1, 0.7), (3.5, 3, 1.3), (1, 0.5, 1.5), (4, 1.5, 0.6)
ONE_STATE = {
    "the paper's walk, narrow": lambda rng: paper(rng, NARROW),
    "the paper's walk, wide": lambda rng: paper(rng, WIDE),
    "a velocity that lasts 1 frame": partial(persistent, frames=1),
    "a velocity that lasts 3 frames": partial(persistent, frames=3),
    "a velocity that lasts 10 frames": partial(persistent, frames=10),
    "the paper's walk with noise": lambda rng: noisy(rng, paper(rng, NARROW)),
    "a lasting velocity with noise": lambda rng: noisy(rng, persistent(rng, 3)),
    "a lasting velocity with drift": lambda rng: drifting(persistent(rng, 3)),
    "the paper's walk with drift": lambda rng: drifting(paper(rng, NARROW)),
    "3D seen in xy": in_space,
    "unequal cells": lambda rng: unequal(rng, paper(rng, NARROW)),
    "unequal cells, a lasting velocity and noise": lambda rng: noisy(
        rng, unequal(rng, persistent(rng, 3))
    ),
    "a lasting velocity on a lattice": lambda rng: rounded(rng, persistent(rng, 3)),
    "the paper's walk on a lattice": lambda rng: rounded(rng, paper(rng, WIDE)),
    "150 tracks of 15 steps": partial(persistent, frames=3, shape=(150, 15)),
    "log-normal steps and Cauchy turns": skewed,
    "2% of the points mislinked": lambda rng: mislinked(rng, persistent(rng, 3)),
}
TWO_STATES = {
    "two states": lambda rng: paper(rng, SLOW, FAST),
    "two states, unequal cells": lambda rng: unequal(rng, paper(rng, SLOW, FAST)),
    "two states with noise": lambda rng: noisy(rng, paper(rng, SLOW, FAST), 0.5),
    "two states of one speed": lambda rng: paper(rng, (3, 1, 2.0), (3, 1, 0.4)),
}
THREE_STATES = {"three states": lambda rng: paper(rng, (1, 0.4, 2), (4, 1, 1), (12, 2.5, 0.4))}
