"""A synthetic cohort with planted body-habitus phenotypes and hazard ratios."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lungstrata.demo.cohort import write_synthetic
from lungstrata.demo.phantom import Build, make_phantom
from lungstrata.io.images import write_image
from lungstrata.progress import Progress, silent

BUILDS = {
    "average": Build(),
    "barrel": Build(half_width_mm=142, half_depth_mm=108, height_mm=175, muscle_mm=22, fat_mm=30, lung_hu=-820),
    "slender": Build(half_width_mm=126, half_depth_mm=78, height_mm=240, muscle_mm=14, fat_mm=7, lung_hu=-890),
}
HAZARD_RATIOS = {"average": 1.0, "barrel": 0.5, "slender": 3.0}
COVARIATES = ("age", "pack_years")

_BMI = {"average": 26, "barrel": 32, "slender": 21}
_ORDER = ("average", "barrel", "slender") * 3 + ("average", "barrel", "average")  # 5 : 4 : 3
_FOLLOW_UP_YEARS = 8


def write_cohort(
    folder: Path, *, cases: int = 36, seed: int = 0, jobs: int | None = None, progress: Progress = silent
) -> Path:
    """Write phantoms, and return the path of their ``cohort.csv``, whose ``planted_build`` column is the truth."""
    return write_synthetic(
        folder, partial(_write_case, seed=seed), cases=cases, seed=seed, jobs=jobs, progress=progress
    )


def _write_case(number: int, name: str, folder: Path, *, seed: int) -> dict[str, Any]:
    rng, kind = np.random.default_rng([seed, number]), _ORDER[number % len(_ORDER)]
    spread = {"half_width_mm": 2, "half_depth_mm": 2, "height_mm": 4, "muscle_mm": 1, "fat_mm": 1.2, "lung_hu": 12}
    build = Build(**{name: rng.normal(value, spread[name]) for name, value in asdict(BUILDS[kind]).items()})
    turn_deg, centre_mm = tuple(rng.uniform(-5, 5, 3)), tuple(rng.uniform(-200, 200, 3))
    phantom = make_phantom(build, turn_deg=turn_deg, centre_mm=centre_mm, spacing_mm=3, seed=int(rng.integers(2**32)))
    write_image(phantom.ct.to_image(), folder / f"{name}.nrrd")

    age = round(rng.normal(63, 5))
    onset = rng.exponential(1 / (0.12 * HAZARD_RATIOS[kind] * np.exp(0.04 * (age - 63))))
    leaves = min(rng.exponential(40), _FOLLOW_UP_YEARS)
    return {
        "ct": f"{name}.nrrd",
        "time": round(min(onset, leaves), 3),
        "event": int(onset <= leaves),
        "age": age,
        "sex": str(rng.choice(["F", "M"])),
        "bmi": round(rng.normal(_BMI[kind], 2), 1),
        "pack_years": round(rng.gamma(6, 9)),
        "scanner": f"synthetic {rng.choice(['A', 'B'])}",
        "planted_build": kind,
    }
