"""The training loop: minibatches, epochs, validation and early stopping, all in compiled code.

It is the same for every network, and calls the network's own code by the addresses in the record. Every thread runs
it, and they meet twice a step. A minibatch too large for the workspace goes through in chunks.
"""

import math
from typing import Any

from symgrad.runtime.kernels.products import CAPACITY
from symgrad.runtime.simd.control import Variable, repeat, steps, when
from symgrad.runtime.simd.loops import loop
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.processor import exchange_mode, wait_for
from symgrad.runtime.simd.routines import call_at, common
from symgrad.runtime.simd.staging import DOUBLE, INT32, INT64, Value, llvm, maximum, minimum, stage, where
from symgrad.runtime.training.draws import draw_order, stream_key
from symgrad.runtime.training.layout import BEST
from symgrad.runtime.training.state import (
    ABANDONED,
    CALLED_OFF,
    CHECKED,
    CONSTANT,
    COSINE,
    COSTS_ROW,
    DIVERGED,
    PLATEAU,
    RUNNING,
    SUSPECT,
    LiveState,
)

HISTORY = ("epoch", "train", "validation", "learning_rate")
FLUSH_DENORMALS = 0x8040  # x86's "flush to zero" and "denormals are zero"


def advance(record: Value, work: Value) -> None:
    """Go on for about `work` rows, or until Python is needed."""
    s = LiveState(Pointer(record, INT64))
    mode = exchange_mode(lambda mode: mode | FLUSH_DENORMALS)  # an optimiser's moments fade into them, and slow down
    gather(s)
    for _ in repeat(lambda: (s.event == RUNNING) & (s.work < work) & ((s.checking != 0) | (s.epoch != s.last_epoch))):
        training, validating = s.checking == 0, s.held_position < s.held_n
        for _ in when(training):
            train_on_chunk(s)
        for _ in when(~training & validating):
            validate_chunk(s)
        for _ in when(~training & ~validating):
            conclude_check(s)
    exchange_mode(lambda _: mode)


def gather(s: Any) -> None:
    """Wait until every thread has come this far, or has been called off."""
    for _ in when(s.threads > 1):
        meeting(s.record)


@common
def meeting(record: Pointer) -> None:
    s = LiveState(record)
    arrivals, s.meetings = Pointer(s.arrivals, INT64), s.meetings + 1
    stage.builder.store_atomic(s.meetings.ir, (arrivals + s.thread * 16).ir, "release", 8)
    for other in steps(0, s.threads):
        for _ in when(wait_for(arrivals + other * 16, s.meetings) == CALLED_OFF):
            s.event = ABANDONED


def run(s: LiveState, code: Value, optional: bool = False) -> None:
    for _ in when(code != 0 if optional else True):
        call_at(code, s.record.address)


def chunk_cost(s: LiveState) -> Value:
    cost, costs = Variable(0.0), Pointer(s.costs, DOUBLE) + s.part * COSTS_ROW
    for i in loop(s.count):
        cost.value += costs[i]
    return cost.value


