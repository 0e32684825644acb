"""A saved stratification: the exemplar of each first-pass cluster, its stratum, and how far its cluster reaches."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.io.results import write_json
from lungstrata.io.saved import open_saved
from lungstrata.parenchyma.patterns import PATTERNS, REGIONS
from lungstrata.parenchyma.strata.description import describe
from lungstrata.parenchyma.strata.distance import dissimilarities

FORMAT_VERSION = 1
LEAST_LIMIT = 0.2
"""The distance that 5 points of every region make when they change their pattern."""

_MOST_BORROWED = 0.5  # or a small, varied cohort would lend its spread to its tightest cluster
_KIND = "parenchyma strata"


@dataclass(frozen=True, eq=False)
class Model:
    """A new scan takes the stratum of its nearest exemplar, which is the rule that placed the cohort's own scans.

    Attributes:
        exemplars_ml: (clusters, 6, 7).
        exemplar_strata: Each exemplar's stratum, from 1.
        limits: A scan further than this from its nearest exemplar resembles no stratum.
        means_ml: (strata, 6, 7): each stratum's mean lung.
        classifier: The fingerprint of the classifier that made the volumes, if it is known.
        synthetic: Whether the cohort was generated.
    """

    exemplars_ml: np.ndarray
    exemplar_strata: np.ndarray
    limits: np.ndarray
    means_ml: np.ndarray
    classifier: str | None
    synthetic: bool

    def place(self, volumes_ml: np.ndarray) -> pd.DataFrame:
        """``stratum``, ``description``, ``distance``, ``limit``, ``nearest_stratum`` and ``cluster`` of each lung."""
        distances = dissimilarities(volumes_ml, self.exemplars_ml)
        return self.placement(distances.argmin(axis=1), distances.min(axis=1))

    def placement(self, nearest: np.ndarray, distance: np.ndarray) -> pd.DataFrame:
        """The table of ``place``, from each lung's exemplar and its distance from that."""
        strata, like = self.exemplar_strata[nearest], distance <= self.limits[nearest]
        words = [describe(lung_ml) for lung_ml in self.means_ml]
        return pd.DataFrame(
            {
                "stratum": pd.Series(strata, dtype="Int64").where(like),
                "description": [
                    words[s - 1] if alike else f"Resembles no stratum; the nearest is {s} ({words[s - 1]})"
                    for s, alike in zip(strata, like, strict=True)
                ],
                "distance": distance,
                "limit": self.limits[nearest],
                "nearest_stratum": strata,
                "cluster": pd.Series(nearest + 1, dtype="Int64").where(like),
            }
        )

    def write(self, path: Path) -> None:
        content = {"kind": _KIND, "format_version": FORMAT_VERSION, "regions": REGIONS, "patterns": PATTERNS}
        strata = [{"description": describe(lung_ml), "mean_ml": lung_ml.tolist()} for lung_ml in self.means_ml]
        exemplars = [
            {"stratum": int(stratum), "limit": float(limit), "volumes_ml": lung_ml.tolist()}
            for stratum, limit, lung_ml in zip(self.exemplar_strata, self.limits, self.exemplars_ml, strict=True)
        ]
        origin = {"classifier": self.classifier, "synthetic": self.synthetic}
        write_json({**content, **origin, "strata": strata, "exemplars": exemplars}, path)

    @classmethod
    def read(cls, path: Path) -> Model:
        """Open the result folder of ``parenchyma stratify``, or its ``model.json``."""
        file = path / "model.json" if path.is_dir() else path
        refusal = f"{path}: not a model of strata; give the folder that `parenchyma stratify` wrote, or its model.json"
        with open_saved(file, _KIND, FORMAT_VERSION, refusal) as content:
            exemplars = content["exemplars"]
            model = cls(
                exemplars_ml=_lungs([exemplar["volumes_ml"] for exemplar in exemplars]),
                exemplar_strata=np.array([exemplar["stratum"] for exemplar in exemplars], int),
                limits=np.array([float(exemplar["limit"]) for exemplar in exemplars]),
                means_ml=_lungs([stratum["mean_ml"] for stratum in content["strata"]]),
                classifier=content["classifier"],
                synthetic=bool(content["synthetic"]),
            )
            if set(model.exemplar_strata) != set(range(1, len(model.means_ml) + 1)) or not (model.limits > 0).all():
                raise ValueError
        return model


def cluster_limits(to_exemplar: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """How far clusters 1, 2, ... reach, from their members' distances to the exemplar.

    That is the furthest of: the furthest member; Tukey's fence for far outliers in the cluster; the same in the whole
    cohort, up to a cap, which stands in for clusters too small to tell; and ``LEAST_LIMIT``.
    """

    def fence(distances: np.ndarray) -> float:
        lower, upper = np.percentile(distances[distances > 0], (25, 75)) if distances.any() else (0, 0)
        return upper + max(3 * (upper - lower), 0.5 * upper)

    least = np.clip(fence(to_exemplar), LEAST_LIMIT, _MOST_BORROWED)
    parts = (to_exemplar[clusters == cluster] for cluster in np.unique(clusters))
    return np.array([max(part.max() * (1 + 1e-9), fence(part), least) for part in parts])


def _lungs(nested: list) -> np.ndarray:
    volumes_ml = np.array(nested, float)
    if volumes_ml.shape[1:] != (len(REGIONS), len(PATTERNS)) or not (np.isfinite(volumes_ml) & (volumes_ml >= 0)).all():
        raise ValueError
    if not volumes_ml.any(axis=(1, 2)).all():
        raise ValueError
    return volumes_ml
