"""A case in which a formula fails, small and round enough to work by hand."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symgrad.ir.equations import needed
from symgrad.ir.properties import having
from symgrad.language.network import Network
from symgrad.language.reader.names import places_of
from symgrad.proof.abstract import Z, concrete, stems
from symgrad.proof.arithmetic import Array
from symgrad.proof.points import Point, with_property
from symgrad.proof.question import Question
from symgrad.proof.samples import Sampler
from symgrad.proof.trials import Trial

MOST_ENTRIES = 80  # that are printed


def counterexample(question: Question, failed: Trial) -> str:
    """A smaller failure than `failed` if one can be found, or else that one."""
    if (smaller := _smaller(question)) and (trial := _roundest(smaller)):
        return _written(smaller, trial, "In a smaller model of the same form, with")
    return _written(question, _roundest(question, failed) or failed, "With")


def _smaller(question: Question) -> Question | None:
    """The question for a model whose numbered sizes are 2, 3, 4 and so on, if its own are too large to print."""
    model, sampler = question.model, Sampler(question.forward, question.learner)
    if _count(question, Point(sampler.symbols(smallest=True), {})) <= MOST_ENTRIES:
        return None
    sizes = sorted({int(n) for shape in question.forward.shapes.values() for n in shape if n.is_Integer and n > 1})
    small: dict[Any, int] = {size: min(size, 2 + place) for place, size in enumerate(sizes)}
    if _counts_in_numbers(question.tree):
        return None

    def shrunk(size: Any) -> Any:
        return tuple(map(shrunk, size)) if isinstance(size, tuple) else small.get(size, size)

    changes: dict[str, Any]
    if isinstance(model, Network):
        layers = [replace(layer, **{key: shrunk(getattr(layer, key)) for key in layer.sized}) for layer in model.layers]
        changes = {"inputs": shrunk(model.inputs), "layers": layers}
    else:
        changes = {"shapes": {name: shrunk(tuple(shape)) for name, shape in model.shapes.items()}}
    # A formula that mentions a size, as the gradient of a mean does, means something else in a smaller model.
    numbers = {float(n) for n in (*sizes, *(sp.Mul(*s) for s in question.forward.shapes.values())) if sp.S(n).is_number}
    if any(np.isclose(number * constant, 1) for number in numbers - {1, 2} for constant in sampler.constants):
        return None
    try:
        smaller = question.about(replace(model, **changes))
        smaller.read(smaller.tree)
    except ValueError:
        return None
    return smaller


def _counts_in_numbers(tree: ast.expr) -> bool:
    """Whether a range, a shift or a condition has a number in it that may be one of the model's sizes."""
    ranges: list[ast.AST] = [
        node for node in ast.walk(tree) if isinstance(node, ast.comprehension | ast.Compare | ast.Slice)
    ]
    ranges += [
        place
        for node in ast.walk(tree)
        if isinstance(node, ast.Subscript)
        for place in places_of(node)
        if isinstance(place, ast.BinOp)
    ]
    numbers = (node.value for part in ranges for node in ast.walk(part) if isinstance(node, ast.Constant))
    return any(isinstance(number, int) and number > 1 for number in numbers)


def _count(question: Question, point: Point) -> int:
    return sum(int(np.prod(point.shape(shape))) for shape in question.forward.inputs.values())


def _roundest(question: Question, failed: Trial | None = None) -> Trial | None:
    steps = question.steps(question.read(question.tree))
    sampler = Sampler(question.forward, question.learner, steps)
    numbers = sampler.arithmetic()
    if failed and _count(question, Point(sampler.symbols(smallest=True), {})) > 10 * MOST_ENTRIES:
        return None
    best, with_squares = None, concrete(steps, dict.fromkeys(stems(steps), Z**2))
    for point in filter(sampler.inside, _round_points(sampler, failed)):
        for variant in dict.fromkeys([with_squares, steps]):
            trial = Trial(variant, point, numbers)
            # Whole numbers often make a matrix singular or a divisor 0, which is not what is wrong.
            if trial.wrong.any() and (trial.telling or (failed and not failed.telling)):
                sizes = [abs(value) for value in (*trial.truth.flat, *trial.answer.flat) if value != 0]
                # Round numbers tie more often than others, and there the gradient is only a convention.
                tied = any(np.any(trial.values.get(step.name, 1) > 1) for step in question.tie_counts)
                if np.any(trial.truth != 0) and not tied and all(1e-3 < size < 1e4 for size in sizes):
                    return trial
                best = best or trial
                break
    return best


