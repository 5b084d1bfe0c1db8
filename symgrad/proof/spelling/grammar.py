"""The operators of a formula. They are Python's, with a textbook's among them."""

import ast
from typing import Any

from symgrad.language.reader import syntax
from symgrad.proof.spelling import nodes
from symgrad.proof.spelling.scanner import Scanner

# How tightly each binds, loosest first. Factors that TOUCH stay together under a /, as in x/2N.
CHOICE, OR, AND, NOT, COMPARE, EITHER, BOTH, SUM, HADAMARD, TERM, SIGN, BESIDE, TOUCH, POWER = range(14)

_BINARY: dict[str, tuple[int, type[ast.operator]]] = {
    **{"|": (EITHER, ast.BitOr), "&": (BOTH, ast.BitAnd), "+": (SUM, ast.Add), "-": (SUM, ast.Sub)},
    **{"⊙": (HADAMARD, ast.Mult), "⊗": (HADAMARD, nodes.Kron), "**": (POWER, ast.Pow), ".^": (POWER, ast.Pow)},
    **dict.fromkeys(["*", ".*"], (TERM, ast.Mult)),
    **dict.fromkeys(["/", "⊘", "./"], (TERM, ast.Div)),
    **{"@": (TERM, ast.MatMult), "//": (TERM, ast.FloorDiv), "·": (TERM, nodes.Dot), "×": (TERM, nodes.Dot)},
}
_RELATIONS = {"<": ast.Lt, "<=": ast.LtE, "≤": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "≥": ast.GtE}
_RELATIONS |= {"==": ast.Eq, "=": ast.Eq, "!=": ast.NotEq, "≠": ast.NotEq}
_OPERATOR = r"\*\*|//|\.[*/^]|[-+*/@|&⊙⊘⊗·×](?!=)"
_WORD_END = r"(?![\w\u0300-\u036f])"
_VALUE = rf"(?!(?:if|else|and|or|for|in){_WORD_END})(?:[^\W_]|\.\d|[(\[{{⌊⟨√∂∇∑∏‖|])"
RELATION = r"[<>=!]=|[<>≤≥≠]"


