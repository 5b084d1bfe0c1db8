"""Whatever a function is given, it agrees with NumPy or is refused."""

import re
import warnings
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from graphs.every_function import BARE, NAMES, NUMPY, ONLY_IN_CHECK, SHAPES, SWEPT, USUAL, VALUES, called, forward, run

import symgrad as sg
from symgrad.language.translate import program
from symgrad.proof.reading import Reading
from symgrad.proof.spelling.line import Line

# NumPy refuses these, and they can mean only one thing.
BEYOND_NUMPY = re.compile(r"(ones|zeros)\([\d, ]+\)|(reshape|view|transpose)\(\w, \d, |norm\(\w, axis=\(\)")


def declared(text):
    shapes = {name: SHAPES[name] for name in SHAPES if re.search(rf"\b{name}\b", text)}
    return forward(sg.Graph(f"c = s * ({text})", shapes))["c"] / VALUES["s"]


@cache
def _model():
    graph = sg.Graph("c = " + " + ".join(f"sum({name})" for name in SHAPES), SHAPES)
    return graph, program(graph)


def checked(text):
    graph, steps = _model()
    tree = Line(graph, steps, None, "s", text, "gradient").sides[-1].tree
    return run(Reading(steps, text, {}, (), ()).define("answer", tree).steps[len(steps.steps) :], VALUES)["answer"]


def numpys(text):
    text = text.replace("keepdim=", "keepdims=").replace("dim=", "axis=")
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(eval(text, {**BARE, **VALUES, "np": SimpleNamespace(**NUMPY)}), float)
    except (ValueError, TypeError, IndexError, AttributeError):
        return None


def differs(read, text, meaning=None):
    try:
        found = read(text)
    except ValueError as error:
        return len(str(error).splitlines()[0]) > 200 and "unknown function" not in str(error)
    wanted = numpys(meaning or text)
    if wanted is None:
        return not BEYOND_NUMPY.search(meaning or text)
    if "logsumexp(s" in (meaning or text):  # SciPy keeps an axis that a scalar never had
        wanted = wanted.squeeze()
    return found.shape != wanted.shape or not np.allclose(found, wanted, rtol=1e-9, equal_nan=True)


def test_every_function_has_its_cases():
    assert sorted(SWEPT) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_the_usual_call_is_numpys(name):
    text = called(name, USUAL[name])
    found = (checked if name in ONLY_IN_CHECK else declared)(text)
    np.testing.assert_allclose(found, numpys(text), atol=1e-12, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_any_call_is_numpys_or_refused(name):
    cases = []
    for arguments in SWEPT[name]:
        prefixed = called(name, arguments, "np.")
        cases += [(declared, called(name, arguments)), (declared, prefixed), (checked, prefixed)]
        first, _, rest = arguments.partition(", ")
        if first in SHAPES:
            method = called(name, rest, f"{first}.")
            cases.append((declared, method, prefixed))
    assert [(read.__name__, *texts[:1]) for read, *texts in cases if differs(read, *texts)] == []


@pytest.mark.parametrize(
    "text",
    ["torch.var(x)", "torch.transpose(A, 0, 1)", "scipy.linalg.cholesky(A)", "jax.nn.softmax(A)", "x.where(x, 1)"],
)
def test_check_refuses_another_librarys_meaning(text):
    with pytest.raises(ValueError, match="is not"):
        checked(text)
