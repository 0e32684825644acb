"""Choose ``keep`` and the number of components by balanced error rate, as mixOmics' ``tune.block.splsda`` does."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from lungstrata.multiblock.fit import Fit, Predictions, Problem
from lungstrata.multiblock.readout import count_votes

UNUSED = -1
"""The fold of a row that is neither trained on nor predicted."""

_EQUAL = 1e-9


@dataclass(frozen=True, eq=False)
class Choice:
    """The outcome of a search over a grid.

    Attributes:
        keep: (components, blocks) the best of the grid.
        n_components: How many of them are worth having.
        errors: For each component, (choices, repeats) balanced error rates; a settled component has one choice.
        scores: For each component, (repeats, rows, classes) the best choice's held-out class scores less the priors,
            averaged over the blocks.
    """

    keep: np.ndarray
    n_components: int
    errors: list[np.ndarray]
    scores: list[np.ndarray]


def combinations(grids: Sequence[Sequence[int]], widths: Sequence[int]) -> np.ndarray:
    """(choices, blocks), with the first block varying fastest. No block keeps more features than it has."""
    capped = [sorted({min(count, width) for count in grid}) for grid, width in zip(grids, widths, strict=True)]
    return np.array([choice[::-1] for choice in itertools.product(*capped[::-1])], np.int64)


def balanced_error(predicted: np.ndarray, member: np.ndarray) -> np.ndarray:
    """The mean of the classes' error rates along the last axis, over the rows marked in ``member`` (classes, rows)."""
    return (predicted != member.argmax(axis=0)) @ (member / member.sum(axis=1, keepdims=True)).mean(axis=0)


def search_grid(
    problem: Problem,
    keeps: np.ndarray,
    folds: np.ndarray,
    n_components: int,
    *,
    settled: Sequence[np.ndarray] = (),
) -> Choice:
    """Choose among ``keeps`` (choices, blocks) for each component in turn, given those before.

    Args:
        folds: (repeats, rows) the fold in which each row is held out. The same rows are ``UNUSED`` in each repeat.
        settled: ``keep`` of the first components, if they are not to be searched.
    """
    used = folds[0] != UNUSED
    member, widths = problem.member * used, np.diff(problem.blocks.edges)
    repeats = [
        [
            (Fit(problem, used & (repeat != fold), n_components), (repeat == fold).nonzero()[0])
            for fold in np.unique(repeat[used])
        ]
        for repeat in folds
    ]
    chosen: list[np.ndarray] = []
    errors, best_scores, best_errors, best_size = [], [], np.empty(0), 0
    for size in range(1, n_components + 1):
        choices = settled[size - 1][None] if size <= len(settled) else keeps
        rates, scores = np.empty((len(choices), len(folds))), []
        predictions = Predictions.empty(problem, len(choices))
        for number, repeat in enumerate(repeats):
            for fit, held_out in repeat:
                if chosen:
                    fit.add(chosen[-1])
                fit.try_out(choices, held_out, predictions)
            voted = count_votes(predictions.classes, predictions.weights, problem.n_classes, problem.method.vote)
            rates[:, number] = balanced_error(voted, member)
            scores.append(np.einsum("crbk->crk", predictions.scores) / problem.n_blocks)
        best = _sparsest_best(rates.mean(axis=1), (choices / widths).sum(axis=1))
        chosen.append(choices[best])
        errors.append(rates)
        best_scores.append(np.array([each[best] for each in scores]))
        if size == 1 or _is_lower(rates[best], best_errors):
            best_errors, best_size = rates[best], size
    return Choice(np.array(chosen), best_size, errors, best_scores)


def _sparsest_best(errors: np.ndarray, shares: np.ndarray) -> int:
    shares = np.where(errors <= errors.min() + _EQUAL, shares, np.inf)
    return int((shares <= shares.min() + _EQUAL).argmax())


def _is_lower(errors: np.ndarray, best: np.ndarray) -> bool:
    """mixOmics' rule for one more component: Welch's one-sided t-test over the repeats gives p < 0.01.

    The repeats share their patients, so this is a rule of thumb and no test. Where they are fewer than three or all
    alike, the error must be below 95% of the best plus 0.01.
    """
    gain, count = best.mean() - errors.mean(), len(errors)
    if gain <= _EQUAL:
        return False
    if count < 3 or max(np.ptp(errors), np.ptp(best)) < _EQUAL:
        return bool(errors.mean() < 0.95 * (best.mean() + 0.01))
    variances = np.array([errors.var(ddof=1), best.var(ddof=1)]) / count
    freedom = (count - 1) * variances.sum() ** 2 / (variances**2).sum()
    return bool(stdtr(freedom, -gain / np.sqrt(variances.sum())) < 0.01)
