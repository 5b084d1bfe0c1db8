"""Which hint is given: the families in order, from the most definite to a bare pointer."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from symgrad.proof.hints import assumptions, omissions, scalings, slips
from symgrad.proof.hints.departure import departures
from symgrad.proof.hints.evidence import Evidence, Slip

_FAMILIES = (
    assumptions.conventions,
    scalings.of_the_whole,
    slips.of_layout,
    slips.of_filters,
    slips.of_writing,
    scalings.of_a_term,
    slips.of_turns,
    slips.of_ties,
    omissions.of_paths,
    omissions.of_inputs,
    omissions.of_factors,
    omissions.of_brackets,
    omissions.of_several_paths,
    omissions.of_slopes,
    slips.of_lost_arrays,
    slips.of_the_diagonal,
    slips.of_edges,
    departures,
)
_WITHOUT_VALUES = (slips.of_writing, slips.of_lost_arrays, departures)  # for a formula whose shapes do not fit


@dataclass(frozen=True)
class Advice:
    lines: tuple[str, ...] = ()
    slip: str | None = None
    mended: str | None = None

    @property
    def hint(self) -> str | None:
        return "\n".join(self.lines) or None


def advice(evidence: Evidence, declaring: assumptions.Declaring) -> Advice:
    found = _advice(evidence, declaring)
    return replace(found, lines=(*found.lines, *assumptions.convention(evidence.question)))


def _advice(evidence: Evidence, declaring: assumptions.Declaring) -> Advice:
    if not evidence.trials:
        return Advice()
    with np.errstate(all="ignore"):
        families = _FAMILIES if evidence.has_answer else _WITHOUT_VALUES
        # Any formula that is 0 could be called the gradient less all of its terms.
        is_blank = evidence.has_answer and not any(np.any(trial.answer != 0) for trial in evidence.trials)
        slip = None if is_blank else next(chain.from_iterable(family(evidence) for family in families), None)
        properties = assumptions.undeclared(evidence) if evidence.has_answer else {}
        if evidence.has_answer and not (properties or is_blank or (slip and slip.kind)):
            slip = next(assumptions.scalings_under(evidence, declaring), slip)
    if not properties:
        return Advice((_line(slip),), slip.kind, slip.mended) if slip else Advice()
    assumed = Slip("undeclared property", assumptions.told(evidence.question, properties, declaring))
    if not (slip and slip.kind):
        return Advice((_line(assumed),), assumed.kind)
    # Many a lost transpose or factor would do no harm to a symmetric or a one-hot input.
    is_a_target = "probabilities" in properties.values() or properties.keys() & evidence.question.forward.properties
    if not (is_a_target and slip.kind.startswith("missing")):
        return Advice((_line(slip), f"As it stands, {assumed.advice}"), slip.kind, slip.mended)
    return Advice((_line(assumed), f"If not, {slip.advice}"), assumed.kind, slip.mended)


def _line(slip: Slip) -> str:
    return f"Likely slip: {slip.kind}; {slip.advice}" if slip.kind else slip.advice
