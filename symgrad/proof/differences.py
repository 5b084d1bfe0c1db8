"""Numerical differentiation that knows its own error. It sees only values of the cost."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from symgrad.proof.arithmetic import Array, Floats

SHARP = 1e-6  # a slope counts as measured when its error is below this share of it
MARGIN = 50  # a claim is wrong when it is this many errors away
CHAOTIC = 1e-4  # rounding beyond this share of the cost leaves nothing to measure
ENOUGH = 3  # measured slopes for each gradient
Key = TypeVar("Key")


@dataclass(frozen=True)
class Claim:
    """That `cost` has the gradients `gradients` at `at`. There its value is `value`, give or take `rounding`.

    `others` are further forms of some of the gradients, which must hold too. With `ties`, equal entries move
    together, so that a maximum which they share has a slope. An array that is `symmetric` moves along the symmetric
    part of each direction. Its gradient is tested along the whole, so only the symmetric gradient passes.
    """

    cost: Callable[[Mapping[str, Array]], Any]
    at: Mapping[str, Array]
    gradients: Mapping[str, Array]
    value: Any
    rounding: Any
    ordinary: bool
    others: Sequence[Mapping[str, Array]] = ()
    ties: bool = False
    symmetric: Container[str] = ()


@dataclass
class Tally:
    """What the slopes along many directions say of one gradient."""

    measured: int = 0
    blurred: int = 0
    flat: int = 0
    worst: float = 0.0
    fault: str | None = None
    manner: str = ""

    @property
    def confirmed(self) -> bool:
        return self.fault is None and self.measured > 0

    @property
    def faint(self) -> bool:
        """Whether the slopes say nothing either way."""
        return self.fault is None and not self.measured

    @property
    def zero(self) -> bool:
        """Whether the cost was seen not to move, and never seen to move."""
        return self.fault is None and not (self.measured or self.blurred) and self.flat >= ENOUGH

    def __str__(self) -> str:
        if self.fault:
            return self.fault
        if self.measured:
            slopes = f"{self.measured} numerical slope{'s' * (self.measured > 1)}"
            return f"matches {slopes} to {max(self.worst, 1e-16):.0e}{self.manner}"
        if self.zero:
            return f"is zero, as is the cost's slope at all {self.flat} points where it could be measured"
        return "could not be tested: no point was found where the cost has a measurable slope"


def measure(
    claims: Iterable[Claim],
    names: Sequence[str],
    numbers: Floats,
    known: Mapping[str, Tally] | None = None,
    rng: np.random.Generator | None = None,
) -> dict[str, Tally]:
    """Test each gradient along random directions, which reach all of its entries at the cost of one."""
    tallies = {name: replace((known or {}).get(name, Tally())) for name in names}
    rng = rng or np.random.default_rng(1)
    with np.errstate(all="ignore"):
        for claim in claims:
            live = [name for name, tally in tallies.items() if not tally.fault]
            # Gradients that have enough evidence share one direction, and are taken singly only if that fails.
            settled = [name for name in live if tallies[name].measured >= ENOUGH]
            joint = Tally()
            if settled:
                _test(claim, settled, joint, numbers, rng)
            for name in live:
                if joint.fault or name not in settled:
                    _test(claim, [name], tallies[name], numbers, rng)
            if all(tally.fault for tally in tallies.values()):
                break
    return tallies


def retested(
    tallies: dict[Key, Tally],
    arithmetic: Callable[[], Floats],
    test: Callable[[list[Key], Floats], Mapping[Key, Tally]],
) -> bool:
    """Test those that are not confirmed again, if there is an `arithmetic` with more digits; and say whether so.

    Saturation and rounding can hide a slope from float64, but not from 60 digits.
    """
    doubtful = [key for key, tally in tallies.items() if not tally.confirmed]
    if not (doubtful and (numbers := arithmetic()).precise):
        return False
    # Only a measured slope outweighs a fault.
    tallies |= {key: new for key, new in test(doubtful, numbers).items() if new.confirmed or not tallies[key].fault}
    return True


def _test(claim: Claim, names: Sequence[str], tally: Tally, numbers: Floats, rng: np.random.Generator) -> None:
    for name in names:
        if (shape := np.shape(claim.gradients[name])) != np.shape(claim.at[name]):
            tally.fault = f"has shape {shape} where {name} has shape {np.shape(claim.at[name])}"
            return
    # A long loop can be chaotic. Then rounding alone moves the cost about as far as any step, and no slope is seen.
    if claim.rounding > max(CHAOTIC * abs(claim.value), 1e-9):
        return
    direction = {name: _direction(claim.at[name], claim.ties, rng) for name in names}
    moves = {
        name: (way + way.swapaxes(-1, -2)) / 2 if name in claim.symmetric else way for name, way in direction.items()
    }

    def along(step: Any) -> Any:
        return claim.cost({**claim.at, **{name: np.asarray(claim.at[name] + moves[name] * step) for name in names}})

    found, error = _slope(along, claim.value, claim.rounding, numbers)
    if not error < np.inf:
        return

    def along_direction(form: Mapping[str, Array]) -> tuple[Any, Any]:
        gradients = {**claim.gradients, **form}
        products = [np.where(direction[name] == 0, 0, gradients[name] * direction[name]) for name in names]
        return sum(np.sum(part) for part in products), sum(np.sum(abs(part)) for part in products)

    # The form that is furthest off speaks for all.
    forms = [along_direction(form) for form in ({}, *claim.others)]
    finite = [form for form in forms if form[1] < np.inf]
    claimed, size = max(finite, key=lambda form: abs(form[0] - found)) if finite else (np.nan, np.inf)
    if len(finite) < len(forms) and claim.ordinary:
        size = np.inf
    if not size < np.inf:
        if claim.ordinary:
            tally.fault = f"is not finite at a point where the cost's slope is {float(found):.9g}"
    elif abs(claimed - found) > MARGIN * error + size * 1e-9:
        tally.fault = f"gives the slope {float(claimed):.9g} along a direction where the cost's is {float(found):.9g}"
    elif error < abs(found) * SHARP:
        tally.measured += 1
        tally.worst = max(tally.worst, float(abs(claimed - found) / abs(found)))
    elif abs(found) <= error and size <= error / 100:
        tally.flat += 1
    else:
        tally.blurred += 1


def _direction(at: Array, ties: bool, rng: np.random.Generator) -> Array:
    """Each entry moves in proportion to its size, so that none changes sign."""
    shares = rng.uniform(-1, 1, np.shape(at))
    if ties:
        shares = shares.flat[np.unique(np.asarray(at, float).ravel(), return_inverse=True)[1]].reshape(shares.shape)
    return at * shares


def _slope(cost: Callable[[Any], Any], middle: Any, rounding: Any, numbers: Floats) -> tuple[Any, Any]:
    """The slope at 0, from central differences with ever smaller steps, and its error: infinite if none settles."""
    best, previous = (np.nan, np.inf), None
    step = numbers.epsilon ** (1 / 3) * (1 if numbers.precise else 128)
    for _ in range(2 if numbers.precise else 7):
        ahead, behind = cost(step), cost(-step)
        current = (ahead - behind) / (2 * step), (ahead - 2 * middle + behind) / step
        if previous is not None:
            # On a smooth cost the gap between the one-sided slopes shrinks with the step. At a kink it does not.
            drift = abs(current[0] - previous[0]) + abs(8 * current[1] - previous[1])
            noise = rounding / step
            if (drift <= abs(current[0]) / 1000 or drift <= 30 * noise) and drift + noise < best[1]:
                best = current[0], drift + noise
            if best[1] <= abs(best[0]) * SHARP / 10 or 8 * noise >= best[1]:
                break
        previous, step = current, step / 8
    return best
