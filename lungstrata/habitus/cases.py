"""The work done on each case, in worker processes. Both steps keep their result in the run's cache."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lungstrata.anatomy.measures import lung_dimensions
from lungstrata.anatomy.registration import Torso, assess, register
from lungstrata.batch import cached, fingerprint
from lungstrata.chest import analyse
from lungstrata.errors import InputError
from lungstrata.habitus.distance import ROOM_HU
from lungstrata.habitus.space import Space, read_torso, write_torso
from lungstrata.io.case import Case
from lungstrata.io.images import content_digest, write_transform
from lungstrata.io.paths import safe_name
from lungstrata.io.results import write_json
from lungstrata.volume import apply_affine

TORSO = "{}.mha"


@dataclass(frozen=True, eq=False)
class Step:
    """A finished step of one case: its folder in the cache, its numbers, and why the case ends here if it does."""

    folder: Path
    row: dict[str, Any]
    failure: str | None
    corrections: str = ""
    """Of a segmentation step, the folder within the results where corrected masks of this very CT are looked for."""

    @classmethod
    def read(cls, folder: Path) -> "Step":
        return cls(folder, **json.loads((folder / "step.json").read_bytes()))

    @property
    def scan(self) -> Path:
        """Of a registration step, the scan in the common space."""
        return self.folder / "scan.npy"


@dataclass(frozen=True)
class Target:
    """A common space as workers get it: where its reference is stored, and a key to that reference's content."""

    folder: Path
    name: str
    key: str
    spacing_mm: float

    @functools.lru_cache(maxsize=1)  # noqa: B019 (a worker loads its one reference once)
    def space(self) -> Space:
        return Space(read_torso(self.folder, self.name), self.spacing_mm)


def segment_case(case: Case, *, cache: Path, out: Path, vertebra_labels: Sequence[int] | None) -> Step:
    """Segment and measure a case, unless that is done for files with this content. Corrected masks in ``out`` rule."""
    if "ct" not in case.files:
        raise InputError("the ct cell is empty")
    contents = {
        role: content_digest(path) for role, path in case.files.items() if role in ("ct", "lungs", "body", "vertebrae")
    }
    corrections = f"corrections/{safe_name(case.id)}-{contents['ct'][:8]}"
    corrected = {role: path for role in ("lungs", "body") if (path := out / corrections / f"{role}.nii.gz").exists()}
    contents |= {role: content_digest(path) for role, path in corrected.items()}

    def compute(folder: Path) -> None:
        analysis = analyse(Case(case.id, {**case.files, **corrected}), vertebra_labels)
        analysis.write(folder)
        write_torso(Torso.of(analysis.chest), folder, TORSO)
        carina = analysis.chest.carina
        np.save(folder / "outline.npy", analysis.outline_mm)
        np.save(folder / "carina.npy", np.full(3, np.nan) if carina is None else analysis.chest.ct.to_world(carina))
        write_json({"row": analysis.row, "failure": analysis.cut_off}, folder / "step.json")

    step = Step.read(cached(cache / "segmented" / safe_name(case.id), fingerprint(contents, vertebra_labels), compute))
    return replace(step, row=step.row | {"masks_corrected": bool(corrected)}, corrections=corrections)


def register_case(job: tuple[Step, np.ndarray | None], *, cache: Path, target: Target) -> Step:
    """Bring a segmented case into the common space, by our registration or by the transform given with it."""
    segmented, given = job

    def compute(folder: Path) -> None:
        scan, space = read_torso(segmented.folder, TORSO), target.space()
        result = register(scan, space.reference) if given is None else assess(scan, space.reference, given)
        row: dict[str, Any] = {}
        if not result.failure:
            hu, to_space = space.resample(scan, result.transform), np.linalg.inv(result.transform)
            np.save(folder / "scan.npy", hu)
            write_transform(result.transform, folder / "transform.tfm")
            aligned = lung_dimensions(apply_affine(to_space, np.load(segmented.folder / "outline.npy")))
            row = {f"aligned_{name}": value for name, value in aligned.items()}
            row |= {"rotation_deg": result.rotation_deg, "reference_lung_dice": result.lung_dice}
            row["compared_voxels"] = int((hu > ROOM_HU).sum())
            np.save(folder / "carina.npy", apply_affine(to_space, np.load(segmented.folder / "carina.npy")))
        write_json({"row": row, "failure": result.failure}, folder / "step.json")

    key = fingerprint(segmented.folder.name, target.key, target.spacing_mm, None if given is None else given.tolist())
    return Step.read(cached(cache / "registered" / segmented.folder.parent.name, key, compute))
