"""A model's Hessian or Jacobian, as it is printed and as it is compiled, against numerical differentiation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symgrad.calculus.grad import grad
from symgrad.calculus.higher import derived
from symgrad.calculus.learner import Learner
from symgrad.ir.equations import Program, Step
from symgrad.ir.properties import while_varying
from symgrad.proof import printed
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.compiled import GROUP, Agreement, Batch, evaluated
from symgrad.proof.derived import with_scalar_cost
from symgrad.proof.differences import Claim, Tally, measure
from symgrad.proof.jacobians import Block, Moving, Pull, Subject, check_blocks, pulling
from symgrad.proof.points import Point
from symgrad.proof.report import Check
from symgrad.proof.samples import Sampler

Key = tuple[str, ...]  # (x,) for a Jacobian, and (x, y) for a Hessian


class _Blocks:
    """What each block is the Jacobian of: the result, or a gradient that the same report tests."""

    def __init__(self, program: Program, learner: Learner | None, kind: str, others: Sequence[Step]) -> None:
        self.result = program.steps[-1].name
        # The gradient is about to be moved in every input, so it may not rest on their summing to 1.
        varied = replace(program, properties=while_varying(program.properties, program.wrt))
        gradient = grad(varied) if kind == "hessian" else None
        self.bars = gradient.bars if gradient else {}
        # A stable shortcut changes how a step is worked out, but a formula may read any step.
        own = {step.name for step in (gradient or program).steps}
        steps = (*(gradient or program).steps, *(step for step in program.steps if step.name not in own))
        self.subject = Subject(program, learner, steps, others)

    def block(self, key: Key) -> Block:
        return self.bars[key[0]] if len(key) == 2 else self.result, key[-1]

    def title(self, key: Key) -> str:
        return f"∂{'²' * (len(key) == 2)}{self.result}/{' '.join(f'∂{name}' for name in key)}"


def check_printed(model: Any, learner: Learner | None, kind: str, group: str) -> list[Check]:
    read = printed.read_back_blocks(model, kind)
    blocks = _Blocks(read.program, learner, kind, [step for steps, _ in read.forms for step in steps])
    forms = [(steps, {blocks.block(key): name for key, name in held.items()}) for steps, held in read.forms]
    return check_blocks(blocks.subject, forms, {blocks.block(k): blocks.title(k) for k in read.forms[0][1]}, group)


def check_graph(module: Any, program: Program, kind: str) -> list[Check]:
    formulas = derived(program, kind)
    keys, wrt = list(formulas.results), program.wrt
    blocks = _Blocks(program, None, kind, formulas.program.steps)
    subject, key_of = blocks.subject, {blocks.block(key): key for key in keys}

    def called(function: str, point: Point, *direction: Mapping[str, Array]) -> Any:
        """None where a matrix is out of its domain."""
        try:
            return getattr(module, function)(*direction, **{name: point.arrays[name] for name in program.inputs})
        except (ValueError, FloatingPointError):
            return None

    def whole(point: Point) -> Pull:
        found = called(kind, point)
        if found is None:
            return lambda block, _: point.arrays[block[1]] * np.nan
        return pulling({b: found[key[0]][key[1]] if len(key) == 2 else found[key[0]] for b, key in key_of.items()})

    def product(point: Point) -> Pull:
        def pull(block: Block, weights: Array) -> Array:
            found = called("hvp", point, {key_of[block][0]: weights})
            return found[block[1]] if found else point.arrays[block[1]] * np.nan

        return pull

    def checks(function: str, pulls: Callable[[Point], Pull]) -> Iterator[Check]:
        tallies = subject.tallies(key_of, lambda run: [pulls(run.point)], Floats())
        # What is too faint for differences is compared with the formulas.
        faint = {block: Agreement() for block, tally in tallies.items() if tally.faint}
        for point in subject.sampler().first() if faint else ():
            tables, pull = evaluated(formulas.program.steps, point), pulls(point)
            for block, agreement in faint.items():
                weights = np.random.default_rng(4).uniform(0.1, 1, point.shape(program.shapes[key_of[block][0]]))
                if kind == "jacobian":
                    weights = np.ones(tables[0][blocks.result].shape)
                held = formulas.results[key_of[block]]
                expected, rounding = (pulling({block: table[held]})(block, weights) for table in tables)
                agreement.add(pull(block, weights), expected, rounding, point)
        for block, tally in tallies.items():
            title = f"{function}: {blocks.title(key_of[block])}"
            yield faint[block].check(title) if block in faint else _check(title, tally)

    if kind == "hessian":
        return [*checks("hessian", whole), *checks("hvp", product)]
    values, slopes, rng = Agreement(), Agreement(), np.random.default_rng(5)
    for point in subject.sampler().every():
        run = Moving(program.steps, point, Floats(), program.properties)
        direction = {name: rng.uniform(-1, 1, point.arrays[name].shape) for name in wrt}
        undefined = run.values[blocks.result] * np.nan
        value, (again, slope) = called("value", point), called("jvp", point, direction) or (undefined, undefined)
        for each in (undefined if value is None else value, again):
            values.add(each, run.values[blocks.result], run.rounding[blocks.result], point)
        # The Jacobian is measured below, so its product need only agree with it.
        if found := called("jacobian", point):
            roundings = evaluated(formulas.program.steps, point)[1]
            along = [partial(np.tensordot, b=direction[name], axes=direction[name].ndim) for name in wrt]
            expected = sum(times(found[name]) for times, name in zip(along, wrt))
            rounding = sum(roundings[formulas.results[x,]].reshape(*undefined.shape, -1).sum(-1) for x in wrt)
            slopes.add(slope, np.asarray(expected), np.asarray(rounding), point)
    values.compared //= 2
    return [values.check("value"), *checks("jacobian", whole), slopes.check("jvp", "the Jacobian's product")]


def check_network(module: Any, learner: Learner, kind: str) -> list[Check]:
    """`hvp` against differences of `backward`, or `input_gradient` against differences of `forward`."""
    program = with_scalar_cost(learner.row)
    sampler, rng = Sampler(program, learner), np.random.default_rng(6)
    if kind == "jacobian" and "x" in sampler.whole:
        return []

    def hvp(batch: Batch) -> Claim:
        own, at = batch.module, {name: batch.point.arrays[name] for name in program.wrt}
        direction = own.pack({name: rng.uniform(-1, 1, values.shape) for name, values in at.items()})

        def gradient(named: Mapping[str, Array]) -> Array:
            return own.backward(own.pack(named), batch.X, batch.y, sample_weight=batch.weights)[1] * direction

        product = batch.unpacked(own.hvp(own.pack(at), batch.X, batch.y, direction, batch.weights))
        return _claim(gradient, at, product, batch.point)

    def input_gradient(batch: Batch) -> Claim:
        own, shape = batch.module, batch.point.shape(program.shapes["f"])
        theta = own.pack({name: batch.point.arrays[name] for name in program.wrt})
        output, weights = int(rng.integers(np.prod(shape))), rng.uniform(-1, 1, len(batch.X))

        def outputs(named: Mapping[str, Array]) -> Array:
            return own.forward(theta, named["x"]).reshape(len(weights), -1)[:, output] * weights

        slopes = (own.input_gradient(theta, batch.X, output).T * weights).T
        return _claim(outputs, {"x": batch.X}, {"x": slopes}, batch.point)

    claim, names = (hvp, program.wrt) if kind == "hessian" else (input_gradient, ("x",))
    points = enumerate(point for point in sampler.points() if point.ordinary)
    batches = (Batch(module, sampler, point, weighted=n % 2 == 0, labelled=n % 3 == 1) for n, point in points)
    tallies = measure(map(claim, batches), names, Floats())
    return [_check(f"{claim.__name__}: ∂/∂{name}", tally) for name, tally in tallies.items()]


def _claim(
    terms: Callable[[Mapping[str, Array]], Array], at: Mapping[str, Array], slopes: Mapping[str, Array], point: Point
) -> Claim:
    """About the sum of a compiled function's `terms`. Their rounding is how far the last digits of `at` move them."""
    rng, middle = np.random.default_rng(7), terms(at)
    shaken = {name: values * (1 + 1e-15 * rng.standard_normal(values.shape)) for name, values in at.items()}
    rounding = 8 * np.sum(abs(terms(shaken) - middle) + abs(middle) * Floats().epsilon)
    return Claim(lambda to: terms(to).sum(), at, slopes, middle.sum(), rounding, point.ordinary)


def _check(title: str, tally: Tally) -> Check:
    return Check(title, tally.confirmed or tally.zero, str(tally), GROUP)
