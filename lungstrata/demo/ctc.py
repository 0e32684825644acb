"""Synthetic PET/CT before and after treatment. The later CTC count follows the uptake that is left, and smoking."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from lungstrata.demo.cohort import write_synthetic
from lungstrata.demo.nodule import Nodule, NoduleScan, make_nodule_scan, plant
from lungstrata.io.images import write_image
from lungstrata.progress import Progress, silent
from lungstrata.volume import Volume

OUTCOME = "ctc_post"

_LUNG_HU = -850.0
_PET_BLUR_MM, _PET_SHRINK = 2.2, (3, 3, 2)


def write_cohort(
    folder: Path, *, cases: int = 40, seed: int = 0, jobs: int | None = None, progress: Progress = silent
) -> Path:
    """Write small CTs and PETs in SUV, with true masks, and return the path of their ``cohort.csv``."""
    return write_synthetic(
        folder, partial(_write_case, seed=seed), cases=cases, seed=seed, jobs=jobs, progress=progress
    )


def _write_case(number: int, name: str, folder: Path, *, seed: int) -> dict[str, Any]:
    rng, persists = np.random.default_rng([seed, number]), number % 5 < 2
    shape_seed = int(rng.integers(2**32))
    nothing = Nodule(diameter_mm=70, density_hu=_LUNG_HU)
    lung = make_nodule_scan(
        nothing, seed=shape_seed, spacing_mm=(2, 1.3, 1.3), lung_hu=_LUNG_HU, noise_hu=0, vessels=30, wall_mm=32
    )
    before = Nodule(diameter_mm=rng.uniform(19, 32), density_hu=-40, lobulation=rng.uniform(0.05, 0.25), texture_hu=40)
    after = replace(before, diameter_mm=before.diameter_mm * rng.uniform(0.7, 0.95), density_hu=rng.uniform(-250, -40))
    suv = rng.lognormal(np.log(6), 0.3)
    left = float(np.clip(rng.normal(0.65 if persists else 0.38, 0.12), 0.2, 1))
    row: dict[str, Any] = {}
    for time, tumour, uptake in ("pre", before, suv), ("post", after, suv * left):
        scan = plant(tumour, lung.ct, np.zeros(3), lung_hu=_LUNG_HU, seed=shape_seed)
        ct = np.rint(scan.ct.array + rng.normal(0, 15, scan.ct.array.shape)).astype(np.int16)
        images = {"ct": scan.ct.with_array(ct).to_image(), "pet": _pet(scan, uptake, rng), "mask": scan.mask.to_image()}
        offset_mm = rng.uniform(-150, 150, 3)  # each examination has its own origin
        for kind, image in images.items():
            image.SetOrigin((image.GetOrigin() + offset_mm).tolist())
            row[f"{kind}_{time}"] = f"{name}-{kind}-{time}.nrrd"
            write_image(image, folder / row[f"{kind}_{time}"])
    return row | {
        "ctc_pre": round(rng.lognormal(np.log(4 * suv / 6), 0.6), 1),
        OUTCOME: round(rng.uniform(1.5, 9) if persists else rng.uniform(0, 1.2), 1),
        "age": round(rng.normal(70, 8)),
        "sex": str(rng.choice(["F", "M"])),
        "smoking": str(rng.choice(["current", "former", "never"], p=(0.3, 0.55, 0.15))),
        "pack_years": round(rng.gamma(8, 7 if persists else 4.5)),
    }


def _pet(scan: NoduleScan, suv: float, rng: np.random.Generator) -> sitk.Image:
    tissue = np.interp(scan.ct.array, (_LUNG_HU, 0), (0.4, 1.0))
    activity = ndimage.gaussian_filter(np.where(scan.mask.array, suv, tissue), _PET_BLUR_MM / scan.ct.spacing_mm)
    coarse = Volume.from_image(sitk.BinShrink(scan.ct.with_array(activity).to_image(), _PET_SHRINK))
    noisy = coarse.array + 0.08 * np.sqrt(coarse.array) * rng.standard_normal(coarse.array.shape)
    return coarse.with_array(noisy.clip(0).astype(np.float32)).to_image()
