"""The files in `stored` were written by a release. Every later one must open them as they are."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm

STORED = Path(__file__).parent / "stored"
EDGE = pd.DataFrame({"window": 1, "frame": [0, 1], "velocity": [0.5, 0], "actin": 1.0})
ROW = pd.DataFrame({"actin": [1.0], "mdia1": [0.5]})
# What each file's result computes, and what that was when it was written.
USES = {
    "fit-1.json": (lambda fit: [fit.score().sum(), *fit.model.mu_r], [-352.4449, 0.959967, 5.2474]),
    "histogram_fit-1.json": (lambda fit: [fit.sse], [0.00546947]),
    "fuzzy_arx-1.json": (
        lambda model: model.predict_interval(EDGE).iloc[1, -3:].tolist(),
        [0.513358, 0.083686, 0.943031],
    ),
    "fuzzy_arx-2.json": (
        lambda model: model.predict_interval(EDGE, "free").iloc[1, -3:].tolist(),
        [0.584559, 0.319818, 0.849300],
    ),
    "takagi_sugeno-1.json": (lambda model: model.predict(ROW), [-0.833861]),
    "takagi_sugeno-2.json": (lambda model: model.predict(ROW), [-0.439658]),
    "posterior-1.nc": (lambda draws: [float(draws.posterior["speed"].mean())], [0.309324]),
}
ROUNDS = 150
JUNK = [None, True, -1, 0, 1e308, 10**30, 2.5, "", "text", [], [[]], [None], {}, [1, 2, 3]]


@pytest.mark.parametrize("name", USES)
def test_version_1_opens_whole(name):
    use, expected = USES[name]
    np.testing.assert_allclose(use(jm.load(STORED / name)), expected, rtol=1e-5)


def test_a_version_1_fit_keeps_its_labels_and_units():
    tracks = jm.load(STORED / "fit-1.json").tracks
    assert (tracks.ids[0], tracks.length_unit, tracks.frame_interval) == ("cell µ1", "µm", 10)
    assert set(tracks.per_track("condition")) == {"control"}


def test_a_version_2_fit_keeps_its_cell_speeds_options_and_columns():
    fit = jm.load(STORED / "fit-2.json")
    found = [fit.score().sum(), fit.cell_sd, *fit.summary()["speed"]]
    np.testing.assert_allclose(found, [-353.29145, 0.19225, 1.09983, 4.03684], rtol=1e-4)
    assert (fit.options.law, fit.options.pooling, fit.options.mislinks) == ("gamma", True, True)
    assert fit.tracks.to_frame().eval("area == frame / 4 and day == track % 3").all()


def test_a_version_1_sweep_is_read_and_not_computed_again(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "sweep-1", tmp_path / "sweep")
    monkeypatch.setattr("jaxmig.sweep.surface.run_batch", None)
    tracks, walk = jm.load(STORED / "fit-1.json").tracks, jm.Walk(**VALIDATION, transition=STICKY)
    found = jm.sweep_likelihood(tracks, walk, {"mu_r_2": [4, 5, 6]}, out=folder)
    np.testing.assert_allclose(found, [-423.049323, -358.745356, -381.066928])


def mutated(content, rng):
    parent = content
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (parent[key] and isinstance(parent[key], dict | list)) or rng.random() < 0.2:
            break
        parent = parent[key]
    if rng.random() < 0.15:
        del parent[key]
    else:
        parent[key] = rng.choice(JUNK)
    return content


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in USES if name.endswith(".json")])
def test_a_mutated_file_gives_finite_results_or_an_input_error(name, tmp_path):
    rng, text, refused = random.Random(0), (STORED / name).read_text("utf-8"), 0
    for _ in range(ROUNDS):
        (tmp_path / name).write_text(json.dumps(mutated(json.loads(text), rng)))
        try:
            result = jm.load(tmp_path / name)
            assert repr(result)
            assert not np.isnan(USES[name][0](result)).any()
        except jm.InputError:
            refused += 1
    assert refused > ROUNDS / 3


@pytest.mark.parametrize("name", USES)
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    data = (STORED / name).read_bytes()
    for size in np.linspace(0, len(data) - 1, 12).astype(int):
        (tmp_path / name).write_bytes(data[:size])
        with pytest.raises(jm.InputError, match=name):
            jm.load(tmp_path / name)


@pytest.mark.filterwarnings("ignore")
def test_a_posterior_with_a_flipped_bit_opens_or_is_refused(tmp_path):
    rng, data, refused = random.Random(0), (STORED / "posterior-1.nc").read_bytes(), 0
    heap = data.index(b"GCOL")
    hangs_hdf5 = 2888, 6
    in_heap = [(heap + rng.randrange(1000), rng.randrange(8)) for _ in range(12)]
    anywhere = [(rng.randrange(len(data)), rng.randrange(8)) for _ in range(12)]
    for i, (at, bit) in enumerate([hangs_hdf5, *in_heap, *anywhere]):
        path = tmp_path / f"{i}.nc"
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :])
        try:
            assert jm.load(path).posterior.sizes["draw"] > 0
        except jm.InputError:
            refused += 1
    assert refused > 3
