"""Every example in the README and the docs runs. A page's blocks share one folder and one namespace."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from symgrad.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
QUICK = {"README.md", "networks.md", "derivations.md", "exercise.md"}


def run_command(line, shown, capsys):
    """A command may end with `# exit 1`. Each line that the page shows after it must be printed."""
    stated = re.search(r"# exit (\d)", line)
    capsys.readouterr()
    with pytest.raises(SystemExit) as ending:
        main(shlex.split(line, comments=True))
    assert (ending.value.code or 0) == (int(stated[1]) if stated else 0), line
    printed = capsys.readouterr().out.splitlines()
    assert [each for each in shown.splitlines() if each not in (*printed, "...")] == [], printed


def named(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=named(page), marks=[] if page.name in QUICK else pytest.mark.slow) for page in PAGES]
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    for table in [ROOT / "symgrad/data/penguins.csv", *(ROOT / "tests/data").glob("*.csv")]:
        shutil.copy(table, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__docs__"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "toml" and (name := re.match(r"# (\S+\.toml)\n", block)):
            Path(name[1]).write_text(block, encoding="utf-8")
        elif language == "console":
            for line, shown in re.findall(r"^\$ symgrad (.*)\n((?:[^$].*\n)*)", block, re.M):
                run_command(line, shown, capsys)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def links(page):
    """Each link's file, and the heading that it names."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", re.sub(r"`[^`]*`", "", prose(page)))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=named)
def test_links_lead_somewhere(page):
    assert [(to, at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {to for to, _ in links(PAGES[0])}
