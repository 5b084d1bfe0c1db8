"""The compiled module, in float64: its values against the equations, its gradients against its own cost."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symgrad.calculus.learner import Learner
from symgrad.calculus.penalties import penalties
from symgrad.ir.equations import Gradient, Program, Step, bar
from symgrad.ir.properties import having
from symgrad.proof.arithmetic import Array, Floats
from symgrad.proof.branches import has_ties
from symgrad.proof.derived import COST, with_scalar_cost
from symgrad.proof.differences import Claim, Tally, measure
from symgrad.proof.interpret import Interpreter, uncertainty
from symgrad.proof.points import Point
from symgrad.proof.report import Check
from symgrad.proof.samples import Sampler

ROWS = 5
GROUP = "The compiled module, in float64"

# A module's gradients; the values of the derived formulas, and their rounding; and the point.
Comparison = tuple[Mapping[str, Array], Mapping[str, Array], Mapping[str, Array], Point]


@dataclass
class Agreement:
    """Comparisons of a compiled function's values with the equations'."""

    compared: int = 0
    fault: str | None = None

    def add(self, given: Any, expected: Array, rounding: Array, point: Point) -> None:
        if not (np.isfinite(rounding).all() and (point.ordinary or np.isfinite(given).all())):
            return
        self.compared += 1
        given = np.asarray(given)
        if np.shape(given) != np.shape(expected):
            self.fault = f"has shape {np.shape(given)}, not {np.shape(expected)}"
        elif (wrong := ~(abs(given - expected) <= 1e4 * rounding + 1e-10 * np.max(abs(expected)))).any():
            ours, theirs = (np.extract(wrong, values)[0] for values in (given, expected))
            self.fault = f"gives {ours:.9g} where the equations give {theirs:.9g}"

    def check(self, name: str, against: str = "the equations") -> Check:
        found = f"matches {against} at {self.compared} points" if self.compared else "could not be tested"
        detail = self.fault or found
        return Check(name, self.compared > 0 and not self.fault, detail, GROUP)


def check_graph(module: Any, graph: Program, derived: Gradient) -> list[Check]:
    program, result = with_scalar_cost(graph), graph.steps[-1].name
    values, symmetric = Agreement(), having(graph.properties, "symmetric")

    def run(arrays: Mapping[str, Array]) -> tuple[Any, Any]:
        try:
            return module.value_and_grad(**arrays)
        except (ValueError, FloatingPointError):  # a step took a matrix out of its domain
            return np.nan, {name: np.full_like(arrays[name], np.nan) for name in program.wrt}

    def cost(arrays: Mapping[str, Array]) -> Any:
        return np.sum(run(arrays)[0] * arrays.get(bar(result), 1.0))

    def claims() -> Iterator[Claim]:
        ties = has_ties(program.steps)
        for point in Sampler(program).every():
            expected, rounding = evaluated(program.steps, point)
            value, gradients = run(point.arrays)
            values.add(value, expected[result], rounding[result], point)
            middle, error = cost(point.arrays), 4 * rounding[COST]
            yield Claim(cost, point.arrays, gradients, middle, error, point.ordinary, (), ties, symmetric)

    def formulas() -> Iterator[Comparison]:
        for point in Sampler(program).first():
            yield run(point.arrays)[1], *evaluated(derived.steps, point), point

    # The module refuses probabilities that have been moved, so their gradients are compared with the formulas.
    free = [name for name in program.wrt if name not in having(graph.properties, "probabilities")]
    tallies = {name: Tally() for name in program.wrt} | measure(claims(), free, Floats())
    return [values.check("value"), *_gradient_checks("value_and_grad", tallies, formulas())]


def check_network(module: Any, learner: Learner, derived: Gradient) -> list[Check]:
    program = with_scalar_cost(learner.row)
    predictions, objectives = Agreement(), Agreement()

    def claims() -> Iterator[Claim]:
        sampler = Sampler(program, learner)
        for number, point in enumerate(sampler.every()):
            # In turn: sample weights or none, and class numbers or probabilities.
            batch = Batch(module, sampler, point, weighted=number % 2 == 0, labelled=number % 3 == 1)
            for masked in (False, True) if learner.masks or learner.noises else (False,):
                yield batch.claim(masked, predictions, objectives)

    def formulas() -> Iterator[Comparison]:
        sampler = Sampler(program, learner)
        for point in sampler.first():
            yield Batch(module, sampler, point, weighted=True, labelled=False).comparison(derived)

    tallies = measure(claims(), program.wrt, Floats())
    gradients = _gradient_checks("backward", tallies, formulas())
    return [predictions.check("forward"), objectives.check("cost"), *gradients]


class Batch:
    """A few rows that share the point's parameters."""

    def __init__(self, module: Any, sampler: Sampler, point: Point, *, weighted: bool, labelled: bool) -> None:
        assert sampler.learner
        # A cost of the user's own need not read f, and the sampler keeps only what the cost reads.
        self.learner, self.program, self.point = sampler.learner, with_scalar_cost(sampler.learner.row), point
        named = {symbol.name: value for symbol, value in point.symbols.items()}
        self.module = module.bind(**named) if named else module
        self.rows = [sampler.another_row(point) for _ in range(ROWS)]
        self.weights = sampler.rng.uniform(0.2, 2, ROWS) if weighted else None
        shares = np.ones(ROWS) if self.weights is None else self.weights
        self.shares = shares / (shares.sum() if self.learner.reduction == "mean" else 1)
        self.X, self.y = self._stacked("x"), self._stacked("y") if "y" in point.arrays else None
        if labelled and self.learner.target == "classes" and self.y is not None and self.y.ndim == 2:
            certain = np.eye(self.y.shape[1])[self.y.argmax(1)]
            self.rows = [replace(row, arrays=row.arrays | {"y": y}) for row, y in zip(self.rows, certain)]
            self.y = self.y.argmax(1)

    def claim(self, masked: bool, predictions: Agreement, objectives: Agreement) -> Claim:
        module, point = self.module, self.point
        at = {name: point.arrays[name] for name in self.program.wrt}

        def cost(named: Mapping[str, Array]) -> Any:
            return (
                self._backward(named, masked)[0]
                if masked
                else module.cost(module.pack(named), self.X, self.y, self.weights)
            )

        # A mask that equals its own mean turns dropout off, and so does noise.
        off = {mask.name: 1 - float(mask.rate.subs(point.symbols)) for mask in self.learner.masks if not masked}
        off |= {name: 0.0 for name in self.learner.noises if not masked}
        rows = [row.arrays | {name: np.full_like(row.arrays[name], off[name]) for name in off} for row in self.rows]
        values, roundings = zip(*(evaluated(self.program.steps, replace(point, arrays=row), 1) for row in rows))
        if not masked:
            expected, rounding = (np.array([row["f"] for row in table]) for table in (values, roundings))
            predictions.add(module.forward(module.pack(at), self.X), expected, rounding, point)
        expected = self.shares @ [row[COST] for row in values] + self._penalty()
        rounding = self.shares @ [row[COST] for row in roundings] + abs(expected) * np.finfo(float).eps
        objective, gradients = self._backward(at, masked)
        middle = cost(at)
        objectives.add([objective, middle], np.full(2, expected), rounding, point)
        ties, symmetric = has_ties(self.program.steps), having(self.program.properties, "symmetric")
        return Claim(cost, at, gradients, middle, 8 * rounding, point.ordinary, (), ties, symmetric)

    def comparison(self, derived: Gradient) -> Comparison:
        runs = [(share, evaluated(derived.steps, row)) for share, row in zip(self.shares, self.rows)]
        if penalty := penalties(self.learner):
            runs.append((1.0, evaluated(penalty.steps, self.point)))
        names = self.program.wrt
        values, rounding = (
            {name: np.asarray(sum(share * run[part].get(name, 0) for share, run in runs)) for name in map(bar, names)}
            for part in (0, 1)
        )
        return self._backward({name: self.point.arrays[name] for name in names}, True)[1], values, rounding, self.point

    def _backward(self, named: Mapping[str, Array], masked: bool) -> tuple[float, dict[str, Array]]:
        drawn = {mask.site: mask.name for mask in self.learner.masks} | {name: name for name in self.learner.noises}
        masks = {key: self._stacked(name) for key, name in drawn.items() if masked} or None
        theta = self.module.pack(named)
        objective, gradient = self.module.backward(theta, self.X, self.y, masks=masks, sample_weight=self.weights)
        return objective, self.unpacked(gradient)

    def unpacked(self, gradient: Array) -> dict[str, Array]:
        # unpack would refuse a gradient that is not finite, so it is asked only where each entry lies.
        places = self.module.unpack(np.arange(len(gradient), dtype=float))
        return {name: gradient[place.astype(int)] for name, place in places.items()}

    def _stacked(self, name: str) -> Array:
        return np.array([row.arrays[name] for row in self.rows])

    def _penalty(self) -> float:
        symbols, arrays = self.point.symbols, self.point.arrays
        return sum(
            float(strength.subs(symbols)) * np.sum(abs(arrays[parameter.name]) ** power)
            for parameter in self.learner.parameters
            for strength, power in ((parameter.ridge, 2), (parameter.lasso, 1))
            if strength != 0
        )


def evaluated(steps: Sequence[Step], point: Point, tries: int = 2) -> tuple[dict[str, Array], dict[str, Array]]:
    values = Interpreter(Floats(), point.symbols).run(steps, point.arrays)
    return values, uncertainty(steps, point.symbols, values, Floats(), tries=tries)


def _gradient_checks(function: str, tallies: Mapping[str, Tally], formulas: Iterable[Comparison]) -> list[Check]:
    """A gradient too faint for differences of the cost is compared with the formulas, which are tested apart."""
    faint = {name: Agreement() for name, tally in tallies.items() if tally.faint}
    for gradients, values, rounding, point in formulas if faint else ():
        for name, agreement in faint.items():
            agreement.add(gradients[name], values[bar(name)], rounding[bar(name)], point)
    return [
        faint[name].check(title) if name in faint else Check(title, tally.confirmed, str(tally), GROUP)
        for name, tally in tallies.items()
        for title in [f"{function}: ∂/∂{name}"]
    ]
