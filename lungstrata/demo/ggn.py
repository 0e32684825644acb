"""Synthetic ground-glass nodules, whose invasiveness is planted in their density, core, lobes and signs."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lungstrata.demo.cohort import write_synthetic
from lungstrata.demo.nodule import Nodule, make_nodule_scan
from lungstrata.io.images import write_image
from lungstrata.progress import Progress, silent

OUTCOME = "invasive"


def write_cohort(
    folder: Path, *, cases: int = 120, seed: int = 0, jobs: int | None = None, progress: Progress = silent
) -> Path:
    """Write small CTs with true masks, and return the path of their ``cohort.csv``."""
    return write_synthetic(
        folder, partial(_write_case, seed=seed), cases=cases, seed=seed, jobs=jobs, progress=progress
    )


def _write_case(number: int, name: str, folder: Path, *, seed: int) -> dict[str, Any]:
    rng, invasive = np.random.default_rng([seed, number]), number % 2 == 0
    diameter_mm = float(np.clip(rng.lognormal(np.log(14 if invasive else 11), 0.3), 5, 26))
    lobulated = rng.random() < (0.7 if invasive else 0.2)
    nodule = Nodule(
        diameter_mm=diameter_mm,
        density_hu=float(np.clip(rng.normal(-560 if invasive else -625, 55), -720, -420)),
        core_mm=diameter_mm * rng.uniform(0.3, 0.5) * (rng.random() < (0.55 if invasive else 0.15)),
        lobulation=rng.uniform(0.15, 0.28) if lobulated else rng.uniform(0, 0.07),
        elongation=rng.uniform(1, 1.3),
        texture_hu=rng.uniform(20, 55),
        grain_mm=rng.uniform(0.6, 1.4) + 0.25 * invasive,
    )
    scan = make_nodule_scan(nodule, seed=int(rng.integers(2**32)), wall_mm=diameter_mm / 2 + rng.uniform(4, 12))
    write_image(scan.ct.to_image(), folder / f"{name}.nrrd")
    write_image(scan.mask.to_image(), folder / f"{name}-mask.nrrd")
    return {
        "patient": f"patient-{number - (number % 10 == 9) + 1:03}",
        "ct": f"{name}.nrrd",
        "mask": f"{name}-mask.nrrd",
        OUTCOME: int(invasive),
        "margin": "lobulated" if lobulated else "smooth",
        "pleural_indentation": int(rng.random() < (0.5 if invasive else 0.1)),
        "air_bronchogram": int(rng.random() < 0.3),
        "vascular_convergence": int(rng.random() < (0.45 if invasive else 0.35)),
    }
