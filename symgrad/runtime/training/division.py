"""How a minibatch's work is divided.

Memory that one core writes and another reads is slow, so the aim is to share little.

- Where the weights outnumber the batch's activations, the threads share the activations. They split the forward
  and backward passes by rows, and then the gradient and the update by weights.
- Otherwise the batch is cut into parts. A thread takes a part's gradient from start to end, and the parts are
  added in order.

The choice sets the order of the sums, so it rests on the network and the batch, and never on the cores.
"""

from dataclasses import dataclass

from symgrad.runtime.kernels.products import CAPACITY
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.layout import Layout

WORTH_A_SHARE = 25_000  # cycles in each step; less is done before the threads could meet
CACHE_LINES = 6000  # of a core's own cache that the activations may fill
SPARE_LINES = 2**22  # of memory for the gradients of the parts after the second
PART_LINE = 24  # cycles for each cache line of a part's gradient, to store it and add it
# Cautious costs in cycles, as between two dies. benchmarks/threads.py measures them.
SIGNAL = 1500  # for one thread to see another's flag
SHARED_LINE = 42  # for each of a run of cache lines that another core has written


@dataclass(frozen=True)
class Division:
    parts: int
    chunk: int  # the most rows of a part that are worked on at once
    most: int  # threads that can be given a share
    cycles: float  # of a step on one thread, at the least
    weights: int  # in cache lines
    activations: int  # the cache lines of them that every thread reads
    rounds: int = 1  # in a step, each with two meetings

    def step(self, threads: int, alone: float, signal: float, line: float) -> float:
        """The time of a step that takes one thread `alone`, given the costs of a signal and of a shared line."""
        share = 1 / threads if self.parts == 1 else -(-self.parts // threads) / self.parts
        # Each thread reads all the new weights, and either the activations or its share of each part's gradient.
        read = self.weights + (self.activations if self.parts == 1 else self.parts * self.weights / threads)
        return alone * share + (threads - 1) * (2 * self.rounds * signal + read * line / threads)

    def paying(self, cores: int, alone: float, signal: float, line: float) -> int:
        """The fewest threads within a tenth of the best time. Each must work for at least a third of the step."""
        times = {threads: self.step(threads, alone, signal, line) for threads in range(1, min(self.most, cores) + 1)}
        busy = {threads: time for threads, time in times.items() if threads * time <= 3 * alone}
        return min(threads for threads, time in busy.items() if time <= 1.1 * min(busy.values()))

    def threads(self, cores: int) -> int:
        """The default. The least work for two threads comes from timings, and for more from calculation."""
        return max(min(self.most, cores, 2), self.paying(cores, self.cycles, SIGNAL, SHARED_LINE))


def many_parts(most: int, cycles: int, weights: int, vectors: int = 0) -> int:
    """A power of two, which usual numbers of cores share evenly. The extra parts may cost two cores about 5%."""

    def cheap(parts: int) -> bool:
        idle = (-vectors % parts - vectors % 2) / vectors if vectors else 0  # every part works on whole vectors
        lines = (parts - 2) * weights
        return parts <= most and lines <= SPARE_LINES and lines * PART_LINE / cycles + idle < 0.05

    return next(filter(cheap, (16, 8, 4)), 2)


def divide(layout: Layout, batch: int) -> Division:
    weights = layout.plane // layout.line
    if declared().across:
        # A part is worked on a vector of examples at a time, from start to end.
        cycles, vectors = batch * layout.effort // layout.capacity, -(-batch // layout.capacity)
        most = min(cycles // WORTH_A_SHARE, vectors)
        usual = 5 * cycles // 2  # steps were timed at 1.5 to 5 times the estimate
        parts = many_parts(most, usual, weights, vectors) if most > 1 else 1
        return Division(parts, layout.capacity, parts, cycles + 8 * weights, weights, 0)
    row = layout.work // CAPACITY // layout.line  # in cache lines
    cycles = batch * (2 * weights + 8 * row)
    least = cycles / 5 + 8 * weights  # on the widest vectors, if most terms are zeros, and with the update
    most = min(cycles // WORTH_A_SHARE, batch // 16)
    if min(most, batch * row // weights) < 2:
        most = max(1, min(cycles // WORTH_A_SHARE, min(batch, CAPACITY) // 12))
        return Division(1, CAPACITY, most, least, weights, batch * row // 2, -(-batch // CAPACITY))
    parts = many_parts(most, cycles, weights)
    # Each chunk passes over all the weights, so small chunks pay only where the weights are few.
    longest, rows = min(max(CACHE_LINES // row, 4 * weights // row, 32), CAPACITY), -(-batch // parts)
    return Division(parts, -(-rows // -(-rows // longest)), parts, least, weights, 0)
