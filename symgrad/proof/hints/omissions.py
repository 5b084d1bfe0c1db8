"""Terms and factors that were left out: the answer is then what the derivation gives without that piece."""

import ast
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations, islice, permutations, product

import numpy as np
import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.primitives import Primitive, Tied
from symgrad.ir.equations import (
    Equation,
    Program,
    Step,
    Term,
    arrays_in,
    bar,
    entries,
    entry,
    free_indices,
    needed,
    parts,
    reached,
)
from symgrad.ir.indices import fresh_indices
from symgrad.ir.loops import in_turns
from symgrad.ir.rewriting import only_needed
from symgrad.language.reader import syntax
from symgrad.proof.arithmetic import Array
from symgrad.proof.grid import is_selector
from symgrad.proof.hints.edits import Edit
from symgrad.proof.hints.evidence import MOST_TRIES, Evidence, Slip, is_steady, ratios, same
from symgrad.proof.hints.scalings import number
from symgrad.proof.hints.trees import letters_in, nodes_of, replaced
from symgrad.proof.question import TRUTH, Question
from symgrad.proof.trials import Trial

MOST_SPELLINGS = 12  # of one piece's indices
Result = Callable[[Trial], Array]


@dataclass(frozen=True)
class Derivation:
    """The `steps` end in the gradient. Those that are `own` are not in the trials yet."""

    forward: Program
    steps: tuple[Step, ...]
    own: bool = False

    @property
    def backward(self) -> list[Equation]:
        """From the gradient back to the cost."""
        steps = (step for step in reversed(self.steps) if isinstance(step, Equation) and step.reduce == "sum")
        return [step for step in steps if step.name not in self.forward.shapes and step.name != TRUTH]

    def changed(self, *changes: Equation) -> Result:
        new = {step.name: step for step in changes}
        again = reached(self.steps, new)
        steps = [new.get(step.name, step) for step in self.steps if self.own or step.name in again]
        return lambda trial: trial.interpreter.run(steps, trial.values)[TRUTH]

    def changed_once(self, change: Equation) -> Result:
        """In a loop, with the true bars of the other turns."""
        last = [step for step in self.steps if step.name == TRUTH]

        def result(trial: Trial) -> Array:
            value = trial.interpreter.run([replace(change, name="_changed")], trial.values)["_changed"]
            return trial.interpreter.run(last, trial.values | {change.name: value})[TRUTH]

        return result

    def line_of(self, name: str) -> str:
        """The line that a hidden step is a part of."""
        later = reached(self.forward.steps, [name])
        return next((s.name for s in self.forward.steps if s.name in later and s.name not in self.forward.hidden), name)


def declared(question: Question) -> Derivation:
    return Derivation(replace(question.forward, steps=question.forward.steps[:-1]), question.steps())


def _derivations(evidence: Evidence) -> Iterator[Derivation]:
    """As declared, and then with the shortcuts, whose terms are often the ones that a textbook has."""
    question = evidence.question
    yield (plain := declared(question))
    if question.kind != "gradient":
        return
    given = bar(plain.forward.steps[-1].name)
    inputs = {name: shape for name, shape in plain.forward.inputs.items() if name != given}
    short = grad(replace(plain.forward, inputs=inputs, wrt=(question.name,), upstream=given in plain.forward.inputs))
    if short.forward.steps != plain.forward.steps and bar(question.name) in short.shapes:
        last = [step for step in plain.steps if step.name == TRUTH]
        found = Derivation(short.forward, tuple(only_needed((*short.steps, *last), [TRUTH])), own=True)
        known = {name for step in found.steps for name in step.reads} <= short.shapes.keys()
        if known and all(same(found.changed()(trial), trial.truth, trial) for trial in evidence.trials):
            yield found


def of_paths(evidence: Evidence) -> Iterator[Slip]:
    """The backward pass is linear in each of a bar's terms, so what is dropped there is a term of the gradient."""
    question, derivation = evidence.question, declared(evidence.question)
    drops = [(step, term) for step in derivation.backward if len(step.terms) > 1 for term in step.terms]
    looped = in_turns(question.backward) & {bar(question.name)}
    for step, term in drops[:MOST_TRIES]:
        rest = _without(step, [term])
        results = [derivation.changed(rest), *[derivation.changed_once(rest)] * (step.name in looped)]
        if any(map(evidence.gives, results)):
            yield Slip("missing term", f"a term is missing. {_origin(question, derivation, step, term)}")


