"""The sides of a bar's line, from the chain rule's result to the answer."""

from collections.abc import Mapping
from dataclasses import replace

from symgrad.ir.equations import arrays_in, bar
from symgrad.show.notation.folding import Definition, length
from symgrad.show.simplifying.normalising import with_means, without_lone_sums
from symgrad.show.simplifying.simplifier import Simplifier

_LONGEST_STAGE = 24  # values, in a side that only leads to a shorter one


def of(
    line: Definition, stable: Definition | None, compact: Definition | None, simplifier: Simplifier
) -> list[Definition]:
    """The line itself; what the stable or the compact form makes of it; and that under the declared properties."""
    first = simplifier.tidied(simplifier.totalled(line) if compact else line)
    second = compact or simplifier.totalled(simplifier.tidied(stable) if stable else first)
    *way, last = dict.fromkeys([first, second, simplifier.assuming(second)])
    if line.name.removesuffix(bar("")) in last.symmetric:
        return [last]  # the mirror that makes this bar symmetric has assumed as much already
    if compact or last.symmetric:
        way = [side for side in way if length(side.value) <= _LONGEST_STAGE]
    return [*way, last]


def around_statistics(lines: Mapping[str, Definition], simplifier: Simplifier) -> dict[str, Definition]:
    """The lines of each normalisation, with means. They, their readers and their bars are marked as `broadcast`."""
    found: dict[str, Definition] = {}
    forward, broadcast = simplifier.facts.forward, simplifier.arrays.broadcast
    for each in simplifier.normalisations:
        names = [*each.between, each.result]
        found |= {name: replace(lines[name], value=with_means(lines[name].value)) for name in names}
        names += [name for name, line in forward.items() if each.result in arrays_in(line.value)]
        broadcast.update(names, (bar(read) for name in names for read in arrays_in(lines[name].value)))
    bars = (line for name, line in lines.items() if name in broadcast and name not in forward)
    return found | {line.name: replace(line, value=without_lone_sums(line.value)) for line in bars}
