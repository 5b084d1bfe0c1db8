"""What `fit` gives back, and how a later call picks it up again."""

import math
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from symgrad.runtime.training.epochs import HISTORY
from symgrad.runtime.training.inputs import checked_theta, real_number, whole_number
from symgrad.runtime.training.layout import BEST, FIRST_MOMENT, SECOND_MOMENT, THETA
from symgrad.runtime.training.lineage import Lineage
from symgrad.runtime.training.options import WRITTEN, Options, choices_of, may_be_none
from symgrad.runtime.training.session import Session

# The keys of `Fit.state` are part of the model file format.
PLANES = {"last": THETA, "m": FIRST_MOMENT, "v": SECOND_MOMENT}
COUNTS = ("epoch", "batch_start", "updates", "since_check", "train_rows", "checking", "waited")
SUMS = ("train_cost", "epoch_cost", "beta1_t", "beta2_t")
KEPT = [name for name, each in WRITTEN.items() if each.metadata["kept"]]
SPAN = ("schedule_from", "schedule_to")  # in epochs
# A fit that an earlier release stored has none of these.
LATER = {"weight_decay": -1.0, "clip": 0.0, "schedule": -1, "schedule_from": 0, "schedule_to": 0}


@dataclass(frozen=True, eq=False)
class Fit:
    """`theta` is the best validated weights, or without validation the last. `state` is all that `resume` needs."""

    theta: np.ndarray
    history: dict[str, np.ndarray] = field(repr=False)
    stopped: str
    state: dict[str, np.ndarray] = field(repr=False)

    @property
    def updates(self) -> int:
        return int(self.state["updates"].item())

    @property
    def best(self) -> int:
        """The place in the history of the check that gave `theta`, or −1 if there was none."""
        return int(self.state["best"].item())

    def __reduce__(self) -> tuple[Any, ...]:
        # The process that unpickles a fit may never have imported this module.
        return SimpleNamespace, (), {**vars(self), "updates": self.updates, "best": self.best}


def history_of(session: Session) -> dict[str, np.ndarray]:
    return dict(zip(HISTORY, session.history[:, : session.s["checks"]]))


def as_number(name: str, value: Any) -> Any:
    """A choice is its place in its list. None is 0, or −1 for an option that may itself be 0."""
    if value is None:
        return 0 if WRITTEN[name].metadata["limits"].keys() & {"least", "positive"} else -1
    return choices_of(name).index(value) if choices_of(name) else value


def from_number(name: str, number: Any) -> Any:
    if may_be_none(name) and number == as_number(name, None):
        return None
    return choices_of(name)[number] if choices_of(name) else number


def whole_state(fit: Any) -> dict[str, np.ndarray]:
    return {name: np.asarray(value) for name, value in LATER.items()} | fit.state


def saved_options(options: Options) -> dict[str, Any]:
    return {
        **{name: as_number(name, getattr(options, name)) for name in KEPT},
        "validation": options.validation if isinstance(options.validation, float) else -1.0,
        "seed": np.uint64(options.seed or 0),
    }


def carried_options(given: dict[str, Any], size: int) -> dict[str, Any]:
    """The options of the run that is resumed, under those that are given afresh."""
    if given.get("resume") is None:
        return given
    if given.get("theta") is not None:
        raise ValueError("give theta or resume, not both")
    try:
        state = whole_state(given["resume"])
        missing = {*PLANES, "held"} - state.keys()
        missing |= {name for name in (*COUNTS, *SUMS, *SPAN, "eta", "best", "n", "validated") if state[name].size != 1}
        if "marks" in state and (state["marks"].dtype != np.uint32 or state["marks"].ndim != 1):
            missing.add("marks")
        carried = {name: from_number(name, state[name].squeeze().tolist()) for name in (*KEPT, "validation")}
        seed, own_set = state["seed"].item(), carried["validation"] < 0
    except (AttributeError, LookupError, TypeError, ValueError):
        missing = {"state"}
    if missing:
        raise ValueError("resume must be what an earlier call of fit returned")
    if state["last"].size != size:
        raise ValueError(f"resume is from a network with {state['last'].size:,} weights, and this one has {size:,}")
    if own_set and "validation" not in given:
        raise ValueError("the run that is resumed had its own validation set: pass it again, or pass validation=0")
    if not isinstance(optimizer := given.get("optimizer", "adamw"), str) or optimizer != "adamw":
        del carried["weight_decay"]
    options = {**carried, **given, "seed": seed, "restarts": 1}
    left = state["schedule_to"].item() - state["epoch"].item()
    if options["schedule"] is not None and optimizer != "lbfgs" and options.get("epochs") is None and left > 0:
        options["epochs"] = left
    return options


