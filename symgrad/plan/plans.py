"""The stages from a derivation to its loops, in order."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import cast

from symgrad.calculus.grad import grad
from symgrad.calculus.learner import Learner
from symgrad.calculus.zeros import guarded
from symgrad.ir.equations import Call, Equation, Program, Shape, Size, Step, bar, entry
from symgrad.ir.rewriting import Names, only_needed, substituted
from symgrad.plan.batch import ROW, ROWS, batched, weighted, with_slopes
from symgrad.plan.contract import Choice, Contraction
from symgrad.plan.fuse import Loop, fused, sparse_arrays
from symgrad.plan.logsumexp import without_logsumexp
from symgrad.plan.memory import Memory
from symgrad.plan.sharing import with_shared_functions
from symgrad.plan.sizes import least_sizes
from symgrad.plan.sweeps import Sweep, swept
from symgrad.plan.views import economised


@dataclass
class Plan:
    """`formulas` are the steps that the `operations` compute, as a reader knows them. `origins` joins the two."""

    formulas: dict[str, Step]
    operations: list[Step]
    results: Collection[str]
    memory: Memory
    origins: dict[str, str]
    least: dict[Size, int]
    choices: dict[Size, Choice]
    stages: list[tuple[Sweep, list[Loop | Call]]] = field(default_factory=list)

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
    literal: bool = False,
) -> Plan:
    contraction = Contraction(memory, names, results, literal)
    for step in economised(steps, results, names):
        contraction.add(step)
    operations = only_needed(contraction.operations, results)
    least = least_sizes([*steps, *operations], memory.shapes | {step.name: step.shape for step in steps})
    known = {step.name: step for step in formulas}
    return Plan(known, operations, results, memory, names.origins, least, contraction.choices)


def graph_plan(program: Program) -> Plan:
    gradient = grad(program)
    names = Names(gradient.shapes)
    steps = without_logsumexp(guarded(with_shared_functions(gradient.steps, names)))
    results = [gradient.cost, *(gradient.bars[name] for name in program.wrt)]
    formulas = [*(step for step in steps if step.name not in names.origins), *gradient.steps]
    names.taken.update(step.name for step in steps)
    plan = _planned(formulas, steps, results, Memory(dict(gradient.inputs), tight=set(gradient.inputs)), names)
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
        self.steps = cast("Sequence[Equation]", without_logsumexp(guarded(gradient.steps)))  # a network has no calls
        self.end = 1 + [step.name for step in self.steps].index(learner.cost)
        self.weight, self.masks = bar(learner.cost), {mask.name: mask.rate for mask in learner.masks}
        self.names = Names([*gradient.shapes, *(step.name for step in self.steps), self.weight])

    def _with_masks(self, steps: Iterable[Equation], dropout: bool) -> list[Equation]:
        """A mask takes in its factor 1/(1 − φ), or without dropout is gone."""
        rates = self.masks
        return [substituted(s, rates, lambda m, at: (1 - rates[m]) * (entry(m, *at) if dropout else 1)) for s in steps]

    def inference(self, result: str, literal: bool = False) -> Plan:
        return self._plan(self._with_masks(self.steps[: self.end], dropout=False), [result], literal)

    def training(self) -> Plan:
        """The cost and every parameter's bar, for examples whose weights are c̄."""
        steps, bars = self._with_masks(self.steps, dropout=True), {step.name for step in self.steps[self.end :]}
        own = [bar(parameter.name) for parameter in self.learner.parameters]
        backward = [weighted(step, bars, self.weight) for step in steps[self.end :]]
        return self._plan(
            with_slopes(steps[: self.end], backward, self.masks, own, self.names), [self.learner.cost, *own]
        )

    def _plan(self, steps: list[Equation], results: list[str], literal: bool = False) -> Plan:
        gradient, varying = self.learner.gradient, ("x", "y", self.weight, *self.masks)
        shapes: dict[str, Shape] = {**gradient.inputs, self.weight: ()}
        memory = Memory(shapes | {name: (ROWS, *shapes[name]) for name in varying}, True, self.masks)
        rows = batched(steps, (*varying, "f", self.learner.cost), {own: name for name, own in gradient.bars.items()})
        plan = _planned(steps, rows, results, memory, self.names, literal)

        before, each, sums, after = stages = Sweep(), Sweep(ROWS), Sweep(ROWS), Sweep()
        late: set[str] = set()
        for operation in cast("list[Equation]", plan.operations):
            if ROW in operation.indices or ROW in operation.terms[0].over:
                stage = each if ROW in operation.indices else sums
                stage.along[operation.name] = ROW
            else:
                stage = after if operation.name in results or late.intersection(operation.reads) else before
            stage.operations.append(operation)
            late.update([operation.name] if stage is sums or stage is after else [])
        # Inputs are often sparse too.
        sparse = sparse_arrays(plan.operations, ("x", *self.masks))
        plan.stages = [(s, fused(s.operations, s.along, memory, sparse, alone=s is sums)) for s in stages]
        return plan
