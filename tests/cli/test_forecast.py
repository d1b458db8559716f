import numpy as np
import pandas as pd
import pytest

import jaxmig as jm
from jaxmig.cli import forecast, main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(forecast, "enable_compilation_cache", lambda: None)
    table = jm.fuzzy.simulate_protrusion(50, 200)
    table.rename(columns=str.title).to_csv("edge.csv", sep=";", decimal=",", index=False)
    return table


def run(line):
    return main(["forecast", *line.split()])


def test_fit_evaluate_predict(table, capsys):
    assert run("fit edge.csv --inputs mdia1 actin --out fit") == 0
    assert "mdia1 high and actin low" in capsys.readouterr().out
    train, test = jm.fuzzy.hold_out(table)
    model = jm.FuzzyARX("velocity", ["mdia1", "actin"]).fit(train)
    np.testing.assert_allclose(pd.read_csv("fit/evaluation.csv").J4, model.evaluate(test).J4)

    assert run("evaluate fit/model.json edge.csv --steps 1 free --out scores") == 0
    expected = model.evaluate(table, [1, "free"])
    np.testing.assert_allclose(pd.read_csv("scores/evaluation.csv").J4, expected.J4)

    for name in ("velocity", "mdia1", "actin"):
        np.save(name, table[name].to_numpy().reshape(50, 200))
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


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit edge.csv --inputs myosin", "no column 'myosin'"),
        ("fit edge.csv --hold-out 2", "between 0 and 1"),
        ("fit speed.mat", "velocity=speed.mat"),
        ("fit edge.csv edge.csv", "one table"),
        ("predict edge.csv edge.csv", "not a saved"),
    ],
)
def test_errors_take_one_line(table, capsys, line, cause):
    assert run(line) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
