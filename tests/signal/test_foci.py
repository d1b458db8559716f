import subprocess
import sys

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import jaxmig as jm

SPOT = (20, 60, 20, 20, 300)


def count(image, **options):
    return jm.count_foci(image, **options)["foci"].item()


@pytest.mark.parametrize("form", ["file", "float32", "NaN background"])
def test_the_authors_frame(data, form):
    path = data / "paper" / "rac1_ratio_frame.tif"
    raw = tifffile.imread(path)
    forms = {
        "file": path,
        "float32": (raw / 1021).astype(np.float32),
        "NaN background": np.where(raw > 0, raw / 137.0, np.nan),
    }
    found = jm.find_foci(forms[form])
    assert found.counts["foci"].tolist() == [3]
    np.testing.assert_allclose(sorted(found.table["area"]), [168, 235, 1677], rtol=0.02)
    assert jm.find_foci(forms[form], min_area=80).table["area"].min() == pytest.approx(92, rel=0.02)


@pytest.mark.parametrize(("brightness", "foci"), [(160, 0), (166, 1)])
def test_brightness_on_both_sides(cell_image, brightness, foci):
    # The spot lifts the cell's mean to about 101.5, so 1.6 times the mean is about 162.5.
    assert count(cell_image((20, 60, 25, 30, brightness))) == foci


@pytest.mark.parametrize(("height", "width", "foci"), [(6, 6, 0), (6, 7, 1)])
def test_area_on_both_sides(cell_image, height, width, foci):
    # So bright a spot passes the threshold wherever the blur reaches: 10 × 10 and 10 × 11 px.
    assert count(cell_image((22, 60, height, width, 4000))) == foci


@pytest.mark.parametrize(("top", "distances"), [(26, [5]), (27, [])])
def test_edge_distance_on_both_sides(cell_image, top, distances):
    found = jm.find_foci(cell_image((top, 60, 8, 8, 4000)))
    assert found.table["edge_distance"].tolist() == distances


def test_a_focus_is_measured_and_its_masks_are_given(cell_image):
    image = cell_image((24, 60, 8, 12, 9100))
    found = jm.find_foci([cell_image(), image], track="a", first_frame=1)
    (focus,) = found.table.itertuples()
    assert (focus.track, focus.frame, focus.focus) == ("a", 2, 1)
    assert (focus.area, focus.x, focus.y, focus.edge_distance) == (12 * 16, 65.5, 27.5, 3)
    assert focus.intensity == pytest.approx(100 + 9000 * 8 * 12 / (12 * 16))
    frame = found.frame(2)
    np.testing.assert_array_equal(frame.cell, image > 0)
    np.testing.assert_array_equal(frame.labels, ndimage.maximum_filter(image, 5) == 9100)
    assert repr(frame) == "Frame 2: a cell of 14,400 px; foci: 1"
    with pytest.raises(jm.InputError, match="from 1 to 2"):
        found.frame(0)


def test_a_hole_in_the_cell_is_not_its_edge(cell_image):
    assert count(cell_image((70, 70, 20, 20, 300), (70, 50, 20, 20, 0))) == 0


def test_a_smaller_bright_object_is_not_the_cell(cell_image):
    assert count(cell_image(SPOT, (30, 160, 30, 30, 5000))) == 1


@pytest.mark.parametrize("blank", ["zero", "NaN", "flat", "noise", "clipped noise", "speck"])
def test_a_blank_frame_has_a_missing_count(cell_image, blank):
    zero = np.zeros((170, 200))
    noise = np.random.default_rng(0).normal(size=zero.shape)
    speck = zero.copy()
    speck[5:12, 5:12] = 9
    frames = {"zero": zero, "NaN": zero * np.nan, "flat": zero + 7, "noise": noise + 50}
    frames |= {"clipped noise": noise.clip(0), "speck": speck}
    found = jm.find_foci([cell_image(), frames[blank]])
    assert found.counts["foci"].isna().tolist() == [False, True]
    assert found.counts["foci"][0] == 0
    assert "No cell, and so no count, in 1" in repr(found)
    assert not found.frame(1).cell.any()


@pytest.mark.parametrize("offset", [0, 10])
def test_a_noisy_background_is_thresholded(cell_image, offset):
    image = cell_image(SPOT)
    noisy = (image + np.random.default_rng(0).normal(offset, 3, image.shape)).clip(0)
    assert jm.count_foci(noisy)[["foci", "cell_area"]].to_numpy().tolist() == [[1, 120 * 120]]


def test_a_mask_picks_the_cell(cell_image, movie):
    image = cell_image(SPOT)
    mask = image > 0
    assert count(np.where(mask, image, 900), mask=mask) == 1
    masks = np.array([mask, mask, mask & False, mask, mask], np.uint8) * 255
    assert jm.count_foci(movie, mask=masks)["foci"].fillna(-1).tolist() == [0, 1, -1, 3, 1]


@given(st.floats(1e-6, 1e6), st.integers(0, 3), st.integers(0, 60), st.sampled_from([0, np.nan]))
def test_units_position_and_rotation_change_nothing(movie, scale, turns, margin, background):
    changed = np.pad(np.rot90(movie[3], turns) * scale, (margin, 3))
    changed[changed == 0] = background
    columns = ["area", "ratio", "edge_distance"]
    expected = jm.find_foci(movie[3]).table[columns]
    np.testing.assert_allclose(jm.find_foci(changed).table[columns], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_ratio": 0.6}, "above 1"),
        ({"min_area": -1}, "min_area"),
        ({"max_edge_distance": np.nan}, "max_edge_distance"),
        ({"mask": np.ones((9, 9))}, "mask has 1 frame"),
        ({"mask": np.ones((2, 170, 200))}, "mask has 2 frame"),
        ({"mask": np.arange(170 * 200).reshape(170, 200)}, "several values"),
    ],
)
def test_bad_options(movie, options, message):
    with pytest.raises(jm.InputError, match=message):
        jm.count_foci(movie, **options)


def test_without_the_extra_association_works_and_counting_gives_a_hint():
    script = """
import sys
sys.modules.update(skimage=None, tifffile=None)
import jaxmig as jm, pandas as pd
table = pd.DataFrame({"track": 1, "frame": range(4), "state": [1, 1, 2, 2], "foci": [0, 0, 1, 1]})
print(jm.state_association(table).table["mean"].tolist())
jm.count_foci("cell.tif")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[0.0, 1.0]\n"
    assert done.stderr.endswith('pip install "jaxmig[images]"\n')
