"""A whole search, from its options to its model. The command and `symgrad.tune` both come here."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import optuna

from symgrad.runtime.limits import limit_threads
from symgrad.runtime.simd.processor import cores
from symgrad.runtime.training.inputs import real_number, whole_number
from symgrad.tuning import finals, journal, purposes, space
from symgrad.tuning.candidates import Start
from symgrad.tuning.options import TRIALS, SearchOptions
from symgrad.tuning.scoring import Scorer
from symgrad.tuning.trials import Search, Trial, ranked
from symgrad.tuning.workers import Threads, Workers

MOST_TRIALS = 1_000_000


@dataclass(frozen=True)
class Findings:
    trials: list[Trial]  # by number
    outcome: finals.Outcome
    metric: str
    folds: int

    @property
    def winner(self) -> Trial:
        """The trial with the largest share."""
        return next(trial for trial in self.trials if trial.number == next(iter(self.outcome.shares)))


def search(start: Start, options: SearchOptions) -> Findings:
    with limit_threads(start.first.training.get("threads")):
        return _search(start, options)


def _search(start: Start, options: SearchOptions) -> Findings:
    timeout = None if options.timeout is None else real_number("timeout", options.timeout, positive=True)
    trials = None if timeout else TRIALS
    trials = trials if options.trials is None else whole_number("trials", options.trials, 1, MOST_TRIALS)
    jobs = None if options.jobs is None else whole_number("jobs", options.jobs, 1)
    scorer, study = Scorer(start.rows), None if options.study is None else Path(options.study)
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        if (purpose := None if study is None else journal.purpose_of(study)) is None:
            first, dimensions = start.first, space.chosen(options.space, start.first, space.fixed_by(start.given))
        else:
            first, dimensions = purposes.resumed(study, purpose, scorer, start, options.space)
        scorer.check(first)
        is_old = purpose is not None and purposes.GIVEN not in purpose  # its space is not the suggestions'
        kept = None
        if study is not None:
            purpose = purpose or purposes.of(scorer, start, dimensions, options.space is not None)
            kept = stack.enter_context(journal.opened(study, purpose))
        suggestions = [] if is_old or options.space is not None else space.suggested(first, dimensions)
        running = Search(scorer, first, dimensions, kept, suggestions)
        with (
            closing(_workers(scorer, options.scheduler, jobs)) as workers,
            _progress(first.training.get("progress"), running, trials) as watch,
        ):
            running.run(workers, trials, timeout, watch)
    in_order = sorted(running.trials, key=lambda trial: trial.number)
    outcome = finals.held(scorer, in_order, alone="members" in start.given and first.training["members"] == 1)
    return Findings(in_order, outcome, scorer.metric, len(scorer.folds))


def _workers(scorer: Scorer, scheduler: str | None, jobs: int | None) -> Workers:
    if scheduler is None:
        return Threads(scorer, jobs, cores())
    from symgrad.tuning.cluster import Cluster

    return Cluster(scorer, scheduler, jobs)


@contextmanager
def _quiet() -> Iterator[None]:
    """Optuna would log each trial, and warn that options we rely on are young."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@contextmanager
def _progress(wanted: bool | None, running: Search, total: int | None) -> Iterator[Callable[[], None]]:
    """A function to call after each trial. Unless it is asked for, the bar appears only on a terminal."""
    if not (bool(sys.stderr and sys.stderr.isatty()) if wanted is None else wanted):
        yield lambda: None
        return
    from rich import console, progress

    columns = ("trial", progress.MofNCompleteColumn(), progress.BarColumn(), "{task.description}")
    bar = progress.Progress(
        *columns,
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=not wanted,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=total)

    def watch() -> None:
        best = "".join(f"best {running.scorer.metric} {trial.score:.4g}" for trial in ranked(running.trials)[:1])
        bar.update(task, completed=len(running.trials), description=best)

    with bar:
        watch()
        yield watch
