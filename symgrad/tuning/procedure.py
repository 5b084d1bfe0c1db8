"""A whole search, from its options to its winner. The command and `symgrad.tune` both come here."""

import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna

from symgrad.runtime.training.inputs import real_number, whole_number
from symgrad.runtime.training.threads import cores
from symgrad.tuning import journal, playoff, space
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.options import SearchOptions
from symgrad.tuning.scoring import Scorer
from symgrad.tuning.trials import Search, Trial, ranked
from symgrad.tuning.workers import Threads, Workers

TRIALS = 50
MOST_TRIALS = 1_000_000
_NO_EFFECT_ON_TRIALS = ("threads", "progress", "restarts")


@dataclass(frozen=True)
class Findings:
    trials: list[Trial]  # by number
    winner: Trial
    playoff: dict[int, float]
    metric: str
    folds: int


def search(scorer: Scorer, first: Candidate, fixed: Collection[str], options: SearchOptions) -> Findings:
    """`first` is trial 0, and the source of all that the space does not vary. `fixed` names keys not to vary."""
    timeout = None if options.timeout is None else real_number("timeout", options.timeout, positive=True)
    trials = None if timeout else TRIALS
    trials = trials if options.trials is None else whole_number("trials", options.trials, 1, MOST_TRIALS)
    jobs = None if options.jobs is None else whole_number("jobs", options.jobs, 1)
    dimensions = space.chosen(options.space, len(scorer.X), first, fixed)
    scorer.check(first)
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        kept = None
        if options.study is not None:
            kept = stack.enter_context(journal.opened(Path(options.study), _purpose(scorer, first, dimensions)))
        running = Search(scorer, first, dimensions, kept)
        workers = stack.enter_context(closing(_workers(scorer, options.scheduler, jobs, first.training.get("threads"))))
        watch = stack.enter_context(_progress(first.training.get("progress"), running, trials))
        running.run(workers, trials, timeout, watch)
        outcome = playoff.play(scorer, workers, running.trials)
    in_order = sorted(running.trials, key=lambda trial: trial.number)
    return Findings(in_order, outcome.winner, outcome.scores, scorer.metric, len(scorer.search_folds))


def _purpose(scorer: Scorer, first: Candidate, dimensions: dict[str, space.Dimension]) -> dict[str, Any]:
    left_out = (*_NO_EFFECT_ON_TRIALS, *["validation"] * bool(scorer.validation))
    training = {name: value for name, value in first.training.items() if name not in left_out}
    return {
        "another seed": scorer.seed,
        "other data": scorer.digest,
        "another space": {name: vars(dimension) for name, dimension in dimensions.items()},
        "other options of the network or its fit": [first.network.to_dict(), training],
    }


def _workers(scorer: Scorer, scheduler: str | None, jobs: int | None, threads: int | None) -> Workers:
    if scheduler is None:
        return Threads(scorer, jobs, cores() if threads is None else min(cores(), whole_number("threads", threads, 1)))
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
