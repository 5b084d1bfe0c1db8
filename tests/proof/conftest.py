from dataclasses import replace

import pytest

from symgrad.calculus.grad import grad
from symgrad.ir.equations import Equation


@pytest.fixture
def corrupt(monkeypatch):
    """Makes verification see a derivation in which one bar's terms are changed."""

    def install(name, change):
        def corrupted(program, **options):
            derived = grad(program, **options)
            steps = (s.mapped(change) if s.name == name and isinstance(s, Equation) else s for s in derived.backward)
            return replace(derived, backward=tuple(steps))

        monkeypatch.setattr("symgrad.proof.verify.grad", corrupted)
        monkeypatch.setattr("symgrad.proof.lectures.grad", corrupted)
        monkeypatch.setattr("symgrad.show.passes.grad", corrupted)

    return install
