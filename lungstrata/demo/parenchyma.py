"""Synthetic chests with diffuse lung disease, and a cohort of them with planted types."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from lungstrata.anatomy.morphology import erode
from lungstrata.demo.cohort import write_synthetic
from lungstrata.demo.phantom import Build, Phantom, make_phantom
from lungstrata.io.images import write_image
from lungstrata.parenchyma.classifier.tissue import draw_block, scan_block
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.progress import Progress, silent
from lungstrata.volume import Volume, bounding_box

SPACING_MM = 2.5
NOISE_HU = 5
"""With voxels this large, the classifier finds every pattern only if it has no noise to smooth away."""

_FOLLOW_UP_YEARS = 8
_PATCH_MM = 40
_FINE_MM = 1.25
_WORST_FIRST = ("honeycomb", "reticular", "ground_glass"), ("severe_laa", "moderate_laa", "mild_laa")


@dataclass(frozen=True)
class Disease:
    """A planted type: its patterns' shares of the lung, its mean lung function, and its hazard ratio."""

    shares: Mapping[str, float]
    fvc_percent: float
    fev1_fvc: float
    dlco_percent: float
    tlc_percent: float
    hazard_ratio: float


TYPES = {
    "fibrotic": Disease({"honeycomb": 0.14, "reticular": 0.24, "ground_glass": 0.12}, 58, 0.83, 38, 62, 4),
    "inflammatory": Disease({"reticular": 0.05, "ground_glass": 0.35}, 72, 0.80, 55, 76, 1.5),
    "near_normal": Disease({"ground_glass": 0.02, "mild_laa": 0.08}, 95, 0.77, 86, 98, 1),
    "emphysema": Disease({"severe_laa": 0.3, "moderate_laa": 0.27, "mild_laa": 0.18}, 70, 0.40, 36, 128, 3),
}


def draw_patterns(
    phantom: Phantom, shares: Mapping[str, float], *, basal: float = 1, noise_hu: float = NOISE_HU, seed: int = 0
) -> tuple[Volume, np.ndarray]:
    """A phantom's CT with these patterns in its lungs, and their true label map.

    Args:
        phantom: With voxels of 1.25 mm or of ``SPACING_MM``.
        shares: Of the lungs, from 0 to 1, by pattern. The rest is normal.
        basal: At 1, fibrosis begins under the pleura of the bases and emphysema at the apices. At -1 it is the other
            way up, and at 0 both are patchy throughout.
        noise_hu: SD of the noise in the lungs.
        seed: For the patches and the noise.
    """
    spacing_mm = float(phantom.ct.spacing_mm[0])
    if spacing_mm not in (_FINE_MM, SPACING_MM):
        raise ValueError(f"the phantom has voxels of {spacing_mm:g} mm; make it with {_FINE_MM} or {SPACING_MM}")
    if set(shares) - set(PATTERNS[1:]) or min(shares.values(), default=0) < 0 or sum(shares.values()) > 1 + 1e-9:
        raise ValueError(f"{dict(shares)} are not shares of the abnormal patterns that add up to at most 1")
    rng, box = np.random.default_rng(seed), bounding_box(phantom.lungs, 1)
    lung = phantom.lungs[box] > 0
    points = np.argwhere(lung)
    low = -(points[:, 0] - points[:, 0].mean()) / points[:, 0].std()
    rim = ~erode(lung, 12.5 / spacing_mm)[lung]
    labels = np.ones(len(points), np.uint8)
    for names, liking in zip(_WORST_FIRST, (basal * low + 0.7 * rim, -basal * low), strict=True):
        grid = points.T * spacing_mm / _PATCH_MM
        patches = ndimage.map_coordinates(rng.standard_normal(grid.max(axis=1).astype(int) + 2), grid, order=1)
        free = np.flatnonzero(labels == 1)
        ends = np.cumsum([round(shares.get(name, 0) * len(points)) for name in names])
        for name, taken in zip(names, np.split(free[np.argsort(-(liking + patches)[free])], ends), strict=False):
            labels[taken] = PATTERNS.index(name) + 1

    hu = noise_hu * rng.standard_normal(len(points))
    for label in np.unique(labels):
        tile = _tile(PATTERNS[label - 1], spacing_mm)
        hu[labels == label] += tile[tuple(((points[labels == label] + rng.integers(64, size=3)) % tile.shape).T)]
    ct, truth = phantom.ct.array.copy(), np.zeros(phantom.lungs.shape, np.uint8)
    ct[box][lung], truth[box][lung] = np.rint(hu).clip(-1024), labels
    return phantom.ct.with_array(ct), truth


