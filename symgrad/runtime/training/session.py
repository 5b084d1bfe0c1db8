"""One run of the compiled loop: its memory, its record and its threads."""

import math
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from symgrad.runtime.kernels.products import CAPACITY
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.processor import cores
from symgrad.runtime.training.declaration import declared
from symgrad.runtime.training.division import divide
from symgrad.runtime.training.epochs import HISTORY, advance
from symgrad.runtime.training.finishing import finish
from symgrad.runtime.training.inputs import Sample
from symgrad.runtime.training.layout import GRADIENT, THETA, Layout
from symgrad.runtime.training.state import ACCUMULATE, CALLED_OFF, COSTS_ROW, MOST_SLICES, RUNNING, STATE
from symgrad.runtime.training.steps import code, descend, evaluate, measure_penalty, prepare, propagate
from symgrad.runtime.training.threads import Threads

SLICE = 0.02  # seconds in compiled code, between looks at Ctrl-C, the progress bar and the threads


def address_of(array: np.ndarray | None) -> int:
    return 0 if array is None else array.ctypes.data


@cache
def training_loop() -> Callable[[int, int], int]:
    return exported(declared().real, advance, 2, shared=True)


class Session:
    """`s` is the record. It holds bare addresses, so every array that it points to is kept here."""

    def __init__(self, layout: Layout, table: np.ndarray, batch: int, threads: int | None = None) -> None:
        self.layout, self.table = layout, table
        division = divide(layout, batch)
        most = threads or (division.threads(cores()) if division.most > 1 else 1)
        self.threads = Threads(min(most, division.parts) if declared().across else most)
        # After the arrays in θ's shape come the examples' arrays, shared or for each thread, and the threads' scratch.
        self.workspace, self.own_workspace = (GRADIENT + division.parts) * layout.plane, division.parts > 1
        self.scratch = self.workspace + layout.work * (self.threads.most if self.own_workspace else 1)
        raw = np.zeros(self.scratch + self.threads.most * layout.scratch + layout.line, declared().real)
        self.memory = raw[-address_of(raw) % 64 // raw.itemsize :]
        self.costs, self.squares = np.zeros((division.parts, COSTS_ROW)), np.zeros(MOST_SLICES)
        self.arrivals = np.zeros((self.threads.most, 16), np.int64)
        self.history = np.empty((len(HISTORY), 64))
        self.records = np.zeros((self.threads.most, 2), STATE)  # every other one, so that threads share no cache line
        self.s: Any = self.records[0, 0]
        self.set(table=address_of(table), memory=address_of(self.memory), costs=address_of(self.costs))
        self.set(arrivals=address_of(self.arrivals), batch=batch, summed=declared().reduction == "sum")
        self.set(shuffled=-1, best=-1, best_cost=math.inf, limit=math.inf, beta1_t=1, beta2_t=1, n=1, mean_weight=1)
        self.set(parts=division.parts, chunk=division.chunk, plane=layout.plane, squares=address_of(self.squares))
        self.rows_a_slice = max(1, int(SLICE * 1e10 / (layout.effort + 1000)))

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
        threads, memory, itemsize = self.threads.size, int(self.s["memory"]), self.memory.itemsize
        self.set(event=RUNNING, work=0, meetings=0, threads=threads, **self._code())
        self.set(history=address_of(self.history), history_length=self.history.shape[1])
        self.arrivals.fill(0)
        for thread in reversed(range(threads)):
            workspace = self.workspace + thread * self.own_workspace * self.layout.work
            scratch = self.scratch + thread * self.layout.scratch
            self.set(thread=thread, workspace=memory + workspace * itemsize, scratch=memory + scratch * itemsize)
            self.set(share_from=2**16 * thread // threads, share_to=2**16 * (thread + 1) // threads)
            self.records[thread, 0] = self.s
        began = time.perf_counter()
        self.threads.run(self._advance, self._call_off)
        if self.s["work"] >= self.rows_a_slice:
            self.rows_a_slice = max(1, int(self.s["work"] * min(4, SLICE / (time.perf_counter() - began))))
        return int(self.s["event"])

    def _code(self) -> dict[str, int]:
        """Only the pieces that this run needs are compiled."""
        s, maths, self.loop = self.s, declared(), training_loop()
        found = {"evaluate": code(evaluate)} if s["held_n"] else {}
        if any(parameter.ridge or parameter.lasso for parameter in maths.parameters.values()):
            found["measure_penalty"] = code(measure_penalty)
        if s["epoch"] != s["last_epoch"]:
            action, clipped = int(s["optimizer"]), bool(s["clip"])
            found["propagate"] = code(propagate)
            if apart := s["parts"] > 1 or clipped or not maths.at_once:
                found["finish"] = code(finish, action=action, clipped=clipped)
            else:
                found["descend"] = code(descend, action=action)
            if apart or min(s["batch"], s["n"]) > s["chunk"]:
                found["accumulate"] = code(descend, action=ACCUMULATE)
            if "propagation_once" in maths.passes:
                found["prepare"] = code(prepare)
        return found

    def _advance(self, thread: int) -> None:
        try:
            self.loop(address_of(self.records) + thread * self.records.strides[0], self.rows_a_slice)
        except BaseException:
            self.arrivals[thread] = CALLED_OFF  # or the others would wait for this one for ever
            raise

    def _call_off(self) -> None:
        self.arrivals[0] = CALLED_OFF

    def finish(self) -> None:
        with self.threads:
            while not self.finished:
                self.go_on()


def measured_cost(
    layout: Layout, table: np.ndarray, theta: np.ndarray, sample: Sample, threads: int | None = None
) -> tuple[float, float]:
    """The data's part of the objective, without dropout, and the penalties."""
    session = Session(layout, table, min(len(sample.rows), CAPACITY), threads)  # the threads meet after each chunk
    session.put(theta)
    session.watch(sample)
    session.set(checking=True, train_rows=1)
    session.finish()
    return float(session.history[2, 0]), float(session.s["penalty"])