def of_several_paths(evidence: Evidence) -> Iterator[Slip]:
    derivation = declared(evidence.question)
    shared = [step for step in derivation.backward if len(step.terms) > 1]
    all_but_one = ([(step, other) for other in step.terms if other != term] for step in shared for term in step.terms)
    pairs = combinations([(step, term) for step in shared for term in step.terms], 2)
    for drops in islice(chain((drops for drops in all_but_one if len(drops) > 2), pairs), MOST_TRIES):
        steps = dict.fromkeys(step for step, _ in drops)
        rests = [_without(step, [term for own, term in drops if own is step]) for step in steps]
        if all(rest.terms for rest in rests) and evidence.gives(derivation.changed(*rests)):
            yield Slip("missing term", "more than one term is missing: each path to the cost adds one")


def of_inputs(evidence: Evidence) -> Iterator[Slip]:
    """The answer may be the gradient with one input at 0, or only what that leaves out."""
    question, steps, tree = evidence.question, evidence.question.steps(), evidence.tree
    names = sorted((needed(steps, [TRUTH]) & question.forward.inputs.keys()) - question.whole)[:MOST_TRIES]

    def scaled(name: str, by: int, trial: Trial) -> Array:
        return trial.moved({name: np.asarray(trial.values[name] * by)}, steps)[TRUTH]

    def is_linear(name: str) -> bool:
        return all(same(scaled(name, 2, at) + scaled(name, 0, at), 2 * at.truth, at) for at in evidence.trials)

    for name in (name for name in names if evidence.gives(partial(scaled, name, 0))):
        shown, piece = question.shown(name), entry(name, *fresh_indices(question.forward.shapes[name], ()))
        if is_linear(name):
            yield Slip("missing term", f"a term is missing: your formula is {question.noun} only where {shown} is 0")
        yield from evidence.mending(
            Edit("missing term", replaced(tree, {node: ast.BinOp(node, sign, term)}), f"a term in {shown} is missing")
            for node, term, sign in product(nodes_of(tree), _spellings(evidence, piece), (ast.Add(), ast.Sub()))
        )
    for name in names:
        if evidence.gives(partial(_rest, partial(scaled, name, 0))) and is_linear(name):
            shown = question.shown(name)
            yield Slip("missing term", f"a term is missing: your formula is only the part that has {shown} in it")


def of_brackets(evidence: Evidence) -> Iterator[Slip]:
    """A term may be missing from a bracket that multiplies, as from f − y."""
    for derivation in _derivations(evidence):
        changes = (
            _with_body(step, term, term.body / factor * (factor - piece))
            for step in derivation.backward
            for term in step.terms
            for factor in sp.Mul.make_args(term.body)
            for piece in (factor.args if factor.is_Add else [factor] * (derivation.own and len(step.terms) > 1))
        )
        for step in islice(changes, MOST_TRIES):
            if evidence.gives(derivation.changed(step)):
                name = evidence.question.shown(step.name)
                visible = step.name in evidence.question.context.shapes.keys() - evidence.question.context.hidden
                yield Slip("missing term", "a term is missing" + f" from {name}" * visible)


def of_factors(evidence: Evidence) -> Iterator[Slip]:
    """The derivation suggests the factor. It is named only if some place in the formula is mended by it."""
    question, derivation, trials = evidence.question, declared(evidence.question), evidence.trials
    every = ((step, term, piece) for step in derivation.backward for term in step.terms for piece in _factors(term))
    pieces = sorted(islice(every, MOST_TRIES), key=lambda found: _has_a_bar(found[2]))
    # A factor may read a step that has no name.
    unhidden = copy.copy(evidence)
    unhidden.question = copy.copy(question)
    unhidden.question.context = replace(question.context, hidden=frozenset())
    for step, term, piece in pieces:
        without = derivation.changed(_with_body(step, term, term.body / piece))
        found = [value for value, _ in ratios(((without(trial), trial.answer) for trial in trials), trials)]
        if not is_steady(found):
            continue
        factor = number(found[0]) * piece
        hidden = [name for name in arrays_in(piece) if name in question.context.hidden]
        advice = f"your formula lacks the factor {_text(question, factor, {})}"
        if hidden:
            line = derivation.line_of(hidden[0].removesuffix(bar("")))
            where = f", from the line for {question.shown(line)}" * (line not in question.context.hidden)
            advice = f"your formula lacks one factor of the chain rule{where}"
        for slip in (unhidden if hidden else evidence).mending(_with_factor(evidence, factor, advice)):
            yield replace(slip, mended=None) if hidden else slip


