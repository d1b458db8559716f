"""Run the speed benchmarks, and write their tables into docs/benchmarks.md.

python benchmarks/run.py [PART ...]

Each part's output is kept in build/benchmarks. Naming parts runs only those again, and the page is
written once every part has an output.
"""

import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent
KEPT, PAGE = HERE.parent / "build" / "benchmarks", HERE.parent / "docs" / "benchmarks.md"
BESIDE_BASELINES = {
    "likelihood": "engine.py likelihood",
    "fit": "engine.py fit refiner",
    "cli": "engine.py cli",
    "densities": "densities.py",
    "uncertainty": "uncertainty.py",
    "posterior": "posterior.py",
    "choice": "model_choice.py",
    "surface": "sweeps.py likelihood memory cluster",
    "groups": "sweeps.py groups recovery",
    "reading": "reading.py",
    "fuzzy": "fuzzy.py",
    "foci": "foci.py",
    "association": "association.py",
}
SURVEYS = {name: f"survey.py {name}" for name in ("functions", "commands", "shapes", "published")}
PARTS = BESIDE_BASELINES | SURVEYS


def run(name):
    script, *arguments = PARTS[name].split()
    command = [sys.executable, HERE / script, *arguments]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    (KEPT / f"{name}.txt").write_text(output, "utf-8")
    print(output, end="", flush=True)


def lines_of(*names):
    texts = [(KEPT / f"{name}.txt").read_text("utf-8") for name in names]
    return [line for text in texts for line in text.splitlines() if line]


def table(head, rows):
    return [f"| {' | '.join(head)} |", "| --- " * len(head) + "|", *rows]


def machine():
    import jax
    import with_numba

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "numpy", "pandas"))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else 'a CPU'}; "
        f"JAX on {jax.devices()[0].device_kind}; Python {platform.python_version()}, {versions}; "
        f"{with_numba.versions()}."
    )


def write_page():
    lines, sizes = lines_of(*BESIDE_BASELINES), ["small", "usual", "10×", "programs"]
    head = ["work", "jaxmig", "baseline", "its time", "speed-up", "target"]
    blocks = {
        "machine": [machine()],
        "baselines": table(head, [line for line in lines if line[0] == "|"]),
        "others": [f"- {line}." for line in lines if line[0] != "|"],
        "functions": table(["call", *sizes, "added MB"], lines_of("functions")),
        "commands": table(["command", *sizes, "peak MB"], lines_of("commands")),
        "shapes": table(["input", "seconds", "programs", "peak MB"], lines_of("shapes")),
        "published": table(["stage", "time"], lines_of("published")),
    }

    def filled(found):
        return "\n".join([f"<!-- {found[1]} -->", *blocks[found[1]], "<!-- end -->"])

    text = re.sub(r"<!-- (\w+) -->.*?<!-- end -->", filled, PAGE.read_text("utf-8"), flags=re.S)
    PAGE.write_text(text, "utf-8")


if __name__ == "__main__":
    KEPT.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[1:] or PARTS:
        run(part)
    if all((KEPT / f"{part}.txt").exists() for part in PARTS):
        write_page()
