"""The lectures' formulas, typed in, and the proof that the derivation equals each for all sizes and any g.

No formula here is differentiated: each is copied from a lecture, or worked from its rules where marked. The
first lecture follows section 10.7 of An Introduction to Statistical Learning; the second is on reverse mode.
"""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.primitives import abstract
from symgrad.ir.equations import Equation, Gradient, Index, Program, Setting, Size, Term, entries, entry, parts
from symgrad.language import translate
from symgrad.language.graph import Graph
from symgrad.language.network import Dense, Network
from symgrad.language.sources import resolve
from symgrad.proof.prover import Prover, TooLong
from symgrad.proof.report import Check

INTERCEPT = "proved (the lecture leaves out the intercepts, so this is worked from its rules)"
WORKED = "proved (not given in the lecture, but worked from its rules)"
HALF = sp.S.Half


class _Derivation(Prover):
    """The derived side of each proof."""

    def __init__(self, derived: Gradient, group: str) -> None:
        super().__init__(derived)
        self.derived, self.group = derived, group

    def link(self, output: str, at: tuple[sp.Expr, ...], input: str, by: tuple[sp.Expr, ...]) -> sp.Expr:
        """The chain-rule factor ∂output[at]/∂input[by]."""
        total = sp.S.Zero
        for link in self.derived.links:
            (name, own), (read, others) = parts(link.output), parts(link.input)
            if (name, read) == (output, input):
                for term in link.terms:
                    over = tuple(Index(f"#link {index.name}", index.size) for index in term.over)
                    body = term.body.xreplace(dict(zip((*own, *others, *term.over), (*at, *by, *over))))
                    total += self.total(self.normal(body), *over)
        return total

    def claim(self, text: str, derived: sp.Expr, typed: sp.Expr, detail: str = "proved") -> Check:
        try:
            proved = self.equal(derived, typed)
        except TooLong:
            proved = False
        return Check(text, proved, detail if proved else "the derivation does not give this", self.group)


def first() -> list[Check]:
    row = translate.learner(resolve("islr")).row
    K, p = row.shapes["W1"]
    i, k, j = Index("i", Size("n")), Index("k", K), Index("j", p)
    g, g_prime = abstract("g"), abstract("g", 1)
    group = "The first lecture, for any p, K, n and g"

    def lecture(total: Callable[..., sp.Expr], *i: Index) -> dict[str, sp.Expr]:
        """The formulas for one row. The program's names are W1 and b1 for w, and W2 and b2 for β."""
        x, y, beta = entry("x", *i, j), entry("y", *i, 0), entry("W2", 0, k)
        z = entry("b1", k) + total(entry("W1", k, j) * x, j)
        f = entry("b2", 0) + total(beta * g(z), k)
        return {
            "z": z,
            "residual": y - f,
            "R": HALF * (y - f) ** 2,
            "beta": -(y - f) * g(z),
            "w": -(y - f) * beta * g_prime(z) * x,
            "beta0": -(y - f),
            "w0": -(y - f) * beta * g_prime(z),
        }

    def gradients(of: _Derivation) -> dict[str, sp.Expr]:
        places: dict[str, tuple] = {
            "beta": ("W2_bar", 0, k),
            "w": ("W1_bar", k, j),
            "beta0": ("b2_bar", 0),
            "w0": ("b1_bar", k),
        }
        return {name: of.value(*place) for name, place in places.items()}

    one = _Derivation(grad(row), group)
    typed, derived = lecture(one.total), gradients(one)
    z = typed["z"]
    checks = [
        one.claim("R_i = ½(y_i − β_0 − Σ_k β_k·g(w_k0 + Σ_j w_kj·x_ij))²", one.value("c"), typed["R"]),
        one.claim("∂R_i/∂f(x_i) = −(y_i − f(x_i))", one.value("f_bar", 0), -typed["residual"]),
        one.claim("∂f(x_i)/∂β_k = g(z_ik)", one.link("a2", (0,), "W2", (0, k)), g(z)),
        one.claim("∂f(x_i)/∂g(z_ik) = β_k", one.link("a2", (0,), "h1", (k,)), entry("W2", 0, k)),
        one.claim("∂g(z_ik)/∂z_ik = g′(z_ik)", one.link("h1", (k,), "a1", (k,)), g_prime(z)),
        one.claim("∂z_ik/∂w_kj = x_ij", one.link("a1", (k,), "W1", (k, j)), entry("x", j)),
        one.claim("∂R_i/∂β_k = −(y_i − f(x_i))·g(z_ik)", derived["beta"], typed["beta"]),
        one.claim("∂R_i/∂w_kj = −(y_i − f(x_i))·β_k·g′(z_ik)·x_ij", derived["w"], typed["w"]),
        one.claim("∂R_i/∂β_0 = −(y_i − f(x_i))", derived["beta0"], typed["beta0"], INTERCEPT),
        one.claim("∂R_i/∂w_k0 = −(y_i − f(x_i))·β_k·g′(z_ik)", derived["w0"], typed["w0"], INTERCEPT),
    ]
    # The objective of all n rows is differentiated as one program.
    every = _Derivation(grad(_all_rows(row, i)), group)
    typed = lecture(every.total, i)
    sums = [
        every.claim("∇R = Σ_i ∇R_i", value, every.total(typed[name], i)) for name, value in gradients(every).items()
    ]
    return [*checks, min(sums, key=bool)]


