"""How a minibatch's work is divided.

Memory that one core writes and another reads is slow, so the aim is to share little.

- Where the weights outnumber the batch's activations, the threads share the activations. They split the forward
  and backward passes by rows, and then the gradient and the update by weights.
- Otherwise the batch is cut into parts. A thread takes a part's gradient from start to end, and the parts are
  added in order.

The choice sets the order of the sums, so it rests on the network, the batch and the machine, and never on the
threads that happen to be free.
"""

import os
from dataclasses import dataclass

from symgrad.runtime.kernels.products import CAPACITY
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.layout import Layout

WORTH_A_SHARE = 25_000  # cycles in each step; less is done before the threads could meet
CACHE_LINES = 6000  # of a core's own cache that the activations may fill


@dataclass(frozen=True)
class Division:
    parts: int
    chunk: int  # the most rows of a part that are worked on at once
    threads: int  # the most that would pay


def divide(layout: Layout, batch: int) -> Division:
    if declared().across:
        # A part is worked on a vector of examples at a time, from start to end.
        shares = batch * layout.effort // layout.capacity // WORTH_A_SHARE
        parts = max(1, min(shares, -(-batch // layout.capacity), os.cpu_count() or 1, 16))
        return Division(parts, layout.capacity, parts)
    weights, row = layout.plane // layout.line, layout.work // CAPACITY // layout.line  # in cache lines
    shares = batch * (2 * weights + 8 * row) // WORTH_A_SHARE
    parts = min(shares, batch // 16, batch * row // weights, os.cpu_count() or 1, 16)
    if parts < 2:
        return Division(1, CAPACITY, max(1, min(shares, min(batch, CAPACITY) // 12)))
    # Each chunk passes over all the weights, so small chunks pay only where the weights are few.
    most, rows = min(max(CACHE_LINES // row, 4 * weights // row, 32), CAPACITY), -(-batch // parts)
    return Division(parts, -(-rows // -(-rows // most)), parts)
