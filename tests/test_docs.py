"""Run the manual's ```python blocks and the notebooks, top to bottom, in an empty folder."""

import json
import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import jaxmig as jm
from jaxmig.cli import COMMANDS

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(path):
    text = path.read_text("utf-8")
    if path.suffix == ".md":
        return BLOCK.findall(text)
    cells = json.loads(text)["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize(
    "page", [*filter(code_of, PAGES), *sorted(ROOT.glob("notebooks/*.ipynb"))], ids=lambda p: p.name
)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pyplot, "show", lambda: pyplot.close("all"))
    namespace = {"__name__": "manual"}
    for block in code_of(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:)([^)#\s]+)[^)]*\)", BLOCK.sub("", page.read_text("utf-8"))
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api.md", [*jm.__all__, *jm.fuzzy.__all__]),
        ("figures.md", jm.plot.__all__),
        ("cli.md", COMMANDS),
    ],
)
def test_the_reference_names_everything_public(page, names):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert [name for name in names if not re.search(rf"`[\w.]*\b{name}[`(]", text)] == []
