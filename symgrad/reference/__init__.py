"""A slow, plain trainer in NumPy, with backpropagation written by hand.

It is a witness: it shares no code with the derivation or with the generated modules, yet from one seed it draws the
same first weights, split, order and masks, so the two can be compared update by update.
"""

from symgrad.reference.fitting import Fit
from symgrad.reference.trainer import Trainer

__all__ = ["Fit", "Trainer"]