def of_slopes(evidence: Evidence) -> Iterator[Slip]:
    """In a block's derivation a slope such as 1 − h is spread over many terms, so the gradient's are tried."""
    question = evidence.question
    if question.kind == "gradient":
        return
    gradient = grad(replace(question.forward, wrt=tuple(question.varied)), shortcuts=False)
    terms = (term for step in gradient.backward for term in getattr(step, "terms", ()))
    shown = question.forward.shapes.keys() - question.forward.hidden
    pieces = (piece for term in terms for piece in _factors(term) if set(arrays_in(piece)) <= shown)
    yield from evidence.mending(
        (
            edit
            for piece in dict.fromkeys(piece for piece in pieces if entries(piece) != [piece])
            for edit in _with_factor(evidence, piece, f"your formula lacks the factor {_text(question, piece, {})}")
        ),
        0.3,
    )


def _with_factor(evidence: Evidence, factor: sp.Expr, advice: str) -> Iterator[Edit]:
    """At each place in the formula, in each spelling."""
    for node, spelt in product(nodes_of(evidence.tree), _spellings(evidence, factor)):
        yield Edit("missing factor", replaced(evidence.tree, {node: ast.BinOp(node, ast.Mult(), spelt)}), advice)


def _rest(part: Result, trial: Trial) -> Array:
    return trial.truth - part(trial)


def _without(step: Equation, terms: Sequence[Term]) -> Equation:
    return replace(step, terms=tuple(term for term in step.terms if term not in terms))


def _with_body(step: Equation, term: Term, body: sp.Expr) -> Equation:
    return replace(step, terms=tuple(Term(body, term.over) if each is term else each for each in step.terms))


def _origin(question: Question, derivation: Derivation, step: Equation, term: Term) -> str:
    """Where to look for the term."""
    forward, name = derivation.forward, step.name.removesuffix(bar(""))
    if question.kind != "gradient":
        return "The product rule gives one for each factor that varies"
    bars = [read for read in arrays_in(term.body) if read not in forward.shapes]
    through = [read.removesuffix(bar("")) for read in bars if read.removesuffix(bar("")) in forward.shapes]
    line = derivation.line_of(through[0]) if through else None if bars else forward.steps[-1].name
    lacking = f"; yours lacks one from the line for {question.shown(line)}" if line else ""
    if name not in forward.shapes.keys() - forward.hidden:
        return f"The chain rule adds one for each path to the cost{lacking}"
    if step.name in in_turns(question.backward):
        lacking = ": in its own turn, in the next, and after the loop"
    return f"{question.shown(step.name)} adds a term for each use of {question.shown(name)}{lacking}"


def _factors(term: Term) -> list[sp.Expr]:
    """The whole local slope, and then each factor alone."""
    factors = [f for f in sp.Mul.make_args(term.body) if not (f.is_number or is_selector(f) or f.has(Tied))]
    local = [factor for factor in factors if not _has_a_bar(factor)]
    return [piece for piece in dict.fromkeys([sp.Mul(*local), *local, *factors]) if piece != 1]


def _has_a_bar(body: sp.Expr) -> bool:
    return any(name.endswith(bar("")) for name in arrays_in(body))


def _spellings(evidence: Evidence, piece: sp.Expr) -> list[ast.expr]:
    """As whole arrays, and with each choice of the formula's own letters."""
    question, found = evidence.question, []
    letters = dict.fromkeys([*(index.name for index in question.indices), *letters_in(evidence.tree, evidence.names)])
    indices = sorted((index for index in free_indices(piece) if index.size != 1), key=str)
    choices = (dict(zip(indices, some)) for some in permutations(letters, len(indices)))
    leading = ({index: letter} for index in indices for letter in letters)
    for text in dict.fromkeys(
        _text(question, piece, at) for at in islice(chain(choices, [{}], leading), MOST_SPELLINGS)
    ):
        try:
            found.append(syntax.parse(text))
        except ValueError:
            continue
    return found


def _text(question: Question, piece: sp.Expr, letters: dict[sp.Expr, str]) -> str:
    """In a formula's own spelling. An index with no letter leaves its axis whole."""

    def spelt(node: sp.Expr) -> sp.Expr:
        name, places = parts(node)
        shown = question.shown(name)
        # The lecture's β is a vector, where the equations have a matrix of one row.
        kept = [place for place, size in zip(places, question.context.shapes[name]) if size != 1 or shown == name]
        named = {index: sp.Symbol(letter) for index, letter in letters.items()}
        texts = [str(place.xreplace(named)) if free_indices(place) <= named.keys() else ":" for place in kept]
        texts = ["0" if getattr(place, "size", 0) == 1 else text for place, text in zip(kept, texts)]
        return sp.Symbol(f"{shown}[{', '.join(texts)}]" if letters and set(texts) - {":"} else shown, real=True)

    plain = piece.xreplace({node: spelt(node) for node in entries(piece)})
    return str(
        plain.replace(lambda node: isinstance(node, Primitive), lambda node: sp.Function(node.label)(*node.args))
    )
