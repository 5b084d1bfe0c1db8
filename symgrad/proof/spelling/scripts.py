"""What follows a value: subscripts, superscripts, primes, and Python's own brackets and dots."""

import ast
import re

from symgrad.ir.equations import bar
from symgrad.language.reader import building, numpy_calls
from symgrad.proof.notation import names_in, subscripted
from symgrad.proof.spelling import nodes
from symgrad.proof.spelling.characters import LOWERED
from symgrad.proof.spelling.grammar import EITHER, OR, POWER, RELATION, Grammar

MOST_INDICES = 16
_RUN = r"(?:(?![ᵀ⁰¹²³⁴⁵⁶⁷⁸⁹ΣΠ])[^\W_])+"
_DIGITS = "[⁰¹²³⁴⁵⁶⁷⁸⁹]+"
_LAYER = re.compile(r"\^[\[(]\d+[\])]$")
_LETTER = r"[^\W\d_]\d*"


class Scripts(Grammar):
    def after(self, value: ast.expr, start: int) -> ast.expr:
        """The value with all that follows it."""
        while longer := self._above(value) or self._below(value) or self._python(value):
            value = self.made(longer, start)
        return value

    def entry(self, value: ast.expr, start: int) -> ast.expr:
        """The value with its subscripts alone."""
        while longer := self._below(value) or (self.peek(r"\[", True) and self._python(value)):
            value = self.made(longer, start)
        return value

    def _above(self, value: ast.expr) -> ast.expr | None:
        if self.take(r"'", True):
            return nodes.Transposed(value)
        if sign := self._transposition():
            self.bookish = True
            return nodes.Transposed(ast.BinOp(value, nodes.Inverted(), building.number(-1)) if sign == "-" else value)
        if digits := self.take(f"⁻?{_DIGITS}", True):
            self.bookish = True
            power = int("".join(LOWERED[digit] for digit in digits[:20]))
            return ast.BinOp(value, nodes.Inverted() if power < 0 else nodes.Raised(), building.number(power))
        if self.take(r"\^\s*([+†]|\{[+†]\})(?![\w(.])|†|⁺"):
            return building.call("pinv", value)
        if not self.take(r"\^"):
            return None
        if self.peek(r"[({]⊙"):
            opened, self.at = self.ahead, self.ahead + 2
            self.bookish = True
            return ast.BinOp(value, ast.Pow(), self.one(")" if self.text[opened] == "(" else "}", opened))
        return ast.BinOp(value, nodes.Raised(), self.exponent())

    def exponent(self) -> ast.expr:
        """In A^{-1}^T and A^2ᵀ, what follows the exponent belongs to the power."""
        start = self.ahead
        if self.take(r"\{"):
            return self.one("}", start)
        if digits := self.take(r"-?\d{1,9}(?=ᵀ|'|\^[{(]?T|\.T)"):
            return self.made(building.number(int(digits)), start)
        return self.expression(POWER)

    def one(self, closing: str, opened: int) -> ast.expr:
        found, between = self.items(closing, opened)
        if len(found) != 1 or between:
            raise self.typed.error("cannot read this formula: expected one value in these brackets", opened, self.at)
        return found[0]

    def _transposition(self) -> str:
        """ "+" for ᵀ or ^T, and "-" for the inverse's. A T that the model has as an array is an exponent."""
        found = self.peek("⁻?ᵀ", True) or self.peek(r"\^\s*(-?[Tᵀ]|\{-?T\}|\(-?T\))")
        if not found and _LAYER.search(self.text, max(0, self.at - 12), self.at):
            found = self.peek("T", True)  # as in W^[2]T
        if not found:
            return ""
        if "T" in found[0]:
            at = self.text.index("T", found.start())
            words = [(end, word) for end, word in self.vocabulary.words(self.text, at, False)]
            named = any(word.kind == "array" or (word.kind == "value" and end > at + 1) for end, word in words)
            if named or ("(" in found[0] and "T" in self.vocabulary.values):
                return ""
        self.at = found.end()
        return "-" if "-" in found[0] or "⁻" in found[0] else "+"

    def _below(self, value: ast.expr) -> ast.expr | None:
        if isinstance(value, ast.Constant) or not self.peek(rf"_(\{{|{_RUN})", True):
            return None
        name = value.id if isinstance(value, ast.Name) and value.id in self.vocabulary.arrays else None
        if name and not self._can_be_indices(self.vocabulary.rank(name)):
            self.unknown.append(name + self.take(r"\w+", True))
            return ast.Name(self.unknown[-1])
        self.at += 1
        self.bookish = True
        places = self.places(self.vocabulary.rank(name) if name else None)
        if name and bar(name) in self.vocabulary.arrays and self.take(r"_bar\b", True):
            value = ast.copy_location(ast.Name(bar(name)), value)
        # x^2_i is the square of an entry.
        match value:
            case ast.BinOp(base, nodes.Raised() as op, ast.Constant() as power) if not hasattr(value, "bracketed"):
                return ast.BinOp(ast.copy_location(self.below(base, places), value), op, power)
        return self.below(value, places)

    def _can_be_indices(self, rank: int) -> bool:
        """Otherwise the underscore is part of a name that the model lacks, as in W_baar."""
        found, own = self.peek(f"_({_RUN})", True), self.vocabulary.own
        if not found or len(run := found[1]) <= rank or run.isdecimal():
            return True
        is_whole = run in own and (own[run].kind == "value" or own[run].name in self.vocabulary.whole)
        return is_whole or bool(rank and run[rank:] in own)

    def below(self, value: ast.expr, places: list[ast.expr]) -> ast.expr:
        return nodes.Below(value, subscripted(value, places).slice)  # type: ignore[attr-defined]

    def places(self, rank: int | None = None, *, opened: bool = False) -> list[ast.expr]:
        """After the underscore. Single indices touch, as in X_ij, and anything else has braces and commas."""
        start = self.at
        touching = self.peek(r"\{" * (not opened) + rf"(?![2-9]\d*[^\W\d])({_RUN})\}}", True)
        if touching and (touching[1].islower() or touching[1].isdecimal()):
            self.at = touching.start(1)
            places = self._touching(None)
            self.at += 1
            return places
        if not (opened or self.take(r"\{", True)):
            return self._touching(rank)
        self.in_subscript += 1
        places, _ = self.items("}", start, places=True)
        self.in_subscript -= 1
        if not places:
            raise self.typed.error("cannot read this formula: this subscript is empty", start, self.at)
        return places

    def _touching(self, rank: int | None) -> list[ast.expr]:
        start, vocabulary = self.at, self.vocabulary
        run = self.take(_RUN, True)
        word = vocabulary.own.get(run)
        if word and (word.kind == "value" or word.name in vocabulary.whole):
            return [self.made(self.named(word.kind, word.name), start)]
        if run.isdecimal() and len(run) < 10 and not vocabulary.is_lecture:
            return [self.made(ast.Constant(int(run)), start)]
        # In x_iy_i, the y is the next factor.
        run = run[: rank or None] if not run.isdecimal() else run
        self.at = start + len(run)
        places: list[ast.expr] = []
        for at, sign in enumerate(run, start):
            word = vocabulary.own.get(sign)
            place = ast.Constant(int(sign)) if sign.isdecimal() else ast.Name(word.name if word else sign)
            places.append(self.typed.placed(place, at, at + 1))
        return places

    def named(self, kind: str, name: str) -> ast.expr:
        return nodes.Setting(name) if kind == "value" and name in self.vocabulary.arrays else ast.Name(name)

    def _python(self, value: ast.expr) -> ast.expr | None:
        start = self.ahead
        if self.peek(r"\[") and self._is_subscript(value, start):
            self.at = start + 1
            places, between = self.items("]", start, places=True)
            if not places:
                raise self.typed.error("cannot read this formula: this subscript is empty", start, self.at)
            return ast.Subscript(value, self.made(ast.Tuple(places), start) if between else places[0])
        if not (name := self.take(r"\.\s*[A-Za-z_]\w*(?<!ᵀ)")[1:].strip()):
            return None
        if name == "where":  # PyTorch's method has the condition second
            raise self.typed.error("where is not a method: write where(condition, a, b)", start, self.at)
        if self.take(r"\(", True) and name != "T":
            return self.called(name, self.at - 1, [value], dotted=True)
        self.at -= self.text[self.at - 1] == "("
        if name not in ("T", "shape", "size"):
            raise self.typed.error("an array has .T, .shape and .size, and no other attribute", start, self.at)
        return building.call("size", value) if name == "size" else ast.Attribute(value, name)

    def _is_subscript(self, value: ast.expr, at: int) -> bool:
        """Otherwise the brackets are a factor: a join, or 1 where a condition holds."""
        signs = self.inside.get(at, set())
        if signs & {";", "="} or isinstance(value, ast.Constant | nodes.Transposed | nodes.Below | nodes.Norm):
            return False
        return not signs or at == self.at

    def called(self, name: str, opened: int, first: list[ast.expr], *, dotted: bool = False) -> ast.expr:
        """After the opening bracket."""
        arguments, options = list(first), []
        self.closers.append(")")
        while not self.peek(r"\)"):
            start = self.ahead
            if key := self.take(r"[A-Za-z_]\w*\s*=(?!=)"):
                options.append(self.made(ast.keyword(key[:-1].strip(), self.expression()), start))
            elif options:
                raise self.typed.error("cannot read this formula: options come last", start)
            else:
                arguments.append(self.generator(self.expression(), start))
            if not self.take(","):
                break
        self.closers.pop()
        self.close(")", opened)
        try:
            return numpy_calls.plain(name, arguments, options, dotted)
        except ValueError as error:
            raise self.typed.error(str(error), max(0, opened - len(name)), self.at) from None

    def limits(self, how: str) -> nodes.Big:
        """What stands under and over a Σ: `_k`, `_{a,b<2}`, `_{t: w_t=v}`, `_{j≠i}` or `_{j=1}^p`."""
        big, start = nodes.Big(how, ast.Constant(0), [], [], [], [], []), self.at + 1
        if not self.take(r"_", True):
            return big
        self.bookish = True
        if self.take(r"rows\b|\{rows\}", True):
            letters = ["rows"]
        elif self.peek(r"\{", True) and not self.peek(r"\{[a-z]+\}", True):
            self.at += 1
            return self._ranges(big, start)
        elif not (letters := list(self.take(rf"\{{[a-z]+\}}|{_RUN}", True).strip("{}"))) or len(letters) > MOST_INDICES:
            raise self.stuck()
        big.letters = letters
        big.firsts, big.lasts, big.ends = ([None] * len(letters) for _ in range(3))
        return self._upper(big)

    def _ranges(self, big: nodes.Big, opened: int) -> nodes.Big:
        self.in_subscript += 1
        self.closers.append("}")
        waiting: list[int] = []  # the indices of a,b<2 before the last
        in_tests = False
        while True:
            own = self.peek(rf"({_LETTER})\s*(?=[,:}}=]|{RELATION})")
            if own and not in_tests and len(big.letters) <= MOST_INDICES and own[1] not in big.letters:
                big.letters.append(own[1])
                for bounds in (big.firsts, big.lasts, big.ends):
                    bounds.append(None)
            place = big.letters.index(own[1]) if own and own[1] in big.letters else None
            if own and place is not None and re.compile("[,:}]").match(self.text, own.end()):
                self.at = own.end()
                waiting.append(place)
            elif own and place is not None and not in_tests and self.text.startswith("=", own.end()):
                self.at = own.end() + 1
                big.firsts[place] = self.expression(EITHER)
            else:
                self._test(big, self.expression(OR), place, waiting)
                waiting = []
            if not (sign := self.take("[,:]")):
                break
            if sign == ":":
                in_tests, waiting = True, []
        self.closers.pop()
        self.in_subscript -= 1
        self.close("}", opened)
        if not 0 < len(big.letters) <= MOST_INDICES:
            raise self.typed.error(f"name 1 to {MOST_INDICES} indices first, as in Σ_{{j: 0≤j<i}}", opened, self.at)
        return self._upper(big)

    def _test(self, big: nodes.Big, test: ast.expr, place: int | None, waiting: list[int]) -> None:
        """An index that is less than a size has that range."""
        match test:
            case ast.Compare(ast.Name(), [ast.Lt()], [end]) if place is not None and big.ends[place] is None:
                if self.vocabulary.values.issuperset(names_in(end)) and not _has_sums(end):
                    for each in (*waiting, place):
                        big.ends[each] = end
                    return
        big.tests.append(test)

    def _upper(self, big: nodes.Big) -> nodes.Big:
        start = self.at
        if digits := self.take(_DIGITS, True):
            last: ast.expr = ast.Constant(int("".join(LOWERED[digit] for digit in digits[:9])))
        elif not self.take(r"\^", True):
            return big
        elif bracket := self.take(r"[({]", True):
            last = self.one(")" if bracket == "(" else "}", start + 1)
        elif word := self.take(r"\d{1,9}|[^\W\d_]", True):
            last = ast.Constant(int(word)) if word.isdecimal() else ast.Name(word)
        else:
            raise self.stuck()
        if _has_sums(last):
            raise self.typed.error("the last value of an index is a formula in sizes", start, self.at)
        big.lasts = [self.made(last, start)] * len(big.letters)
        return big


def _has_sums(node: ast.expr) -> bool:
    return any(isinstance(each, nodes.Big) for each in ast.walk(node))
