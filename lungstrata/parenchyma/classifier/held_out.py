"""How well exemplars from painted examples agree with painted examples that they were not made from."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from lungstrata.parenchyma.classifier.exemplars import Exemplars

GAP_MM = 12
"""More than the inner window's diameter, so that no voxel is in that window of points on both sides."""

LEAST_POINTS = 20

_PATIENT_FOLDS = 10
_BLOCKS = 4


@dataclass(frozen=True, eq=False)
class Examples:
    """Painted points: each one's description, label value, LPS position and patient's number."""

    features: np.ndarray
    labels: np.ndarray
    points_mm: np.ndarray
    patients: np.ndarray

    @property
    def by_patient(self) -> bool:
        """Whether some pattern was painted in more than one patient."""
        return any(len(np.unique(self.patients[self.labels == label])) > 1 for label in np.unique(self.labels))


def predict_held_out(start: Exemplars, examples: Examples, seed: int) -> np.ndarray:
    """Each point's label by exemplars made without its patient; or, failing that, without its block of the lung.

    It is 0 for a point whose own pattern then has too few examples left, as it would only test ``start``.
    """
    if examples.by_patient:
        order = np.random.default_rng(seed).permutation(examples.patients.max() + 1)
        folds = order[examples.patients] % _PATIENT_FOLDS
    else:
        folds = _blocks(examples)
    apart = np.c_[examples.points_mm, 1e4 * examples.patients]
    found = np.zeros_like(examples.labels)
    for fold in np.unique(folds):
        held = folds == fold
        used = np.isinf(KDTree(apart[held]).query(apart, distance_upper_bound=GAP_MM)[0])
        enough = (np.bincount(examples.labels, used) >= LEAST_POINTS)[examples.labels]
        if (held & enough).any():
            exemplars = start.retrained(examples.features[used & enough], examples.labels[used & enough], seed=seed)
            found[held & enough] = exemplars.predict(examples.features[held & enough])
    return found


def _blocks(examples: Examples) -> np.ndarray:
    """Cut each pattern's points into equal parts along the direction in which they spread most."""
    folds = np.zeros(len(examples.labels), int)
    for label in np.unique(examples.labels):
        own = np.flatnonzero(examples.labels == label)
        offsets = examples.points_mm[own] - examples.points_mm[own].mean(axis=0)
        along = offsets @ np.linalg.eigh(offsets.T @ offsets).eigenvectors[:, -1]
        folds[own[along.argsort(kind="stable")]] = np.arange(len(own)) * _BLOCKS // len(own)
    return folds
