"""The last stage of a search: its best trials are trained as `train` would train them, and averaged."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from symgrad.models.model import Model
from symgrad.runtime.limits import limit_blas
from symgrad.tables.training import blending
from symgrad.tables.training.members import Rows, Training
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.scoring import Scorer
from symgrad.tuning.trials import FAILURES, Trial, cause, ranked

FINALISTS = 7  # beside trial 0, where the rows that their members hold out can tell them apart
TRUSTED = 3  # where only the search's scores can
ENOUGH_ROWS = 500
MOST_WEIGHTS = 2_000_000  # about 32 MB with the optimiser's state; twice the first finalist's are always allowed


@dataclass(frozen=True)
class Outcome:
    """Each dict is by trial number."""

    model: Model
    shares: dict[int, float]  # of the model's answer, largest first
    scores: dict[int, float]  # on the rows that a finalist's members held out
    errors: dict[int, str]  # of finalists that diverged


def held(scorer: Scorer, trials: list[Trial], alone: bool = False) -> Outcome:
    """With `alone`, the model is of just one trial."""
    rows, complete = scorer.rows, ranked(trials)
    trainings: dict[int, Training] = {}
    errors: dict[int, str] = {}

    def train(entrants: list[Trial], places: int) -> None:
        """One that diverges leaves its place to the next."""
        for trial in entrants:
            if len(trainings) < places:
                training = Training(rows, trial.candidate.network, trial.candidate.training | {"trial": trial.number})
                try:
                    training.run()
                except FAILURES as error:
                    errors[trial.number] = cause(error)
                else:
                    trainings[trial.number] = training
                    del training.U  # each finalist's would be as large as the table

    with limit_blas(1):
        start = next((k for k, trial in enumerate(complete) if not trial.number), len(complete))
        if complete and not alone and _can_tell(rows, complete[0].candidate):
            train(complete[start : start + 1], 1)
            train(complete[:start] + complete[start + 1 :], 1 + FINALISTS)
        else:
            # A poor finalist might get a share, so one that scored below trial 0 is only a last resort.
            train(complete[: start + 1], 1 if alone else TRUSTED)
            train(complete[start + 1 :], 1)
        if not trainings:
            first = next(error for error in (*errors.values(), *(trial.error for trial in trials)) if error)
            raise FloatingPointError(f"no trial finished; the first to fail said: {first}")
        model, shares = _averaged(trainings)
        return Outcome(model, shares, _scores(scorer, trainings), errors)


def _averaged(trainings: dict[int, Training]) -> tuple[Model, dict[int, float]]:
    """The model and each trial's share. While it is too large to keep, the trial with the least share leaves."""
    first = next(iter(trainings.values()))
    most = max(MOST_WEIGHTS, 2 * sum(fit.theta.size for fit in first.fits.values()))
    while True:
        model = blending.blended(list(trainings.values()), bool(first.arguments.get("linear")))
        if model.average is None:
            return model, {number: 1.0 for number, training in trainings.items() if training.fits[0] is model.fit}
        shares: Counter[int] = Counter()
        for team in model.average.teams:
            shares[team.options["trial"]] += team.share  # type: ignore[assignment]
        if len(shares) == 1 or sum(fit.theta.size for team in model.average.teams for fit in team.fits) <= most:
            return model, dict(shares.most_common())
        trainings = {number: trainings[number] for number, _ in shares.most_common()[:-1]}


def _can_tell(rows: Rows, candidate: Candidate) -> bool:
    """The rows held out also stop the members. If they are few, that flatters an erratic fit."""
    held = np.hstack([held for _, held in Training(rows, candidate.network, candidate.training).divisions])
    count = len(rows.validation[0] if rows.validation else np.unique(held))
    return blending.can_judge(rows.model) and count >= ENOUGH_ROWS


def _scores(scorer: Scorer, trainings: dict[int, Training]) -> dict[int, float]:
    judge = blending.Judge(next(iter(trainings.values())))
    if len(trainings) == 1 or not len(judge.y) or not blending.can_judge(scorer.rows.model):
        return {}
    return {number: scorer.unit * judge.error(judge.networks(each)) for number, each in trainings.items()}
