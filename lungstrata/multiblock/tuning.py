"""Tuning and cross-validation of the estimators. Everything is fitted within the training folds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from lungstrata.errors import InputError
from lungstrata.multiblock import inputs
from lungstrata.multiblock.estimators import ONLY_BLOCK, SPLSDA, BlockSPLSDA, Training, prepare
from lungstrata.multiblock.fit import Predictions, fit_rows
from lungstrata.multiblock.grid import balanced_error, combinations, search_grid
from lungstrata.multiblock.readout import count_votes
from lungstrata.stats.folds import stratified_folds

MOST_CHOICES = 10_000
MOST_REPEATS = 1000


@dataclass(frozen=True, eq=False)
class Tuning:
    """The result of ``tune``. Its errors are those of the winners of a search, so they flatter them.

    Attributes:
        keep: The best numbers of features for each component tried, in the form that the estimator takes.
        n_components: How many of those components are worth having.
        errors: A row for each component and choice: ``component``, ``keep_BLOCK`` for each block, and the mean and SD
            of the balanced error rate over the repeats, ``ber`` and ``ber_sd``.
        model: The estimator with these choices, fitted to all rows.
    """

    keep: Any
    n_components: int
    errors: pd.DataFrame
    model: SPLSDA | BlockSPLSDA


@dataclass(frozen=True, eq=False)
class Validation:
    """The result of ``cross_validate``.

    Attributes:
        errors: The ``error`` rate and the balanced error rate ``ber``, as means over the repeats, indexed by ``source``
            (a block, or ``"vote"``) and number of ``components``. A tied vote is an error.
        scores: For each block, the held-out class scores (repeats, components, rows, classes).
    """

    errors: pd.DataFrame
    scores: dict[str, np.ndarray]


def tune(
    model: SPLSDA | BlockSPLSDA,
    data: Any,
    y: Any,
    grid: Sequence[int] | Mapping[str, Sequence[int]],
    *,
    n_components: int = 4,
    settled: Any = None,
    folds: Any = 5,
    repeats: int = 10,
    groups: Any = None,
    seed: int = 0,
) -> Tuning:
    """Choose how many features each component keeps, and how many components, by balanced error rate.

    Args:
        model: Gives the design, distance and vote. Its own ``keep`` and ``n_components`` play no part.
        data: What ``model.fit`` takes.
        y: The classes.
        grid: The numbers of features to try, for all blocks or for each. Every combination is tried.
        n_components: The most components.
        settled: ``keep`` of the first components, if only later ones are to be tuned.
        folds: A number of stratified folds; ``"loo"`` to leave out one row or group at a time; or the fold in which
            each row is held out, with a column for each repeat.
        repeats: How often a number of folds is drawn.
        groups: Each row's patient. A patient's rows stay in one fold.
        seed: For the draw, which does not depend on the order of a DataFrame's rows.
    """
    _, training = _prepare(model, data, y)
    names, size = list(training.widths), inputs.check_components(n_components)
    grids = grid if isinstance(grid, Mapping) else dict.fromkeys(names, grid)
    inputs.require_blocks(grids, names, "the grid")
    counts = [inputs.as_counts(grids.get(name, ()), f"the grid of {name!r}") for name in names]
    if (choices := math.prod(map(len, counts))) > MOST_CHOICES:
        raise InputError(f"the grid has {choices:,} combinations, and the limit is {MOST_CHOICES:,}; use fewer values")
    keeps = combinations(counts, list(training.widths.values()))
    given = {ONLY_BLOCK: settled} if isinstance(model, SPLSDA) else settled
    first = [] if settled is None else list(inputs.as_keep(given, training.widths, None))
    if len(first) >= size:
        raise InputError(f"{len(first)} components are settled, which leaves none to tune; raise n_components")
    drawn = _folds(training, folds, repeats, groups, seed)
    choice = search_grid(training.problem, keeps, drawn, size, settled=first)

    tried = [*(keep[None] for keep in first), *[keeps] * (size - len(first))]
    rates = np.vstack(choice.errors)
    errors = pd.DataFrame(
        {
            "component": np.repeat(np.arange(1, size + 1), list(map(len, tried))),
            **{f"keep_{name}": column for name, column in zip(names, np.vstack(tried).T, strict=True)},
            "ber": rates.mean(axis=1),
            "ber_sd": rates.std(axis=1, ddof=1) if len(drawn) > 1 else np.nan,
        }
    )
    by_block = dict(zip(names, choice.keep.T.tolist(), strict=True))
    keep = by_block[ONLY_BLOCK] if isinstance(model, SPLSDA) else by_block
    best = clone(model).set_params(keep=keep, n_components=choice.n_components)
    fitted = best.fit(data, y) if isinstance(best, SPLSDA) else best.fit_prepared(training)
    return Tuning(keep, choice.n_components, errors, fitted)


def cross_validate(
    model: SPLSDA | BlockSPLSDA,
    data: Any,
    y: Any,
    *,
    folds: Any = 5,
    repeats: int = 10,
    groups: Any = None,
    seed: int = 0,
) -> Validation:
    """Held-out errors and scores of a model with its ``keep`` as given. See ``tune`` for the arguments.

    Features are selected anew in each fold. If ``keep`` was tuned on the same rows, the errors are still too low.
    """
    block_model, training = _prepare(model, data, y)
    problem, names = training.problem, list(training.widths)
    keep = inputs.as_keep(block_model.keep, training.widths, block_model.n_components)
    scores, named = [], []
    for repeat in _folds(training, folds, repeats, groups, seed):
        # One entry for each number of components, where a search has one for each choice.
        predictions = Predictions.empty(problem, len(keep))
        for fold in np.unique(repeat):
            fit, rows = fit_rows(problem, repeat != fold, keep), (repeat == fold).nonzero()[0]
            fit.predict(rows, predictions)
            predictions.scores[:, rows] += fit.priors
        voted = count_votes(predictions.classes, predictions.weights, problem.n_classes, problem.method.vote)
        named.append([*np.moveaxis(predictions.classes, -1, 0), voted])
        scores.append(predictions.scores)
    classes = np.array(named)
    errors = pd.DataFrame(
        {
            "error": (classes != problem.labels).mean(axis=(0, 3)).ravel(),
            "ber": balanced_error(classes, problem.member).mean(axis=0).ravel(),
        },
        pd.MultiIndex.from_product([[*names, "vote"], range(1, len(keep) + 1)], names=["source", "components"]),
    )
    return Validation(errors, dict(zip(names, np.moveaxis(np.array(scores), 3, 0), strict=True)))


def _prepare(model: SPLSDA | BlockSPLSDA, data: Any, y: Any) -> tuple[BlockSPLSDA, Training]:
    if isinstance(model, SPLSDA):  # which pairs rows and classes by position, as scikit-learn does
        model, data, y = model.as_block_model(), {ONLY_BLOCK: data}, np.asarray(y)
    return model, prepare(model, data, y)


def _folds(data: Training, folds: Any, repeats: int, groups: Any, seed: int) -> np.ndarray:
    """(repeats, rows) the fold in which each row is held out."""
    labels, index = data.problem.labels, data.index
    members = None if groups is None else _codes(inputs.in_order(groups, index, "groups"), "groups")
    if isinstance(folds, Integral):
        if not isinstance(repeats, Integral) or not 1 <= repeats <= MOST_REPEATS:
            raise InputError(f"repeats is {repeats!r}; give 1 to {MOST_REPEATS}")
        rng, order = np.random.default_rng(seed), index.argsort(kind="stable")
        drawn = np.empty((repeats, len(labels)), int)
        for repeat in drawn:
            together = None if members is None else members[order]
            repeat[order] = stratified_folds(data.classes[labels[order]], int(folds), groups=together, rng=rng)
    elif isinstance(folds, str):
        inputs.require_one_of(folds, ["loo"], "folds")
        drawn = (np.arange(len(labels)) if members is None else members)[None]
    else:
        given = pd.DataFrame(inputs.in_order(folds, index, "folds"))
        drawn = np.array([_codes(column, "folds") for _, column in given.items()])

    for repeat in drawn:
        if members is not None and len(set(zip(members, repeat, strict=True))) > len(set(members)):
            raise InputError("the folds given part the rows of one group; keep each group in one fold")
        for label, name in enumerate(data.classes):
            if np.ptp(repeat[labels == label]) == 0:
                raise InputError(
                    f"all of class {str(name)!r} ({np.count_nonzero(labels == label)} of the rows) is in one fold, "
                    "which leaves none to train on; add cases, or spread them over the folds"
                )
    return drawn


def _codes(values: pd.Series, what: str) -> np.ndarray:
    if values.isna().any():
        raise InputError(f"{what} has no value for {values.isna().idxmax()!r}; give every row one")
    return pd.factorize(values, sort=True)[0]
