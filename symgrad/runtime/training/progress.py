"""A progress bar, where Rich is installed."""

import importlib.util
import math
import sys
import threading
import time
from typing import Any

from symgrad.runtime.training.session import Session


class ProgressBar:
    """Unless it is asked for, it appears only on a terminal, and only once a run has taken a moment."""

    def __init__(self, wanted: bool | None) -> None:
        shown = bool(sys.stderr and sys.stderr.isatty()) if wanted is None else wanted
        self.due = (
            time.perf_counter() + (0 if wanted else 0.3) if shown and importlib.util.find_spec("rich") else math.inf
        )
        self.transient = not wanted
        self.bar: Any = None
        self.lock = threading.Lock()  # restarts share the bar

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar:
            self.bar.stop()

    def show(self, session: Session, first_epoch: int, last_epoch: int) -> None:
        if time.perf_counter() < self.due:
            return
        with self.lock:
            self._draw(session, first_epoch, last_epoch)

    def _draw(self, session: Session, first_epoch: int, last_epoch: int) -> None:
        if self.bar is None:
            from rich import console, progress

            columns = (
                "epoch {task.fields[epoch]}",
                progress.BarColumn(),
                "{task.description}",
                progress.TimeElapsedColumn(),
            )
            self.bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=self.transient, redirect_stdout=False
            )
            self.task = self.bar.add_task("", epoch="")
            self.bar.start()
        s = session.s
        latest = session.history[1:3, s["checks"] - 1] if s["checks"] else ()
        costs = "  ".join(
            f"{name} {cost:.4g}" for name, cost in zip(("train", "validation"), latest) if not math.isnan(cost)
        )
        done = s["epoch"] - first_epoch + s["position"] / s["n"]
        self.bar.update(
            self.task,
            description=costs,
            completed=done,
            total=last_epoch - first_epoch,
            epoch=f"{s['epoch']}/{last_epoch}",
        )
