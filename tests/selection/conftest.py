import pytest
import walks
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
    return walks.as_fit
