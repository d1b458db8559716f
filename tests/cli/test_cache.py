import os
import subprocess
import sys

import pytest

SCRIPT = """
import jax
from jaxmig.cli.cache import enable_compilation_cache
enable_compilation_cache()
jax.jit(lambda x: x + 1)(1)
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
