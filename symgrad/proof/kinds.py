"""The derivatives that `derive`, `verify` and `check` can be asked for."""

from symgrad.language.catalogue import unknown

_KINDS = ("gradient", "jacobian", "hessian")


def checked_kind(kind: str) -> str:
    if kind not in _KINDS:
        raise unknown("kind", str(kind), _KINDS)
    return kind
