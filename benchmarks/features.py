"""The radiomics engine beside PyRadiomics and pictologics, on one thread, in CPU seconds.

    python run.py benchmark features [PYTHON_WITH_PICTOLOGICS]

We are given the whole scan and a mask of its size. The peers get a ready-made crop, 30 mm round the lesion.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PICTOLOGICS_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from common import best_of, full_size_scan
from lungstrata.radiomics import PRESETS, Settings, extract
from lungstrata.radiomics.names import FEATURES
from lungstrata.volume import bounding_box

SIZES = (500, 5_000, 100_000)


def cpu_seconds(repeats: int, work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def lesions() -> tuple[sitk.Image, list[sitk.Image]]:
    """A full-size CT, and balls around its nodule."""
    ct, centre = full_size_scan()
    grid = np.ogrid[:300, :512, :512]
    squares = sum(
        (((along - at) * mm) ** 2).astype("f4")
        for along, at, mm in zip(grid, centre, ct.GetSpacing()[::-1], strict=True)
    )
    radii = [(size * np.prod(ct.GetSpacing()) * 3 / 4 / np.pi) ** (1 / 3) for size in SIZES]
    masks = [sitk.GetImageFromArray(np.asarray(squares <= radius**2).view(np.uint8)) for radius in radii]
    for mask in masks:
        mask.CopyInformation(ct)
    return ct, masks


def main(scratch: Path) -> None:
    from radiomics import featureextractor, setVerbosity

    setVerbosity(60)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    ct, masks = lesions()
    classes = {kind: names for kind, names in PRESETS["ctc-ct"]["featureClass"].items() if kind != "moments"}
    pyradiomics = featureextractor.RadiomicsFeatureExtractor(
        {**PRESETS["ctc-ct"], "featureClass": classes}, additionalInfo=False
    )
    without_mcc = [name for name in FEATURES["glcm"] if name != "MCC"]
    common = Settings.parse({**PRESETS["ctc-ct"], "featureClass": classes | {"glcm": without_mcc}})
    for size, mask in zip(SIZES, masks, strict=True):
        reach = np.ceil(30 / np.array(ct.GetSpacing())).astype(int).tolist()
        box = bounding_box(sitk.GetArrayViewFromImage(mask))[::-1]
        crop = tuple(slice(max(axis.start - far, 0), axis.stop + far) for axis, far in zip(box, reach, strict=True))
        ours, theirs = (
            cpu_seconds(9, partial(extract, ct, mask)),
            cpu_seconds(2, partial(pyradiomics.execute, ct[crop], mask[crop])),
        )
        tracemalloc.start()
        voxels = extract(ct, mask).voxels
        print(f"{voxels:,} voxels: {ours:.4f} s and {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB of arrays")
        tracemalloc.stop()
        print(f"  PyRadiomics {theirs:.3f} s: {theirs / ours:.0f}x")
        if len(sys.argv) > 1:
            arrays = {"ct": sitk.GetArrayFromImage(ct[crop]), "mask": sitk.GetArrayFromImage(mask[crop])}
            np.savez(scratch / "crop.npz", spacing=ct.GetSpacing(), ct=arrays["ct"], mask=arrays["mask"])
            script = Path(__file__).with_name("features_pictologics.py")
            theirs = float(subprocess.check_output([sys.argv[1], script, scratch / "crop.npz"]))
            full, cropped = (
                cpu_seconds(9, partial(extract, *pair, params=common)) for pair in ((ct, mask), (ct[crop], mask[crop]))
            )
            print(f"  pictologics {theirs:.4f} s; ours on the features both have {full:.4f} s: {theirs / full:.1f}x")
            print(f"    and on the same crop {cropped:.4f} s: {theirs / cropped:.1f}x")
        sitk.WriteImage(ct[crop], scratch / f"ct{size}.nii.gz")
        sitk.WriteImage(mask[crop], scratch / f"mask{size}.nii.gz")

    command = [sys.executable, "-m", "lungstrata", "features", "ct5000.nii.gz", "--mask", "mask5000.nii.gz", "-o"]
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "compiled")}
    for run in ("first, which compiles", "second", "third"):
        seconds, _ = best_of(
            1, subprocess.run, [*command, run], cwd=scratch, env=fresh, check=True, capture_output=True
        )
        print(f"The command on a crop, {run}: {seconds:.1f} s by the clock")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
