import struct
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
from edges import field
from scipy.io import savemat
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

import jaxmig as jm
from jaxmig.fuzzy import read_windows

VELOCITY = np.arange(12.0).reshape(3, 4)
LAYERS = np.arange(30.0).reshape(3, 2, 5)


def save(path, variable, fields, version):
    if version == "7":
        savemat(path, {variable: fields})
    else:
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, array in fields.items():
                file[f"{variable}/{name}"] = array.T
    return path


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_windowing_package_layout(tmp_path, version):
    speed = save(
        tmp_path / "p.mat", "protSamples", {"avgNormal": VELOCITY, "stdNormal": -VELOCITY}, version
    )
    light = save(tmp_path / "c.mat", "samples", {"avg": LAYERS, "std": -LAYERS}, version)
    table = read_windows({"velocity": speed, "actin": light, "sd": f"{light}:samples.std"}, layer=2)
    wide = table.pivot(index="window", columns="frame")
    np.testing.assert_array_equal(wide.velocity, np.c_[np.full(3, np.nan), VELOCITY])
    np.testing.assert_array_equal(wide.actin, LAYERS[:, 1])
    np.testing.assert_array_equal(wide.sd, -LAYERS[:, 1])


def test_cells_of_unequal_size(tmp_path):
    np.save(tmp_path / "second.npy", LAYERS[:2, 0])
    table = read_windows({"velocity": [np.ma.masked_equal(VELOCITY, 5), tmp_path / "second.npy"]})
    assert table.groupby("cell").velocity.count().to_dict() == {1: 11, 2: 10}


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        ({"a": VELOCITY, "b": VELOCITY.T}, "same windows.*one looks transposed"),
        ({"a": LAYERS[:, 0].T, "b": VELOCITY.T}, "transpose=True"),
        ({"a": [VELOCITY] * 2, "b": VELOCITY}, "each cell"),
        ({"a": np.arange(3)}, "window × frame"),
        ({"a": [[1, 2], [3]]}, "rectangular"),
        ({"a": "absent.mat"}, "cannot read"),
        ({"a": "two.mat"}, "holds p, q"),
        ({"a": "text.mat"}, "not a MATLAB"),
        ({"frame": VELOCITY}, "other than"),
    ],
)
def test_refusals(tmp_path, monkeypatch, signals, cause):
    monkeypatch.chdir(tmp_path)
    savemat("two.mat", {"p": VELOCITY, "q": VELOCITY})
    (tmp_path / "text.mat").write_text("1,2,3\n" * 50)
    with pytest.raises(jm.InputError, match=cause):
        read_windows(signals)


