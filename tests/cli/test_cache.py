import os
import subprocess
import sys

import pytest

SCRIPT = """
import jax
from jaxmig.cli.cache import enable_compilation_cache
enable_compilation_cache()
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
total = sum(int(jax.jit(lambda x: x + 1)(x)) for x in (1, 2.0, True))
print(total, events.count("/jax/compilation_cache/cache_hits"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder the Linux way")
@pytest.mark.parametrize("mode", [None, 0o777])
def test_the_cache_is_used_only_when_private(tmp_path, mode):
    folder = tmp_path / "jaxmig" / "compiled"
    if mode:
        folder.mkdir(parents=True)
        folder.chmod(mode)
    env = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    subprocess.run(
        [sys.executable, "-c", SCRIPT], env=env | {"XDG_CACHE_HOME": str(tmp_path)}, check=True
    )
    assert folder.stat().st_mode & 0o777 == (mode or 0o700)
    assert any(folder.iterdir()) == (mode is None)


def test_damaged_entries_are_replaced_without_a_word(tmp_path):
    def run():
        env = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True)
        assert done.stderr == b""
        return done.stdout.split()

    assert run() == [b"7", b"0"]
    cut, emptied, changed = sorted(tmp_path.glob("*-cache"))
    assert changed.read_bytes()[4] & 4  # the flag of a zstd frame that has a checksum
    cut.write_bytes(cut.read_bytes()[:100])
    emptied.write_bytes(b"")
    changed.write_bytes(changed.read_bytes()[:-1] + bytes([changed.read_bytes()[-1] ^ 1]))
    assert run() == [b"7", b"0"]
    assert run() == [b"7", b"3"]
