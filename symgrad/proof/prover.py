"""A normal form for sums over indices, in which equal formulas become the same SymPy expression.

A sum of a product is split into the parts that share no summed index. Each part gets a name, the same
whatever its indices were called, and from then on is an entry like any other. What is left is ordinary
algebra. Sizes stay symbols, so a proof holds for all of them. The prover may fail to see that two
formulas are equal, but every step that it takes is an identity.
"""

from collections.abc import Collection, Sequence
from itertools import count, groupby, islice, permutations, product

import sympy as sp

from symgrad.calculus import primitives
from symgrad.ir.equations import Call, Equation, Index, Program, entries, entry, free_indices, parts
from symgrad.ir.properties import having
from symgrad.ir.ranges import Within, is_plain
from symgrad.proof.conditions import Conditions

MOST_WORK = 20_000  # products multiplied out in one proof
MOST_ORDERS = 48  # namings tried for indices that play like parts
MOST_OPERATIONS = 300  # in a difference that is put over one denominator


class TooLong(Exception):
    """The proof would take too long."""


class Prover:
    """Writes out arrays in terms of a program's inputs, and of the steps named in `opaque`.

    It may assume what the `model`, which is the start of the program, demands of sizes and look-ups.
    """

    def __init__(self, program: Program, opaque: Collection[str] = (), model: Program | None = None) -> None:
        self._steps = {step.name: step for step in program.steps}
        self._shapes = program.shapes
        self._one_hot, self._sums_to_one, self._symmetric = (
            having(program.properties, wanted) for wanted in ("onehot", "probabilities", "symmetric")
        )
        self._opaque = set(opaque)
        self._conditions = Conditions(program, model or program)
        self._values: dict[str, tuple[tuple[Index, ...], sp.Expr]] = {}
        self._names: dict[tuple, str] = {}
        self._sums: dict[str, tuple[sp.Expr, tuple[Index, ...], tuple[Index, ...]]] = {}
        self._serial = count()
        self._work = 0

    def value(self, name: str, *indices: sp.Expr) -> sp.Expr:
        """`name[indices]` in normal form."""
        if name not in self._steps or name in self._opaque:
            return _entry(name, indices, name in self._symmetric)
        if name not in self._values:
            step = self._steps[name]
            own = tuple(self._fresh(size) for size in step.shape)
            # A loop is written out once round. Where it comes back to this array, that stays as it is.
            self._opaque.add(name)
            self._values[name] = own, self._call(step, own) if isinstance(step, Call) else self._equation(step, own)
            self._opaque.remove(name)
        own, value = self._values[name]
        # Outside an array its entries are 0, whatever its formula would give there.
        tests = map(self._conditions.inside, map(sp.S, indices), self._shapes[name])
        return sp.Mul(value.xreplace(dict(zip(own, map(_only, indices)))), *tests)

    def normal(self, body: sp.Expr) -> sp.Expr:
        """A scalar body with the steps that it reads written out."""
        body = body.xreplace({index: _only(index) for index in body.atoms(Index)})
        body = body.replace(primitives.Group, lambda inner: inner).replace(Within, self._conditions.inside)
        body = body.replace(primitives.Where, self._conditions.chosen)
        return self._multiplied(
            body.xreplace({node: self.value(parts(node)[0], *parts(node)[1]) for node in entries(body)})
        )

    def total(self, body: sp.Expr, *over: Index) -> sp.Expr:
        """The sum of `body` over the indices."""
        body = body.xreplace({index: _only(index) for index in over})
        over = tuple(index for index in over if index.size != 1)
        return sp.Add(*(self._summed(term, over) for term in sp.Add.make_args(self._multiplied(body))))

    def opened(self, term: sp.Expr, over: Sequence[Index] | None = None) -> tuple[sp.Expr, list[Index]]:
        """A product with the sums among its factors written out, and their indices. `over` picks sums that read it."""
        factors, bound = [], []
        for factor in sp.Mul.make_args(term):
            base, power = factor.as_base_exp()
            named = isinstance(base, sp.Indexed | sp.Symbol) and _name(base) in self._sums
            if not (named and power.is_Integer and 0 < power < 9 and (over is None or base.has(*over))):
                factors.append(factor)
                continue
            body, free, own = self._sums[_name(base)]
            for _ in range(power):
                fresh = [self._fresh(index.size) for index in own]
                factors.append(body.xreplace(dict(zip((*free, *own), (*parts(base)[1], *fresh)))))
                bound += fresh
        return sp.Mul(*factors), bound

    def equal(self, left: sp.Expr, right: sp.Expr) -> bool:
        """Whether two normal forms are provably the same."""
        difference = self._multiplied(left - right)
        # Naming each sum again sees symmetries that substitution hid, as between (AᵀA)[i, j] and (AᵀA)[j, i].
        difference = sp.Add(*(self._summed(*self.opened(term)) for term in sp.Add.make_args(difference)))
        if difference == 0:
            return True
        if len(difference.args) > MOST_OPERATIONS or sp.count_ops(difference) > MOST_OPERATIONS:
            return False
        numerator, _ = self._multiplied(_in_exponentials(difference)).as_numer_denom()
        return self._multiplied(numerator) == 0

    def _fresh(self, size: sp.Expr) -> Index:
        return Index(f"#{next(self._serial)}", size)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MOST_WORK:
            raise TooLong

    def _equation(self, step: Equation, own: tuple[Index, ...]) -> sp.Expr:
        if step.reduce not in ("sum", "logsumexp") or any(term.body.has(sp.oo, -sp.oo) for term in step.terms):
            return entry(step.name, *map(_only, own))
        value = sp.S.Zero
        for term in step.terms:
            over = tuple(self._fresh(index.size) for index in term.over)
            body = self.normal(term.body.xreplace(dict(zip((*step.indices, *term.over), (*own, *over)))))
            value += sp.log(self.total(sp.exp(body), *over)) if step.reduce == "logsumexp" else self.total(body, *over)
        return _cancelled(value)

    def _call(self, step: Call, own: tuple[Index, ...]) -> sp.Expr:
        if step.function not in ("inv", "solve", "det", "logdet", "cofactor") or len(self._shapes[step.reads[0]]) > 2:
            return entry(step.name, *map(_only, own))
        # These all commute with transposing, so A and Aᵀ share one name.
        size = self._shapes[step.reads[0]][0]
        i, j = Index("#row", size), Index("#column", size)
        plain, turned = self.value(step.reads[0], i, j), self.value(step.reads[0], j, i)
        matrix = min(plain, turned, key=sp.default_sort_key)

        def result(function: str, *indices: Index) -> sp.Expr:
            ordered = indices if matrix == plain else indices[::-1]
            return _entry(self._named((function, matrix, size)), ordered, plain == turned)

        if step.function == "solve":
            inner = self._fresh(size)
            return self.total(result("inv", own[0], inner) * self.value(step.reads[1], inner, *own[1:]), inner)
        if step.function == "cofactor":
            return result("det") * result("inv", *own[::-1])
        return sp.log(result("det")) if step.function == "logdet" else result(step.function, *own)

    def _named(self, key: tuple) -> str:
        return self._names.setdefault(key, f"#{next(self._serial)}")

    def _multiplied(self, expr: sp.Expr) -> sp.Expr:
        """With products of sums multiplied out, inside functions too."""
        if expr.is_Atom or isinstance(expr, sp.Indexed):
            return expr
        self._spend(1)
        arguments = [self._multiplied(argument) for argument in expr.args]
        if expr.is_Pow and arguments[0].is_Add and arguments[1].is_Integer and 0 < arguments[1] < 9:
            arguments = [arguments[0]] * int(arguments[1])
        elif isinstance(expr, sp.exp):
            return sp.Mul(*map(sp.exp, sp.Add.make_args(arguments[0])))
        elif not expr.is_Mul:
            return expr.func(*arguments)
        result = sp.S.One
        for factor in arguments:
            pairs = sp.Add.make_args(result), sp.Add.make_args(factor)
            self._spend(len(pairs[0]) * len(pairs[1]) - 1)
            result = sp.Add(*(left * right for left, right in product(*pairs)))
        return result

    def _summed(self, term: sp.Expr, over: Sequence[Index]) -> sp.Expr:
        if not over:
            return self._conditions.settled(self._with_one_hot(term))
        term, inner = self.opened(term, over)
        term, bound = self._collapsed(self._with_one_hot(term), [*over, *inner])
        term = self._conditions.settled(term)
        result = sp.Mul(*(index.size for index in bound if not term.has(index)))
        groups: list[tuple[set[Index], sp.Expr]] = []
        for factor in sp.Mul.make_args(term):
            own = factor.atoms(Index).intersection(bound)
            linked = [group for group in groups if group[0] & own]
            groups = [group for group in groups if not group[0] & own]
            groups.append((own.union(*(group[0] for group in linked)), sp.Mul(factor, *(g[1] for g in linked))))
        return result * sp.Mul(*(self._interned(body, own) if own else body for own, body in groups))

    def _with_one_hot(self, term: sp.Expr) -> sp.Expr:
        """t[i]² = t[i], and t[i]·t[j] = δ(i, j)·t[i]."""
        rows: dict[tuple, sp.Expr] = {}
        factors = []
        for factor in sp.Mul.make_args(term):
            base, power = factor.as_base_exp()
            if isinstance(base, sp.Indexed) and _name(base) in self._one_hot and power.is_positive:
                first = rows.setdefault((_name(base), base.indices[:-1]), base)
                factor = base if first == base else sp.KroneckerDelta(first.indices[-1], base.indices[-1])
            factors.append(factor)
        return sp.Mul(*factors) if rows else term

    def _collapsed(self, term: sp.Expr, bound: list[Index]) -> tuple[sp.Expr, list[Index]]:
        """Σ_i δ(i, j)·t(i) = t(j) where i can be j, as often as it applies."""
        for factor in sp.Mul.make_args(term):
            for gone, kept in permutations(factor.args) if isinstance(factor, sp.KroneckerDelta) else ():
                if gone in bound and gone not in free_indices(kept):
                    term = term.xreplace({gone: kept}) * self._conditions.inside(kept, gone.size)
                    return self._collapsed(term, [index for index in bound if index != gone])
        return term, bound

    def _interned(self, body: sp.Expr, bound: set[Index]) -> sp.Expr:
        """The entry that stands for the sum of `body` over `bound`."""
        shares = isinstance(body, sp.Indexed) and _name(body) in self._sums_to_one and is_plain(body, self._shapes)
        if shares and body.indices[-1] in bound - set(body.indices[:-1]):
            return sp.Mul(*(index.size for index in bound - {body.indices[-1]}))
        indices = sorted(body.atoms(Index), key=lambda index: index.name)
        self._spend(4 * len(indices))
        blanks = {index: Index("#summed" if index in bound else "#free", index.size) for index in indices}

        def role(index: Index) -> tuple:
            marked = {**blanks, index: Index("#this", index.size)}
            factors = [factor.xreplace(marked) for factor in sp.Mul.make_args(body) if factor.has(index)]
            return index in bound, str(index.size), sorted(map(hash, factors))

        roles = {index: role(index) for index in indices}
        alike = [list(group) for _, group in groupby(sorted(indices, key=roles.__getitem__), key=roles.__getitem__)]
        candidates = []
        for choice in islice(product(*(islice(permutations(group), MOST_ORDERS) for group in alike)), MOST_ORDERS):
            order = [index for group in choice for index in group]
            slots = tuple(Index(f"#slot{place}", index.size) for place, index in enumerate(order))
            candidates.append((body.xreplace(dict(zip(order, slots))), slots, order))
        self._spend(len(candidates))
        body, slots, order = min(candidates, key=lambda candidate: hash(candidate[0]))
        free = len(order) - len(bound)
        name = self._named(definition := (body, slots[:free], slots[free:]))
        self._sums[name] = definition
        return entry(name, *order[:free])


