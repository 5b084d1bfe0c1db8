"""What a network's derivation says beyond one row: dropout, the objective with its penalties, and the update."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from symgrad.calculus import optimisers
from symgrad.calculus.learner import Learner
from symgrad.calculus.penalties import penalties
from symgrad.ir.equations import Scalar, Setting, bar, unused
from symgrad.show.formats.document import BECOMES, Line, Meaning, Prose, Section, prose
from symgrad.show.notation import sides, tree
from symgrad.show.notation.arranging import as_written
from symgrad.show.notation.boxes import SPACE, Atom, Box, Script, row
from symgrad.show.notation.folding import Definition, Folder
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node
from symgrad.show.notation.typeset import Typesetter
from symgrad.show.sections import SectionWriter

_LASSO = Script(Atom("λ"), Atom("lasso", "word"))
_TITLES = {"sgd": "gradient descent", "momentum": "momentum", "rmsprop": "RMSprop", "adam": "Adam", "adamw": "AdamW"}


def for_one_row(learner: Learner, writer: SectionWriter) -> Section:
    forward = replace(writer.forward(), heading="Forward pass for one row")
    return forward.ending(*_dropout(learner, writer), *_noise(learner, writer))


def sections(learner: Learner, writer: SectionWriter, optimizer: str) -> list[Section]:
    forward = for_one_row(learner, writer)
    objective = free_name("JEQ", learner)
    gradient = row(Script(Atom("∇", "mark"), Atom("θ")), SPACE, writer.name(objective))
    lasso = any(parameter.lasso != 0 for parameter in learner.parameters)
    return [
        forward,
        writer.backward(),
        _objective(learner, writer, objective),
        update(optimizer, gradient, lasso=lasso),
    ]


def _dropout(learner: Learner, writer: SectionWriter) -> list[Prose]:
    parts: list[str | Box] = []
    for mask in learner.masks:
        parts += [", ", writer.type.scalar(mask.rate), " in ", writer.name(mask.name)]
    opening = "Dropout: a mask is drawn afresh for each row and update. Each entry is 1, or else 0 with probability "
    return [prose(opening, *parts[1:], ". Prediction leaves out the masks and their scaling.")] if parts else []


def _noise(learner: Learner, writer: SectionWriter) -> list[Prose]:
    names = [part for name in learner.noises for part in (", ", writer.name(name))][1:]
    closing = " is standard normal, and is drawn afresh for each row and update. In prediction it is 0."
    return [prose("Noise: each entry of ", *names, closing)] if names else []


def _objective(learner: Learner, writer: SectionWriter, name: str) -> Section:
    """The objective called `name` over a batch, and its gradient: the rows' bars, and the penalties' own."""
    passes, penalty = writer.passes, penalties(learner)
    rows = tree.symbol(free_name("nBN", learner))

    def over_rows(node: Node) -> Node:
        coefficient, rest = tree.factors(node)
        total = Node("over", (tree.times(*rest), Node("word", label="rows")), "sum")
        mean = [tree.entrywise("power", [rows, tree.number(-1)])] * (learner.reduction == "mean")
        return tree.times(tree.number(coefficient), *mean, total)

    def added(left: Node, rest: list[Node], notes: list[Box]) -> Line:
        # Not tree.add, which would take out a factor that the rows and a penalty happen to share.
        terms = [term for node in rest for term in (node.args if node.op == "add" else [node])]
        return writer.line(left, [Node("add", tuple(terms))], notes)

    steps = penalty.steps if penalty else ()
    folder = Folder(passes.shapes)
    extra = {
        step.name: [Definition(step.name, step.indices, folder.term(term)) for term in step.terms]  # type: ignore[union-attr]
        for step in steps
    }
    value = [writer.sides(term)[1] for term in extra[steps[0].name]] if steps else []
    blocks: list[Line | Prose] = [
        prose("For a batch of ", writer.type.box(rows), " rows, each with its own values and bars:"),
        added(tree.symbol(name), [over_rows(tree.symbol(passes.cost)), *value], [writer.type.shape(())]),
    ]
    for line in (passes.shortcuts[line.name] for line in passes.backward if line.name in passes.shortcuts):
        if line.name in passes.stabilised and line.name.removesuffix(bar("")) not in passes.program.inputs:
            left, right = writer.sides(line)
            blocks.append(writer.line(left, [right], [writer.shape(line.name), *writer.reasons(line)]))
    last = passes.lines | passes.shortcuts
    for parameter in learner.parameters:
        line = last[bar(parameter.name)]
        own = [Definition(line.name, line.indices, term.at(line.indices)) for term in extra.get(line.name, ())]
        left, (right, *slopes) = sides.alike([line, *own], passes.shapes, writer.form)
        notes = [writer.shape(line.name), *writer.reasons(line)]
        blocks.append(added(writer.partial(name, left), [over_rows(right), *slopes], notes))
    if not penalty:
        blocks.append(prose("With one row in each batch, ", writer.name(name), " is ", writer.name(passes.cost), "."))
    return Section("Objective and its gradient", tuple(blocks))


def free_name(letters: str, learner: Learner) -> str:
    """The first of the letters that the model does not use."""
    values = [size for shape in learner.row.shapes.values() for size in shape]
    values += [mask.rate for mask in learner.masks] + [p.ridge + p.lasso for p in learner.parameters]
    taken = {*learner.row.shapes, *(symbol.name for value in values for symbol in value.free_symbols)}
    return next((letter for letter in letters if letter not in taken), unused(letters[0], taken))


def update_letters(names: Mapping[str, Box] | None = None) -> Typesetter:
    """For the optimisers' equations. `names` may say how theta, eta and the new theta (`next`) are written."""
    written: dict[str, Box] = {"rate": Atom("r"), "lasso": _LASSO, "next": Atom("θ"), **(names or {})}
    written["weight_decay"] = Script(Atom("λ"), Atom("decay", "word"))
    for digit in "12":
        written[f"beta{digit}_t"] = Script(Atom("β"), Atom(digit, "label"), Atom("t"))
    return Typesetter(written)