def second() -> list[Check]:
    group = "The second lecture, for any sizes and any g"
    return [*_local_rules(group), *_layers(group)]


def _local_rules(group: str) -> list[Check]:
    def derived(equations: str, upstream: bool = False, **shapes: str) -> _Derivation:
        return _Derivation(grad(translate.program(Graph(equations, shapes, upstream=upstream))), group)

    f, y, u, v = map(entry, "fyuv")
    square = derived("c = (f - y)**2")
    squares = derived("c = sum((f - y)**2)", f="K", y="K")
    ratio, w_bar = derived("w = u / v", upstream=True), entry("w_bar")
    product = derived("Z = X @ Y", X="M,P", Y="P,N")
    k = Index("k", Size("K"))
    (m, i), (n,), (j,) = ([Index(name, Size(size)) for name in names] for names, size in (("mi", "M"), "nN", "jP"))
    X, Y, Z_bar = entry("X", m, j), entry("Y", j, n), entry("Z_bar", m, n)
    return [
        square.claim("c = (f − y)²:  f̄ = 2(f − y)", square.value("f_bar"), 2 * (f - y)),
        squares.claim(
            "c = Σ_k (f_k − y_k)²:  f̄_j = 2(f_j − y_j)", squares.value("f_bar", k), 2 * (entry("f", k) - entry("y", k))
        ),
        ratio.claim("w = u/v:  ū = w̄/v", ratio.value("u_bar"), w_bar / v),
        ratio.claim("w = u/v:  v̄ = −w̄·u/v²", ratio.value("v_bar"), -w_bar * u / v**2),
        product.claim(
            "Z = XY:  ∂Z_mn/∂X_ij = δ_im·Y_jn", product.link("Z", (m, n), "X", (i, j)), sp.KroneckerDelta(i, m) * Y
        ),
        product.claim("Z = XY:  X̄ = Z̄Yᵀ", product.value("X_bar", m, j), product.total(Z_bar * Y, n)),
        product.claim("Z = XY:  Ȳ = XᵀZ̄", product.value("Y_bar", j, n), product.total(X * Z_bar, m)),
    ]


def _layers(group: str) -> list[Check]:
    """The three layers, written out from x. Each typed formula is built on typed ones only."""
    row = translate.learner(resolve("mlpr")).row
    net = _Derivation(grad(row), group)
    unit = [Index(f"k{n}", row.shapes[name][0]) for n, name in enumerate(("x", "a1", "a2", "a3"))]
    W = {n: entry(f"W{n}", unit[n], unit[n - 1]) for n in (1, 2, 3)}
    a, h = {}, {0: entry("x", unit[0])}
    for n in (1, 2, 3):
        a[n] = net.total(W[n] * h[n - 1], unit[n - 1]) + entry(f"b{n}", unit[n])
        h[n] = abstract(f"g{n}")(a[n])
    error = h[3] - entry("y", unit[3])
    h_bar = 2 * error
    checks = [
        net.claim("c = (f − y)ᵀ(f − y)", net.value("c"), net.total(error**2, unit[3])),
        net.claim("f̄ = 2(f − y)", net.value("f_bar", unit[3]), h_bar),
    ]
    for n in (3, 2, 1):
        this, below = (f"⁽{'⁰¹²³'[layer]}⁾" for layer in (n, n - 1))
        a_bar = h_bar * abstract(f"g{n}", 1)(a[n])
        h_bar = net.total(W[n] * a_bar, unit[n])
        worked = [
            (f"ā{this} = {'f̄' if n == 3 else f'h̄{this}'} ⊙ g{this}′(a{this})", (f"a{n}_bar", unit[n]), a_bar),
            (f"W̄{this} = ā{this}{f'h{below}' if n > 1 else 'x'}ᵀ", (f"W{n}_bar", *parts(W[n])[1]), a_bar * h[n - 1]),
            (f"b̄{this} = ā{this}", (f"b{n}_bar", unit[n]), a_bar),
            (f"h̄{below} = W{this}ᵀā{this}", (f"h{n - 1}_bar", unit[n - 1]), h_bar),
        ]
        checks += [net.claim(text, net.value(*place), typed, WORKED) for text, place, typed in worked[: 3 + (n > 1)]]
    return checks