def train_on_chunk(s: LiveState) -> None:
    for _ in when((s.shuffle != 0) & (s.shuffled != s.epoch)):
        s.shuffled = s.epoch
        for _ in when(s.thread == 0):
            draw_order(Pointer(s.order, INT32), Pointer(s.rows, INT32), s.n, stream_key(s.seed, 0, s.epoch))
        gather(s)
    size, summed = minimum(s.batch, s.n - s.batch_start), s.summed != 0
    # A short last batch is not spread over more parts than it fills.
    s.used_parts = minimum(minimum(s.parts, size), maximum((size + s.chunk - 1) // s.chunk, 2))
    rows = minimum(s.used_parts * s.chunk, s.batch_start + size - s.position)
    complete, s.fresh = s.position + rows == s.batch_start + size, s.position == s.batch_start
    s.scale, s.penalty_share = where(summed, 1.0, 1.0 / (size * s.mean_weight)), where(summed, size / s.n, 1.0)
    s.beta1_t, s.beta2_t = s.beta1_t * where(complete, s.beta1, 1.0), s.beta2_t * where(complete, s.beta2, 1.0)
    for _ in when(s.schedule != CONSTANT):
        s.eta = s.full_eta * scheduled_share(s)
    for _ in when(s.fresh != 0):
        run(s, s.prepare, optional=True)
    for _ in when(s.parts == 1):
        share_rows(s, rows, complete)
    for _ in when(s.parts > 1):
        take_parts(s, rows, complete)
    for _ in when(complete & (s.finish != 0)):
        run(s, s.finish)
        gather(s)
    s.work, s.position = s.work + rows, s.position + rows
    for _ in when(complete):
        count_update(s, size)


def scheduled_share(s: LiveState) -> Value:
    """Of the learning rate. It is 1 at the schedule's first update, and would be 0 at the one after its last."""
    batches = (s.n + s.batch - 1) // s.batch
    left = (s.schedule_to - s.epoch - (s.batch_start // s.batch) / batches) / (s.schedule_to - s.schedule_from)
    return where(s.schedule == COSINE, llvm("sin", math.pi / 2 * left) ** 2, left)


def share_rows(s: LiveState, rows: Value, complete: Value) -> None:
    """The threads divide the rows, and then the weights."""
    s.start, s.count = s.position, rows
    run(s, s.propagate)
    gather(s)
    s.batch_cost += chunk_cost(s)
    run(s, where(complete & (s.finish == 0), s.descend, s.accumulate))
    gather(s)


def take_parts(s: LiveState, rows: Value, complete: Value) -> None:
    """Each thread takes whole parts of the minibatch, from their rows to their gradients."""
    costs = Pointer(s.costs, DOUBLE) + CAPACITY
    for part in steps(s.thread, s.used_parts, s.threads):
        s.part, s.start = part, s.position + rows * part // s.used_parts
        s.count = s.position + rows * (part + 1) // s.used_parts - s.start
        for _ in when(s.count > 0):
            run(s, s.propagate)
            costs[part * COSTS_ROW] = chunk_cost(s) + where(s.fresh != 0, 0.0, costs[part * COSTS_ROW])
            run(s, s.accumulate)
    s.part = 0
    for _ in when(complete):
        gather(s)
        for part in steps(0, s.used_parts):
            s.batch_cost += costs[part * COSTS_ROW]


def count_update(s: LiveState, size: Value) -> None:
    s.updates, s.since_check, s.train_rows = s.updates + 1, s.since_check + 1, s.train_rows + size
    s.train_cost, s.epoch_cost, s.batch_cost = s.train_cost + s.batch_cost, s.epoch_cost + s.batch_cost, 0.0
    s.batch_start = s.position
    s.checking = where(s.check_every != 0, s.since_check >= s.check_every, s.position == s.n)
    for _ in when(~(s.epoch_cost <= s.limit)):
        s.event = SUSPECT
    for _ in when(s.position == s.n):
        s.epoch, s.position, s.batch_start = s.epoch + 1, 0, 0
        s.last_epoch_cost, s.epoch_cost = s.epoch_cost, 0.0


def validate_chunk(s: LiveState) -> None:
    s.start, s.count = s.held_position, minimum(s.held_n - s.held_position, CAPACITY)
    run(s, s.evaluate)
    gather(s)
    s.held_cost += chunk_cost(s)
    gather(s)
    s.work, s.held_position = s.work + s.count // 3, s.held_position + s.count


def conclude_check(s: LiveState) -> None:
    run(s, s.measure_penalty, optional=True)
    validation, descending = s.held_cost * s.held_scale, s.descending != 0
    train = s.train_cost / s.train_rows * where(s.summed != 0, s.n * 1.0, 1.0 / s.mean_weight) + s.penalty
    watched = validation + s.held_penalty * s.penalty
    # In a descent, the training rows stand in for a validation set.
    train, watched = (where(descending, validation + s.penalty, cost) for cost in (train, watched))
    for _ in when(s.thread == 0):
        shown = where((s.held_n != 0) & ~descending, validation, math.nan)
        for row, value in enumerate((s.epoch + s.position / s.n, train, shown, s.eta)):
            Pointer(s.history, DOUBLE)[row * s.history_length + s.checks] = value

    s.waited += 1
    sound, better = abs(train + watched) < math.inf, (watched < s.best_cost) | (s.held_n == 0)
    for _ in when(sound & better):
        s.best_cost, s.best, s.waited = watched, s.checks, 0
        theta = Pointer(s.memory, stage.real)
        for k in steps(0, where(s.thread == 0, s.plane, 0), stage.lanes):
            (theta + s.plane * BEST + k).store((theta + k).load())
    s.event = where(sound, where(~better & (s.waited >= s.patience), PLATEAU, s.event), DIVERGED)
    s.checks += 1
    s.checking = s.since_check = s.train_rows = s.held_position = 0
    s.train_cost = s.held_cost = 0.0
    for _ in when((s.event == RUNNING) & ((s.pause_at_check != 0) | (s.checks == s.history_length))):
        s.event = CHECKED
