"""The pattern classifier's speed and memory, its agreement with held-out labels, and its response to kernels."""

import tempfile
import time
from pathlib import Path

import numpy as np
from parenchyma_build import PATCH_PIXEL_MM, describe_patches, quadratic_kappa, read_patches
from scipy import ndimage

from common import data_folder, peak_memory_gb
from lungstrata.anatomy.resample import isotropic
from lungstrata.anatomy.segment import WORKING_MM, Chest
from lungstrata.io.images import read_volume, write_image
from lungstrata.parenchyma.classification import classify
from lungstrata.parenchyma.classifier.lung import Parenchyma
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.parenchyma.saved_classifier import Classifier
from lungstrata.volume import Volume


def classify_as_scan(patches: np.ndarray) -> np.ndarray:
    """The label at each patch's centre, when they lie side by side as the lung of a scan, within noisy soft tissue."""
    across, side, wall = int(np.ceil(np.sqrt(len(patches)))), patches.shape[1], 30
    tiles = np.resize(patches, (across, across, side, side)).swapaxes(1, 2).reshape(across * side, -1)
    lung = np.pad(np.ones((5, *tiles.shape), np.uint8), ((0, 0), (wall, wall), (wall, wall)))
    hu = np.random.default_rng(0).normal(40, 20, lung.shape).astype(np.int16)
    hu[:, wall:-wall, wall:-wall] = tiles
    ct = Volume(hu, np.diag([1.5, PATCH_PIXEL_MM, PATCH_PIXEL_MM, 1]))
    coarse, inside = isotropic(ct, WORKING_MM), isotropic(ct.with_array(lung), WORKING_MM).array > 0.5
    chest = Chest(coarse, inside[0], inside, inside.astype(np.uint8), np.zeros_like(inside), None)
    parenchyma, labels = Parenchyma.of(ct, lung, chest), np.zeros_like(lung)
    labels[parenchyma.box] = parenchyma.label(Classifier.read().exemplars).array
    # A centre that was removed as a vessel stands for the tissue around it.
    filled = labels[2][
        tuple(ndimage.distance_transform_edt(labels[2] == 0, return_distances=False, return_indices=True))
    ]
    return filled[wall + side // 2 : -wall : side, wall + side // 2 : -wall : side].ravel()[: len(patches)]


def percents(ct: Path) -> np.ndarray:
    with tempfile.TemporaryDirectory() as out:
        row = classify(ct, out, report=False).cases[0]
    values = np.array([row[f"{name}_percent"] for name in PATTERNS])
    print(f"  {ct.parent.name}/{ct.name}: {values.round(1)}; noise {row['noise_hu']} HU, blur {row['blur_mm']} mm")
    return values


def opacities_found(folder: Path) -> float:
    """Of the classified lung that is above −650 HU throughout three voxels each way, the share in those patterns."""
    with tempfile.TemporaryDirectory() as out:
        classify(folder / "ct.nii.gz", out, report=False)
        patterns = read_volume(Path(out, "cases/ct/patterns.nii.gz")).array
    dense = (read_volume(folder / "ct.nii.gz").array > -650) & (patterns > 0)
    found = patterns[ndimage.binary_opening(dense, np.ones((3, 3, 3)))]
    return float(np.isin(found, [PATTERNS.index(name) + 1 for name in ("ground_glass", "reticular")]).mean())


def main() -> None:
    chests = data_folder() / "chest_ct"
    thin = chests / "LIDC-IDRI-0002/ct.nii.gz"
    percents(chests / "R01-001/ct.nii.gz")  # compiles what is not cached
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        classify(thin, out)
        print(f"LIDC-IDRI-0002 with its report: {time.process_time() - start:.1f} CPU s, {peak_memory_gb():.2f} GB")

    hu, labels, held_out = read_patches()
    hu, labels = hu[held_out], labels[held_out]
    alone = Classifier.read().exemplars.predict(describe_patches(hu))
    for way, found in (("one by one", alone), ("as a scan", classify_as_scan(hu))):
        draws = np.random.default_rng(0).integers(len(hu), size=(500, len(hu)))
        interval = np.quantile([quadratic_kappa(labels[draw], found[draw]) for draw in draws], (0.025, 0.975))
        print(f"{len(hu)} held-out patches, {way}: quadratic kappa {quadratic_kappa(labels, found):.3f}", end=" ")
        print(f"{interval.round(3)}, accuracy {np.mean(labels == found):.0%}")
        for label in np.unique(labels):
            print(f"  {PATTERNS[label - 1]:13} {np.bincount(found[labels == label], minlength=8)[1:]}")

    print(f"Percent of {', '.join(PATTERNS)}:")
    for name in ("LIDC-IDRI-0001", "RICORD-1A-001012"):
        percents(chests / name / "ct.nii.gz")
    print(f"COVID opacities that are ground glass or reticular: {opacities_found(chests / 'RICORD-1A-001012'):.0%}")
    soft, sharp = (percents(chests / f"Lung_Dx-A0001/ct_kernel{kernel}.nii.gz") for kernel in "BL")
    print(f"Two real kernels differ by at most {np.abs(soft - sharp).max():.1f} points")
    original, ct = percents(thin), read_volume(thin)
    array = ct.array.clip(-1024).astype(np.float32)
    changed = {
        "sharpened": array + 2 * (array - ndimage.gaussian_filter(array, 1.0, axes=(1, 2))),
        "noisy": array + 50 * np.random.default_rng(0).standard_normal(array.shape, np.float32),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, values in changed.items():
            path = Path(folder, f"{name}.nrrd")
            write_image(ct.with_array(values.round().clip(-1024).astype(np.int16)).to_image(), path)
            print(f"A {name} copy differs by at most {np.abs(percents(path) - original).max():.1f} points")


if __name__ == "__main__":
    main()
