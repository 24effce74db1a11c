"""The manual is current, and leads nowhere that does not exist."""

import ast
import inspect
import json
import re

import pytest

from tests import reference
from tests.helpers import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "WORKSPACE.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.text(), "run: make reference"


def test_every_public_name_has_a_docstring_in_the_reference():
    page = reference.PAGE.read_text("utf-8")
    for module, names in reference.MODULES.items():
        for name in names:
            assert re.search(rf"### {module}\.{name}\n\n(`.*`\n\n)?[A-Z]", page), name
    assert not re.findall(r"^\*\*.*\*\* $", page, re.M)


def test_the_reference_shows_no_docstring_that_another_library_wrote():
    classes = [thing for thing in reference.PUBLIC if isinstance(thing, type)]
    for kind in classes:
        ours = [base for base in kind.__mro__ if base.__module__.startswith(reference.OURS)]
        for name in reference.members(kind):
            if inspect.isfunction(getattr(kind, name, None)):
                assert any(vars(base)[name].__doc__ for base in ours if name in vars(base)), name


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_figure_is_shown():
    targets = set()
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            targets.add(target := (page.parent / file).resolve() if file else page)
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                file,
                anchor,
            )
    assert {*ROOT.glob("docs/figures/*"), *PAGES[1:]} <= targets


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


def test_every_block_of_python_is_valid():
    blocks = [(page, block) for page in PAGES for block in python_blocks(page)]
    assert len(blocks) > 10
    for page, block in blocks:
        assert ast.parse(block, page.name).body


@pytest.mark.slow
def test_the_readmes_code_plays_games_and_differentiates_a_loss_on_nis_search():
    names = {}
    exec("\n".join(python_blocks(ROOT / "README.md")), names)
    assert names["states"].game.round.max() > 0 and not names["states"].illegal.any()
    assert 0 < abs(names["gradient"].weights["mix"]).max() < float("inf")


@pytest.mark.slow
def test_the_notebook_runs_and_shows_its_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    cells = json.loads((ROOT / "examples" / "tour.ipynb").read_text("utf-8"))["cells"]
    names, shown = {}, []
    for cell in (one for one in cells if one["cell_type"] == "code"):
        *statements, last = ast.parse("".join(cell["source"])).body
        exec(ast.unparse(statements), names)
        shown.append(eval(ast.unparse(last), names))  # As a notebook does, to show it.
    pictures = [one._repr_svg_() for one in shown if hasattr(one, "_repr_svg_")]
    assert len(pictures) == 3 and all(picture.startswith("<svg") for picture in pictures)
    assert names["wins"].argmax() == 0 and names["strategy"].exploitability < 0.001
    assert names["exact"][names["player"].choose()] == 2