@functools.cache
def _tile(pattern: str, spacing_mm: float) -> np.ndarray:
    """Large voxels are samples of a thin-slice scan, not averages, which would lose small cysts and holes."""
    block = draw_block(pattern, 0.4, np.random.default_rng([1, PATTERNS.index(pattern)]))
    step = round(spacing_mm / _FINE_MM)
    return scan_block(block, _FINE_MM, _FINE_MM, _FINE_MM)[::step, ::step, ::step]


def write_cohort(
    folder: Path, *, cases: int = 32, seed: int = 0, jobs: int | None = None, progress: Progress = silent
) -> Path:
    """Write phantoms and their lung masks, and return the path of their ``cohort.csv``, with its ``planted_type``."""
    write_case = functools.partial(_write_case, seed=seed)
    return write_synthetic(folder, write_case, cases=cases, seed=seed, jobs=jobs, progress=progress)


def _write_case(number: int, name: str, folder: Path, *, seed: int) -> dict[str, Any]:
    rng, kind = np.random.default_rng([seed, number]), list(TYPES)[number % len(TYPES)]
    disease, worse = TYPES[kind], float(np.clip(rng.standard_normal(), -2, 2))
    size = (disease.tlc_percent / 100) ** (1 / 3) * rng.normal(0.93, 0.015)
    build = Build(half_width_mm=135 * size, half_depth_mm=92 * size, height_mm=205 * size)
    phantom = make_phantom(build, spacing_mm=SPACING_MM, noise_hu=NOISE_HU, seed=int(rng.integers(2**32)))
    shares = {pattern: share * (1 + 0.07 * worse) for pattern, share in disease.shares.items()}
    ct, _ = draw_patterns(phantom, shares, basal=rng.uniform(0.8, 1.2), seed=int(rng.integers(2**32)))
    box = bounding_box(phantom.body, 6)
    write_image(ct.crop(box).to_image(), folder / f"{name}.nrrd")
    write_image(ct.with_array(phantom.lungs).crop(box).to_image(), folder / f"{name}-lungs.nrrd")

    fvc, dlco = (rng.normal(mean - 3 * worse, 6) for mean in (disease.fvc_percent, disease.dlco_percent))
    ratio, age = min(rng.normal(disease.fev1_fvc, 0.04), 0.95), round(rng.normal(65, 7))
    limitation = np.clip(1 - dlco / 95, 0, 1)
    onset = rng.exponential(1 / (0.06 * disease.hazard_ratio * np.exp(0.03 * (age - 65))))
    leaves = min(rng.exponential(40), _FOLLOW_UP_YEARS)
    return {
        "ct": f"{name}.nrrd",
        "lungs": f"{name}-lungs.nrrd",
        "age": age,
        "sex": str(rng.choice(["F", "M"])),
        "fvc_percent": round(fvc),
        "fev1_percent": round(fvc * ratio / 0.78),
        "fev1_fvc": round(ratio, 2),
        "dlco_percent": round(dlco),
        "tlc_percent": round(rng.normal(disease.tlc_percent, 6)),
        "walk_m": max(round(rng.normal(560 - 420 * limitation, 45)), 30),
        "mmrc": int(np.clip(round(rng.normal(4.5 * limitation, 0.6)), 0, 4)),
        "bmi": round(rng.normal(22 if kind == "emphysema" else 27, 2.5), 1),
        "sgrq": round(float(np.clip(rng.normal(8 + 80 * limitation, 8), 0, 100)), 1),
        "time": max(round(min(onset, leaves), 3), 0.001),
        "event": int(onset <= leaves),
        "planted_type": kind,
    }
