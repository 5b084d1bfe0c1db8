"""NumPy's functions and methods, and a textbook's, as those of the language of equations."""

import ast
import re
from collections.abc import Callable

from symgrad.language.reader import syntax
from symgrad.language.reader.building import call, number, whole_number

MODULES = ("np", "numpy", "jnp", "jax", "scipy", "sp", "torch", "math", "linalg", "la", "special", "nn", "F")
# `check` takes any of those prefixes, but these have other defaults or arguments than NumPy's.
UNLIKE_NUMPY = re.compile(
    r"torch\.(var|std|transpose|svd)|(scipy|sp)\.linalg\.cholesky|(F|jax\.nn|nn)\.softmax|jax\.nn\.gelu"
)
CONSTANTS: dict[str, Callable[[], ast.expr]] = {
    "pi": lambda: ast.Name("pi"),
    "e": lambda: call("exp", number(1)),
    "newaxis": lambda: ast.Constant(None),
}
_RENAMED = {
    **{"ln": "log", "tr": "trace", "Tr": "trace", "sgn": "sign", "expit": "sigmoid", "logistic": "sigmoid"},
    **{"ReLU": "relu", "atan": "arctan", "lgamma": "gammaln", "absolute": "abs", "inverse": "inv"},
    **{"Diag": "diag", "cat": "concatenate", "view": "reshape"},
}
_OPERATORS = {"multiply": ast.Mult, "divide": ast.Div, "add": ast.Add, "subtract": ast.Sub}
_OPERATORS |= {"power": ast.Pow, "pow": ast.Pow}
_OPTIONS = {"dim": "axis", "keepdim": "keepdims", "newshape": "shape"}


def _over(top: ast.expr, bottom: ast.expr) -> ast.expr:
    return ast.BinOp(top, ast.Div(), bottom)


_OF_ONE: dict[str, Callable[[ast.expr], ast.expr]] = {
    **dict.fromkeys(["array", "asarray", "copy", "float"], lambda x: x),
    **dict.fromkeys(["flatten", "ravel"], lambda x: call("reshape", x, ast.Tuple([number(-1)]))),
    # `diag` goes either way, and each of these only one.
    "diagonal": lambda x: call("diag", ast.Subscript(x, ast.Tuple([ast.Slice(), ast.Slice()]))),
    "diagflat": lambda x: call("diag", _OF_ONE["ravel"](x)),
    "square": lambda x: ast.BinOp(x, ast.Pow(), number(2)),
    "negative": lambda x: ast.UnaryOp(ast.USub(), x),
    "reciprocal": lambda x: _over(number(1), x),
    "sech": lambda x: _over(number(1), call("cosh", x)),
    "sec": lambda x: _over(number(1), call("cos", x)),
    "log2": lambda x: _over(call("log", x), call("log", number(2))),
    "log10": lambda x: _over(call("log", x), call("log", number(10))),
}
# These depend on their arguments' shapes, and are written out when those are known.
BY_SHAPE = ("dot", "matmul", "mm", "inner", "pinv", "ones_like", "zeros_like", "squeeze", "expand_dims")
BY_SHAPE += ("hstack", "vstack", "size")  # type: ignore[assignment]
NAMES = (*_RENAMED, *_OPERATORS, *_OF_ONE, *BY_SHAPE, "amax", "amin")


