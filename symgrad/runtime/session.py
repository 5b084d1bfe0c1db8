"""One run of the compiled loop: its memory, its record and its threads."""

import math
import time
from typing import Any

import numpy as np

from symgrad.runtime.crew import Crew, cores
from symgrad.runtime.declaration import declared
from symgrad.runtime.division import divide
from symgrad.runtime.epochs import HISTORY, advance
from symgrad.runtime.inputs import Sample
from symgrad.runtime.layout import GRADIENT, THETA, Layout
from symgrad.runtime.state import CALLED_OFF, COSTS_ROW, RUNNING, STATE

SLICE = 0.02  # seconds in compiled code, between looks at Ctrl-C, the progress bar and the threads


def address_of(array: np.ndarray | None) -> int:
    return 0 if array is None else array.ctypes.data


class Session:
    """`s` is the record. It holds bare addresses, so every array that it points to is kept here."""

    def __init__(self, layout: Layout, table: np.ndarray, batch: int, threads: int | None = None) -> None:
        self.layout, self.table = layout, table
        division = divide(layout, batch)
        self.crew = Crew(threads or min(division.threads, cores()))
        # After the arrays in θ's shape come the examples' arrays, shared or for each thread, and the threads' scratch.
        self.workspace, self.own_workspace = (GRADIENT + division.parts) * layout.plane, division.parts > 1
        self.scratch = self.workspace + layout.work * (self.crew.most if self.own_workspace else 1)
        raw = np.zeros(self.scratch + self.crew.most * layout.scratch + layout.line, declared().real)
        self.memory = raw[-address_of(raw) % 64 // raw.itemsize :]
        self.costs = np.zeros((division.parts, COSTS_ROW))
        self.arrivals = np.zeros((self.crew.most, 16), np.int64)
        self.history = np.empty((len(HISTORY), 64))
        self.records = np.zeros((self.crew.most, 2), STATE)  # every other one, so that threads share no cache line
        self.s: Any = self.records[0, 0]
        self.set(table=address_of(table), memory=address_of(self.memory), costs=address_of(self.costs))
        self.set(arrivals=address_of(self.arrivals), batch=batch, summed=declared().reduction == "sum")
        self.set(shuffled=-1, best=-1, best_cost=math.inf, limit=math.inf, beta1_t=1, beta2_t=1, n=1, mean_weight=1)
        self.set(parts=division.parts, chunk=division.chunk)
        self.rows_a_slice = max(1, int(SLICE * 1e10 / (layout.size + 1000)))

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            self.s[name] = value

    def train_on(self, sample: Sample, shuffle: bool = False) -> None:
        self.sample, self.order = sample, np.zeros_like(sample.rows) if shuffle else sample.rows
        self.set(X=address_of(sample.X), y=address_of(sample.y), labels=sample.labels, n=len(sample.rows))
        self.set(weights=address_of(sample.weights), mean_weight=sample.weight / len(sample.rows))
        self.set(rows=address_of(sample.rows), order=address_of(self.order), shuffle=shuffle, shuffled=-1)

    def watch(self, held: Sample) -> None:
        self.held, weight = held, held.weight
        self.set(held_X=address_of(held.X), held_y=address_of(held.y), held_labels=held.labels)
        self.set(held_weights=address_of(held.weights), held_rows=address_of(held.rows), held_n=len(held.rows))
        self.set(held_scale=1 if self.s["summed"] else 1 / weight)

    def use_masks(self, masks: np.ndarray) -> None:
        self.masks = masks
        self.set(masks=address_of(masks), masks_row=masks.shape[1] if len(masks) > 1 else 0)

    def _views(self, plane: int, theta: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        memory, layout = self.memory[plane * self.layout.plane :], self.layout
        return [(place.view(memory), layout.in_theta[name].view(theta)) for name, place in layout.parameters.items()]

    def put(self, theta: np.ndarray, plane: int = THETA) -> None:
        for ours, theirs in self._views(plane, theta):
            ours[...] = theirs

    def get(self, plane: int = THETA) -> np.ndarray:
        theta = np.empty(self.layout.size, declared().real)
        for ours, theirs in self._views(plane, theta):
            theirs[...] = ours
        return theta

    @property
    def finished(self) -> bool:
        return bool(self.s["epoch"] == self.s["last_epoch"] and not self.s["checking"])

    def go_on(self) -> int:
        """Run for a moment. Gives the event that ended it."""
        if self.s["checks"] >= self.history.shape[1]:
            self.history = np.concatenate([self.history, np.empty_like(self.history)], axis=1)
        threads, memory, itemsize = self.crew.size, int(self.s["memory"]), self.memory.itemsize
        self.set(event=RUNNING, work=0, meetings=0, threads=threads)
        self.arrivals.fill(0)
        for thread in reversed(range(threads)):
            workspace = self.workspace + thread * self.own_workspace * self.layout.work
            scratch = self.scratch + thread * self.layout.scratch
            self.set(thread=thread, workspace=memory + workspace * itemsize, scratch=memory + scratch * itemsize)
            self.set(share_from=2**16 * thread // threads, share_to=2**16 * (thread + 1) // threads)
            self.records[thread, 0] = self.s
        began = time.perf_counter()
        self.crew.run(self._advance, self._call_off)
        if self.s["work"] >= self.rows_a_slice:
            self.rows_a_slice = max(1, int(self.s["work"] * min(4, SLICE / (time.perf_counter() - began))))
        return int(self.s["event"])

    def _advance(self, thread: int) -> None:
        try:
            advance(self.records[thread], self.history, self.costs, self.rows_a_slice)
        except BaseException:
            self.arrivals[thread] = CALLED_OFF  # or the others would wait for this one for ever
            raise

    def _call_off(self) -> None:
        self.arrivals[0] = CALLED_OFF

    def finish(self) -> None:
        with self.crew:
            while not self.finished:
                self.go_on()


def measured_cost(
    layout: Layout, table: np.ndarray, theta: np.ndarray, sample: Sample, threads: int | None = None
) -> tuple[float, float]:
    """The data's part of the objective, without dropout, and the penalties."""
    session = Session(layout, table, len(sample.rows), threads)
    session.put(theta)
    session.watch(sample)
    session.set(checking=True, train_rows=1)
    session.finish()
    return float(session.history[2, 0]), float(session.s["penalty"])