def _round_points(sampler: Sampler, failed: Trial | None) -> Iterator[Point]:
    def rounded(point: Point, digits: int, certain: bool = False) -> Point:
        """A network's class is `certain` in the simplest cases."""
        arrays = {name: _significant(values, digits) for name, values in point.arrays.items()}
        for name in sampler.whole:
            arrays[name] = np.where(point.arrays[name] % 1 == 0, point.arrays[name], arrays[name])
        for name in having(sampler.program.properties, "probabilities"):
            own = "onehot" if sampler.learner and certain else sampler.program.properties[name]
            parts = 2 ** (digits + arrays[name].shape[-1].bit_length())
            arrays[name] = with_property(own, point.arrays[name], parts)
        return replace(point, arrays=arrays, symbols={key: round(value, 2) for key, value in point.symbols.items()})

    symbols = sampler.symbols(smallest=True)
    for _ in range(6):
        if (point := sampler.point(symbols=symbols)) is None:
            break
        whole = {name: np.sign(values) * np.ceil(1.5 * abs(values)) for name, values in point.arrays.items()}
        whole |= {name: point.arrays[name] for name in sampler.whole}
        if learner := sampler.learner:
            # Masks stay zeros and ones, and targets stay what the loss admits.
            kept = [mask.name for mask in learner.masks] + ["y"] * (learner.target in ("classes", "unit"))
            whole |= {name: point.arrays[name] for name in kept}
        yield rounded(replace(point, arrays=whole), 1, certain=True)
        yield rounded(point, 1)
    if failed:
        yield from (rounded(failed.point, digits) for digits in (1, 2, 4, 8))


def _significant(values: Array, digits: int) -> Array:
    return np.reshape([float(f"{value:.{digits}g}") for value in np.ravel(values)], np.shape(values))


def _written(question: Question, trial: Trial, opening: str) -> str:
    point = trial.point
    read = needed(trial.steps, [step.name for step in trial.steps])
    arrays = {question.shown(name): values for name, values in point.arrays.items() if name in read}
    if question.shown("W2") == "beta":
        arrays |= {name: arrays[name][0] for name in ("beta", "beta0", "y") if name in arrays}
    given = [f"{symbol} = {value:.9g}" for symbol, value in point.symbols.items()]
    if stems((*question.context.steps, *trial.steps)):
        given.append("g a sum of three sine waves" if stems(trial.steps) else "g(z) = z²")
    if sum(values.size for values in arrays.values()) <= 2 * MOST_ENTRIES:
        lines = [f"{name} = {_listed(values, 17)}" for name, values in arrays.items()]
    else:
        lines = [f"random {', '.join(arrays)}, too large to print"]
    # The widest gap needs the fewest digits. An entry that is undefined comes before any.
    gaps = np.where(trial.wrong, abs(trial.answer - trial.truth), -1)
    place = np.unravel_index(np.argmax(np.where(gaps != gaps, np.inf, gaps)), gaps.shape)
    digits = _digits_to_differ(trial.answer[place], trial.truth[place])
    if trial.truth.size <= 20:
        results = [
            f"your formula gives {_listed(trial.answer, digits)}",
            f"but {question.noun} is {_listed(trial.truth, digits)}",
        ]
    else:
        yours, true = (_listed(values[place], digits) for values in (trial.answer, trial.truth))
        results = [
            f"your formula gives {yours} at [{', '.join(map(str, place))}]",
            f"but {question.noun} there is {true}",
        ]
    return "\n".join(
        [
            f"{opening} {', '.join(given)}{' and' * bool(given and lines)}".rstrip(),
            *(f"  {line}" for line in lines),
            *results,
        ]
    )


def _digits_to_differ(one: Any, other: Any) -> int:
    return next((digits for digits in range(5, 2000, 3) if _listed(one, digits) != _listed(other, digits)), 5)


def _listed(values: Any, digits: int) -> str:
    if np.ndim(values):
        return f"[{', '.join(_listed(part, digits) for part in values)}]"
    number: Any = np.asarray(values)[()]
    if number != number:
        return "undefined"
    if digits == 17 and isinstance(number, float):
        return repr(float(number) + 0).removesuffix(".0")
    if isinstance(number, float) or (digits < 15 and (number == 0 or 1e-300 < abs(number) < 1e300)):
        return f"{float(number) + 0:.{digits}g}"
    return number.context.nstr(number, digits)
