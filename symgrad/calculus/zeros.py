"""In a backward pass, a product with an exact zero is zero, whatever its other factors are.

So a branch not taken adds nothing, however far back its NaN lies, and nor does an infinite slope that meets a zero,
as that of a distance does between a point and itself. Only a product that could hold such a factor pays for the test.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.calculus.primitives import Tied, Where
from symgrad.calculus.rules import OF_VECTORS
from symgrad.calculus.spellings import raised, wild
from symgrad.ir.equations import Call, Equation, Step, arrays_in, entries, parts, reached
from symgrad.ir.loops import in_turns
from symgrad.ir.ranges import may_leave


def absorbed(product: sp.Expr, is_wild: Callable[[sp.Expr], bool] = lambda factor: True) -> sp.Expr:
    """The product, as a choice that gives 0 where one factor is 0 and another might not be finite."""
    factors = [factor for factor in sp.Mul.make_args(product) if entries(factor)]
    exposed = [factor for factor in factors if any(is_wild(other) for other in factors if other is not factor)]
    powers = map(raised, exposed)
    tests = [sp.Eq(base, 0, evaluate=False) for base, power in powers if power > 0 and base.is_zero is not False]
    return Where(sp.Or(*tests), 0, product) if tests else product


def guarded(steps: Sequence[Step]) -> list[Step]:
    """The steps as they are to be compiled.

    An equation stays `absorbing` only if its terms' own factors need it. Products within those are choices already.
    """
    unsafe: set[str] = set()
    found = _guarded(steps, unsafe)
    # What goes wrong late in one turn of a loop reaches the start of the next.
    if cycles := in_turns(steps):
        found = _guarded(steps, unsafe | (cycles & reached(steps, unsafe)))
    return found


def _guarded(steps: Sequence[Step], unsafe: set[str]) -> list[Step]:
    ties = {s.name: s.shape for s in steps if isinstance(s, Equation) and isinstance(s.terms[0].body, Tied)}
    # A matrix with no inverse is an error, unless it lies in a branch not taken.
    forward = (step for step in steps if isinstance(step, Equation) and not step.absorbing)
    chooses = any(term.body.has(Where) for step in forward for term in step.terms)
    totals: dict[str, set[str]] = {}

    def is_share(power: sp.exp) -> bool:
        """exp(a − logsumexp(a)) is at most 1."""
        names = {parts(node)[0]: node for node in entries(power)}
        return any(names.keys() <= totals[n] and power.exp.coeff(names[n]) == -1 for n in names if n in totals)

    def is_wild(body: sp.Expr) -> bool:
        if unsafe.intersection(arrays_in(body)):
            return True
        tame = [power for power in body.atoms(sp.exp) if is_share(power)]
        tame += [1 / node for node in entries(body) if parts(node)[0] in ties and not may_leave(node, ties)]
        return wild(body.xreplace({part: sp.Dummy(positive=True) for part in tame}))

    def within(body: sp.Basic, top: bool = True) -> sp.Basic:
        """A function's argument is a forward value, whose zeros hide nothing."""
        if not (isinstance(body, sp.Add | sp.Mul | Where) and is_wild(body)):
            return body
        node = body.func(*(within(argument, False) for argument in body.args))
        return absorbed(node, is_wild) if node.is_Mul and not top else node

    found: list[Step] = []
    for step in steps:
        if isinstance(step, Call):
            unsafe.update(
                [step.name] if chooses or step.function in OF_VECTORS or unsafe.intersection(step.reads) else []
            )
        elif any(is_wild(term.body) for term in step.terms):
            if step.absorbing:
                needed = any(absorbed(term.body, is_wild) is not term.body for term in step.terms)
                step = replace(step.mapped(within), absorbing=needed)
            unsafe.add(step.name)
        else:
            step = replace(step, absorbing=False)
        if isinstance(step, Equation) and step.reduce == "logsumexp" and not step.terms[0].body.has(Where):
            totals[step.name] = {step.name, *step.reads}
        found.append(step)
    return found
