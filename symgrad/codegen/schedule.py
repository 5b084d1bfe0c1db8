"""Which loops compute a pass: matrix products, each with the element-wise equations that can ride on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from symgrad.algebra.equations import Equation, Index, Shape, Term, bar, entries, entry, parts
from symgrad.algebra.learner import Learner
from symgrad.algebra.primitives import Relu, Step
from symgrad.codegen import passes


@dataclass(frozen=True)
class Factor:
    name: str
    transposed: bool = False


@dataclass(frozen=True)
class Statement:
    """`equation` is the formula. Those of its terms that are not in `rest` are the loop's products."""

    equation: Equation
    rest: tuple[Term, ...]


@dataclass
class Loop:
    """Statements over the same shape. The first takes the sum of the `products`, if there are any."""

    statements: list[Statement]
    products: list[tuple[Factor, Factor]] = field(default_factory=list)
    zeros: str = ""  # which of the first product's factors, "A" and "B", may be largely zero


@dataclass(frozen=True)
class Pass:
    """Loops over the examples, and the arrays that they must leave in memory."""

    loops: list[Loop]
    stored: dict[str, Shape]


def running(indices: Sequence[sp.Expr]) -> tuple[Index, ...]:
    """The indices that need a loop: those of axes longer than 1."""
    return tuple(index for index in indices if isinstance(index, Index) and index.size != 1)


def _lengths(equation: Equation) -> Shape:
    return tuple(index.size for index in running(equation.indices))


def _summands(equation: Equation) -> list[Term]:
    return [Term(body, term.over) for term in equation.terms for body in sp.Add.make_args(term.body)]


class Scheduler:
    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.parameters = {parameter.name for parameter in learner.parameters}
        self.masks = {mask.name for mask in learner.masks}
        derived = learner.reversed
        self.taken = {*derived.forward.shapes, *(step.name for step in derived.backward), bar(learner.cost)}
        self.loops: list[Loop] = []
        # Inputs are often sparse too. The compiled code counts the zeros before it skips any.
        self.zeroed = {"x", *self.masks}

    def _has_zeros(self, equation: Equation) -> bool:
        def zeroes(factor: sp.Expr) -> bool:
            return isinstance(factor, Relu | Step) or (factor in entries(factor) and parts(factor)[0] in self.zeroed)

        return all(not term.over and any(map(zeroes, sp.Mul.make_args(term.body))) for term in equation.terms)

    def _zeros(self, products: list[tuple[Factor, Factor]]) -> str:
        return "".join(side for pair in products[:1] for side, factor in zip("AB", pair) if factor.name in self.zeroed)

    def _vector(self, body: sp.Expr, index: Index, whole: Equation) -> str:
        """The name of an example's vector that holds `body`, computed first if there is none."""
        if body in entries(body) and parts(body)[1] == (index,) and parts(body)[0] not in self.parameters | self.masks:
            return parts(body)[0]
        return self._keep(Term(body), (index,), whole)

    def _keep(self, term: Term, indices: tuple[Index, ...], whole: Equation) -> str:
        name = passes.claim(f"{whole.name}_part", self.taken)
        own = (*indices, *term.over)
        single = {index: 0 for index in term.body.atoms(Index) if index not in own}  # of axes of length 1
        self._add(Equation(name, indices, (replace(term, body=term.body.xreplace(single)),), absorbing=whole.absorbing))
        return name

    def _as_product(self, term: Term, equation: Equation) -> tuple[Factor, Factor] | None:
        """Σ_j W[k, j]·u[j] as the rows u times Wᵀ, or the same with W[j, k]."""
        if equation.reduce != "sum" or len(running(equation.indices)) != 1 or len(running(term.over)) != 1:
            return None
        (k,), (j,) = running(equation.indices), running(term.over)
        rest, matrix = term.body.as_independent(k, as_Add=False)
        if not isinstance(matrix, sp.Indexed) or parts(matrix)[0] not in self.parameters:
            return None
        name, at = parts(matrix)
        return (Factor(self._vector(rest, j, equation)), Factor(name, at == (k, j))) if {*at} == {j, k} else None

    def _joins(self, equation: Equation) -> bool:
        """Whether the last loop has in its registers all that the equation needs from it."""
        if not self.loops or _lengths(self.loops[-1].statements[0].equation) != _lengths(equation):
            return False
        made = {statement.equation.name for statement in self.loops[-1].statements}
        read = [parts(node) for term in equation.terms for node in entries(term.body)]
        return all(running(at) == running(equation.indices) for name, at in read if name in made)

    def _add(self, equation: Equation) -> None:
        found = [(term, self._as_product(term, equation)) for term in equation.terms]
        products = [product for _, product in found if product]
        statement = Statement(equation, tuple(term for term, product in found if not product))
        if products or not self._joins(equation):
            self.loops.append(Loop([statement], products, self._zeros(products)))
        else:
            self.loops[-1].statements.append(statement)
        if self._has_zeros(equation):
            self.zeroed.add(equation.name)

    def _as_outer(self, term: Term, equation: Equation) -> tuple[Factor, Factor] | None:
        """u[k]·h[j], summed over the examples, as hᵀ times u."""
        if len(running(equation.indices)) != 2 or running(term.over):
            return None
        k, j = equation.indices
        left, right = term.body.as_independent(j, as_Add=False)
        if right.has(k):
            return None
        return Factor(self._vector(right, j, equation), transposed=True), Factor(self._vector(left, k, equation))

    def _gradient(self, equation: Equation) -> Loop:
        """A loop that reads only the examples' arrays, because the parameters change while it runs."""
        products, rest = [], []
        for term in _summands(equation):
            if outer := self._as_outer(term, equation):
                products.append(outer)
            elif any(parts(node)[0] in self.parameters | self.masks for node in entries(term.body)):
                rest.append(Term(entry(self._keep(term, equation.indices, equation), *equation.indices)))
            else:
                rest.append(term)
        return Loop([Statement(equation, tuple(rest))], products, self._zeros(products))

    def _finish(self, outputs: set[str], later: Sequence[Loop] = ()) -> Pass:
        loops, self.loops = self.loops, []
        wanted = set(outputs)
        for loop in (*loops, *later):
            made = {statement.equation.name for statement in loop.statements}
            wanted.update(factor.name for product in loop.products for factor in product)
            read = (node for statement in loop.statements for term in statement.rest for node in entries(term.body))
            wanted.update({parts(node)[0] for node in read} - made)
        equations = [statement.equation for loop in loops for statement in loop.statements]
        return Pass(loops, {equation.name: equation.shape for equation in equations if equation.name in wanted})

    def inference(self, output: str) -> Pass:
        for equation in passes.inference(self.learner, output):
            self._add(equation)
        return self._finish({output})

    def training(self) -> tuple[Pass, list[Loop]]:
        """The pass over the examples, and then a loop over each parameter."""
        equations, own = passes.training(self.learner, self.taken), {bar(name) for name in self.parameters}
        for equation in equations:
            if equation.name not in own:
                self._add(equation)
        gradients = [self._gradient(equation) for equation in equations if equation.name in own]
        return self._finish({self.learner.cost}, gradients), gradients
