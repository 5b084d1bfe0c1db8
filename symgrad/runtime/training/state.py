"""The record that holds a run's settings and its progress. Each thread has a copy, and all copies stay equal."""

from typing import Any

import numpy as np

from symgrad.runtime.kernels.products import CAPACITY
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import DOUBLE, INT64, stage

# Why the compiled loop has returned to Python.
RUNNING, CHECKED, PLATEAU, SUSPECT, DIVERGED, ABANDONED = range(6)
# What to do with a gradient, besides handing it to an optimiser, which are numbered from 0.
ACCUMULATE, REPORT = -1, -2
# The schedule. Those that `fit` offers follow the order of their list.
CONSTANT, COSINE, LINEAR = range(3)
# In place of a thread's count of meetings: it will not come, so nobody should wait.
CALLED_OFF = 2**62
COSTS_ROW = CAPACITY + 16  # the costs of a chunk's rows, and then that of the whole part
MOST_SLICES = 64  # of the gradient, whose squares are added apart

CODE = "prepare propagate descend accumulate finish evaluate measure_penalty"
ADDRESSES = """table memory workspace scratch costs arrivals history masks order X y weights rows
    held_X held_y held_weights held_rows squares"""
SETTINGS = """thread threads share_from share_to seed n labels held_n held_labels masks_row batch parts chunk
    plane history_length shuffle optimizer summed descending check_every patience pause_at_check last_epoch
    schedule schedule_from schedule_to"""
PROGRESS = """event meetings shuffled epoch position batch_start used_parts part start count fresh
    updates since_check train_rows checking held_position checks best waited work"""
REALS = """eta mu alpha beta1 beta2 epsilon beta1_t beta2_t mean_weight held_scale held_penalty limit
    scale penalty_share batch_cost train_cost epoch_cost last_epoch_cost held_cost best_cost penalty
    full_eta weight_decay clip"""
STATE = np.dtype(
    [(name, np.int64) for name in f"{CODE} {ADDRESSES} {SETTINGS} {PROGRESS}".split()]
    + [(name, np.float64) for name in REALS.split()],
    align=True,
)


class LiveState:
    """The record, as the code that is being built sees it. Its fields can be read and assigned."""

    record: Pointer

    def __init__(self, record: Pointer) -> None:
        vars(self)["record"] = record

    def field(self, name: str) -> Pointer:
        kind, offset = STATE.fields[name][:2]  # type: ignore[index]
        return Pointer((self.record + offset // 8).ir, DOUBLE if kind == np.float64 else INT64)

    def __getattr__(self, name: str) -> Any:
        return self.field(name)[0]

    def __setattr__(self, name: str, value: Any) -> None:
        self.field(name)[0] = value


class StagedState(LiveState):
    """The same for code that changes nothing that it reads. Each field is read once, on entry."""

    def __getattr__(self, name: str) -> Any:
        with stage.builder.goto_entry_block():
            value = vars(self)[name] = self.field(name)[0]
        return value