def plain(name: str, arguments: list[ast.expr], options: list[ast.keyword], dotted: bool) -> ast.expr:
    """The call. It is `dotted` if it is a method, or has a prefix such as `np.`."""
    stem = name.rstrip("'")
    name = _RENAMED.get(stem, stem) + name[len(stem) :]
    for option in options:
        option.arg = _OPTIONS.get(str(option.arg), option.arg)
    match name, arguments:
        case "max" | "min" | "amax" | "amin", [array, *rest] if dotted or name[0] == "a":
            if len(rest) > 1 or (rest and whole_number(rest[0]) is None and not isinstance(rest[0], ast.Tuple)):
                raise ValueError(
                    f"this {name} takes an axis; for the {name[-3:]}imum of two, write {name[-3:]}imum(a, b)"
                )
            return ast.Call(ast.Name(name[-3:]), [array], [*(ast.keyword("axis", axis) for axis in rest), *options])
        case "identity", [_] if dotted:
            name = "eye"
        case "astype", [array, ast.Name("float" | "float32" | "float64")] if dotted:
            return array
        case "astype", [ast.Compare() as test, ast.Name("int")] if dotted:
            return test
        case "t" | "transpose", [array] if dotted and not options:
            return ast.Attribute(array, "T")
        case "reshape" | "transpose", [array, _, _, *_] if dotted:
            arguments = [array, ast.Tuple(arguments[1:])]
        case "pad", [array, ast.Tuple(), ast.Tuple(), *_]:
            arguments = [array, ast.Tuple(arguments[1:])]
        case "concatenate", [first, _, *_] if not isinstance(first, ast.List | ast.Tuple):
            arguments = [ast.List(arguments)]
        case "hstack" | "vstack", _ if options or len(arguments) > 1:
            raise ValueError(f"{name} takes one list of arrays, and no options")
        case _, [left, right] if name in _OPERATORS and not options:
            return ast.BinOp(left, _OPERATORS[name](), right)
        case _, [array] if name in _OF_ONE and not options:
            return _OF_ONE[name](array)
    if name in _OPERATORS or name in _OF_ONE:
        raise ValueError(f"{name} takes {'two arguments' if name in _OPERATORS else 'one argument'}, and no options")
    return ast.Call(ast.Name(name), arguments, options)


# Other libraries give some of the same names another meaning, as torch does `var` and scipy.linalg `cholesky`.
_PREFIX = re.compile(r"(np|numpy|jnp)(\.linalg)?|math|scipy\.special")


def declared(tree: ast.expr, text: str) -> ast.expr:
    """An equation's right side, without prefixes, methods and other names for a function."""
    top = ast.Expr(tree)
    # From the leaves up, and in a loop, as a run of terms may be longer than Python's stack is deep.
    for parent in reversed(list(ast.walk(top))):
        for field, value in ast.iter_fields(parent):
            if isinstance(value, list):
                setattr(parent, field, [_placed(each, text) for each in value])
            elif field != "func":
                setattr(parent, field, _placed(value, text))
    return top.value


def _placed(node: object, text: str) -> object:
    if not isinstance(node, ast.Call | ast.Attribute):
        return node
    try:
        return ast.fix_missing_locations(ast.copy_location(new, node)) if (new := _respelt(node)) else node
    except ValueError as error:
        raise syntax.refusal(str(error), text, node) from None


def _respelt(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Attribute(owner, "pi") if _PREFIX.fullmatch(_path(owner)):
            return ast.BinOp(number(4), ast.Mult(), call("arctan", number(1)))  # an input may be called pi
        case ast.Attribute(owner, name) if name in CONSTANTS and _PREFIX.fullmatch(_path(owner)):
            return CONSTANTS[name]()
        case ast.Call(ast.Name(name), arguments, options) if name in NAMES:
            return plain(name, arguments, options, dotted=False)
        case ast.Call(ast.Attribute(owner, name), arguments, options):
            if _PREFIX.fullmatch(path := _path(owner)):
                return plain(name, arguments, options, dotted=True)
            if path.partition(".")[0] in ("np", "numpy", "jax", "scipy", "torch"):
                raise ValueError(f"the functions of {path} are not known here; for NumPy's, write {name}(...)")
            if name == "where":  # PyTorch's method has the condition second
                raise ValueError("where is not a method: write where(condition, a, b)")
            return plain(name, [owner, *arguments], options, dotted=True)
    return None


def _path(node: ast.expr) -> str:
    """The text of a name such as np.linalg, and otherwise nothing."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(name), inner):
            return f"{name}.{inner}"
    return ""
