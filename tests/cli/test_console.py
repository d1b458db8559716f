import io
import os
import subprocess
import sys

import pytest

from jaxmig.cli import main


@pytest.fixture
def describe(tmp_path):
    rows = [f"{n},{f},{3 * f},{f * f},ΔRhoG\n" for n in range(3) for f in range(6)]
    (tmp_path / "t.csv").write_text("track,frame,x,y,well\n" + "".join(rows), "utf-8")
    flags = ["--pixel-size", "1", "--by", "well", "--out", str(tmp_path / "out")]
    return ["describe", str(tmp_path / "t.csv"), *flags]


@pytest.mark.parametrize(
    ("encoding", "unit", "label"),
    [
        ("ascii", "um2/frame", "\\u0394RhoG"),
        ("gbk", "um2/frame", "ΔRhoG"),
        ("cp932", "um2/frame", "ΔRhoG"),
        ("cp1252", "µm²/frame", "\\u0394RhoG"),
        ("utf-8", "µm²/frame", "ΔRhoG"),
    ],
)
def test_any_console_gets_the_result(describe, tmp_path, monkeypatch, encoding, unit, label):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw := io.BytesIO(), encoding))
    assert main(describe) == 0
    assert unit in raw.getvalue().decode(encoding)
    assert label in raw.getvalue().decode(encoding)
    assert "ΔRhoG" in (tmp_path / "out/motility.csv").read_text("utf-8")
    with pytest.raises(SystemExit, match="0"):
        main(["describe", "--help"])


def test_the_files_are_there_before_anything_is_printed(describe, tmp_path, monkeypatch):
    class Watching(io.StringIO):
        def write(self, text):
            return super().write(f"{len(list(tmp_path.glob('out/*.csv')))}")

    monkeypatch.setattr(sys, "stdout", stream := Watching())
    assert main(describe) == 0
    assert set(stream.getvalue()) == {"4"}


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_has_left_is_no_error(describe, tmp_path, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "jaxmig", *describe],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert len(list((tmp_path / "out").iterdir())) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_text_lost_to_a_full_disk_is_an_error(describe, tmp_path, capsys, monkeypatch):
    with open("/dev/full", "w", encoding="utf-8") as full:
        monkeypatch.setattr(sys, "stdout", full)
        assert main(describe) == 2
    assert "cannot print the results: No space left" in capsys.readouterr().err
    assert (tmp_path / "out/motility.csv").exists()
