"""The modules in generated/ are what symgrad writes today. Run this file as a script to write them afresh."""

import ast
import collections
import subprocess
import sys
from pathlib import Path

import pytest

import symgrad as sg
from symgrad.cache import source
from symgrad.files import write_text
from symgrad.language.sources import resolve

FOLDER = Path(__file__).parents[2] / "generated"
MODELS = {
    "islr": lambda: resolve("islr", activation="tanh"),
    "fashion": lambda: sg.Network(
        784,
        [sg.Dense(256, "relu", dropout=0.4), sg.Dense(128, "relu", dropout=0.3), sg.Dense(10, "softmax")],
        "cross_entropy",
    ),
    "least_squares": lambda: sg.Graph(
        "R = Y - W @ X; c = sum(R**2) / 2", shapes={"W": "K,D", "X": "D,N", "Y": "K,N"}, wrt=["W"]
    ),
}


def files(name):
    model = MODELS[name]()
    return {FOLDER / f"{name}.py": source(model), FOLDER / f"{name}.md": sg.derive(model).markdown()}


@pytest.mark.parametrize("name", MODELS)
def test_files_are_current(name):
    for path, text in files(name).items():
        assert path.read_text(encoding="utf-8") == text, f"run: python tests/generation/{Path(__file__).name}"


@pytest.mark.parametrize("name", MODELS)
def test_no_name_is_defined_twice(name):
    """The runtime's files share one namespace once they are joined."""
    names, imported = [], set()
    for node in ast.parse(source(MODELS[name]())).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            imported |= {(getattr(node, "module", None), alias.asname or alias.name) for alias in node.names}
        elif isinstance(node, ast.Assign):
            names += [part.id for target in node.targets for part in ast.walk(target) if isinstance(part, ast.Name)]
    names += [name for _, name in imported]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []


def test_module_trains_with_numpy_and_numba_alone(tmp_path):
    (tmp_path / "net.py").write_text(source(MODELS["islr"]()), encoding="utf-8")
    script = """
import sys
sys.modules.update(dict.fromkeys(["symgrad", "sympy", "jinja2", "scipy", "rich"]))
import numpy as np, net
X = np.random.default_rng(0).normal(size=(200, 2))
y = np.sin(X[:, 0]) + X[:, 1]
bound = net.bind(p=2, K=8)
fit = bound.fit(X, y, seed=0, learning_rate=0.01, progress=True)
print(np.mean((bound.forward(fit.theta, X)[:, 0] - y) ** 2))
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) < 0.01


if __name__ == "__main__":
    for name in MODELS:
        for path, text in files(name).items():
            write_text(path, text)
