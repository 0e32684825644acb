"""Exemplars of each pattern, and the rule that a point takes the pattern of the nearest."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

_CHUNK = 8192
_LEAST_POINTS_EACH = 10
_MOST_CLUSTERS = 12
_MOST_MISLABELLED = 0.25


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
        places = self._nearest(features)
        return self.labels[places] * (places >= 0)

    def _nearest(self, features: np.ndarray) -> np.ndarray:
        """The place of each row's nearest exemplar, or -1 for a row with a NaN."""
        origin = self.centres.mean(axis=0)  # float32 keeps its digits only near the origin
        centres = (self.centres - origin) @ self.metric
        weights, offsets = (self.metric @ centres.T).astype(np.float32), np.square(centres).sum(axis=1) / 2
        places = np.empty(len(features), np.int32)
        for start in range(0, len(features), _CHUNK):
            nearness = (features[start : start + _CHUNK] - origin).astype(np.float32) @ weights
            nearness -= offsets.astype(np.float32)
            places[start : start + _CHUNK] = np.where(np.isfinite(nearness[:, 0]), nearness.argmax(axis=1), -1)
        return places

    def retrained(self, features: np.ndarray, labels: np.ndarray, *, seed: int = 0) -> Exemplars:
        """Changed only as far as these examples call for.

        A pattern among them loses the exemplars that they contradict, and gains the centres of those of its clusters
        that are otherwise mislabelled. Examples seldom span a pattern's range, so replacing all its exemplars would
        give the rest away; and adding every centre would take ground from the patterns that have no examples.
        """
        places = self._nearest(features)
        against = np.bincount(places, np.where(self.labels[places] == labels, -1, 1), len(self.labels))
        kept = ~(np.isin(self.labels, labels) & (against >= _LEAST_POINTS_EACH))
        new, members = cluster(self.metric, features, labels, each=_MOST_CLUSTERS, seed=seed)
        centres, owners = np.vstack([self.centres, new.centres]), np.r_[self.labels, new.labels]
        added = ~np.isin(new.labels, self.labels[kept])
        while True:  # a centre that is added can take points from another pattern's cluster
            used = np.r_[kept, added]
            result = Exemplars(self.metric, centres[used], owners[used])
            wrong = np.bincount(members, result.predict(features) != labels) / np.bincount(members)
            if not (needed := ~added & (wrong > _MOST_MISLABELLED)).any():
                return result
            added |= needed


def cluster(
    metric: np.ndarray, features: np.ndarray, labels: np.ndarray, *, each: int, seed: int = 0
) -> tuple[Exemplars, np.ndarray]:
    """Up to ``each`` k-means centres for every pattern among these examples, and the place of each example's."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    centres: list[np.ndarray] = []
    owners, members = [], np.empty(len(labels), int)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        examples = features[own].astype(float)
        count = int(np.clip(len(np.unique(examples, axis=0)) // _LEAST_POINTS_EACH, 1, each))
        with threadpool_limits(1):  # or the last digits would depend on the number of cores
            clusters = KMeans(count, n_init=1, random_state=seed % 2**32).fit_predict(examples @ metric)
        for number in np.unique(clusters):
            members[own[clusters == number]] = len(centres)
            centres.append(examples[clusters == number].mean(axis=0))
            owners.append(label)
    return Exemplars(metric, np.array(centres), np.array(owners, np.uint8)), members