def test_a_matlab_string_beside_the_array_is_passed_over(tmp_path):
    def element(kind, body):
        return struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8)

    def matrix(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    shape, reference = element(5, struct.pack("<ii", 1, 1)), element(6, bytes(4))
    names = (element(1, name) for name in (b"title", b"MCOS", b"string"))
    string = matrix(17, *names, matrix(13, shape, element(1, b""), reference))
    path = tmp_path / "v.mat"
    savemat(path, {"v": VELOCITY})
    path.write_bytes(path.read_bytes() + string)
    assert read_windows({"velocity": path}).velocity.tolist() == VELOCITY.ravel().tolist()


def images_and_moves(seed=0):
    """Each move is the image at its start, plus noise."""
    rng = np.random.default_rng(seed)
    images = rng.normal(size=(20, 61))
    return images, images[:, :-1] + 0.3 * rng.normal(size=(20, 60))


@pytest.mark.parametrize("layout", ["short", "empty last frame", "declared"])
def test_a_forecast_sees_the_image_at_the_start_of_a_move_and_none_after(layout):
    images, moves = images_and_moves()

    def r2(signal):
        maps = {"velocity": moves, "actin": signal}
        if layout == "empty last frame":
            maps["velocity"] = np.c_[moves, np.full(20, np.nan)]
        if layout == "declared":
            maps["actin"] = signal[:, :-1]
        table = read_windows(maps, forward="velocity" if layout == "declared" else None)
        model = jm.FuzzyARX("velocity", ["actin"], max_rules=1).fit(table)
        return jm.fuzzy.error_indices(table.velocity, model.predict(table))["J5"]

    assert r2(images) == pytest.approx(1 / 1.09, abs=0.02)
    assert r2(np.roll(images, 1, axis=1)) < 0.02  # now the image at the end gives the move away


def test_a_version_1_model_reads_maps_as_it_did_then(tmp_path):
    images, moves = images_and_moves()
    stored = jm.load(Path(__file__).parents[1] / "stored/fuzzy_arx-1.json")
    stored.save(tmp_path / "again.json")
    x = np.stack([moves[:, :-1], images[:, :-2]], axis=-1)  # what forecast moves[:, 1:] then
    for model in (stored, jm.load(tmp_path / "again.json")):
        table = read_windows({"velocity": moves, "actin": images}).query("window > 3")
        forecasts = model.predict(table).to_numpy().reshape(17, 61)
        np.testing.assert_allclose(forecasts[:, 2:], model.rules_.predict(x[3:]), atol=1e-5)


MAP = np.random.default_rng(0).normal(size=(7, 9)).round(4)
MAP[[0, 3]], MAP[:, 5] = np.nan, np.nan  # two lost windows and a lost frame
NAMED = pd.DataFrame(MAP).rename(index="w{}".format, columns="frame {}".format)
WRITERS = {
    "plain.csv": lambda path: np.savetxt(path, MAP, delimiter=","),
    "tabs.tsv": lambda path: np.savetxt(path, MAP, delimiter="\t"),
    "spaces.txt": lambda path: np.savetxt(path, MAP, header="edge velocity"),
    "numbered.csv": pd.DataFrame(MAP).to_csv,
    "seconds.csv": lambda path: pd.DataFrame(MAP, columns=np.arange(9) * 2.5).to_csv(
        path, index=False
    ),
    "named.csv": lambda path: NAMED.to_csv(path, sep=";", decimal=",", encoding="utf-16"),
    "sheet.csv": lambda path: path.write_text(
        "Cell 3\n\n" + NAMED.to_csv().replace("\n", ",\n") + "Mean" + ",1.5" * 9 + ",\n"
    ),
    "image.TIF": lambda path: tifffile.imwrite(path, MAP),
}


@pytest.mark.parametrize("name", WRITERS)
def test_maps_in_text_and_image_files(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_array_equal(read_windows({"v": tmp_path / name}).v, MAP.ravel())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,x,6\n7,8,9\n", "line 2: 'x' is not a number"),
        ("1,2,3\n4,5,6\n7,8\n", "line 3: 2 cells"),
        ("a,b\nc,d\n", "no map"),
        ("window,frame,velocity\n1,1,0.5\n1,2,0.3\n2,1,0.1\n2,2,0.9\n", "long table"),
    ],
)
def test_bad_text_maps(tmp_path, text, cause):
    (tmp_path / "v.csv").write_text(text)
    with pytest.raises(jm.InputError, match=cause):
        read_windows({"v": tmp_path / "v.csv"})


def test_a_colour_picture_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "v.tif", np.zeros((20, 30, 3), np.uint8))
    with pytest.raises(jm.InputError, match="colour"):
        read_windows({"v": tmp_path / "v.tif"})


def warned(array, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        read_windows({"velocity": array}, **options)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("seed", range(5))
def test_smoothed_and_transposed_maps_are_pointed_out(seed):
    rng = np.random.default_rng(seed)
    noise, lasting = rng.normal(size=(30, 100)), field(rng, (30, 100), 0.95, reach=0)
    assert warned(noise) == warned(lasting) == warned(lasting.cumsum(axis=1)) == ""
    assert "smoothed" in warned(uniform_filter1d(noise, 3))
    assert "smoothed" in warned(gaussian_filter1d(lasting, 1))
    assert "transposed" in warned(lasting.T)
    assert warned(lasting.T, transpose=True) == ""
    outline = field(rng, (150, 100), 0.7, reach=5)
    assert warned(outline) == ""
    assert "transposed" in warned(outline.T)
