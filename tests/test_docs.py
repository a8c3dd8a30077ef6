"""The manual's examples run, its links lead somewhere, and its references match the code."""

import re
import shlex
from pathlib import Path

import pytest

from stormgrove.cli import main
from tools.write_references import references

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console|toml) ?(.*)\n((?s:.*?))^```", re.MULTILINE)


def blocks(page):
    """Code to run, and TOML to save under the name that follows its fence."""
    return [each for each in BLOCK.findall(page.read_text(encoding="utf-8")) if each[0] != "toml" or each[1]]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, pages):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, title, text in blocks(page):
        if language == "toml":
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        for line in re.findall(r"^\$ stormgrove (.*)", text.replace("\\\n", " "), re.MULTILINE):
            with pytest.raises(SystemExit) as exit:
                main(shlex.split(line, comments=True))
            assert exit.value.code == 0, line


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {
        page: {
            (page.parent / link).resolve()
            for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text("utf-8"))
        }
        for page in PAGES
    }
    assert [(page.name, link.name) for page in PAGES for link in links[page] if not link.exists()] == []
    assert set(PAGES[1:]) <= links[PAGES[0]]


def test_the_references_are_current():
    stale = [path.name for path, text in references().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run tools/write_references.py"
