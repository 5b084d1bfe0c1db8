"""The stages from a derivation to its loops, in order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from symgrad.calculus.higher import Derived
from symgrad.calculus.learner import Learner
from symgrad.calculus.zeros import guarded
from symgrad.ir.equations import Call, Equation, Program, Shape, Size, Step, bar, reached
from symgrad.ir.rewriting import Names, only_needed
from symgrad.plan import across
from symgrad.plan.batch import ROW, ROWS, batched, weighted, with_slopes
from symgrad.plan.contract import Choice, Contraction
from symgrad.plan.fuse import Loop, Turns, fused, sparse_arrays
from symgrad.plan.logsumexp import without_logsumexp
from symgrad.plan.memory import Memory
from symgrad.plan.others import with_running_products
from symgrad.plan.sharing import with_shared_functions
from symgrad.plan.sizes import limits
from symgrad.plan.sweeps import Sweep, swept
from symgrad.plan.turns import marked
from symgrad.plan.views import economised


@dataclass
class Plan:
    """`formulas` are the steps that the `operations` compute, as a reader knows them. `origins` joins the two."""

    formulas: dict[str, Step]
    operations: list[Step]
    results: Collection[str]
    memory: Memory
    origins: dict[str, str]
    choices: dict[Size, Choice]
    stages: list[tuple[Sweep, list[Loop | Turns | Call]]] = field(default_factory=list)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """As the formulas know them, without the examples."""
        own = {name: tuple(size for size in shape if size != ROWS) for name, shape in self.memory.shapes.items()}
        return own | {name: step.shape for name, step in self.formulas.items()}

    @property
    def stored(self) -> set[str]:
        """The arrays that are kept in memory, and not only in registers."""
        return {*self.results, *(name for _, loops in self.stages for loop in loops for name in loop.reads)}


def _planned(
    formulas: Sequence[Step],
    steps: Sequence[Step],
    results: Collection[str],
    memory: Memory,
    names: Names,
) -> Plan:
    contraction = Contraction(memory, names, results)
    steps = economised(steps, results, names, memory.shapes | {step.name: step.shape for step in steps})
    memory.shapes.update({step.name: step.shape for step in steps})  # a loop reads ahead
    for step in steps:
        contraction.add(step)
    operations = only_needed(contraction.operations, results)
    known = {step.name: step for step in formulas}
    return Plan(known, operations, results, memory, names.origins, contraction.choices)


def graph_plan(declared: Program, derived: Derived) -> Plan:
    program, results = derived.program, list(derived.results.values())
    names = Names(program.shapes)
    ordered = marked(with_running_products(only_needed(program.steps, results), names), names, program.inputs)
    steps = without_logsumexp(guarded(with_shared_functions(ordered, names)))
    formulas = [*(step for step in steps if step.name not in names.origins), *program.steps]
    names.taken.update(step.name for step in steps)
    memory = Memory(dict(program.inputs), tight=set(program.inputs), least=limits(declared)[0])
    plan = _planned(formulas, steps, results, memory, names)
    sparse = sparse_arrays(plan.operations, ()) - set(results)  # looking for zeros reads past the end of a row
    plan.stages = [
        (sweep, fused(sweep.operations, sweep.along, plan.memory, sparse))
        for sweep in swept(plan.operations, plan.choices)
    ]
    return plan


class NetworkPlans:
    """Each plan has four stages: what is done once before the examples, each example's own work, the sums over the
    examples, and what is done once after them.
    """

    def __init__(self, learner: Learner) -> None:
        self.learner, gradient = learner, learner.gradient
        self.names = Names([*gradient.shapes, bar(learner.cost)])
        ordered = marked(with_running_products(gradient.steps, self.names))
        self.steps = cast("Sequence[Equation]", without_logsumexp(guarded(ordered)))  # a network has no calls
        self.end = 1 + [step.name for step in self.steps].index(learner.cost)
        self.weight, self.masks = bar(learner.cost), {mask.name: mask.rate for mask in learner.masks}
        self.names.taken.update(step.name for step in self.steps)
        self.drawn = learner.drawn
        self.varying = ("x", "y", self.weight, *self.drawn)
        # An array has one shape in all the plans, so what noise reaches has a row for each example even without it.
        self.noisy = reached(self.steps[: self.end], self.drawn)

    def inference(self, result: str) -> Plan:
        return self._plan(self.learner.with_draws(self.steps[: self.end], training=False), [result])

    def training(self) -> Plan:
        """The cost and every parameter's bar, for examples whose weights are c̄."""
        steps, bars = self.learner.with_draws(self.steps, training=True), set(self.learner.gradient.bars.values())
        own = [bar(name) for name in self.learner.row.wrt]
        backward = [weighted(step, bars, self.weight) if step.name in bars else step for step in steps[self.end :]]
        return self._plan(
            with_slopes(steps[: self.end], backward, self.masks, own, self.names), [self.learner.cost, *own]
        )

    def _plan(self, steps: list[Equation], results: list[str]) -> Plan:
        gradient, row = self.learner.gradient, self.learner.row
        shapes: dict[str, Shape] = {"y": (), **gradient.inputs, self.weight: ()}
        shapes |= {name: (ROWS, *shapes[name]) for name in self.varying}
        kind = across.AcrossExamples if across.suits(row, (*self.varying, "f")) else Memory
        memory = kind(shapes, True, self.drawn, least=limits(row)[0])
        bars = {own: name for name, own in gradient.bars.items()}
        plan = _planned(
            steps,
            batched(steps, (*self.varying, *self.noisy, "f", self.learner.cost), bars),
            results,
            memory,
            self.names,
        )
        operations = cast("list[Equation]", plan.operations)
        totals = {each.name for each in operations if across.has_examples(each) and each.shape[:1] != (ROWS,)}
        late = reached(operations, totals).union(results)
        before, each, sums, after = stages = Sweep(), Sweep(ROWS), Sweep(ROWS), Sweep()
        for operation in operations:
            if across.has_examples(operation):
                stage = sums if operation.name in totals else each
                stage.along[operation.name] = ROW
            else:
                stage = after if operation.name in late else before
            stage.operations.append(operation)
        # Inputs are often sparse too.
        sparse = sparse_arrays(plan.operations, ("x", *self.masks)) if kind is Memory else ()
        plan.stages = [(s, fused(s.operations, s.along, memory, sparse, alone=s is sums)) for s in stages]
        return plan
