"""The gamma function's kin for any real argument, in floats and in the numbers of an mpmath context."""

from typing import Any


def in_floats(name: str, *arguments: Any) -> Any:
    from scipy import special  # slow to load, and seldom needed

    return getattr(special, name)(*arguments)


def _undefined(context: Any, z: Any) -> bool:
    return not context.isfinite(z) or context.isnpint(z)


def gammaln(context: Any, z: Any) -> Any:
    return context.nan if _undefined(context, z) else context.re(context.loggamma(z))


def polygamma(context: Any, order: Any, z: Any) -> Any:
    if _undefined(context, z):
        return context.nan
    order = int(order)
    if z > -1:
        return context.psi(order, z)
    # mpmath would step up from z one at a time. The reflection formula's other term has period 1.
    part = context.frac(z)
    return context.psi(order, part) + (-1) ** order * (context.psi(order, 1 - z) - context.psi(order, 1 - part))
