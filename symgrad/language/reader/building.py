"""Small pieces of a formula's tree."""

import ast
from typing import Any


def call(function: str, *arguments: ast.expr, **options: Any) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), [ast.keyword(k, ast.Constant(v)) for k, v in options.items()])


def number(value: float) -> ast.expr:
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)


def whole_number(node: ast.expr) -> int | None:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(int(size))) if not isinstance(size, bool):
            return -size
        case ast.Constant(int(size)) if not isinstance(size, bool):
            return size
    return None
