import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungstrata.errors import InputError
from lungstrata.stats.folds import stratified_folds


def table(folds, y):
    return np.array([np.bincount(folds[y == label], minlength=folds.max() + 1) for label in np.unique(y)])


@given(st.lists(st.integers(5, 40), min_size=1, max_size=4), st.integers(2, 5), st.integers(0, 99))
def test_classes_and_folds_are_as_even_as_can_be(sizes, n_folds, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    counts = table(stratified_folds(y, n_folds, rng=rng), y)
    assert counts.shape[1] == n_folds
    assert np.ptp(counts, axis=1).max() <= 1
    assert np.ptp(counts.sum(axis=0)) <= 1


@given(st.integers(0, 999))
def test_a_patients_lesions_stay_together_and_every_fold_has_both_classes(seed):
    rng = np.random.default_rng(seed)
    patients = np.repeat([f"p{number}" for number in range(40)], rng.integers(1, 4, 40))
    y = rng.permutation(np.arange(len(patients)) < 18)
    folds = stratified_folds(y, 5, groups=patients, rng=rng)
    assert all(len(set(folds[patients == patient])) == 1 for patient in patients)
    assert table(folds, y).min() >= 2


def test_the_seed_decides_the_draw():
    y = np.arange(30) % 2
    first, again, other = (stratified_folds(y, 5, rng=np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


def test_a_class_too_small_is_explained():
    y, rng = np.array(["high"] * 6 + ["low"] * 20), np.random.default_rng(0)
    with pytest.raises(InputError, match=r"'high' has 6 cases.*10 folds; use 6 folds"):
        stratified_folds(y, 10, rng=rng)
    with pytest.raises(InputError, match="'high' has 3 patients"):
        stratified_folds(y, 5, groups=np.arange(26) // 2, rng=rng)
