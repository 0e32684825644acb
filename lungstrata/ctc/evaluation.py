"""How well the whole procedure does on rows that it has not seen, and how often chance does as well."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lungstrata.batch import in_parallel
from lungstrata.ctc.search import Candidate, Fitted, Round, Search
from lungstrata.progress import Progress
from lungstrata.stats.roc import Z_95, auc, placement_variance, placements

ENOUGH_AS_GOOD = 10
"""The permutations end when this many shuffled outcomes have done as well as the real one."""

_MARGIN = 0.15
_FINAL, _OUTER, _INNER, _SHUFFLE, PAPER = range(5)


def stream(search: Search, *purpose: int) -> np.random.Generator:
    """Random numbers that depend on what they are for, and not on which process draws them or when."""
    return np.random.default_rng(np.random.SeedSequence(search.settings.seed, spawn_key=purpose))


@dataclass(frozen=True, eq=False)
class Nested:
    """Nested cross-validation.

    Attributes:
        final: The procedure's model of all rows.
        chosen: Its model in each outer training fold.
        folds: (repeats, rows) the outer folds.
        scores: (repeats, rows) the procedure's held-out scores, less the share of positives in the training fold.
        by_candidate: The same for each candidate, tuned in the outer training fold but not chosen there.
    """

    final: Fitted
    chosen: list[Fitted]
    folds: np.ndarray
    scores: np.ndarray
    by_candidate: dict[Candidate, np.ndarray]


def _outer_folds(search: Search, y: np.ndarray, shuffle: int) -> np.ndarray:
    return search.draw_folds(y, np.ones(len(y), bool), search.settings.repeats, stream(search, _OUTER, shuffle))


def _outer_round(search: Search, y: np.ndarray, folds: np.ndarray, place: tuple[int, int, int], compare: bool) -> Round:
    _, repeat, fold = place
    return search.run(y, folds[repeat] != fold, stream(search, _INNER, *place), compare=compare)


def cross_validate(search: Search, y: np.ndarray, *, compare: bool, jobs: int | None, progress: Progress) -> Nested:
    stage = "Search (the first run compiles)"
    progress(stage, 0, 1)
    final = search.run(y, np.ones(len(y), bool), stream(search, _FINAL)).best
    progress(stage, 1, 1)

    stage, folds = "Nested cross-validation", _outer_folds(search, y, 0)
    places = list(itertools.product([0], range(len(folds)), range(folds.max() + 1)))
    scores, chosen = np.empty(folds.shape), []
    by_candidate = {candidate: np.empty(folds.shape) for candidate in search.candidates if compare}
    progress(stage, 0, len(places))
    rounds = in_parallel(((_outer_round, search, y, folds, place, compare) for place in places), jobs)
    for (_, repeat, fold), result in zip(places, rounds, strict=True):
        held_out = folds[repeat] == fold
        scores[repeat, held_out] = result.best.scores[held_out]
        for candidate, theirs in result.scores.items():
            by_candidate[candidate][repeat, held_out] = theirs[held_out]
        chosen.append(result.best)
        progress(stage, len(chosen), len(places))
    return Nested(final, chosen, folds, scores, by_candidate)


def held_out_auc(y: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> tuple[float, tuple[float, float]]:
    """The mean of the repeats' AUCs, and its 95% interval.

    DeLong's variance takes the scores as fixed. In cross-validation each of two rows also trains the model that scores
    the other, which up to doubles the variance, so it is doubled. The interval has Wilson's form, and is no narrower
    than Newcombe's variance (Stat Med 25, 2006) allows, because DeLong's vanishes as the AUC nears 1.
    """
    positive = y == 1
    placed = [placements(positive, repeat) for repeat in scores]
    value = float(np.mean(placed, axis=0)[positive].mean())
    variance = 2 * np.mean([placement_variance(positive, each, patients) for each in placed])
    sizes = np.array([len(np.unique(patients[part])) for part in (positive, ~positive)])
    # Variances as shares of AUC × (1 − AUC), which is that of one observation.
    least = (1 + (sizes.mean() - 1) * ((1 - value) / (2 - value) + value / (1 + value))) / sizes.prod()
    share = Z_95**2 * max(variance / (value * (1 - value)) if 0 < value < 1 else 0, least)
    middle, reach = value + share / 2, np.sqrt(share * value * (1 - value) + share**2 / 4)
    low, high = np.clip((middle + np.array([-reach, reach])) / (1 + share), 0, 1)
    return value, (min(float(low), value), max(float(high), value))


@dataclass(frozen=True)
class Permutations:
    """Besag and Clifford's sequential test (Biometrika 78, 1991): ``as_good`` of ``done`` shuffles did as well."""

    done: int
    as_good: int

    @property
    def stopped_early(self) -> bool:
        return self.as_good == ENOUGH_AS_GOOD

    @property
    def p(self) -> float:
        return self.as_good / self.done if self.stopped_early else (self.as_good + 1) / (self.done + 1)


def permutation_test(
    search: Search, y: np.ndarray, scores: np.ndarray, *, jobs: int | None, progress: Progress
) -> Permutations:
    """Repeat the whole nested cross-validation, which gave ``scores``, on shuffled outcomes."""
    stage, most = "Permutations (may stop early)", search.settings.permutations
    observed = min(_ceilings((auc(y, repeat) for repeat in scores), len(scores)))
    result = Permutations(0, 0)
    shuffles = itertools.takewhile(lambda _: not result.stopped_early, range(1, most + 1))
    progress(stage, 0, most)
    for as_good in in_parallel(((_does_as_well, search, y, shuffle, observed) for shuffle in shuffles), jobs):
        if not result.stopped_early:  # what other workers had begun by then does not count
            result = Permutations(result.done + 1, result.as_good + as_good)
            progress(stage, result.done, result.done if result.stopped_early else most)
    return result


def _ceilings(areas: Iterable[float], repeats: int) -> Iterator[float]:
    """After each repeat, the mean AUC so far plus a margin that shrinks to nothing at the last.

    The test statistic is the least of these, for the real outcome and the shuffled alike, so the test is exact. It is
    nearly always the mean AUC itself, and it lets a shuffle that is far behind be given up after one repeat.
    """
    for done, total in enumerate(itertools.accumulate(areas), 1):
        yield total / done + _MARGIN * np.sqrt(1 / done - 1 / repeats)


def _does_as_well(search: Search, real: np.ndarray, shuffle: int, observed: float) -> bool:
    y = shuffled(real, search.patients, stream(search, _SHUFFLE, shuffle))
    folds = _outer_folds(search, y, shuffle)

    def area(repeat: int) -> float:
        scores = np.empty(len(y))
        for fold in range(folds.max() + 1):
            held_out = folds[repeat] == fold
            scores[held_out] = _outer_round(search, y, folds, (shuffle, repeat, fold), False).best.scores[held_out]
        return auc(y, scores)

    return all(ceiling >= observed - 1e-12 for ceiling in _ceilings(map(area, range(len(folds))), len(folds)))


def shuffled(y: np.ndarray, patients: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Patients swap outcomes. If some have lesions of both classes, they swap only with those who have as many."""
    sizes, positives = np.bincount(patients), np.bincount(patients, y)
    if ((positives == 0) | (positives == sizes)).all():
        return rng.permutation(positives > 0)[patients].astype(y.dtype)
    result, order = np.empty_like(y), patients.argsort(kind="stable")
    for size in np.unique(sizes):
        rows = order[sizes[patients[order]] == size].reshape(-1, size)
        result[rows] = rng.permuted(y[rng.permutation(rows)], axis=1)
    return result
