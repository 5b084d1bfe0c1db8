"""Reading a formula into a checked Python syntax tree. Nothing is ever executed."""

import ast
import math
import re
import unicodedata

MAX_CHARACTERS = 20_000
MAX_BRACKETS = 40
MAX_DEPTH = 250
# As depth, but a run such as a + b + c counts once.
MAX_NESTING = 64
MAX_NODES = 40_000

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
QUOTED = r"'[A-Za-z,.>\ -]*'" + r'|"[A-Za-z,.>\ -]*"'
_TOKEN = re.compile(
    rf"""(?P<number>{NUMBER})
      | (?P<name>[^\W\d]\w*['′]*)
      | (?P<text>{QUOTED})
      | (?P<sign>\*\*|//|\.\.\.|[<>=!]=|[-+*/^@<>=()\[\],.:&|−·×≤≥])
      | (?P<other>\S)""",
    re.VERBOSE,
)
_SIGNS = {"^": "**", "−": "-", "·": "*", "×": "*", "≤": "<=", "≥": ">="}
_KEYWORDS = {"if", "else", "and", "or", "not", "True", "False", "None"}
_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.keyword),
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List, ast.GeneratorExp),
)
_PARTS = (ast.expr, ast.keyword, ast.comprehension)

# A power that was written ^. It has its parent's name, by which `ast.unparse` looks an operator up.
Caret = type("Pow", (ast.Pow,), {})


def marked(message: str, text: str, start: int, end: int | None = None) -> ValueError:
    """An error that shows `text` with a mark under the characters from `start` to `end`."""
    first = max(0, start - 40)
    shown = "".join(character if character.isprintable() else " " for character in text[first : first + 100])
    # An accent takes no room.
    before, width = (
        sum(not unicodedata.combining(character) for character in part)
        for part in (text[first:start], text[start : min(end or 0, first + 100)])
    )
    return ValueError(f"{message}\n  {shown}\n  {' ' * before}{'^' * max(1, width)}")


def refusal(message: str, text: str, node: ast.expr | ast.keyword) -> ValueError:
    """An error that marks a node of `parse(text)`."""
    return marked(message, text, getattr(node, "col_offset", 0), getattr(node, "end_col_offset", None))


def parse(text: str) -> ast.expr:
    """The tree of one expression. Each node's `col_offset` and `end_col_offset` count characters of `text`.

    A name may be a Python keyword such as `lambda`, and may end in primes: `g'(z)` calls the name `g'`.
    """
    check_length(text)
    source, places, names = _as_python(text)
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        place = places[(error.offset or 0) - 1] if 0 < (error.offset or 0) <= len(places) else len(text)
        reason = error.msg if re.search("closed|match|'else'", error.msg) else "is an operator or a value missing?"
        raise marked(f"cannot read this formula: {reason}", text, place) from None
    except (RecursionError, MemoryError):
        raise ValueError(f"a formula may be at most {MAX_DEPTH} operations deep") from None
    _restore_and_check(tree, text, places, names)
    check_depth(tree, text)
    return tree


def check_length(text: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"expected a formula, not {text!r}")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a formula may have at most {MAX_CHARACTERS:,} characters, and this has {len(text):,}")


def check_depth(tree: ast.expr, text: str) -> None:
    """A tree that has been rewritten may hold one part many times, and each of them counts."""
    waiting: list[tuple[ast.AST, ast.expr, int, int]] = [(tree, tree, 1, 1)]
    for _ in range(MAX_NODES):
        if not waiting:
            return
        node, place, depth, nesting = waiting.pop()
        place = node if isinstance(node, ast.expr) and hasattr(node, "col_offset") else place
        if depth > MAX_DEPTH:
            raise refusal(f"a formula may be at most {MAX_DEPTH} operations deep", text, place)
        if nesting > MAX_NESTING:
            raise refusal(f"operations may be nested at most {MAX_NESTING} deep", text, place)
        first, step = node.left if isinstance(node, ast.BinOp) else None, not isinstance(node, ast.comprehension)
        parts = (child for child in ast.iter_child_nodes(node) if isinstance(child, _PARTS))
        waiting += [(child, place, depth + step, nesting + (step and child is not first)) for child in parts]
    raise ValueError(f"a formula may have at most {MAX_NODES:,} parts, when it is written out")


def _as_python(text: str) -> tuple[str, list[int], dict[str, str]]:
    """Python source with a stand-in for each name, the place in `text` of each of its characters, and the names."""
    pieces: list[str] = []
    places: list[int] = []
    names: dict[str, str] = {}
    brackets, after_value = 0, False
    for token in _TOKEN.finditer(text):
        word = token.group()
        brackets += (word in "([") - (word in ")]")
        if fault := problem(token.lastgroup, word, brackets):
            raise marked(fault, text, *token.span())
        piece = _SIGNS.get(word, word)
        # `for` and `in` are names too, wherever a value is expected.
        is_name = token.lastgroup == "name" and word not in _KEYWORDS and not (after_value and word in ("for", "in"))
        if is_name:
            piece = f"_{len(names)}"
            names[piece] = word.replace("′", "'")
        after_value = is_name or token.lastgroup == "number" or word in (")", "]")
        pieces.append(piece)
        places += [token.start()] * len(piece) + [token.end()]
    return " ".join(pieces), places, names


def problem(kind: str | None, word: str, brackets: int = 0) -> str | None:
    if brackets > MAX_BRACKETS:
        return f"brackets may be nested at most {MAX_BRACKETS} deep"
    if word == "%":
        return "a formula cannot contain '%'; for a stride, sum over an index i and write `if 2*i + a == n`"
    if kind == "other":
        return f"a formula cannot contain {word!r}"
    if kind == "number" and (len(word) > 400 or math.isinf(float(word))):
        return "this number is too large"
    if kind == "name" and (word.startswith("__") or not word.rstrip("'′").isidentifier()):
        return "this cannot be a name"
    return None


def _restore_and_check(tree: ast.expr, text: str, places: list[int], names: dict[str, str]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.comprehension) and not isinstance(node.target, ast.Name):
            raise marked("a for binds one name", text, places[node.target.col_offset])
        if not isinstance(node, ast.expr | ast.keyword):
            continue
        node.col_offset, node.end_col_offset = places[node.col_offset], places[node.end_col_offset or 0]
        if isinstance(node, ast.ListComp):
            raise refusal("a for takes no square brackets: write sum(x[i] for i in range(N))", text, node)
        if not isinstance(node, _NODES) or (isinstance(node, ast.keyword) and node.arg is None):
            raise refusal("this has no meaning in a formula", text, node)
        for field in ("id", "attr", "arg"):
            if hasattr(node, field):
                setattr(node, field, names[getattr(node, field)])
        if (
            isinstance(node, ast.BinOp)
            and "^" in text[places[node.left.end_col_offset or 0] : places[node.right.col_offset]]
        ):
            node.op = Caret()
