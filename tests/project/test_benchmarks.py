"""The benchmarks take too long to run here, but what they import from symgrad must exist."""

import ast
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parents[2] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_imports_resolve(script):
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom) and (line := ast.unparse(node)).split()[1].startswith(
            "symgrad"
        ):
            exec(line, {})
