"""Where training starts: each parameter's first values follow from how the equations use it."""

import sympy as sp

from symgrad.calculus.primitives import Abstract, Maximum, Relu, Softplus, Where
from symgrad.ir.equations import Equation, Term, arrays_in, entries, free_indices, needed, parts, reached
from symgrad.ir.loops import Recurrence, in_order
from symgrad.language import custom
from symgrad.language.reader.prediction import Prediction


def start(name: str, prediction: Prediction) -> tuple[sp.Expr, sp.Expr]:
    """The spread and centre of a parameter's first values, by its first use.

    Weights are scaled by what follows them. Of the rest, what is added starts at 0, and a gain at 1.
    """
    program = prediction.program
    steps = [step for step in program.steps if isinstance(step, Equation) and not step.absorbing]  # no derivative's
    # An array that only its derivative stands for, as u may in a differential equation, is a prediction too.
    differentiated = reached(steps, ["x"]) - needed(program.steps, [program.steps[-1].name])
    shape, before_f = program.inputs[name], needed(program.steps, ["f", *differentiated])
    uses = [
        (step, term, node) for step in steps if name in step.reads for term in step.terms for node in entries(term.body)
    ]
    uses = [use for use in uses if parts(use[2])[0] == name]
    for step, term, node in uses:
        if any(map(entries, parts(node)[1])):
            kept = [size for place, size in zip(parts(node)[1], shape) if not entries(place)]
            if kept:
                return 1 / sp.sqrt(sp.Mul(*kept)), sp.S.Zero  # each row that is looked up is about 1 long
            continue
        # A gain on a layer's input is summed over too, but together with that layer's matrix.
        ranks = (len(places) for other, places in map(parts, entries(term.body)) if other in program.wrt)
        if step.name in before_f and free_indices(node) & set(term.over) and len(shape) == max(ranks):
            fan_in = _fan_in(node, term)
            if width := _state_width(step, steps):
                # PyTorch's, but smaller where the input is wider than the state, which would otherwise saturate.
                return 1 / sp.sqrt(3 * (fan_in if fan_in == width else Maximum(fan_in, width))), sp.S.Zero
            kept = [size for place, size in zip(parts(node)[1], shape) if free_indices(place).isdisjoint(term.over)]
            return _spread(_activation(step, steps, prediction), fan_in, sp.Mul(*kept)), sp.S.Zero
    if len(shape) > 1 and not all(_meets_data(node, step, reached(steps, ["x"])) for step, _, node in uses):
        return _spread(custom.z, sp.Mul(*shape[1:]), shape[0]), sp.S.Zero
    return sp.S.Zero, sp.S.Zero if all(_is_shift(node, term.body) for _, term, node in uses) else sp.S.One


def _meets_data(node: sp.Expr, step: Equation, data: set[str]) -> bool:
    """Whether each entry has data of its own beside it, as a bias or a gain has. Equal entries then soon differ."""
    others = (other for term in step.terms for other in entries(term.body) if parts(other)[0] in data)
    return any(free_indices(node) <= free_indices(other) for other in others)


def _fan_in(node: sp.Expr, term: Term) -> sp.Expr:
    return sp.Mul(*(index.size for index in term.over if index in free_indices(node)))


def _state_width(step: Equation, steps: list[Equation]) -> sp.Expr | None:
    """If a step is in a loop that multiplies its state by a matrix, the length of that state."""
    loops = (each.steps for each in in_order(steps) if isinstance(each, Recurrence))
    cycle = [each for loop in loops if step in loop for each in loop if isinstance(each, Equation)]
    names = {each.name for each in cycle}
    terms = (term for each in cycle for term in each.terms if len(entries(term.body)) > 1)
    states = ((node, term) for term in terms for node in entries(term.body) if parts(node)[0] in names)
    return next((_fan_in(node, term) for node, term in states if free_indices(node) & set(term.over)), None)


def _activation(step: Equation, steps: list[Equation], prediction: Prediction) -> sp.Expr:
    """The function of z that is applied to `step`, or one that scales as it does."""
    kept = {mask.name: 1 - mask.rate for mask in prediction.masks}
    for body in (term.body for reader in steps if step.name in reader.reads for term in reader.terms):
        body = body.xreplace({node: kept[parts(node)[0]] for node in entries(body) if parts(node)[0] in kept})
        if (
            len(body.free_symbols - set().union(*(node.free_symbols for node in entries(body)))) + len(entries(body))
            == 1
        ):
            return custom.z if body.has(Abstract) else body.xreplace({entries(body)[0]: custom.z})
        for node in sp.preorder_traversal(body):
            if node.is_Function and step.name in arrays_in(node):
                return Relu(custom.z) if isinstance(node, Relu | Softplus | Maximum | Where | sp.erf) else custom.z
    return custom.z


def _spread(activation: sp.Expr, fan_in: sp.Expr, fan_out: sp.Expr) -> sp.Expr:
    """The standard deviation of a layer's first weights."""
    if activation == sp.exp(custom.z):
        # Small, since each unit of a multiplies the output by e.
        return 1 / (4 * sp.sqrt(fan_in))
    if custom.rectifies(activation):
        # He's, but smaller where the layer widens: a few inputs spread over many units overfit less that way.
        return sp.sqrt(2 / Maximum(fan_in, fan_out))
    return sp.sqrt(2 / (fan_in + fan_out))  # Glorot


def _is_shift(node: sp.Expr, body: sp.Expr) -> bool:
    """Whether an entry is only ever added to something, or stands alone in a function such as exp or sigmoid."""
    for parent in sp.preorder_traversal(body):
        if node in parent.args and not isinstance(parent, sp.Indexed):
            scaled = parent.is_Mul and len(entries(parent)) > 1
            if scaled or isinstance(parent, sp.log | Relu) or (parent.is_Pow and parent.base == node):
                return False
    return True
