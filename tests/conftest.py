import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from walks import PAPER, STICKY, VALIDATION

import jaxmig as jm
from jaxmig import plan

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")
# Compiling takes most of the time, so all small data get one shape.
plan.CPU = replace(plan.CPU, fewest_slots=2304)


def pytest_configure(config):
    # Tests of the command line must not write to the user's own compilation cache.
    if hasattr(config, "cache"):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("compiled")))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the project."""
    if "JAXMIG_DATA" not in os.environ:
        pytest.skip("JAXMIG_DATA is not set")
    return Path(os.environ["JAXMIG_DATA"])


@pytest.fixture
def compilations():
    """A list that gains an entry whenever JAX lowers a program for compilation."""
    import jax

    seen = []

    def listen(event, duration, **details):
        if event == "/jax/core/compile/jaxpr_to_mlir_module_duration":
            seen.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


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
    return jm.fit(experiment(0), **PAPER)


@pytest.fixture(scope="session")
def unequal(experiment):
    return jm.fit(experiment(0, 0.3), **PAPER)


@pytest.fixture(scope="session")
def histogram_fit(experiment):
    return jm.fit_histogram(experiment(0))
