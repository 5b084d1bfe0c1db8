"""Checking `fit`'s options against their list."""

import difflib
from dataclasses import fields
from threading import Event
from typing import Any

import numpy as np

from symgrad.runtime.training.inputs import real_number, whole_number
from symgrad.runtime.training.options import NOT_FOR_LBFGS, WRITTEN, Options, choices_of, kind_of, may_be_none

WEIGHT_DECAY = 0.01


def checked_option(name: str, value: Any) -> Any:
    kind, limits = kind_of(name), dict(WRITTEN[name].metadata["limits"])
    if value is None and may_be_none(name):
        return None
    if name == "validation" and isinstance(value, tuple | list):
        if len(value) not in (2, 3):
            raise ValueError("validation must be a share, or a pair (X, y)")
        return value
    if choices := choices_of(name):
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return value
    if kind is bool:
        if not isinstance(value, int | np.integer | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r}")
        return value
    if kind is int:
        return whole_number(name, value, **limits)
    if kind is not float:
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise ValueError(f"{name} must be a pair of numbers, not {value!r}")
        return tuple(real_number(f"each of {name}", each, **limits) for each in value)
    least, off = limits.pop("least", 0), name == "validation" and (value is None or value is False)
    if (value := real_number(name, 0 if off else value, **limits)) < least:
        raise ValueError(f"{name} must be at least {least:g}, not {value:g}")
    return value


def checked_options(given: dict[str, Any], carried: dict[str, Any]) -> Options:
    """`carried` holds those that were given, over those of a run that is resumed."""
    known = [each.name for each in fields(Options)]
    for name in given.keys() - known:
        hint = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))
        raise TypeError(f"fit has no argument {name!r}{hint}")
    for name in ("augment", "callback"):
        if given.get(name) is not None and not callable(given[name]):
            raise ValueError(f"{name} must be a function, not {given[name]!r}")
    if given.get("interrupt") is not None and not isinstance(given["interrupt"], Event):
        raise ValueError(f"interrupt must be a threading.Event, not {given['interrupt']!r}")
    checked = {name: checked_option(name, value) if name in WRITTEN else value for name, value in carried.items()}
    options = Options(**checked)
    if options.optimizer == "lbfgs":
        for name in (name for name in NOT_FOR_LBFGS if given.get(name) is not None):
            raise ValueError(f"{name} does not go with lbfgs, which takes all the rows at once and sizes its own steps")
        options.clip = options.schedule = None
    if options.weight_decay and options.optimizer != "adamw":
        raise ValueError(f"weight_decay needs the optimizer adamw, not {options.optimizer}; or give the layers a ridge")
    if options.schedule and options.epochs is None:
        raise ValueError("a schedule needs epochs, over which the learning rate falls")
    if options.optimizer == "adamw" and options.weight_decay is None:
        options.weight_decay = WEIGHT_DECAY
    return options
