import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")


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
