"""Respelling one scalar in stable primitives, so that it stays finite wherever its true value does.

Three things go wrong in floating point: a log or a root of something that has overflowed or underflowed, a product
of one factor that overflows with another that underflows, and a zero that multiplies an infinity instead of hiding it.
"""

from functools import lru_cache, reduce
from math import prod

import sympy as sp

from symgrad.calculus.primitives import (
    Abs,
    Gammaln,
    Log1p,
    LogAddExp,
    LogCosh,
    LogSoftplus,
    Polygamma,
    Relu,
    Sigmoid,
    Sign,
    Softplus,
    Step,
    Where,
)
from symgrad.ir.ranges import Within

_MOST_TERMS = 32


@lru_cache(maxsize=8192)
def stabilised(body: sp.Basic) -> sp.Basic:
    """The same function, in stable primitives."""
    if not body.args or isinstance(body, sp.Indexed | sp.KroneckerDelta | Within):
        return body
    arguments = tuple(stabilised(argument) for argument in body.args)
    node = body if arguments == body.args else body.func(*arguments)
    if isinstance(node, sp.Expr) and any(part.is_number and not part.is_real for part in (node, *_operands(node))):
        raise ValueError("this has no real, finite value")
    if isinstance(node, sp.Abs):
        return Abs(*node.args)
    if isinstance(node, sp.log):
        return _log(node.args[0])
    if isinstance(node, Log1p) and (log := exact_log(1 + node.args[0])) is not None:
        return log
    if isinstance(node, Where):
        return _where(node)
    if node.is_Add:
        return _sum(node)
    if node.is_Pow and isinstance(node.base, Abs) and node.exp.is_even:
        return stabilised(node.base.args[0] ** node.exp)  # which has its second derivative at 0
    if node.is_Pow:
        return _power(node)
    if node.is_Mul:
        return _selected(node)
    return node


def _operands(node: sp.Expr) -> tuple[sp.Expr, ...]:
    return node.args if node.is_Add or node.is_Mul else ()


def singular(node: sp.Basic) -> bool:
    """Whether this is a log, a root or a reciprocal of its first argument."""
    return isinstance(node, sp.log) or (node.is_Pow and not (node.exp.is_Integer and node.exp > 0))


def wild(body: sp.Expr) -> bool:
    """Whether moderate entries can make `body` infinite or NaN."""
    return body.has(sp.Indexed, sp.Symbol) and any(
        _overflows(node)
        or (singular(node) and not _away_from_zero(node.args[0]))
        or isinstance(node, Gammaln | Polygamma)
        for node in body.atoms(sp.Function, sp.Pow)
    )


def saturates(factor: sp.Expr) -> bool:
    """Whether a factor grows or decays exponentially."""
    return _overflows(factor) or _underflows(factor)


def _away_from_zero(u: sp.Expr) -> bool:
    constant, rest = u.as_coeff_Add()
    return bool(constant.is_positive and rest.is_nonnegative)


def _exponent(factor: sp.Expr) -> sp.Expr | None:
    """u, if the factor is exp(u) or a constant to a varying power."""
    if isinstance(factor, sp.exp):
        return None if factor.is_number else factor.args[0]
    if factor.is_Pow and factor.base.is_number and factor.base.is_positive and not factor.exp.is_number:
        return factor.exp * sp.log(factor.base)
    return None


def _complement(u: sp.Expr) -> sp.Expr:
    """1 − σ, 1 ± tanh and 1 − tanh² as products, which shows that they underflow. Anything else is unchanged."""
    constant, rest = u.as_coeff_Add()
    if not u.is_Add or constant == 0:
        return u
    sign, core = (rest / constant).as_coeff_Mul()
    if isinstance(core, Sigmoid) and sign == -1:
        return constant * Sigmoid(-core.args[0])
    if isinstance(core, sp.tanh) and sign in (1, -1):
        return 2 * constant * Sigmoid(2 * sign * core.args[0])
    if core.is_Pow and isinstance(core.base, sp.tanh) and core.exp == 2 and sign == -1:
        return constant / sp.cosh(core.base.args[0]) ** 2
    return u


