"""A stack of dense layers as equations for one example."""

from collections.abc import Container

import sympy as sp

from symgrad.algebra import formulas
from symgrad.algebra.equations import Equation, Index, Program, Setting, Shape, Size, Term, entry, unused
from symgrad.algebra.learner import Learner, Mask, Parameter
from symgrad.algebra.primitives import Maximum, abstract
from symgrad.declare import custom
from symgrad.declare.catalogue import LOSSES, named_loss
from symgrad.declare.network import Network, target


def stack(network: Network) -> Learner:
    taken = (*network.named_sizes, *network.named_settings)
    width = size(network.inputs)
    inputs: dict[str, Shape] = {"x": (width,)}
    steps: list[Equation] = []
    parameters, masks = [], []

    def thinned(body: sp.Expr, k: Index, n: int, rate: float | str) -> sp.Expr:
        if not rate:
            return body
        masks.append(Mask(f"m{n}", f"h{n}" if n else "x", setting(rate)))
        inputs[f"m{n}"] = (k.size,)
        return body * entry(f"m{n}", k) / (1 - setting(rate))

    below = "x"
    if network.input_dropout:
        j = Index(unused("j", taken), width)
        steps.append(Equation("h0", (j,), (Term(thinned(entry("x", j), j, 0, network.input_dropout)),)))
        below = "h0"
    for n, layer in enumerate(network.layers, 1):
        k, j = Index(unused("k", taken), size(layer.units)), Index(unused("j", taken), width)
        W, b, a = f"W{n}", f"b{n}", f"a{n}"
        inputs[W] = (k.size, j.size)
        first = spread(layer.activation, j.size, k.size)
        parameters.append(Parameter(W, first, ridge=setting(layer.ridge), lasso=setting(layer.lasso)))
        terms = [Term(entry(W, k, j) * entry(below, j), (j,))]
        if layer.bias:
            inputs[b] = (k.size,)
            parameters.append(Parameter(b, sp.S.Zero))
            terms.append(Term(entry(b, k)))
        steps.append(Equation(a, (k,), tuple(terms)))
        if layer.activation == "softmax":
            steps.append(Equation("L", (), (Term(entry(a, k), (k,)),), "logsumexp"))
            body = sp.exp(entry(a, k) - entry("L"))
        elif layer.activation == "g":
            body = abstract("g" if network.notation == "islr" else f"g{n}")(entry(a, k))
        else:
            body = custom.activation_body(layer.activation).xreplace({custom.z: entry(a, k)})
        below, width = "f" if n == len(network.layers) else f"h{n}", k.size
        steps.append(Equation(below, (k,), (Term(thinned(body, k, n, layer.dropout)),)))

    inputs["y"], row_cost = cost(network.loss, width, taken)
    kind = target(network.loss, network.layers[-1].activation)
    row = Program(
        inputs,
        (*steps, row_cost),
        wrt=tuple(parameter.name for parameter in parameters),
        hidden=frozenset(step.name for step in steps if step.reduce == "logsumexp"),
        sums_to_one=frozenset({"y"} if kind == "classes" else ()),
    )
    return Learner(row, tuple(parameters), tuple(masks), kind, network.reduction)


def cost(loss: str, outputs: sp.Expr, taken: Container[str] = ()) -> tuple[Shape, Equation]:
    """The shape of y, and the equation for c in terms of the vectors f and y."""
    k = Index(unused("k", taken), outputs)
    name, t = named_loss(loss) or (None, None)
    if name == "gaussian":
        names = {"f1": entry("f", 0), "f2": entry("f", 1), "y": entry("y", 0), "pi": sp.pi}
        return (sp.S.One,), Equation("c", (), (Term(formulas.scalar(LOSSES[name].formula, names)),))
    names = {"f": entry("f", k), "y": entry("y", k), "t": formulas.number(t or 0)}
    body = formulas.scalar(LOSSES[name].formula if name else loss, names)
    return (outputs,), Equation("c", (), (Term(body, (k,)),))


def size(value: int | str) -> sp.Expr:
    return Size(value) if isinstance(value, str) else sp.Integer(value)


def setting(value: float | str) -> sp.Expr:
    return Setting(value) if isinstance(value, str) else formulas.number(value)


def spread(activation: str, fan_in: sp.Expr, fan_out: sp.Expr) -> sp.Expr:
    """The standard deviation of a layer's first weights."""
    if activation == "exp":
        # Small, since each unit of a multiplies the output by e.
        return 1 / (4 * sp.sqrt(fan_in))
    if activation not in ("softmax", "g") and custom.rectifies(activation):
        # He's, but smaller where the layer widens: a few inputs spread over many units overfit less that way.
        return sp.sqrt(2 / Maximum(fan_in, fan_out))
    return sp.sqrt(2 / (fan_in + fan_out))  # Glorot