def update(optimizer: str, gradient: Box, *, lasso: bool = False, names: Mapping[str, Box] | None = None) -> Section:
    """The optimiser's own equations, with the `names` of `update_letters`."""
    assignments = optimisers.UPDATES[optimizer]
    state = [name for name, _ in assignments if name not in ("rate", "theta")]
    typesetter = update_letters(names if state else {**(names or {}), "g": gradient})

    def assigned(name: str, value: sp.Expr) -> Line:
        value = value.xreplace({optimisers.rate: Setting("rate")})  # so that it stands in front, as η does
        right = as_written(IndexForm().node(value), (name, "g") if name in state else ())
        left = typesetter.scalar(Scalar("next" if name == "theta" else name))
        return Line(left, (typesetter.box(right),), (), BECOMES, meaning=Meaning(tree.symbol(name), (right,)))

    eta = typesetter.scalar(optimisers.eta)
    opening: list[str | Box] = [Atom("θ"), " holds all the parameters, and ", eta, " is the learning rate."]
    if state:
        opening += [" Each line acts on every entry, and the running averages start at 0."]
    if any(value.has(optimisers.beta1_t) for _, value in assignments):
        opening += [" ", Atom("t"), " counts the updates from 1."]
    needs_rate = lasso or any(value.has(optimisers.rate) for _, value in assignments)
    blocks: list[Line | Prose] = [prose(*opening), *[Line(Atom("g"), (gradient,), (), BECOMES)] * bool(state)]
    blocks += [assigned(name, value) for name, value in assignments if name != "rate" or needs_rate]
    if lasso:
        blocks += [
            prose(
                "The trainer leaves the lasso's sign term out of that gradient. Instead, a weight whose lasso is ",
                *(_LASSO, " then moves towards 0, and stops there:"),
            ),
            assigned("theta", optimisers.PROXIMAL),
        ]
    return Section(f"Update by {_TITLES[optimizer]}", tuple(blocks))
