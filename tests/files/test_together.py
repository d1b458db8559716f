import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from jaxmig.files.together import changing, write_together

OLD = {"a": "old", "sub/b": "old", "stale": "old", "derived": "old", "mine": "mine"}
NEW = {"a": "new", "sub/b": "new", "c": "new", "aside/derived": "old", "mine": "mine"}


def held(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def renew(folder):
    with changing(folder) as change:
        for name in ("a", "sub/b", "c"):
            change.write(name, "new")
        change.remove("stale")
        change.move("derived", "aside/derived")


@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
def test_a_failure_at_any_rename_leaves_the_old_files(tmp_path, monkeypatch, error):
    write_together(tmp_path, OLD)
    rename = Path.replace

    def failing(source, target):
        if next(countdown) == 0:
            raise error
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    for bad in count():
        countdown = count(bad, -1)
        try:
            renew(tmp_path)
        except error:
            assert held(tmp_path) == OLD
        else:
            break
    assert bad >= 7
    assert held(tmp_path) == NEW


KILLED = """
import os, sys
from pathlib import Path
from jaxmig.files.together import write_together
rename = Path.replace
def dying(source, target):
    rename(source, target)
    if target.parent == Path(sys.argv[1]):
        os._exit(9)
Path.replace = dying
write_together(sys.argv[1], {"a": "new", "b": "new"})
"""


def test_a_killed_process_leaves_no_mix_and_the_next_finishes_its_work(tmp_path):
    write_together(tmp_path, {"a": "old", "b": "old"})
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == 9
    assert [text for name, text in held(tmp_path).items() if name[0] != "."] == ["new"]
    write_together(tmp_path, {"c": "later"})
    assert held(tmp_path) == {"a": "new", "b": "new", "c": "later"}


def test_writers_take_turns(tmp_path):
    def write(number):
        def slowly(path):
            time.sleep(0.01)
            path.write_text(str(number))

        write_together(tmp_path, dict.fromkeys("abc", slowly))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert sorted(held(tmp_path)) == ["a", "b", "c"]
    assert len(set(held(tmp_path).values())) == 1