def dropout_is_ridge() -> list[Check]:
    """The first lecture's remark, for the equations that a trainer with input dropout runs."""
    row = translate.learner(Network("p", [Dense(1)], "half_squared", reduction="sum", input_dropout="phi")).row
    i, j, phi = Index("i", Size("n")), Index("j", Size("p")), Setting("phi")
    rows = _Derivation(grad(_all_rows(row, i)), "Dropout is ridge, for linear regression with any n, p and rate φ")
    x, beta = entry("x", i, j), entry("W1", 0, j)
    residual = entry("y", i, 0) - entry("b1", 0) - rows.total(beta * x, j)
    ridge = phi / (1 - phi) * rows.total(x**2, i)
    return [
        rows.claim(
            "E[R] = ½·Σ_i (y_i − f(x_i))² + ½·φ/(1 − φ)·Σ_j β_j²·Σ_i x_ij²",
            _expectation(rows, rows.value("R"), "m0", 1 - phi),
            HALF * rows.total(residual**2, i) + HALF * rows.total(ridge * beta**2, j),
        ),
        rows.claim(
            "E[∂R/∂β_j] = −Σ_i (y_i − f(x_i))·x_ij + φ/(1 − φ)·β_j·Σ_i x_ij²",
            _expectation(rows, rows.value("W1_bar", 0, j), "m0", 1 - phi),
            -rows.total(residual * x, i) + ridge * beta,
        ),
    ]


def _expectation(prover: Prover, expr: sp.Expr, mask: str, kept: sp.Expr) -> sp.Expr:
    """The mean over a mask whose entries are independent, each 1 with probability `kept` and otherwise 0.

    A term of higher degree than two in the mask keeps its mask, and so fails the proof.
    """
    total = sp.S.Zero
    for term in sp.Add.make_args(prover.total(expr)):
        term, over = prover.opened(term)
        powers = {
            base: n for base, n in term.as_powers_dict().items() if base in entries(term) and parts(base)[0] == mask
        }
        if all(power.is_Integer and power > 0 for power in powers.values()):
            # As m² = m, a power is one draw. Two entries are the same draw exactly when their indices are equal.
            term /= sp.Mul(*(base**power for base, power in powers.items()))
            match list(powers):
                case [one, other]:
                    same = sp.Mul(*map(sp.KroneckerDelta, one.indices, other.indices))
                    term *= kept**2 + same * (kept - kept**2)
                case draws:
                    term *= kept if len(draws) == 1 else sp.Mul(*draws)
        total += prover.total(term, *over)
    return total


def _all_rows(row: Program, i: Index) -> Program:
    """R = Σ_i c_i: one row's program, with the row index `i` on everything but the parameters."""
    steps = []
    for step in row.steps:
        assert isinstance(step, Equation)
        reads = {node: parts(node) for term in step.terms for node in entries(term.body)}
        placed = {node: entry(name, i, *at) for node, (name, at) in reads.items() if name not in row.wrt}
        terms = tuple(Term(term.body.xreplace(placed), term.over) for term in step.terms)
        steps.append(replace(step, indices=(i, *step.indices), terms=terms))
    inputs = {name: shape if name in row.wrt else (i.size, *shape) for name, shape in row.inputs.items()}
    return Program(inputs, (*steps, Equation("R", (), (Term(entry("c", i), (i,)),))), row.wrt)
