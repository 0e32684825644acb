"""Folds for cross-validation."""

import numpy as np
from numpy.typing import ArrayLike

from lungstrata.errors import InputError


def stratified_folds(
    y: ArrayLike, n_folds: int, *, groups: ArrayLike | None = None, rng: np.random.Generator
) -> np.ndarray:
    """The fold, from 0 to ``n_folds - 1``, in which each row is held out. Each class is spread evenly over the folds.

    Rows with the same value in ``groups``, such as one patient's lesions, stay together. The draw depends on the order
    of the rows, so sort them by id first.
    """
    if n_folds < 2:
        raise InputError(f"the number of folds is {n_folds}; give 2 or more")
    classes, labels = np.unique(np.asarray(y), return_inverse=True)
    members = np.arange(len(labels)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    if len(members) != len(labels):
        raise InputError(f"there are {len(members)} group labels for {len(labels)} rows; give one for each row")
    if not len(labels):
        raise InputError("there are no rows to divide into folds")
    counts = np.zeros((members.max() + 1, len(classes)), int)
    np.add.at(counts, (members, labels), 1)

    single = len(counts) == len(labels)
    sizes = np.count_nonzero(counts, axis=0)
    if sizes.min() < n_folds:
        size, unit = int(sizes.min()), "case" if single else "patient"
        remedy = f"use {size} folds, or add cases" if size > 1 else "add cases, or merge it with another class"
        raise InputError(
            f"class {str(classes[sizes.argmin()])!r} has {size} {unit}{'s' * (size > 1)}, too few to put one in each "
            f"of {n_folds} folds; {remedy}"
        )
    order = rng.permutation(len(counts))
    folds = np.empty(len(counts), np.intp)
    if single:
        folds[order[counts[order].argmax(axis=1).argsort(kind="stable")]] = np.arange(len(order)) % n_folds
    else:
        folds[order] = _balance(counts[order], n_folds)
    return rng.permutation(n_folds)[folds[members]]


def _balance(counts: np.ndarray, n_folds: int) -> np.ndarray:
    """Give each group, weightiest first, to the fold that has least of its classes; of equals, to the smallest fold."""
    shares = counts / counts.sum(axis=0)
    held, sizes = np.zeros((n_folds, counts.shape[1])), np.zeros(n_folds)
    folds = np.empty(len(counts), np.intp)
    for group in (-shares.max(axis=1)).argsort(kind="stable"):
        folds[group] = fold = np.lexsort((sizes, (held @ shares[group]).round(12)))[0]
        held[fold] += shares[group]
        sizes[fold] += counts[group].sum()
    return folds
