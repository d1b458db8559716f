import ast
import graphlib
import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import jaxmig

LAYERS = [
    "errors progress shown",
    "files",
    "tracks plan",
    "batch",
    "walk fuzzy signal",
    "fitting",
    "uncertainty track_data",
    "evidence posterior",
    "estimators",
    "selection comparison",
    "loading",
    "sweep",
    "plot",
    "report",
    "published",
    "cli",
    "__init__ __main__",
]
LAYER = {name: i for i, row in enumerate(LAYERS) for name in row.split()}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if parts[0] == "jaxmig" and len(parts) > 1:
                    yield parts[1]


def test_imports_run_one_way():
    root = Path(jaxmig.__file__).parent
    edges = {
        (path.relative_to(root).parts[0].removesuffix(".py"), other)
        for path in root.rglob("*.py")
        for other in imported_packages(path)
    }
    assert ("fitting", "walk") in edges
    assert {(a, b) for a, b in edges if a != b and LAYER[a] <= LAYER[b]} == set()
    assert not edges & {("fuzzy", "tracks"), ("tracks", "batch")}


def test_no_modules_import_each_other_even_inside_functions():
    root = Path(jaxmig.__file__).parent
    graph = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts): {
            name
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        }
        for path in root.rglob("*.py")
    }
    assert "jaxmig.fitting.search" in graph["jaxmig.fitting.maximum"]
    graphlib.TopologicalSorter(graph).prepare()


def test_every_signature_can_be_inspected():
    """Annotations are evaluated on demand, so a name that only type checkers see would fail."""
    seen = 0
    for found in pkgutil.walk_packages(jaxmig.__path__, "jaxmig."):
        if found.name.endswith("__main__"):
            continue
        members = list(vars(import_module(found.name)).values())
        members += [
            each for owner in members if inspect.isclass(owner) for each in vars(owner).values()
        ]
        for function in filter(inspect.isfunction, members):
            if (function.__module__ or "").startswith("jaxmig"):
                seen += bool(inspect.signature(function))
    assert seen > 500


def loaded_after(code):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_help_loads_nothing_heavy():
    code = "import jaxmig.cli\ntry: jaxmig.cli.main(['--help'])\nexcept SystemExit: pass"
    assert not loaded_after(code) & {"jax", "pandas"}


def test_reading_tracks_does_not_load_jax():
    assert "jax" not in loaded_after("import jaxmig as jm; jm.read_tracks, jm.msd")


def test_fitting_changes_no_jax_setting_and_loads_no_sampler_or_plotter():
    code = """
import jax
before = dict(jax.config.values)
import jaxmig as jm
jm.fit(jm.simulate(jm.Walk(mu_r=1, sigma_r=1, sigma_theta=1)), n_states=1)
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    assert not loaded_after(code) & {"numpyro", "arviz", "matplotlib"}
