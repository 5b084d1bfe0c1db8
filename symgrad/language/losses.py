"""Whether a loss suits a network, and which targets it admits."""

from symgrad.language.catalogue import LOSSES, Target, named_loss, unknown
from symgrad.language.checks import checked_text, is_word
from symgrad.language.sizes import Shape, written


def checked_loss(loss: object, last: str, shape: Shape) -> str:
    """The loss in its standard spelling, if it can follow the activation `last` on an f of this shape."""
    text = checked_text("loss", loss)
    named = named_loss(text)
    if named is None:
        if is_word(text) and text != "f":
            raise unknown("loss", text, tuple(LOSSES))
        target(text, last)
        return text
    name, t = named
    needed = LOSSES[name].after
    if needed not in (None, last):
        raise ValueError(f"the loss {name} needs {needed} as the last activation, not {last}")
    if LOSSES[name].target == "classes" and len(shape) != 1:
        raise ValueError(f"the loss {name} needs f to be a vector, not shape {written(shape)}")
    if LOSSES[name].spread and (shape != (2,) or last == "softmax"):
        raise ValueError(f"the loss {name} needs 2 outputs without softmax: the mean and the log of the spread")
    return name if t is None else f"{name}({t!r})"


def target(loss: str, last: str) -> Target:
    """Which values of y the loss admits."""
    if named := named_loss(loss):
        return LOSSES[named[0]].target
    from symgrad.language import custom

    return custom.target(loss, last)