def save_run(session: Session, options: Options, stopped: str, held: np.ndarray, lineage: Lineage) -> Fit:
    s = session.s
    validated = bool(s["held_n"] and s["best_cost"] < math.inf)
    state = (
        {name: s[name] for name in (*COUNTS, *SUMS, *SPAN, "best")} | {"eta": s["full_eta"]} | saved_options(options)
    )
    state |= {"held": held.copy(), "n": len(lineage.marks), "validated": validated} | lineage.record
    state |= {name: session.get(plane) for name, plane in PLANES.items()}
    theta = session.get(BEST) if validated or stopped == "diverged" else state["last"].copy()
    history = {name: values.copy() for name, values in history_of(session).items()}
    return Fit(theta, history, stopped, {name: np.asarray(value) for name, value in state.items()})


def set_rate(session: Session, eta: float) -> None:
    """A schedule takes its share of the full rate before each update."""
    session.set(eta=eta, full_eta=eta)


def restore_run(session: Session, options: Options, lineage: Lineage) -> None:
    fit, layout = options.resume, session.layout
    state = {name: value.item() for name, value in whole_state(fit).items() if value.size == 1}
    epoch = whole_number("resume's epoch", state["epoch"], 0)
    going_on = as_number("schedule", options.schedule) == state["schedule"] and lineage.same_objective
    session.set(schedule_from=whole_number("resume's schedule", state[SPAN[0]], 0, epoch) if going_on else epoch)
    session.put(checked_theta(layout, fit.theta), BEST)
    history = np.array([fit.history[name] for name in HISTORY], np.float64)
    session.history = np.concatenate([history, session.history], axis=1)
    session.set(checks=history.shape[1], best=whole_number("resume's best", state["best"], -1, history.shape[1] - 1))
    if fit.stopped == "diverged":  # the last weights and the moments are of no use
        session.put(checked_theta(layout, fit.theta))
        session.set(epoch=epoch, updates=state["updates"])
        return
    session.set(**{name: whole_number(f"resume's {name}", state[name], 0) for name in COUNTS})
    if not all(math.isfinite(state[name]) for name in SUMS):
        raise ValueError("resume's running sums are not finite")
    session.set(train_cost=state["train_cost"], epoch_cost=state["epoch_cost"])
    # An augmented epoch's length is not known until it is made.
    if not lineage.same_rows or (options.augment is None and state["batch_start"] >= session.s["n"]):
        session.set(batch_start=0, epoch_cost=0)
    session.set(position=session.s["batch_start"])
    if fit.stopped in ("patience", "no decrease"):
        session.set(waited=0)
    if options.learning_rate == state["learning_rate"] and lineage.same_objective:
        set_rate(session, real_number("resume's rate", state["eta"]))
    same_optimizer = as_number("optimizer", options.optimizer) == state["optimizer"]
    for name, plane in PLANES.items():
        if same_optimizer or plane == THETA:
            session.put(checked_theta(layout, fit.state[name]), plane)
    if same_optimizer:
        session.set(beta1_t=state["beta1_t"], beta2_t=state["beta2_t"])
    if not lineage.same_objective:  # what was best is now only a start
        session.put(session.get(BEST))
        session.set(best=-1, waited=0, checking=False)
