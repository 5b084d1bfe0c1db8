"""A property test draws the same examples whichever tests ran before it."""

import importlib

from hypothesis import given
from hypothesis import strategies as st


def examples():
    drawn = []

    @given(st.lists(st.integers(10**6, 10**7), min_size=5))
    def draw(numbers):
        drawn.append(numbers)

    draw()
    return drawn


def test_examples_do_not_depend_on_the_modules_loaded(tmp_path, monkeypatch):
    before = examples()
    (tmp_path / "many_constants.py").write_text(f"NUMBERS = {[*range(10**6, 10**6 + 500)]}", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_constants")
    assert examples() == before
