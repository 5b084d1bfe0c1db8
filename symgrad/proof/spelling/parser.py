"""The values of a formula: names, numbers, brackets, calls, sums and partial derivatives."""

import ast
import re
import unicodedata

from symgrad.language.reader import building, numpy_calls, syntax
from symgrad.proof.spelling import nodes
from symgrad.proof.spelling.grammar import HADAMARD, POWER, TOUCH
from symgrad.proof.spelling.scripts import Scripts
from symgrad.proof.spelling.vocabulary import Word

_LITERALS = {"True": True, "False": False, "None": None, "...": ...}
_SUMS = {"Σ": "sum", "∑": "sum", "Π": "prod", "∏": "prod"}
_MODULE = "|".join(numpy_calls.MODULES)
_NORMS = {"₁": "1", "₂": "2", "∞": "inf"}


class Parser(Scripts):
    """It knows the model's names, and none of their shapes."""

    summed: tuple[str, ...] = ()  # the indices that are in use here

    def operand(self) -> ast.expr:
        start = self.at = self.ahead
        if self._is_sum():
            self.at += 1
            return self.made(self._big(_SUMS[self.text[start]]), start)
        value = self._value(start)
        return self.after(value if hasattr(value, "bracketed") else self.made(value, start), start)

    def _is_sum(self) -> bool:
        """Beside a model's own Sigma, Σ is a sum where it has a new index and something to sum."""
        sign = self.text[self.at : self.at + 1]
        if sign not in _SUMS or (sign not in self.vocabulary.own and not self.peek(r".[\u0300-\u036f⁽]")):
            return sign in _SUMS
        found = self.peek(r"._(?:(rows|[a-z])|\{([a-z])[^{}]*(?:\{[^{}]*\}[^{}]*)*\})(\^\S+)? (?![-+=⊙⊘⊗<>≤≥]|if )\S")
        return bool(found and (found[1] or found[2]) not in self.summed)

    def _big(self, how: str) -> ast.expr:
        big, outside = self.limits(how), self.summed
        self.summed = (*outside, *big.letters)
        big.body = self.expression(HADAMARD)
        self.summed, self.bookish = outside, True
        return big if big.letters else building.call(how, big.body)

    def _value(self, start: int) -> ast.expr:
        if literal := self.take(r"(True|False|None)\b|\.\.\."):
            return ast.Constant(_LITERALS[literal])
        if digits := self.take(syntax.NUMBER):
            return self._number(digits, start)
        if quoted := self.take(syntax.QUOTED):
            return ast.Constant(quoted[1:-1])
        if fraction := self.take("[¼-¾⅐-⅞]"):
            top, bottom = unicodedata.normalize("NFKD", fraction).split("⁄")
            return ast.BinOp(ast.Constant(int(top)), ast.Div(), ast.Constant(int(bottom)))
        if self.take("√"):
            return building.call("sqrt", self.expression(POWER))
        if slope := self._primed_cost():
            return slope
        if self.peek("[∂∇]") or self._is_derivative():
            return self._partial()
        if self.peek(rf"({_MODULE})\.[A-Za-z]") and self.peek(r"\w+")[0] not in self.vocabulary.own:  # type: ignore[index]
            return self._prefixed(start)
        if word := self.word():
            return self._word(word, start)
        if sign := self.take(r"[(\[{⌊⟨|‖]"):
            return self._bars(sign, start) if sign in "|‖" else self._brackets_at(sign, start)
        return self._stranger(start)

    def _number(self, digits: str, start: int) -> ast.expr:
        if problem := syntax.problem("number", digits):
            raise self.typed.error(problem, start, self.at)
        if digits in ("0", "1") and self.peek(r"_[\w{]", True):
            return self._sign("ones" if digits == "1" else "zeros")
        if digits == "1" and self.peek(r"ᵀ|\^\{?T|'", True):
            return nodes.Sign("ones", [])
        value = int(digits) if digits.isdecimal() else float(digits)
        if power := self.take("×10⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}", True):
            value = float(f"{value}e{unicodedata.normalize('NFKD', power[3:]).replace('−', '-')}")
            if problem := syntax.problem("number", repr(value)):
                raise self.typed.error(problem, start, self.at)
        return ast.Constant(value)

    def _stranger(self, start: int) -> ast.expr:
        if not self.closers and self.peek(r"[A-Za-z]_[a-z]{1,6}\s*=(?!=)") and not self.text[:start].strip():
            self.at += 1  # a left side, such as H_ij
            return ast.Name(self.text[start])
        name = self.stranger()
        if len(name.id) > 1 and not self.in_subscript and (word := self.vocabulary.printed_alike(name.id)):
            self.unknown.pop()
            return self._word(word, start)
        if self.take(r"\(", True):
            return self.called(name.id, self.at - 1, [])
        return name

    def _prefixed(self, start: int) -> ast.expr:
        prefix = self.take(rf"(({_MODULE})\.)+")
        name = self.take(r"[A-Za-z]\w*", True)
        if numpy_calls.UNLIKE_NUMPY.fullmatch(prefix + name):
            raise self.typed.error(f"{prefix}{name} is not NumPy's {name}; for that, write {name}(...)", start, self.at)
        if self.take(r"\("):
            return self.called(name, self.at - 1, [], dotted=True)
        if name in ("float32", "float64"):
            return ast.Name(name)
        if name not in numpy_calls.CONSTANTS or (name == "pi" and name in self.vocabulary.own):
            raise self.typed.error("check knows no such constant here", start, self.at)
        return numpy_calls.CONSTANTS[name]()

    def _word(self, word: Word, start: int) -> ast.expr:
        if word.kind == "function":
            return self._function(word.name)
        if word.kind == "sign":
            return self._sign(word.name)
        node = self.made(self.named(word.kind, word.name), start)
        if word.open:
            return self.below(node, self.places(opened=True))
        if word.closing:
            node = self.entry(node, start)
            self.take(word.closing, True)
        if word.name == "f" and self.vocabulary.is_network:
            self.take(r"\(x(_i|_\{i\}|\[\w\])?\)" if self.vocabulary.is_lecture else r"\(x\)", True)
        return node

    def _sign(self, kind: str) -> ast.expr:
        if kind == "pi":
            return nodes.Sign("pi", []) if "pi" in self.vocabulary.own else ast.Name("pi")
        if kind in ("ones", "identity") and self.inside.get(self.at + self.text.startswith("_{", self.at), set()) - {
            ";"
        }:
            self.take("_", True)  # 𝟏[x > 0] is 1 where that holds
            opened, self.at = self.at, self.at + 1
            return self.one({"(": ")", "[": "]", "{": "}"}.get(self.text[opened], ")"), opened)
        if kind == "unit" and self.take(r"\^", True):
            return building.call("exp", self.exponent())
        if kind == "delta" and (sign := self.take(r"[(\[]", True)):
            return nodes.Sign(kind, self.items(")" if sign == "(" else "]", self.at - 1)[0])
        return nodes.Sign(kind, self.places() if self.take("_", True) else [])

    def _function(self, name: str) -> ast.expr:
        name += self.take("'+", True)
        options = []
        if along := self.take(r"_(rows|columns|\{rows\}|\{columns\})", True):
            options.append(ast.keyword("axis", ast.Constant(int("rows" in along))))
        elif self.peek("_", True) and name != "softmax":
            big, outside = self.limits(name), self.summed
            self.summed = (*outside, *big.letters)
            big.body = self.one(")", self.at - 1) if self.take(r"\(", True) else self.expression(HADAMARD)
            self.summed = outside
            return big
        power = unicodedata.normalize("NFKD", self.take(r"[²³⁴]|\^\{?[2-9]\}?", True)).strip("^{}")
        if self.take(r"\("):
            found = self.called(name, self.at - 1, [])
        else:
            found = numpy_calls.plain(name, [self.expression(TOUCH)], [], False)
        if options and isinstance(found, ast.Call):
            found.keywords += options
            found.along = along.strip("_{}")  # type: ignore[attr-defined]
        return ast.BinOp(found, ast.Pow(), ast.Constant(int(power))) if power else found

    def _brackets_at(self, sign: str, start: int) -> ast.expr:
        found, between = self.items({"(": ")", "[": "]", "{": "}", "⌊": "⌋", "⟨": "⟩"}[sign], start)
        match sign, found:
            case "[", [ast.GeneratorExp()]:
                raise self.typed.error(
                    "a for takes no square brackets: write sum(x[i] for i in range(N))", start, self.at
                )
            case "[", [ast.Compare() | ast.BoolOp() | nodes.Stacked() as inner] if not between:
                return inner
            case "[", _:
                return nodes.Stacked(found) if between == ";" else ast.List(found)
            case "⌊", [ast.BinOp(top, ast.Div(), bottom)]:
                return ast.BinOp(top, ast.FloorDiv(), bottom)
            case "⟨", [left, right]:
                return building.call("sum", ast.BinOp(left, ast.Mult(), right))
            case "(" | "{", [inner] if not between:
                inner.bracketed = True  # type: ignore[attr-defined]
                return inner
            case "(", _:
                return ast.Tuple(found)
        raise self.typed.error("cannot read this formula: these brackets have no meaning here", start, self.at)

    def _bars(self, sign: str, start: int) -> ast.expr:
        self.bookish = True
        self.closers.append(sign)
        inner = self.expression()
        self.closers.pop()
        # Where bars touch on both sides, as in ||x||, they are a norm's.
        doubled = sign == "|" and getattr(inner, "bars", None) == (start + 1, self.ahead)
        self.close(sign, start)
        if sign == "|" and not doubled:
            size = building.call("abs", inner)
            size.bars = start, self.at  # type: ignore[attr-defined]
            return size
        kind = self.take(r"[₁₂]|_[12F∞]|_\{[12F∞]\}", True).strip("_{}")
        return nodes.Norm(inner.args[0] if doubled else inner, _NORMS.get(kind, kind))  # type: ignore[attr-defined]

    def _primed_cost(self) -> ast.expr | None:
        """As a left side, f′(x) is ∂f/∂x, and not a transpose times x."""
        found = self.peek(r"(\w+)'\((\w+)\)(?=\s*=(?!=))")
        if not found or self.text[: self.at].strip() or found[1] != self.vocabulary.cost:
            return None
        if not (word := self.vocabulary.own.get(found[2])) or word.kind != "array":
            return None
        self.at = found.end()
        top, below = (self.made(ast.Name(name), found.start()) for name in (found[1], word.name))
        return nodes.Partial(top, [below])

    def _is_derivative(self) -> bool:
        """dL/dY, unless the model has a d, or names that are spelt so."""
        found = self.peek(r"(d ?([^\s/()+*@,-]{1,30}))\s*/\s*(d ?)([^\W\d])")
        vocabulary = self.vocabulary
        if not found or "d" in vocabulary.arrays or self.in_subscript:
            return False
        if any(
            end > at + 1 for at in (found.start(), found.start(3)) for end, _ in vocabulary.words(self.text, at, False)
        ):
            return False
        top = vocabulary.is_cost(found[2]) or any(vocabulary.words(self.text, found.start(2)))
        return top and any(word.kind == "array" for _, word in vocabulary.words(self.text, found.start(4)))

    def _partial(self) -> ast.expr:
        sign = self.take("[∂∇d]")
        self.bookish |= sign != "d"
        second = bool(self.take(r"²|\^2", True))
        if sign == "∇":
            below = []
            if self.take("_", True):
                braced = self.take(r"\{", True)
                below = [self._variable()]
                if braced:
                    self.close("}", self.at - 1)
            top = self._variable(top=True) if self.peek(r"[^\W\d]") else ast.Name("")
            if not below and isinstance(top, ast.Name) and top.id and not self.vocabulary.is_cost(top.id):
                top, below = ast.Name(""), [top]
            return nodes.Partial(top, below * (1 + second))
        top = self._variable(top=True)
        if not self.take(rf"/\s*{sign}"):
            raise self.typed.error(f"cannot read this formula: a derivative is written {sign}c/{sign}x", self.ahead)
        below = [self._variable()]
        if second:
            below.append(below[0] if self.take(r"²|\^2", True) or not self.take(sign) else self._variable())
            self.take(r"ᵀ|\^\{?T\}?", True)
        return nodes.Partial(top, below)

    def _variable(self, top: bool = False) -> ast.expr:
        """What is differentiated, or by what: a name or an entry. In the first lecture it may be g(z_ik)."""
        start = self.at = self.ahead
        cost = re.compile(r"[^\W\d_]+").match(self.text, start)
        ends = [end for end, _ in self.vocabulary.words(self.text, start, False)]
        if top and cost and self.vocabulary.is_cost(cost[0]) and max(ends, default=0) <= cost.end():
            self.at = cost.end()
            self.take(r"(_i|_\{i\})?" * self.vocabulary.is_lecture + r"(\([^()]{1,40}\))?", True)
            return self.made(ast.Name("" if cost[0] != self.vocabulary.cost else cost[0]), start)
        word = self.word()
        node = self.made(self._word(word, start), start) if word else self.stranger()
        return self.entry(node, start)
