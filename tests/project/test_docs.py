"""Every example in the README and the docs runs. A page's blocks share one folder and one namespace."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from symgrad.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK = {"README.md", "networks.md", "derivations.md"}


def run_command(line):
    """A command may end with `# exit 1`. What it is piped or redirected to is left out."""
    words = shlex.split(line, comments=True)
    end = next((place for place, word in enumerate(words) if word in ("|", ">")), len(words))
    stated = re.search(r"# exit (\d)", line)
    with pytest.raises(SystemExit) as ending:
        main(words[1:end])
    assert (ending.value.code or 0) == (int(stated[1]) if stated else 0), line


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[] if page.name in QUICK else pytest.mark.slow) for page in PAGES]
)
def test_examples_run(page, tmp_path, monkeypatch):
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
            for line in re.findall(r"^\$ (symgrad .*)", block.replace("\\\n", " "), re.M):
                run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
