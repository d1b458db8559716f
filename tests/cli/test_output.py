import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm
from jaxmig.cli import describe, main


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with tracks.csv, and in out/ their fit and report."""
    folder = tmp_path_factory.mktemp("fitted")
    table = jm.simulate(jm.Walk(**VALIDATION, transition=STICKY)).to_frame()
    table.assign(well="A").to_csv(folder / "tracks.csv", index=False)
    assert main(["fit", str(folder / "tracks.csv"), "--out", str(folder / "out")]) == 0
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fitted, tmp_path / "copy"))


def run(line):
    return main(line.split())


def held(folder="out"):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def full_disk(largest_file):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("too_large", ["states.csv", "report.html"])
def test_a_full_disk_changes_nothing_and_the_result_is_still_printed(capsys, too_large):
    before = held()
    with full_disk(len(before[too_large]) * 3 // 4):
        status = run("fit tracks.csv --pixel-size 2 --out out --overwrite")
    printed = capsys.readouterr()
    assert (status, held()) == (2, before)
    assert "nothing was written to out: File too large" in printed.err
    assert "µm/frame" in printed.out


def test_a_failed_save_in_python_keeps_the_old_file():
    before, fit = held(), jm.load("out/fit.json")
    with full_disk(1000), pytest.raises(OSError, match="too large"):
        fit.save("out/fit.json")
    assert held() == before


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files the Unix way")
def test_a_full_disk_does_not_crash_hdf5():
    script = """
import resource, xarray
from jaxmig.files.saved import write_netcdf
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
try:
    write_netcdf(xarray.DataTree.from_dict({"a": xarray.Dataset({"x": range(9999)})}), "out/x.nc")
except OSError as error:
    print(error.strerror)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "File too large\n", "")


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("tracks.csv", "is a file"),
        ("tracks.csv/deeper/still", "tracks.csv, which is a file"),
        ("new/" + "x" * 300, "cannot write to"),
        ("taken", "states.csv is a folder"),
    ],
)
def test_an_unusable_folder_is_refused_before_any_reading(capsys, out, cause):
    Path("taken/states.csv").mkdir(parents=True)
    before = sorted(Path().rglob("*"))
    assert run(f"fit absent.csv --out {out} --overwrite") == 2
    assert cause in capsys.readouterr().err
    assert sorted(Path().rglob("*")) == before


def test_a_result_never_replaces_an_input(capsys):
    Path("tracks.csv").copy("out/states.csv")
    assert run("fit out/states.csv --out out --overwrite") == 2
    assert "would replace the input" in capsys.readouterr().err


def test_a_home_folder_is_checked_too(monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path.cwd()))
    assert run("fit tracks.csv --out=~/out") == 2


def test_files_of_an_earlier_run_go_and_namesakes_stay():
    assert run("fit tracks.csv --by well --out out --overwrite") == 0
    assert sorted(held()) == ["groups.csv", "parameters.csv"]
    assert run("fit tracks.csv --out out --overwrite --no-report") == 0
    assert sorted(held()) == ["fit.json", "parameters.csv", "states.csv"]

    theirs = {
        "groups.csv": b"well,drug\nA,none\n",
        "report.html": b"<title>Migration states by condition</title>",
    }
    for name, content in theirs.items():
        Path("out", name).write_bytes(content)
    assert run("fit tracks.csv --out out --overwrite --no-report") == 0
    assert theirs.items() <= held().items()


def test_what_was_derived_from_a_replaced_fit_is_set_aside(capsys):
    Path("out/fit.json").copy("out/posterior_fit.json")
    Path("out/posterior.nc").write_text("draws")
    assert run("associate out/states.csv --value p_1 --resamples 100 --out out") == 0
    before = held()
    assert run("fit tracks.csv --out out --overwrite --no-report") == 0
    assert not Path("out/outdated").exists()

    assert run("fit tracks.csv --pixel-size 2 --method window --out out --overwrite") == 0
    assert "Moved the earlier model's posterior_fit.json" in capsys.readouterr().out
    own = {"fit.json", "parameters.csv", "states.csv", "report.html"}
    assert held("out/outdated") == {name: before[name] for name in before.keys() - own}
    assert {path.name for path in Path("out").iterdir()} == own | {"outdated"}


def test_a_run_that_was_overtaken_keeps_both_results(monkeypatch, capsys):
    def overtaken(args):
        monkeypatch.setattr(describe, "read_files", read)
        assert run("describe tracks.csv --pixel-size 2 --out both") == 0
        return read(args)

    read = describe.read_files
    monkeypatch.setattr(describe, "read_files", overtaken)
    assert run("describe tracks.csv --out both") == 2
    assert "other-run" in capsys.readouterr().err
    units = sorted(("/" in name, b",px," in text) for name, text in held("both").items())
    assert units == [(False, False)] * 4 + [(True, True)] * 4