def raised(factor: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Its base and its constant power."""
    return factor.args if factor.is_Pow and factor.exp.is_number else (factor, sp.S.One)


def _overflows(factor: sp.Expr) -> bool:
    if (u := _exponent(factor)) is not None:
        return not u.is_nonpositive
    base, power = raised(factor)
    if factor.is_number:
        return False
    if isinstance(base, sp.cosh | sp.sinh):
        return bool(power.is_positive)
    if isinstance(base, Sigmoid | Softplus) or _complement(base) is not base:
        return bool(power.is_negative)
    return bool((base.is_Add or base.is_Mul) and power.is_positive) and any(map(_overflows, base.args))


def _underflows(factor: sp.Expr) -> bool:
    base, power = raised(factor)
    if isinstance(base, Sigmoid | Softplus) or _complement(base) is not base:
        return bool(power.is_positive)
    return _exponent(factor) is not None or bool(power.is_negative and _overflows(base))


def exact_log(u: sp.Expr) -> sp.Expr | None:
    """log(u) without computing u, if u is built from positive primitives."""
    u = _complement(u)
    if u.is_number:
        return sp.log(u) if u.is_positive else None
    if (exponent := _exponent(u)) is not None:
        return exponent
    if isinstance(u, Sigmoid):
        return -Softplus(-u.args[0])
    if isinstance(u, Softplus):
        return LogSoftplus(*u.args)
    if isinstance(u, sp.cosh):
        return LogCosh(*u.args)
    if u.is_Pow:
        inner = exact_log(u.base)
        return None if inner is None else u.exp * inner
    if not (u.is_Mul or u.is_Add):
        return None
    logs = [log for log in map(exact_log, u.args) if log is not None]
    if len(logs) < len(u.args):
        return None
    if u.is_Mul:
        return sp.Add(*logs)
    if not u.args[0].is_number:
        return reduce(LogAddExp, logs)
    if _overflows(u) or any(_exponent(term.as_coeff_Mul()[1]) is not None for term in u.args):
        return logs[0] + Softplus(reduce(LogAddExp, logs[1:]) - logs[0])
    return None


def _log(u: sp.Expr) -> sp.Expr:
    for root in u.args if u.is_Add else ():
        if root.is_Pow and root.exp == sp.S.Half and (gap := root.base - (u - root) ** 2).is_Rational and gap > 0:
            # This spells asinh. Below 0 its two terms cancel, so use (root + v)(root − v) = gap.
            return Where(u - root < 0, sp.log(gap) - sp.log(2 * root - u), sp.log(u))
    logs = {factor: exact_log(factor) for factor in sp.Mul.make_args(u) if not factor.is_number}
    known = {factor: log for factor, log in logs.items() if log is not None}
    return sp.Add(*known.values()) + sp.log(sp.Mul(*(f for f in sp.Mul.make_args(u) if f not in known)))


def _where(node: Where) -> sp.Expr:
    test, a, b = node.args
    if isinstance(test, sp.Gt | sp.Lt | sp.Ge | sp.Le):
        excess = test.gts - test.lts
        if (a, b) == (1, 0) and isinstance(test, sp.Gt | sp.Lt):
            return Step(excess)
        if (a, b) == (excess, 0) and isinstance(test, sp.Gt | sp.Lt):
            return Relu(excess)
        if (a, b) == (0, -excess) and isinstance(test, sp.Ge | sp.Le):
            return Relu(-excess)
    return node


def _sum(node: sp.Add) -> sp.Expr:
    """Pairs of terms that spell cosh, sinh or softplus."""
    weights = {core: weight for weight, core in (term.as_coeff_Mul() for term in node.args)}
    for core, weight in weights.items():
        if isinstance(core, sp.exp) and weights.get(1 / core) in (weight, -weight):
            other = weights[1 / core]
            whole = sp.cosh if other == weight else sp.sinh
            return stabilised(node - weight * core - other / core + 2 * weight * whole(*core.args))
        if isinstance(core, Relu):
            # Taken apart, the two kinks would give this the slope 0 at 0.
            (u,) = core.args
            for tail in (Softplus(-Abs(u)), Softplus(-Abs(-u))):
                if weights.get(tail) == weight:
                    return stabilised(node - weight * core - weight * tail + weight * Softplus(u))
    return node


def _power(node: sp.Pow) -> sp.Expr:
    base, power = node.args
    if not singular(node) or not (_overflows(base) or (_underflows(base) and not power.is_number)):
        return node
    if isinstance(base, sp.cosh) and power.is_Integer:
        return node
    log = exact_log(base)
    if log is None:
        return node
    constant, rest = log.as_independent(Softplus, as_Add=True)
    if isinstance(rest, Softplus) and constant.is_number and power.is_negative:
        return sp.exp(constant) ** power * Sigmoid(-rest.args[0]) ** -power
    return sp.exp(power * log)


def _selected(node: sp.Expr) -> sp.Expr:
    """A product with a factor that is 0 on one branch, as a choice between branches where the rest is wild."""
    for gate in node.args:
        if isinstance(gate, Step | Sign) or (isinstance(gate, Where) and 0 in gate.args[1:]):
            rest = sp.Mul(*(factor for factor in node.args if factor is not gate))
            if not wild(rest):
                continue
            if isinstance(gate, Sign):
                if any(singular(factor) for factor in sp.Mul.make_args(rest)):
                    return Where(sp.Eq(gate.args[0], 0), 0, gate * stabilised(rest))
                continue
            test, a, b = (gate.args[0] > 0, 1, 0) if isinstance(gate, Step) else gate.args
            return Where(test, stabilised(a * rest), stabilised(b * rest))
    return _balanced(node)


def _clashes(product: sp.Expr) -> bool:
    factors = sp.Mul.make_args(product)
    large, small = [f for f in factors if _overflows(f)], [f for f in factors if _underflows(f)]
    return any(a is not b for a in large for b in small)


def _terms_multiplied_out(body: sp.Expr) -> int:
    base, power = raised(body)
    if not (power.is_Integer and power > 0 and (base.is_Add or base.is_Mul) and _overflows(base)):
        return 1
    counts = map(_terms_multiplied_out, base.args)
    return min(sum(counts) if base.is_Add else prod(counts), _MOST_TERMS + 1) ** int(power)


def _balanced(product: sp.Expr) -> sp.Expr:
    """A product in which no factor overflows while another underflows."""
    if not _clashes(product):
        return product
    product = _paired(product)
    if not _clashes(product):
        return product
    factors = sp.Mul.make_args(product)
    for factor in factors if _terms_multiplied_out(product) <= _MOST_TERMS else ():
        base, power = raised(factor)
        if base.is_Add and _terms_multiplied_out(factor) > 1:
            rest = sp.Mul(*(other for other in factors if other is not factor)) * base ** (power - 1)
            return sp.Add(*(_balanced(term * rest) for term in base.args))
    kept, logs = [], []
    for factor in factors:
        base, power = raised(factor)
        if not saturates(factor):
            kept.append(factor)
            continue
        if isinstance(base, sp.sinh):
            kept.append(sp.tanh(*base.args) ** power)
            base = sp.cosh(*base.args)
        log = exact_log(base)
        if log is None and power.is_Integer and _complement(base) is not base:
            kept.append((-1) ** power)
            log = exact_log(-base)
        if log is None:
            kept.append(factor)
        else:
            logs.append(power * log)
    return sp.Mul(*kept, sp.exp(sp.Add(*logs)))


def _paired(product: sp.Expr) -> sp.Expr:
    """exp(u)·σ(−u) is σ(u), and sinh/cosh is tanh."""
    factors = sp.Mul.make_args(product)
    for base, power in map(raised, factors):
        if isinstance(base, sp.sinh) and sp.cosh(*base.args) ** -power in factors:
            return product * (sp.tanh(*base.args) * sp.cosh(*base.args) / base) ** power
        if isinstance(base, Sigmoid):
            for factor in factors:
                times = -factor.args[0] / base.args[0] if isinstance(factor, sp.exp) else sp.S.Zero
                if times.is_Rational and power.is_Rational and 0 < times <= power:
                    return product / factor * (Sigmoid(-base.args[0]) / base) ** times
    return product
