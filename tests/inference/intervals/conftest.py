import numpy as np
import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm


@pytest.fixture(scope="session")
def truth():
    return jm.Walk(**VALIDATION, transition=STICKY)


@pytest.fixture(scope="session")
def experiment(truth):
    """Make 25 cells of 70 steps, whose speeds differ by log-normal factors."""

    def make(seed, cell_sd=0.0, walk=truth, **labels):
        table = jm.simulate(walk, seed=seed).to_frame()
        cell = table["track"].to_numpy() - 1
        factor = np.random.default_rng(seed).lognormal(0, cell_sd, 25)[cell]
        columns = {name: np.asarray(values)[cell] for name, values in labels.items()}
        return jm.Tracks(table.assign(x=table["x"] * factor, y=table["y"] * factor, **columns))

    return make


@pytest.fixture(scope="session")
def alike(experiment):
    return jm.fit(experiment(0))


@pytest.fixture(scope="session")
def unequal(experiment):
    return jm.fit(experiment(0, 0.3))


@pytest.fixture(scope="session")
def histogram_fit(experiment):
    return jm.fit_histogram(experiment(0))
