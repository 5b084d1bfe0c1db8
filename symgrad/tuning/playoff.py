"""Choosing the winner. The best of many scores is partly luck, so the leaders meet trial 0 again on fresh folds."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from symgrad.tuning.scoring import PARTS, SMALL, Fold, Scorer
from symgrad.tuning.trials import FAILURES, Trial, ranked
from symgrad.tuning.workers import Workers

CONFIDENCE = 0.95  # of the one-sided paired t-test that a challenger must pass against trial 0


@dataclass(frozen=True)
class Outcome:
    winner: Trial
    scores: dict[int, float]  # on the fresh folds, by trial number


def play(scorer: Scorer, workers: Workers, trials: list[Trial]) -> Outcome:
    complete = ranked(trials)
    if not complete:
        cause = next(trial.error for trial in trials if trial.error)
        raise FloatingPointError(f"no trial finished; the first to fail said: {cause}")
    challengers = [trial for trial in complete if trial.number][: 4 if len(scorer.X) < SMALL else 1]
    players = [trial for trial in complete if not trial.number] + challengers
    if len(players) == 1:
        return Outcome(players[0], {})
    games = [[workers.submit(each.candidate, [Fold(k)], None) for k in scorer.fresh_folds] for each in players]
    results: dict[int, list[Fold]] = {}
    for player, futures in zip(players, games):
        try:
            results[player.number] = [future.result()[0] for future in futures]
        except FAILURES:
            continue
    number = winner({number: np.array([fold.cost for fold in folds]) for number, folds in results.items()})
    chosen = next((player for player in players if player.number == number), players[0])
    return Outcome(chosen, {number: scorer.score(folds) for number, folds in results.items()})


def winner(costs: dict[int, np.ndarray]) -> int | None:
    """Of the trials that clearly beat trial 0, the one with the lowest mean cost; failing that, trial 0."""

    def is_clear(number: int) -> bool:
        gains = costs[0] - costs[number]
        # Folds share their rows, so more of them prove less than it seems: Nadeau and Bengio's correction.
        error = gains.std(ddof=1) * math.sqrt(1 / len(gains) + 1 / (PARTS - 1))
        return bool(gains.mean() > special.stdtrit(len(gains) - 1, CONFIDENCE) * error)

    eligible = [number for number in costs if 0 not in costs or not number or is_clear(number)]
    return min(eligible, key=lambda number: costs[number].mean(), default=None)
