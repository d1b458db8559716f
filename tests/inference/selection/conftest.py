import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm


@pytest.fixture(scope="package")
def truth():
    return jm.Walk(**VALIDATION | {"sigma_theta": [1.5, 0.5]}, transition=STICKY)


@pytest.fixture(scope="package")
def selection(truth):
    return jm.select_states(jm.simulate(truth), max_states=3)


@pytest.fixture(scope="package")
def as_fit():
    """Present a known walk as if it had been fitted, which compiles no search."""
    from jaxmig.walk.observation import observe

    def make(walk, tracks, **how):
        return jm.Fit(walk, tracks, observe(tracks, **how), None, 0, 0.0)

    return make
