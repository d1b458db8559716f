import pytest

import jaxmig as jm


@pytest.fixture(scope="session")
def walk():
    chain = [[0.9, 0.1], [0.1, 0.9]]
    return jm.Walk(mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=chain)


@pytest.fixture(scope="session")
def tracks(walk):
    return jm.simulate(walk)
