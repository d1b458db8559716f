import numpy as np
import pytest

import jaxmig as jm


@pytest.fixture(scope="package")
def split():
    """Forty simulated windows to train on, and ten to test."""
    return jm.fuzzy.hold_out(jm.fuzzy.simulate_protrusion(50, 200), 0.2, by="window")


@pytest.fixture(scope="package")
def model(split):
    """Rules as they come from clustering, with three lags."""
    return jm.FuzzyARX("velocity", ["mdia1", "actin"], shrinkage=1e-4).fit(split[0])


@pytest.fixture(scope="package")
def tuned(split):
    """The default fit."""
    return jm.FuzzyARX("velocity", ["mdia1", "actin"]).fit(split[0])


@pytest.fixture(scope="package", params=["rac01", "rac03"])
def real_cell(request, data):
    """The name and the table of a real cell, at every fourth position."""
    parts = {"velocity": "Vel", "rac": "Act"}
    files = {name: data / f"edge/{request.param}_{part}Heatmap.mat" for name, part in parts.items()}
    with pytest.warns(jm.fuzzy.MapWarning, match="velocity and rac look smoothed"):
        table = jm.fuzzy.read_windows(files)
    return request.param, table.query("window % 4 == 1")


@pytest.fixture(scope="package")
def mackey_glass(data):
    """Training and test pairs of the usual benchmark."""
    x, t = np.loadtxt(data / "edge/mgdata.dat")[:, 1], np.arange(118, 1118)
    X, y = np.stack([x[t - back] for back in (0, 6, 12, 18)], axis=1), x[t + 6]
    return (X[:500], y[:500]), (X[500:], y[500:])


@pytest.fixture
def surface():
    """500 noisy rows of a curved function of four regressors."""
    rng = np.random.default_rng(0)
    t = rng.uniform(-2, 2, 500)
    X = np.column_stack([t, t**2, np.sin(t), np.cos(2 * t)]) + rng.normal(0, 0.15, (500, 4))
    return X, np.tanh(2 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.05, 500)