def _only(index: sp.Expr) -> sp.Expr:
    """An index of one value is that value."""
    return sp.S.Zero if isinstance(index, Index) and index.size == 1 else index


def _entry(name: str, indices: Sequence[sp.Expr], symmetric: bool) -> sp.Expr:
    """A symmetric matrix's entry is the mean of it and its mirror, which stays one formula however it is renamed."""
    at = list(map(_only, indices))
    return (entry(name, *at) + entry(name, *at[:-2], *at[-2:][::-1])) / 2 if symmetric else entry(name, *at)


def _name(node: sp.Expr) -> str:
    return node.base.name if isinstance(node, sp.Indexed) else node.name


def _cancelled(expr: sp.Expr) -> sp.Expr:
    """Without its denominators, where they all cancel, as they do between sigmoid and its cross-entropy."""

    def divides(expr: sp.Expr) -> bool:
        return any(power.base.is_Add and power.exp.is_negative for power in expr.atoms(sp.Pow))

    if not expr.is_Add or len(expr.args) > 12 or not divides(expr) or sp.count_ops(expr) > 100:
        return expr
    # SymPy's polynomials take plain symbols best. High powers would make their division slow.
    bases = {factor.as_base_exp()[0] for term in expr.args for factor in sp.Mul.make_args(term)}
    hidden = {node: sp.Dummy() for node in expr.atoms(sp.Function, sp.Indexed)}
    plain = expr.xreplace(hidden)
    if len(bases) > 8 or not all(power.exp.is_Integer and abs(power.exp) < 5 for power in plain.atoms(sp.Pow)):
        return expr
    short = sp.cancel(plain)
    return expr if divides(short) else short.xreplace({dummy: node for node, dummy in hidden.items()})


def _in_exponentials(expr: sp.Expr) -> sp.Expr:
    """The smooth activations by their textbook definitions, so that their several spellings cancel."""
    exp = sp.exp
    spellings = {
        "sigmoid": lambda z: exp(z) / (1 + exp(z)),
        "softplus": lambda z: sp.log(1 + exp(z)),
        "tanh": lambda z: (exp(2 * z) - 1) / (exp(2 * z) + 1),
        "sinh": lambda z: (exp(z) - exp(-z)) / 2,
        "cosh": lambda z: (exp(z) + exp(-z)) / 2,
        "tan": lambda z: sp.sin(z) / sp.cos(z),
        "expm1": lambda z: exp(z) - 1,
        "log1p": lambda z: sp.log(1 + z),
    }
    return expr.replace(
        lambda node: node.is_Function and node.func.__name__.lower() in spellings,
        lambda node: spellings[node.func.__name__.lower()](*node.args),
    )