class Grammar(Scanner):
    """`closers` holds what ends each bracket or pair of bars that is open."""

    _depth = 0

    def operand(self) -> ast.expr:
        raise NotImplementedError

    def expression(self, level: int = CHOICE) -> ast.expr:
        """As much as binds at least this tightly."""
        start, self._depth = self.ahead, self._depth + 1
        if self._depth > 2 * syntax.MAX_NESTING:
            raise self.typed.error(f"operations may be nested at most {syntax.MAX_NESTING} deep", start)
        if sign := self.take("[-+]"):
            op = ast.USub() if sign == "-" else ast.UAdd()
            left: ast.expr = self.made(ast.UnaryOp(op, self.expression(max(level, SIGN))), start)
        elif level <= NOT and self.take(f"not{_WORD_END}"):
            left = self.made(ast.UnaryOp(ast.Not(), self.expression(NOT)), start)
        else:
            left = self.operand()
        while longer := self._arithmetic(left, level) or self._logic(left, level):
            left = self.made(longer, start)
        self._depth -= 1
        return left

    def _arithmetic(self, left: ast.expr, level: int) -> ast.expr | None:
        sign = self.peek(_OPERATOR)
        closes = self.closers[-1:] in (["|"], ["‖"]) and self.text.startswith(self.closers[-1], self.ahead)
        if closes:
            return None
        if sign and (sign[0] != "|" or self._is_or(left, sign.start())):
            own, op = _BINARY[sign[0]]
            if own < level:
                return None
            self.at = sign.end()
            self.bookish |= sign[0] in "⊙⊘⊗"
            inner = own + (own != POWER)
            if op is ast.Div:
                # 1/2x is half of x.
                inner = POWER if _is_number(left) and self.peek(r"\d") else TOUCH
                if _is_number(left) and inner == TOUCH:
                    return self._fraction(left, self.expression(TOUCH))
            return ast.BinOp(left, op(), self.expression(inner))
        touching = self.ahead == self.at
        # Printed factors i and f touch, and Python's `if` may touch only a bracket or a number.
        within_word = touching and self.continues(self.at) and self.text[self.at - 1].isalpha()
        if level > (TOUCH if touching else BESIDE) or not (within_word or self.peek(_VALUE)):
            return None
        if self.peek(r"[0-9.]") and self.text[self.at - 1] in "0123456789.":
            raise self.stuck()
        self.bookish = True
        return ast.BinOp(left, nodes.Beside(), self.expression(POWER))

    def _fraction(self, top: ast.expr, bottom: ast.expr) -> ast.expr:
        """In 1/m(Xᵀr) and 2/NXᵀr, a number over a size scales the arrays that follow."""
        chain = [bottom]
        while isinstance(last := chain[-1], ast.BinOp) and isinstance(last.op, nodes.Beside):
            if hasattr(last, "bracketed"):
                break
            chain.append(last.left)
        if len(chain) > 1 and getattr(chain[-1], "id", None) in self.vocabulary.sizes:
            first: Any = chain[-2]
            shapes = (self.vocabulary.shapes.get(getattr(node, "id", "")) for node in ast.walk(first.right))
            is_apart = hasattr(first.right, "bracketed") or isinstance(first.right, nodes.Transposed | nodes.Big)
            if is_apart and any(shapes):
                first.left = ast.copy_location(ast.BinOp(top, ast.Div(), first.left), first.left)
                return bottom
        return ast.BinOp(top, ast.Div(), bottom)

    def _is_or(self, left: ast.expr, at: int) -> bool:
        """Whether a | joins two conditions, and does not open an absolute value."""
        is_test = isinstance(left, ast.Compare | ast.BoolOp) or isinstance(
            getattr(left, "op", 0), ast.BitOr | ast.BitAnd
        )
        return is_test or self.text[at + 1 : at + 2].isspace() or at == self.last_bar

    def _logic(self, left: ast.expr, level: int) -> ast.expr | None:
        # Outside all brackets, = parts the sides of a line.
        relation = RELATION + "|=" * bool(self.closers)
        if level <= COMPARE and self.peek(relation):
            signs, others = [], []
            while sign := self.take(relation):
                signs.append(_RELATIONS[sign]())
                others.append(self.expression(EITHER))
            return ast.Compare(left, signs, others)  # type: ignore[arg-type]
        for word, own, joint in (("and", AND, ast.And), ("or", OR, ast.Or)):
            if level <= own and self.peek(word + _WORD_END):
                tests = [left]
                while self.take(word + _WORD_END):
                    tests.append(self.expression(own + 1))
                return ast.BoolOp(joint(), tests)
        if level == CHOICE and self.take(f"if{_WORD_END}"):
            self.closers.append("else")
            test = self.expression(OR)
            self.closers.pop()
            if not self.take(rf",?\s*else{_WORD_END}"):
                raise self.typed.error("cannot read this formula: expected 'else' after 'if'", self.ahead)
            return ast.IfExp(test, left, self.expression())
        return None

    def generator(self, body: ast.expr, start: int) -> ast.expr:
        """`body for i in range(N) if ...`, or just the body."""
        ranges = []
        while self.take(f"for{_WORD_END}"):
            first = self.ahead
            name = self.take(r"[^\W\d]\w*")
            target = self.made(ast.Name(name, ast.Store()), first)
            if not (name and self.take(f"in{_WORD_END}")):
                raise self.typed.error("a for binds one name", first)
            each, tests = self.expression(OR), []
            while self.take(f"if{_WORD_END}"):
                tests.append(self.expression(OR))
            ranges.append(ast.comprehension(target, each, tests, 0))
        return self.made(ast.GeneratorExp(body, ranges), start) if ranges else body

    def items(self, closing: str, opened: int, *, places: bool = False) -> tuple[list[ast.expr], str]:
        """What stands between commas or semicolons up to the closing bracket, and the last of those signs."""
        found: list[ast.expr] = []
        rows: list[ast.expr] = []
        between = ""
        self.closers.append(closing)
        while not self.text.startswith(closing, self.ahead):
            start = self.ahead
            found.append(self._place() if places else self.generator(self.expression(), start))
            if not (sign := self.take("[,;]" if closing == "]" and not places else ",")):
                break
            between = sign
            if sign == ";":
                rows, found = [*rows, _row(found)], []
        self.closers.pop()
        self.close(closing, opened)
        return ([*rows, *[_row(found)] * bool(found)], ";") if rows else (found, between)

    def _place(self) -> ast.expr:
        start, ends = self.ahead, []
        while True:
            ends.append(None if self.peek(r"[:,\]}]") else self.expression())
            if len(ends) == 3 or not self.take(":"):
                break
        if len(ends) > 1:
            return self.made(ast.Slice(*ends), start)
        if ends[0] is None:
            raise self.stuck()
        return ends[0]


def _row(cells: list[ast.expr]) -> ast.expr:
    return cells[0] if len(cells) == 1 else nodes.Cells(cells)


def _is_number(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)
