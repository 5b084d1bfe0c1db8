"""The training loop: minibatches, epochs, validation and early stopping, all in compiled code.

Every thread runs it, and they meet twice a step. A minibatch too large for the workspace goes through in chunks.
"""

import math
from typing import Any

from symgrad.runtime.caching import jit
from symgrad.runtime.kernels import (
    add_costs,
    descend,
    descend_on_sum,
    evaluate_rows,
    flush_denormals,
    keep_best,
    measure_penalty,
    meet,
    propagate_rows,
    restore_denormals,
    shuffle_rows,
)
from symgrad.runtime.products import CAPACITY
from symgrad.runtime.state import ACCUMULATE, CHECKED, DIVERGED, PLATEAU, RUNNING, SUSPECT

HISTORY = ("epoch", "train", "validation", "learning_rate")


@jit
def advance(record: Any, history: Any, costs: Any, work: int) -> None:
    """Go on for about `work` rows, or until Python is needed."""
    s = record[0]
    flush_denormals(s)
    meet(s)
    while s.event == RUNNING and s.work < work:
        if not s.checking:
            if s.epoch == s.last_epoch:
                break
            if s.shuffle and s.shuffled != s.epoch:
                s.shuffled = s.epoch
                if s.thread == 0:
                    shuffle_rows(s)
                meet(s)

            size = min(s.batch, s.n - s.batch_start)
            s.used_parts = min(s.parts, size)
            rows = min(s.used_parts * s.chunk, s.batch_start + size - s.position)
            s.fresh = s.position == s.batch_start
            complete = s.position + rows == s.batch_start + size
            s.scale = 1.0 if s.summed else 1.0 / (size * s.mean_weight)
            s.penalty_share = size / s.n if s.summed else 1.0
            if complete:
                s.beta1_t *= s.beta1
                s.beta2_t *= s.beta2

            if s.parts == 1:
                s.start, s.count = s.position, rows
                s.action = s.optimizer if complete else ACCUMULATE
                propagate_rows(s)
                if s.threads > 1:
                    meet(s)
                add_costs(s)
                s.batch_cost += s.chunk_cost
                descend(s)
                if s.threads > 1:
                    meet(s)
            else:
                s.action, s.part = ACCUMULATE, s.thread
                while s.part < s.used_parts:
                    s.start = s.position + rows * s.part // s.used_parts
                    s.count = s.position + rows * (s.part + 1) // s.used_parts - s.start
                    if s.count:
                        propagate_rows(s)
                        add_costs(s)
                        costs[s.part, CAPACITY] = s.chunk_cost + (0.0 if s.fresh else costs[s.part, CAPACITY])
                        descend(s)
                    s.part += s.threads
                s.part = 0
                if complete:
                    meet(s)
                    for part in range(s.used_parts):
                        s.batch_cost += costs[part, CAPACITY]
                    descend_on_sum(s)
                    meet(s)

            s.work += rows
            s.position += rows
            if complete:
                s.updates += 1
                s.since_check += 1
                s.train_rows += size
                s.train_cost += s.batch_cost
                s.epoch_cost += s.batch_cost
                s.batch_cost = 0.0
                s.batch_start = s.position
                s.checking = s.since_check >= s.check_every if s.check_every else s.position == s.n
                if not s.epoch_cost <= s.limit:
                    s.event = SUSPECT
                if s.position == s.n:
                    s.epoch += 1
                    s.position = s.batch_start = 0
                    s.last_epoch_cost, s.epoch_cost = s.epoch_cost, 0.0

        elif s.held_position < s.held_n:
            s.start, s.count = s.held_position, min(CAPACITY, s.held_n - s.held_position)
            evaluate_rows(s)
            meet(s)
            add_costs(s)
            meet(s)
            s.work += s.count // 3
            s.held_position += s.count
            s.held_cost += s.chunk_cost

        else:
            measure_penalty(s)
            train = s.train_cost / s.train_rows * (s.n if s.summed else 1.0 / s.mean_weight) + s.penalty
            validation = s.held_cost * s.held_scale
            watched = validation + s.held_penalty * s.penalty
            if s.descending:  # the training rows stand in for a validation set
                train = watched = validation + s.penalty
            if s.thread == 0:
                history[0, s.checks] = s.epoch + s.position / s.n
                history[1, s.checks] = train
                history[2, s.checks] = validation if s.held_n and not s.descending else math.nan
                history[3, s.checks] = s.eta

            s.waited += 1
            if not abs(train + watched) < math.inf:
                s.event = DIVERGED
            elif watched < s.best_cost or not s.held_n:
                s.best_cost, s.best, s.waited = watched, s.checks, 0
                if s.thread == 0:
                    keep_best(s)
            elif s.waited >= s.patience:
                s.event = PLATEAU
            s.checks += 1
            s.checking = s.since_check = s.train_rows = s.held_position = 0
            s.train_cost = s.held_cost = 0.0
            if s.event == RUNNING and (s.pause_at_check or s.checks == history.shape[1]):
                s.event = CHECKED
    restore_denormals(s)
