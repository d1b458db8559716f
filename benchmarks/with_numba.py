"""Call `numba_peer.py`, whose environment uv makes on first use."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from uv import find_uv_bin


def _run(*arguments):
    script = Path(__file__).with_name("numba_peer.py")
    command = [find_uv_bin(), "run", "--quiet", "--python", sys.executable, script, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def timed(kernel, *arguments, repeats=3):
    """The kernel's result, and the best of its warm times in its own process."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(source, *arguments)
        _run(kernel, str(repeats), source, target)
        with np.load(target) as stored:
            result, taken = stored.values()
    return result, float(taken)


def versions():
    return _run().strip()
