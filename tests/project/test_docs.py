"""Every Python snippet in the documentation runs, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda p: p.name)
def test_a_pages_snippets_run_in_order(page, tmp_path, request):
    program = "\n\n".join(snippets(page))
    if re.search(r"^import tvm|_tvm\(|irloom\.script\.tvm", program, re.M):
        request.getfixturevalue("tvm")
    (tmp_path / "page.py").write_text(program, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_links_between_files_are_not_broken():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(
            r"\]\((?!https?:)([\w./-]*\w)[)#]", page.read_text(encoding="utf-8")
        )
    ]
    assert links
    assert [(p.name, target) for p, target in links if not (p.parent / target).exists()] == []


def test_the_table_of_names_is_up_to_date():
    page = runpy.run_path(str(ROOT / "docs" / "support.py"))["page"]()
    assert page == (ROOT / "docs" / "support.md").read_text(encoding="utf-8")


def test_the_page_of_errors_has_exactly_the_codes_that_the_source_has():
    folders = ("ir", "parser", "runtime", "exchange", "capture", "script", "tools")
    source = "".join(
        p.read_text(encoding="utf-8") for f in folders for p in (ROOT / f).rglob("*.py")
    )
    raised = set(re.findall(r'\b(?:error|warning|MissingName|Diagnostic)\(\s*"([a-z-]+)"', source))
    tables = (ROOT / "docs" / "errors.md").read_text(encoding="utf-8").partition("\n## ")[2]
    first_cells = " ".join(re.findall(r"^\| (`.*?`) \|", tables, re.M))
    assert set(re.findall(r"`([a-z-]+)`", first_cells)) == raised


def test_the_page_on_dialects_covers_every_public_name_of_the_kit():
    from irloom import parser
    from irloom.ir import printer

    classes = parser.Dialect, parser.Structured, parser.SSA, parser.Body, parser.Syntax
    classes += parser.Template, parser.ClassDefinition, parser.Member, printer.Printer
    names = {*parser.__all__, *printer.__all__, *(name for cls in classes for name in vars(cls))}
    page = (ROOT / "docs" / "dialects.md").read_text(encoding="utf-8")
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", page.replace("```", "`")))))
    assert {name for name in names if not name.startswith("_")} - shown - {"exposed"} == set()
