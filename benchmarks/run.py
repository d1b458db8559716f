"""Run the speed benchmarks, and write their tables into docs/benchmarks.md.

python benchmarks/run.py [PART ...]

Each part's output is kept in build/benchmarks. Naming parts runs only those again, and a table is
written once each of its parts has an output.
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
STATES = {
    "likelihood": "engine.py likelihood",
    "fit": "engine.py fit",
    "choice": "model_choice.py selection defaults first_call",
    "uncertainty": "uncertainty.py",
    "posterior": "posterior.py speed",
    "surface": "sweeps.py likelihood",
    "groups": "sweeps.py groups recovery",
}
OTHERS = {
    "refiner": "engine.py refiner",
    "cli": "engine.py cli",
    "gamma": "model_choice.py gamma",
    "densities": "densities.py",
    "draws": "posterior.py memory",
    "chunks": "sweeps.py memory cluster",
    "reading": "reading.py",
    "fuzzy": "fuzzy.py",
    "foci": "foci.py",
    "association": "association.py",
}
SURVEYS = {name: f"survey.py {name}" for name in ("functions", "commands", "shapes", "published")}
PARTS = STATES | OTHERS | SURVEYS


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
    versions = ", ".join(f"{name} {version(name)}" for name in ("jaxmig", "jax", "numpy", "pandas"))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else 'a CPU'}; "
        f"JAX on {jax.devices()[0].device_kind}; Python {platform.python_version()}, {versions}; "
        f"{with_numba.versions()}."
    )


def write_page():
    sizes = ["small", "usual", "10×", "programs"]
    beside = ["work", "jaxmig", "baseline", "its time", "speed-up", "target"]
    blocks = {
        "states": (beside, STATES),
        "others": (beside, OTHERS),
        "functions": (["call", *sizes, "added MB"], ["functions"]),
        "commands": (["command", *sizes, "peak MB"], ["commands"]),
        "shapes": (["input", "seconds", "programs", "peak MB"], ["shapes"]),
        "published": (["stage", "time"], ["published"]),
    }

    def filled(found):
        head, parts = blocks[found[1]]
        if not all((KEPT / f"{part}.txt").exists() for part in parts):
            return found[0]
        lines = lines_of(*parts)
        rows, notes = ([x for x in lines if (x[0] == "|") == is_row] for is_row in (True, False))
        notes = [f"- {line}." for line in notes]
        body = [machine(), "", *table(head, rows), *([""] if notes else []), *notes]
        return "\n".join([f"<!-- {found[1]} -->", *body, "<!-- end -->"])

    text = re.sub(r"<!-- (\w+) -->.*?<!-- end -->", filled, PAGE.read_text("utf-8"), flags=re.S)
    PAGE.write_text(text, "utf-8")


if __name__ == "__main__":
    KEPT.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[1:] or PARTS:
        run(part)
    write_page()
