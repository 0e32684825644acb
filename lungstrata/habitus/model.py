"""A saved habitus model: the common space, exemplar scans of each phenotype, and its mean image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lungstrata.errors import InputError
from lungstrata.habitus.cases import Target
from lungstrata.habitus.distance import ROOM_HU, UNSEEN_HU
from lungstrata.habitus.space import Space, write_torso
from lungstrata.io.images import write_image
from lungstrata.io.paths import digest
from lungstrata.io.results import write_json
from lungstrata.io.saved import open_saved

FORMAT_VERSION = 1
MOST_EXEMPLARS = 20

_KIND = "habitus"
_REFERENCE = "reference_{}.nii.gz"
_MEAN = "phenotype_{}_mean.nii.gz"
_EXEMPLAR = "exemplar_{}.nii.gz"


@dataclass(frozen=True, eq=False)
class Exemplars:
    """The scans that stand for the phenotypes. A new scan takes the phenotype of the nearest.

    Attributes:
        indices: Their places in the cohort.
        limit_hu: A scan further than this from all of them resembles no phenotype.
        agreement: The share of the cohort that this rule puts in its own phenotype, when no scan may pick itself.
    """

    indices: np.ndarray
    limit_hu: float
    agreement: float


def choose_exemplars(distances: np.ndarray, labels: np.ndarray) -> Exemplars:
    """In each phenotype, take in turn the scan that brings its members nearest to an exemplar."""
    chosen: list[int] = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        within, nearest = distances[np.ix_(members, members)], np.full(len(members), np.inf)
        bands = np.array_split(within, 1 + len(members) // 64)  # each fits the processor's cache
        for _ in range(min(MOST_EXEMPLARS, len(members))):
            cost = np.concatenate([np.minimum(band, nearest).sum(axis=1) for band in bands])
            best = np.where(np.isin(members, chosen), np.inf, cost).argmin()
            chosen.append(members[best])
            nearest = np.minimum(nearest, within[best])
    indices = np.array(chosen)
    to_others = distances[:, indices]
    to_others[indices, np.arange(len(indices))] = np.inf
    # Tukey's fence for far outliers, kept a quarter above the upper quartile where the cohort is very even.
    lower, upper = np.percentile(to_others.min(axis=1), (25, 75))
    limit_hu = upper + max(3 * (upper - lower), 0.25 * upper)
    return Exemplars(indices, float(limit_hu), float(np.mean(labels[indices[to_others.argmin(axis=1)]] == labels)))


def mean_image(scans: Sequence[Path]) -> np.ndarray:
    """Mean HU of registered scans. The room counts as air; where a scan is unknown, it does not count."""
    total = count = np.zeros((), np.int32)
    for path in scans:
        hu = np.load(path)
        seen = hu != UNSEEN_HU
        total, count = total + np.where(hu == ROOM_HU, np.int16(-1000), hu * seen), count + seen
    return np.where(count > 0, np.rint(total / np.maximum(count, 1)), -1000).astype(np.int16)


def write_model(
    folder: Path,
    space: Space,
    scans: Sequence[Path],
    labels: np.ndarray,
    exemplars: Exemplars,
    means: Sequence[np.ndarray],
) -> None:
    write_torso(space.reference, folder, _REFERENCE)
    for number, index in enumerate(exemplars.indices, 1):
        write_image(space.grid.with_array(np.load(scans[index])).to_image(), folder / _EXEMPLAR.format(number))
    for phenotype, mean in enumerate(means, 1):
        write_image(space.grid.with_array(mean).to_image(), folder / _MEAN.format(phenotype))
    content = {"kind": _KIND, "format_version": FORMAT_VERSION, "spacing_mm": space.spacing_mm}
    content |= {
        "phenotype_sizes": np.bincount(labels)[1:].tolist(),
        "exemplar_phenotypes": labels[exemplars.indices].tolist(),
    }
    write_json(content | {"limit_hu": exemplars.limit_hu, "agreement": exemplars.agreement}, folder / "model.json")


@dataclass(frozen=True, eq=False)
class Model:
    """A model on disk. See ``Exemplars`` for ``limit_hu`` and ``agreement``."""

    target: Target
    exemplar_files: list[Path]
    exemplar_phenotypes: np.ndarray
    limit_hu: float
    agreement: float

    def mean_file(self, phenotype: int) -> Path:
        return self.target.folder / _MEAN.format(phenotype)

    @classmethod
    def read(cls, path: Path) -> Model:
        """Open the result folder of ``habitus fit``, the ``model`` folder in it, or that folder's ``model.json``."""
        file = next((f for f in (path, path / "model.json", path / "model" / "model.json") if f.is_file()), path)
        refusal = f"{path}: not a habitus model; give the folder that `habitus fit` wrote"
        with open_saved(file, _KIND, FORMAT_VERSION, refusal) as content:
            phenotypes = np.array(content["exemplar_phenotypes"], int)
            spacing_mm, limit_hu, agreement = (float(content[key]) for key in ("spacing_mm", "limit_hu", "agreement"))
        references = [file.with_name(_REFERENCE.format(part)) for part in ("ct", "parts")]
        exemplars = [file.with_name(_EXEMPLAR.format(number + 1)) for number in range(len(phenotypes))]
        for image in (*references, *exemplars):
            if not image.is_file():
                raise InputError(f"{image} is missing; copy the whole model folder")
        target = Target(file.parent.resolve(), _REFERENCE, "".join(map(digest, references)), spacing_mm)
        return cls(target, exemplars, phenotypes, limit_hu, agreement)
