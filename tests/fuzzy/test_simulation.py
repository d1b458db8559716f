import numpy as np
import pytest

import jaxmig as jm


def test_velocity_follows_the_stated_rules():
    table = jm.fuzzy.simulate_protrusion(20, 200, noise=0.2, seed=3)
    past = table.groupby("window")[["velocity", "mdia1", "actin"]].shift().dropna()
    expected = jm.fuzzy.protrusion_rules().predict(past.to_numpy())
    np.testing.assert_allclose(table.expected[past.index], expected, atol=1e-5)
    assert (table.velocity - table.expected).std() == pytest.approx(0.2, rel=0.05)
    assert table.equals(jm.fuzzy.simulate_protrusion(20, 200, noise=0.2, seed=3))
