"""What the benchmarks share: a timer, the data folder and one way to print a comparison."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

PAPER = {"law": "gaussian", "pooling": False}
"""The options of the paper's model, which is what most baselines implement."""


def data_folder() -> Path:
    if "JAXMIG_DATA" not in os.environ:
        sys.exit("Set JAXMIG_DATA to the folder of public data sets (see docs/benchmarks.md).")
    return Path(os.environ["JAXMIG_DATA"])


def seconds(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """The best wall time of `repeats` calls. `work` must wait for its own JAX results."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process_seconds(*arguments: object, **environment: str) -> float:
    """The wall time of one fresh Python process."""
    command = [sys.executable, *map(str, arguments)]
    env = os.environ | environment
    return seconds(
        lambda: subprocess.run(command, env=env, check=True, capture_output=True), 1, False
    )


def report(work: str, ours: float, baseline: str, theirs: float, target: float) -> None:
    """Print a row of a Markdown table: work, our time, baseline, its time, speed-up, target."""
    gain = f"{float(f'{theirs / ours:.2g}'):g}×"
    gain = gain if theirs / ours >= target else f"**{gain}**"
    cells = [work, f"{ours:.3g} s", baseline, f"{theirs:.3g} s", gain]
    print("|", " | ".join(cells), f"| {target:g}× |", flush=True)


def run_parts(*parts: Callable[[], object]) -> None:
    """Run the parts of a benchmark that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def peak_megabytes() -> float:
    """This process's peak resident memory, on Linux. `ru_maxrss` would start from its parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
