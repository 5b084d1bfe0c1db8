"""The search itself. Optuna proposes and prunes; workers train each trial a stage at a time."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from symgrad.tuning.candidates import Candidate
from symgrad.tuning.scoring import Fold, Scorer
from symgrad.tuning.space import Dimensions
from symgrad.tuning.workers import Workers

FAILURES = (FloatingPointError, MemoryError)
_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


@dataclass(frozen=True)
class Trial:
    """A finished trial. A pruned one has the score that it had reached, and a failed one has an error."""

    number: int
    candidate: Candidate
    state: str
    score: float | None
    error: str | None = None


@dataclass
class _Running:
    asked: optuna.Trial
    candidate: Candidate
    folds: list[Fold]
    may_be_pruned: bool
    stage: int = 0


class Search:
    """Trial 0 is `first`, and the next are that with each of the `suggestions`. None of these is pruned.

    `journal` gives the trials of earlier runs, and receives the new ones.
    """

    def __init__(
        self,
        scorer: Scorer,
        first: Candidate,
        space: Dimensions,
        journal: optuna.Study | None = None,
        suggestions: Sequence[dict[str, float]] = (),
    ) -> None:
        self.scorer, self.first, self.space, self.journal = scorer, first, space, journal
        self.distributions = {name: dimension.distribution() for name, dimension in space.items()}
        self.planned = [{}, *suggestions]
        earlier = journal.trials if journal else []
        # With the same seed, a resumed search would draw its first trials again.
        seed = (scorer.rows.seed * 1_000_003 + len(earlier)) % 2**32
        self.study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=4),
        )
        self.study.add_trials(earlier)
        self.trials = [self._recorded(trial) for trial in earlier]

    def run(self, workers: Workers, trials: int | None, timeout: float | None, watch: Callable[[], None]) -> None:
        """Go on until there are this many trials. After the timeout, only trial 0 may still start."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        numbers = self._numbers(trials, deadline)
        running: dict[Future[list[Fold]], _Running] = {}

        def submit(trial: _Running) -> None:
            running[workers.submit(trial.candidate, trial.folds, self.scorer.stages[trial.stage])] = trial

        while True:
            for number in itertools.islice(numbers, max(0, workers.room() - len(running))):
                submit(self._ask(number))
            if not running:
                return
            # The wait ends now and then, to give work to workers that have joined.
            for done in wait(list(running)[: 1 if workers.in_order else None], 1, FIRST_COMPLETED).done:
                trial = running.pop(done)
                if self._goes_on(trial, done):
                    submit(trial)
                else:
                    watch()

    def _numbers(self, trials: int | None, deadline: float) -> Iterator[int]:
        taken = {trial.number for trial in self.trials}
        free = (number for number in itertools.count() if number not in taken)
        for count, number in enumerate(free, len(taken)):
            if number and (count >= (trials or math.inf) or time.monotonic() > deadline):
                return
            yield number

    def _ask(self, number: int) -> _Running:
        if number < len(self.planned):
            # The sampler learns of the first candidate as the nearest point of the space.
            settings = self.first.settings(len(self.space)) | self.planned[number]
            known = [name for name in self.space if settings.get(name) is not None]
            self.study.enqueue_trial({name: self.space[name].nearest(settings[name]) for name in known})
        asked = self.study.ask(self.distributions)
        asked.set_user_attr("number", number)
        folds = [Fold(k) for k in range(len(self.scorer.folds))]
        return _Running(asked, self._candidate(number, asked.params), folds, number >= len(self.planned))

    def _candidate(self, number: int, drawn: dict[str, Any]) -> Candidate:
        if not number:
            return self.first
        return self.first.varied({name: dimension.value(drawn[name]) for name, dimension in self.space.items()})

    def _goes_on(self, trial: _Running, done: Future[list[Fold]]) -> bool:
        try:
            trial.folds = done.result()
        except FAILURES as error:
            trial.asked.set_user_attr("error", cause(error))
            self._tell(trial, None, TrialState.FAIL)
            return False
        score = self.scorer.score(trial.folds)
        if all(fold.finished for fold in trial.folds):
            # Its curve stays level from here, and later trials are measured against that too.
            for stage in range(trial.stage, len(self.scorer.stages) - 1):
                trial.asked.report(score, stage)
            self._tell(trial, score, TrialState.COMPLETE)
            return False
        trial.asked.report(score, trial.stage)
        trial.stage += 1
        if trial.may_be_pruned and trial.asked.should_prune():
            self._tell(trial, None, TrialState.PRUNED)
            return False
        return True

    def _tell(self, trial: _Running, score: float | None, state: TrialState) -> None:
        finished = self.study.tell(trial.asked, score, state)
        if self.journal:
            self.journal.add_trial(finished)
        self.trials.append(self._recorded(finished))

    def _recorded(self, trial: FrozenTrial) -> Trial:
        try:
            number = int(trial.user_attrs["number"])
            candidate, state = self._candidate(number, trial.params), _STATES[trial.state]
        except (KeyError, TypeError):
            raise ValueError("the study holds a trial that symgrad did not make") from None
        return Trial(number, candidate, state, trial.value, trial.user_attrs.get("error"))


def cause(failure: Exception) -> str:
    return str(failure) or "out of memory"


def ranked(trials: list[Trial]) -> list[Trial]:
    """The complete trials, best first."""
    complete = [trial for trial in trials if trial.state == "complete"]
    return sorted(complete, key=lambda trial: (trial.score, trial.number))
