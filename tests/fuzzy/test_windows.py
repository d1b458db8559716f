import struct

import h5py
import numpy as np
import pytest
from scipy.io import savemat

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
    np.testing.assert_array_equal(wide.velocity, np.c_[VELOCITY, np.full(3, np.nan)])
    np.testing.assert_array_equal(wide.actin, LAYERS[:, 1])
    np.testing.assert_array_equal(wide.sd, -LAYERS[:, 1])


def test_cells_of_unequal_size(tmp_path):
    np.save(tmp_path / "second.npy", LAYERS[:2, 0])
    table = read_windows({"velocity": [np.ma.masked_equal(VELOCITY, 5), tmp_path / "second.npy"]})
    assert table.groupby("cell").velocity.count().to_dict() == {1: 11, 2: 10}


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        ({"a": VELOCITY, "b": VELOCITY.T}, "same windows"),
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
