"""What a module must demand of the sizes that it is given."""

from collections.abc import Mapping, Sequence

from symgrad.ir.equations import Equation, Index, Shape, Size, entries, parts


def least_sizes(steps: Sequence[object], shapes: Mapping[str, Shape]) -> dict[Size, int]:
    """Those that entries such as x[3] and x[−2] need. Compiled code checks no bounds."""
    least: dict[Size, int] = {}
    for term in (term for step in steps if isinstance(step, Equation) for term in step.terms):
        for name, indices in map(parts, entries(term.body)):
            for index, size in zip(indices, shapes[name]):
                if isinstance(size, Size) and not isinstance(index, Index):
                    least[size] = max(least.get(size, 1), int(index + 1 if index.is_number else size - index))
    return least
