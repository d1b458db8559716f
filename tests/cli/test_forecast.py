from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import uniform_filter1d

import jaxmig as jm
from jaxmig.cli import forecast, main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(forecast, "enable_compilation_cache", lambda: None)
    table = jm.fuzzy.simulate_protrusion(20, 150)
    table.rename(columns=str.title).to_csv("edge.csv", sep=";", decimal=",", index=False)
    return table


def run(line):
    return main(["forecast", *line.split()])


def test_fit_evaluate_predict(table, capsys):
    assert run("fit edge.csv --inputs mdia1 actin --out fit") == 0
    printed = capsys.readouterr().out
    assert "mdia1 high and actin low" in printed
    assert "The inputs help" in printed
    train, test = jm.fuzzy.hold_out(table)
    model = jm.FuzzyARX("velocity", ["mdia1", "actin"]).fit(train)
    np.testing.assert_allclose(pd.read_csv("fit/evaluation.csv").J4, model.evaluate(test).J4)

    assert run("evaluate fit/model.json edge.csv --steps 1 free --out scores") == 0
    expected = model.evaluate(table, [1, "free"])
    np.testing.assert_allclose(pd.read_csv("scores/evaluation.csv").J4, expected.J4)

    for name in ("velocity", "mdia1", "actin"):
        np.save(name, table[name].to_numpy().reshape(20, 150))
    arrays = "velocity=velocity.npy mdia1=mdia1.npy actin=actin.npy"
    assert run(f"predict fit/model.json {arrays} --out rows") == 0
    np.testing.assert_allclose(
        pd.read_csv("rows/forecasts.csv").prediction, model.predict(table), atol=1e-9
    )
    assert run("predict fit/model.json edge.csv --future --steps 3 --out next") == 0
    np.testing.assert_allclose(
        pd.read_csv("next/forecasts.csv").upper, model.forecast(table, 3).upper
    )

    assert run("fit edge.csv --out fit") == 2
    assert "--overwrite" in capsys.readouterr().err


def test_lead_lag_of_smoothed_maps_with_a_row_per_frame(table, capsys):
    noise = uniform_filter1d(np.random.default_rng(0).normal(size=(103, 30)), 3, axis=0)
    np.savetxt("v.csv", noise[3:], delimiter=",")
    np.savetxt("rac.tsv", noise[:-3], delimiter="\t")
    assert run("lead-lag velocity=v.csv Rac=rac.tsv --inputs Rac --transpose --out lags") == 0
    printed = capsys.readouterr().out
    assert printed.startswith("Warning: velocity and Rac look smoothed")
    assert "Rac follows velocity by 3 frames" in printed
    assert pd.read_csv("lags/lead_lag.csv").set_index("lag").correlation.idxmax() == -3
    assert Path("lags/lead_lag.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit edge.csv --inputs myosin", "no column 'myosin'"),
        ("fit edge.csv --hold-out 2", "between 0 and 1"),
        ("lead-lag edge.csv", "--inputs"),
        ("fit speed.mat", "velocity=speed.mat"),
        ("fit edge.csv edge.csv", "one table"),
        ("predict edge.csv edge.csv", "not a saved"),
    ],
)
def test_errors_take_one_line(table, capsys, line, cause):
    assert run(line) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
