"""Edge maps from models that jaxmig does not have, for tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

BURN_IN = 60


def field(rng, shape, memory=0.8, reach=2.0):
    """Normal noise of unit variance that lasts in time and spreads around a closed edge."""
    noise = rng.normal(size=(shape[0], shape[1] + BURN_IN))
    if reach:
        noise = gaussian_filter1d(noise, reach, axis=0, mode="wrap")
    noise = lfilter([1], [1, -memory], noise)[:, BURN_IN:]
    return noise / noise.std()


def table_of(**maps):
    window, frame = np.indices(next(iter(maps.values())).shape) + 1
    columns = {"window": window, "frame": frame} | maps
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


# Each law gives the expected velocity from the pasts v and u, in which [-1] is the newest value.
LINEAR = {
    "no effect": lambda v, u: 0.9 * v[-1] - 0.3 * v[-2],
    "linear": lambda v, u: 0.9 * v[-1] - 0.3 * v[-2] + 0.3 * u[-1],
    "delayed": lambda v, u: 0.6 * v[-1] + 0.4 * u[-6],
}
NONLINEAR = {
    "threshold": lambda v, u: np.where(v[-1] > 0, 0.8 * v[-1] - 0.3, 0.6 * u[-1] - 0.2 * v[-1]),
    "saturating": lambda v, u: 0.5 * v[-1] + np.tanh(3 * u[-1]),
    "product": lambda v, u: 0.3 * v[-1] + 0.5 * np.tanh(v[-2]) * u[-1] + 0.3 * u[-1],
    "late square": lambda v, u: 0.6 * v[-1] + 0.3 * u[-3] ** 2,
}
LAWS = LINEAR | NONLINEAR


def edge(law, seed, shape=(40, 120), reach=2.0, offsets=0.0, tails=None):
    """A table of velocity and a signal, both correlated over `reach` windows.

    `offsets` is the SD of a lasting pattern along the edge in each. With `tails`, the noise is
    Student's t with that many degrees of freedom.
    """
    rng, size = np.random.default_rng(seed), (shape[0], shape[1] + BURN_IN)
    signal, noise = field(rng, size, 0.8, reach).T, 0.5 * field(rng, size, 0, reach).T
    if tails:
        noise *= np.sqrt((tails - 2) / rng.chisquare(tails, noise.shape))
    velocity = noise.copy()
    for frame in range(10, len(velocity)):
        velocity[frame] += LAWS[law](velocity[:frame], signal[:frame])
    lasting = offsets * field(rng, (shape[0], 2), 0, reach).T[..., None]
    return table_of(
        velocity=velocity[BURN_IN:].T + lasting[0], signal=signal[BURN_IN:].T + lasting[1]
    )
