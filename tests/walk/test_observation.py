import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxmig as jm
from jaxmig.walk.observation import observe


def positions(mu, sigma, seed=0):
    table = jm.simulate(jm.Walk(mu_r=mu, sigma_r=sigma, sigma_theta=1), seed=seed).to_frame()
    return table, (table["x"] + 1j * table["y"]).to_numpy()


def tracks_at(table, points):
    return jm.Tracks(table.assign(x=points.real, y=points.imag))


@given(
    mu=st.floats(0.7, 10),
    spacing=st.floats(1e-3, 1e3),
    angle=st.floats(0, 6),
    seed=st.integers(0, 99),
)
def test_a_lattice_is_found_at_any_size_and_angle_and_only_where_there_is_one(
    mu, spacing, angle, seed
):
    table, points = positions(mu, mu / 4, seed)
    found = observe(tracks_at(table, points.round() * spacing * np.exp(1j * angle)))
    assert found.spacing == pytest.approx(spacing)
    assert 0.4 * spacing < found.floor == found.resolution < 0.5 * spacing
    assert observe(tracks_at(table, points * spacing))[2:4] == (0, 0)


def test_oblong_pixels_get_a_floor():
    table, points = positions(1, 1)
    found = observe(tracks_at(table, points.real.round() + 1.13j * points.imag.round()))
    assert found.floor == pytest.approx(0.47)


def test_a_few_repeated_frames_do_not_widen_a_narrow_state():
    table, points = positions(5, 0.2)
    points = np.where(np.arange(len(points)) % 500 == 9, np.roll(points, 1), points)
    assert jm.fit(tracks_at(table, points), 1).model.sigma_r == pytest.approx(0.2, rel=0.05)


def test_whole_pixels_give_fast_cells_no_spike_state():
    table, points = positions(5, 1)
    assert jm.fit(tracks_at(table, points.round())).model.sigma_r.min() > 0.4
