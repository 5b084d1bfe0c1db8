"""For every function, `formula` and `sympy` have the value of the gradient, as central differences give it."""

from itertools import product

import numpy as np
import pytest
import sympy as sp
from graphs.every_function import BARE, NAMES, ONLY_IN_CHECK, USUAL, VALUES, called, forward, run

import symgrad as sg
from symgrad.calculus.grad import grad
from symgrad.language.translate import program

CALLS = [called(name, USUAL[name]) for name in NAMES if name not in ONLY_IN_CHECK]
CALLS += [f"{name}(T)" for name in ("inv", "det", "cholesky", "tril", "triu", "expm", "eigenvectors", "svd_u")]
CALLS += ["svd_u(X)", "svd_vt(X)", "svd_u(X.T)", "triu(X)", "solve(A, A[0])", "diag(A[0])", "solve(T, T)"]
CALLS += [f"{name}(T, axis=(0, -1))" for name in ("mean", "prod", "max", "logsumexp", "softmax", "std", "norm", "flip")]
CALLS += ["cumsum(T, 1)", "transpose(T, (1, 2, 0))", "reshape(X, (3, 2))", "kron(X, X.T)", "matrix_power(T, 2)"]
CALLS += ["stack([A, A * A], -1)", "pad(X, ((1, 0), (0, 2)))", "norm(X, 1, 0)", "solve(T, T[0, 0])", "logdet(T)"]


def value(expr, arrays, at):
    """What a SymPy expression says, where `at` has the values of its symbols."""

    def of(part, **more):
        return value(part, arrays, {**at, **more})

    def over(body, symbols, ranges):
        return [of(body, **dict(zip(map(str, symbols), place))) for place in product(*ranges)]

    name, args = type(expr).__name__, expr.args
    match name:
        case "Symbol" | "Scalar" | "MatrixSymbol":
            found = at[expr.name] if expr.name in at else arrays[expr.name]
            return np.reshape(found, expr.shape) if name == "MatrixSymbol" else found
        case "Indexed" | "MatrixElement":
            places = tuple(int(of(place)) for place in args[1:])
            assert min(places) >= 0
            return (arrays[expr.base.name] if name == "Indexed" else of(args[0]))[places]
        case "Sum" | "Product":
            symbols, low, high = zip(*expr.limits)
            terms = over(args[0], symbols, [range(int(of(a)), int(of(b)) + 1) for a, b in zip(low, high)])
            return np.sum(terms) if name == "Sum" else np.prod(terms)
        case "max_over" | "min_over":
            return BARE[name[:3]](over(args[0].expr, args[0].variables, map(range, args[1:])))
        case "FunctionMatrix":
            return np.reshape(over(args[2].expr, args[2].variables, map(range, args[:2])), args[:2])
        case "Where":
            return of(args[1] if of(args[0]) else args[2])
        case "Inverse" | "Determinant":
            return BARE[name[:3].lower()](of(args[0]))
        case "MatMul":
            return np.linalg.multi_dot(list(map(of, args)))
        case "Add" | "Mul":
            return (np.sum if name == "Add" else np.prod)(list(map(of, args)))
    if isinstance(expr, sp.core.function.AppliedUndef):
        operand = of(args[0])
        whole = BARE[name](operand[:, 0] if name in ("gaps", "gap_sums", "reciprocals") else operand)
        return whole[tuple(int(of(place)) for place in args[1:])]
    if args:
        assert type(expr).__module__.startswith("sympy."), name
        numbers = map(of, args)
        expr = expr.func(*(n if isinstance(n, bool) else int(n) if n % 1 == 0 else float(n) for n in numbers))
    return bool(expr) if isinstance(expr, sp.logic.boolalg.BooleanAtom) else float(expr)


@pytest.mark.slow
@pytest.mark.parametrize("call", CALLS)
def test_both_have_the_gradients_value(call):
    name = next((name for name in "TX" if f"({name}" in call), "A")
    given = VALUES[name]
    graph = sg.Graph(f"Y = {call}; c = sum(sin(Y + 1)) + sum({name})", {name: given.shape})
    declared, wanted = program(graph), np.zeros(given.shape)
    for place in np.ndindex(given.shape):
        step = np.zeros(given.shape)
        step[place] = 1e-6
        up, down = (run(declared.steps, {name: given + each})["c"] for each in (step, -step))
        wanted[place] = (up - down) / 2e-6
    derivation, arrays = sg.derive(graph), run(grad(declared).steps, {name: given})
    close = pytest.approx(wanted, rel=1e-4, abs=1e-6)

    entry = derivation.sympy(name)
    found = [value(entry, arrays, dict(zip("ijk", place))) for place in np.ndindex(given.shape)]
    assert np.reshape(found, given.shape) == close

    left, _, right = derivation.formula(name).rpartition(" = ")
    known = {key.replace("_bar", "_given"): arrays[key] for key in (name, "Y", "Y_bar", "c") if key in arrays}
    text = f"G{left.partition('_bar')[2]} = s * ({right.replace('_bar', '_given')})"
    shapes = {key: array.shape for key, array in known.items()} | ({"G": given.shape} if left else {})
    assert forward(sg.Graph(text, shapes), {**known, "s": np.array(1.0)})["G"] == close
