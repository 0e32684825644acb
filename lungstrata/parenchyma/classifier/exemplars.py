"""Exemplars of each pattern, and the rule that a point takes the pattern of the nearest."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

_CHUNK = 8192
_LEAST_POINTS_EACH = 10


@dataclass(frozen=True, eq=False)
class Exemplars:
    """Typical neighbourhoods, as ``Texture.describe`` gives them.

    Attributes:
        metric: (features, features). The distance between two descriptions is ``|(a - b) @ metric|``.
        centres: (exemplars, features), each a description that is typical of its pattern.
        labels: (exemplars,), each one's pattern by its value in a label map.
    """

    metric: np.ndarray
    centres: np.ndarray
    labels: np.ndarray

    @property
    def fingerprint(self) -> str:
        parts = (np.ascontiguousarray(part, "<f4").tobytes() for part in (self.metric, self.centres, self.labels))
        return hashlib.sha256(b"".join(parts)).hexdigest()[:12]

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The label of each row's nearest exemplar, or 0 for a row with a NaN."""
        origin = self.centres.mean(axis=0)  # float32 keeps its digits only near the origin
        centres = (self.centres - origin) @ self.metric
        weights, offsets = (self.metric @ centres.T).astype(np.float32), np.square(centres).sum(axis=1) / 2
        labels = np.zeros(len(features), np.uint8)
        for start in range(0, len(features), _CHUNK):
            nearness = (features[start : start + _CHUNK] - origin).astype(np.float32) @ weights
            nearness -= offsets.astype(np.float32)
            labels[start : start + _CHUNK] = self.labels[nearness.argmax(axis=1)] * np.isfinite(nearness[:, 0])
        return labels

    def retrained(self, features: np.ndarray, labels: np.ndarray, *, each: int = 12, seed: int = 0) -> Exemplars:
        """With up to ``each`` k-means centres of these examples for every pattern among them; the others are kept."""
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        kept = ~np.isin(self.labels, labels)
        centres, owners = [self.centres[kept]], [self.labels[kept]]
        for label in np.unique(labels):
            examples = features[labels == label].astype(float)
            count = int(np.clip(len(np.unique(examples, axis=0)) // _LEAST_POINTS_EACH, 1, each))
            with threadpool_limits(1):  # or the last digits would depend on the number of cores
                clusters = KMeans(count, n_init=1, random_state=seed % 2**32).fit_predict(examples @ self.metric)
            centres.append(np.array([examples[clusters == cluster].mean(axis=0) for cluster in np.unique(clusters)]))
            owners.append(np.full(len(centres[-1]), label, np.uint8))
        return Exemplars(self.metric, np.vstack(centres), np.concatenate(owners))
