"""Slow, plain NumPy and SciPy versions of the mathematics, to test against."""

import itertools

import numpy as np
from scipy import integrate, stats


def wrapped(angle, sigma):
    images = np.asarray(angle)[..., None] + 2 * np.pi * np.arange(-12, 13)
    return np.exp(-0.5 * (images / sigma) ** 2).sum(-1) / (np.sqrt(2 * np.pi) * sigma)


def component_pdf(x, mu, sigma, spread, across=False):
    """Adaptive quadrature of ∫ w(θ) g(x / cos θ) / |cos θ| dθ, over log |cos θ|.

    This is another variable of integration than the library's, with its own singular end.
    """

    def integrand(angle, cosine):
        if across:
            turns = 2 * [wrapped(np.pi / 2 - angle, spread) + wrapped(np.pi / 2 + angle, spread)]
        else:
            turns = 2 * wrapped(angle, spread), 2 * wrapped(np.pi - angle, spread)
        g = np.exp(-0.5 * ((np.array([x, -x]) / cosine - mu) / sigma) ** 2)
        return g @ turns / (np.sqrt(2 * np.pi) * sigma)

    peaks = abs(x) / np.maximum(mu + sigma * np.array([-6, -2, 0, 2, 6]), abs(x))
    options = {"epsabs": 1e-14, "epsrel": 1e-12, "limit": 500}
    points = [*np.arccos(peaks[peaks > 0.5]), min(spread, 1)]
    near = integrate.quad(
        lambda a: integrand(a, np.cos(a)) / np.cos(a), 0, np.pi / 3, points=points, **options
    )
    lowest = np.log(min(abs(x) / (mu + 12 * sigma), 0.25))
    far = integrate.quad(
        lambda v: integrand(np.arccos(np.exp(v)), np.exp(v)) / np.sqrt(1 - np.exp(2 * v)),
        lowest,
        np.log(0.5),
        points=np.log(np.minimum(peaks, 0.49)),
        **options,
    )
    return near[0] + far[0]


def paths(walk, frames, positions, resolution):
    """Every path of states and signs of one short track, with its joint density.

    A path has an entry for each frame after the first, seen or not.
    """
    at = dict(zip(frames, positions @ [1, 1j], strict=True))
    moves = [
        at[f] - at[f - 1] if f in at and f - 1 in at else None
        for f in range(frames[0] + 1, frames[-1] + 1)
    ]
    moving = [move is not None and abs(move) >= resolution for move in moves]
    distance = [stats.norm(mu, sigma) for mu, sigma in zip(walk.mu_r, walk.sigma_r, strict=True)]

    def density(t, state, sign, before):
        if moves[t] is None:
            return 0.5
        if not moving[t]:
            return (distance[state].cdf(resolution) - distance[state].cdf(-resolution)) / 2
        length = distance[state].pdf(sign * abs(moves[t]))
        if t == 0 or not moving[t - 1]:
            return length
        heading = moves[t - 1] * (before if walk.heading == "polarity" else 1)
        return length * wrapped(np.angle(sign * moves[t] / heading), walk.sigma_theta[state])

    hidden = list(itertools.product(range(walk.n_states), (1, -1)))
    table = {
        (t, *h, b): density(t, *h, b) for t in range(len(moves)) for h in hidden for b in (1, -1)
    }
    for path in itertools.product(hidden, repeat=len(moves)):
        states, signs = zip(*path, strict=True)
        p = walk.weight[states[0]] * np.prod(walk.transition[states[:-1], states[1:]])
        yield (
            states,
            signs,
            p * np.prod([table[t, *path[t], signs[t - 1]] for t in range(len(moves))]),
        )
