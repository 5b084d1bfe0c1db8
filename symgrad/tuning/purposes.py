"""What a study began with. It keeps its first candidate and its space, whatever the defaults have since become."""

import json
from dataclasses import replace
from typing import Any

from symgrad.language import sources
from symgrad.language.network import Network
from symgrad.runtime.training.options import WRITTEN
from symgrad.tables.training.members import FOR_ONE_RUN
from symgrad.tuning import space
from symgrad.tuning.candidates import Candidate, Start
from symgrad.tuning.scoring import Scorer

# The first four name what a refusal says that the study was made for.
SEED, DATA, SPACE, FIRST = "another seed", "other data", "another space", "other options of the network or its fit"
GIVEN = "given"  # the names of the user's options, which version 1 did not record
_OF_LAYERS = {"hidden": "units", "dropout": "dropout", "ridge": "ridge", "lasso": "lasso"}
_UNWRITTEN = {name: each.default for name, each in WRITTEN.items()} | {"bins": 0, "noise": 0}


def of(scorer: Scorer, start: Start, dimensions: space.Dimensions, own_space: bool) -> dict[str, Any]:
    """JSON data for a new study."""
    free = _free(start)
    training = {name: value for name, value in start.first.training.items() if name not in free}
    return {
        SEED: start.rows.seed,
        DATA: scorer.digest,
        SPACE: {name: vars(dimension) for name, dimension in dimensions.items()},
        FIRST: [start.first.network.to_dict(), training],
        GIVEN: sorted(start.given - free) + ["space"] * own_space,
    }


def resumed(
    title: Any, earlier: dict[str, Any], scorer: Scorer, start: Start, own_space: Any
) -> tuple[Candidate, space.Dimensions]:
    """The first candidate and the space of a study, which is refused if this search contradicts it."""

    def require(holds: bool, what: str) -> None:
        if not holds:
            raise ValueError(f"{title} was made for {what}; go on with the same, or name a new study")

    require(earlier.get(SEED) == start.rows.seed, SEED)
    require(earlier.get(DATA) == scorer.digest, DATA)
    try:
        network, training = sources.from_dict(earlier[FIRST][0]), dict(earlier[FIRST][1])
        dimensions, given = space.stored(earlier[SPACE]), set(earlier.get(GIVEN, ()))
        if not training.keys() <= sources.TRAINING.keys():
            raise ValueError
    except (LookupError, TypeError, ValueError, AttributeError):
        raise ValueError(f"{title} is not a study of symgrad's, or is damaged") from None
    now, free = start.first.training, _free(start)
    first = replace(start.first, network=network, training=training | {name: now[name] for name in free & now.keys()})
    fixed = space.fixed_by(start.given)
    if own_space is None:
        require("space" not in given and not fixed & set(map(space.key_of, dimensions)), SPACE)
    else:
        require(space.chosen(own_space, first, fixed) == dimensions, SPACE)
    asked = {name: now[name] for name in (start.given - free) & now.keys()}
    same_fit = json.loads(json.dumps(asked)) == json.loads(json.dumps({n: (_UNWRITTEN | training)[n] for n in asked}))
    require(same_fit and given <= {*start.given, "space"} and _is_alike(start, network), FIRST)
    return first, dimensions


def _free(start: Start) -> set[str]:
    """Options that change no trial's score, or that the digest covers."""
    return {*FOR_ONE_RUN, "members", "linear", *["validation"] * bool(start.rows.validation)}


def _is_alike(start: Start, earlier: Any) -> bool:
    """Whether today's options give the earlier network, but for the numbers that they leave to the defaults."""
    network, declared = start.first.network, start.declared
    if not (isinstance(network, Network) and isinstance(earlier, Network)):
        return bool(network == earlier)
    if list(map(type, network.layers)) != list(map(type, earlier.layers)):
        return False

    def left_open(k: int) -> list[str]:
        if declared is None:
            return [key for option, key in _OF_LAYERS.items() if option not in start.given]
        named = [key for key in declared.layers[k].sized if isinstance(getattr(declared.layers[k], key), str)]
        return [] if "hidden" in start.given else named

    layers = [
        replace(layer, **{key: getattr(earlier.layers[k], key) for key in left_open(k)})
        for k, layer in enumerate(network.layers)
    ]
    return replace(network, layers=layers) == earlier
