import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm
from jaxmig.cli import main

WALK = jm.Walk(**VALIDATION, transition=STICKY)
HOSTILE = "<script>document.title='run'</script>$_$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def check_page(path, pictures, *phrases):
    page = Page(path)
    assert "script" not in page.tags
    assert [source[:27] for source in page.sources] == ["data:image/png;base64,iVBOR"] * pictures
    assert [phrase for phrase in phrases if phrase not in page.text] == []
    return page


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private_name")
    table = jm.simulate(WALK).to_frame()
    table.assign(x=table["x"].mask(table.index == 5)).to_csv(folder / "tracks.csv", index=False)
    units = ["--pixel-size", "1", "--length-unit", HOSTILE, "--seed", "7"]
    assert main(["fit", str(folder / "tracks.csv"), *units, f"--out={folder}"]) == 0
    return folder


def test_a_fits_report_has_its_data_estimates_and_settings(folder):
    fit = jm.load(folder / "fit.json")
    speed = fit.intervals().query("parameter == 'speed' and state == 2").iloc[0]
    words = f"move at {speed['estimate']:.3g} {HOSTILE}/frame ({speed['lower']:.3g} to"
    note = next(iter(fit.tracks.notes))[1:]
    page = check_page(folder / "report.html", 8, words, note, "fit tracks.csv", "--seed 7")
    assert "private_name" not in page.text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_names_as_text(folder, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += ["--disable-quic", "--disable-component-update", "--disable-sync", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", (folder / "report.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>Migration states</title>" in shown
    assert "&lt;script&gt;" in shown


def test_a_failed_report_loses_no_result_and_leaves_no_stale_one(
    folder, tmp_path, monkeypatch, capsys
):
    (tmp_path / "report.html").write_text("earlier")
    command = ["fit", str(folder / "tracks.csv"), "--out", str(tmp_path)]
    assert (main(command), (tmp_path / "report.html").read_text()) == (2, "earlier")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: 1 / 0)
    assert main([*command, "--overwrite"]) == 2
    assert "the report failed" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {
        "fit.json",
        "parameters.csv",
        "states.csv",
    }


def test_a_comparisons_report_says_what_differs(tmp_path):
    conditions = {"control": jm.simulate(WALK), HOSTILE: jm.simulate(WALK.rescaled(1.5), seed=1)}
    jm.write_report(jm.compare(conditions, resamples=20), tmp_path / "r.html")
    check_page(tmp_path / "r.html", 3, "In state 2, speed is 7.", f"px/frame in {HOSTILE} and")


def test_a_forecasts_report_names_the_baselines(tmp_path):
    table = jm.fuzzy.simulate_protrusion(20, 150).rename(columns={"actin": HOSTILE})
    model = jm.FuzzyARX("velocity", ["mdia1", HOSTILE]).fit(table)
    with pytest.raises(jm.InputError, match="needs table="):
        jm.write_report(model, tmp_path / "r.html")
    jm.write_report(model, tmp_path / "r.html", table=table)
    check_page(
        tmp_path / "r.html", 10, "The rules beat linear ARX", "need more than one rule", HOSTILE
    )


def test_the_demo_takes_a_new_folder_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (main(["demo"]), main(["demo", "--no-report"])) == (0, 0)
    check_page(tmp_path / "jaxmig-demo/report.html", 8, "The data pass every check.")
    assert (tmp_path / "jaxmig-demo-2/fit.json").exists()
