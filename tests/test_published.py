import pandas as pd
import pytest

import jaxmig as jm
from jaxmig import published
from jaxmig.cli import main


def test_tracks_simulated_at_the_published_values_give_them_back(tmp_path, monkeypatch):
    known = published.DATA_SETS["HeLa_rac1_biosensor"]
    monkeypatch.setattr(published, "DATA_SETS", {"rac1": known._replace(max_step=6)})
    short = {"chains": 16, "iterations": 200, "points": 6, "resamples": 100}
    monkeypatch.setattr(published, "SETTINGS", short)
    (tmp_path / "data").mkdir()
    jm.simulate(known.walk(), 100, 200).to_frame().to_csv(tmp_path / "data/rac1.csv", index=False)
    assert main(["published", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    table = pd.read_csv(tmp_path / "out/comparison.csv").set_index(["parameter", "state"])
    slow = table.xs(1, level="state")
    assert slow["published"].tolist() == [0.807, 0.28, 0.59, 0.68]
    assert slow["estimate"].tolist() == pytest.approx(slow["published"].tolist(), rel=0.3)
    assert table.loc["SSE", "estimate"].item() <= table.loc["SSE", "published"].item()
    assert (tmp_path / "out/report.html").read_text("utf-8").count("<img") == 5
    assert len(pd.read_csv(tmp_path / "out/rac1/states.csv")) == 20_000


def test_a_folder_without_the_data_is_named(tmp_path):
    with pytest.raises(jm.InputError, match=r"has no mef_control\.mat"):
        jm.published_analysis(tmp_path)
