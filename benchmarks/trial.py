"""The whole habitus study at the paper's size (1,200 scans, or the number given): time and memory of each stage.

The cohort is synthetic. Half are phantoms, and half the real chests at 3 mm, each stretched and bent at random.
"""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk

from common import Stopwatch, whole_chests
from lungstrata import habitus
from lungstrata.batch import run_all
from lungstrata.demo.habitus import write_cohort
from lungstrata.io.images import read_scan

SPACING_MM, STRETCH_SD, BEND_SD_MM = 3.0, 0.04, 4.0


def coarse(path: Path) -> sitk.Image:
    image = read_scan(path).image
    size = (np.multiply(image.GetSize(), image.GetSpacing()) // SPACING_MM).astype(int).tolist()
    grid = image.GetOrigin(), [SPACING_MM] * 3, image.GetDirection()
    return sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *grid, -1024)


def deform(number: int, *, sources: list[Path], folder: Path) -> Path:
    """Only the header is stretched, so that no lung leaves the scan."""
    rng, image = np.random.default_rng(number), sitk.ReadImage(sources[number % len(sources)])
    bend = sitk.BSplineTransformInitializer(image, [3, 3, 3], order=1)
    shifts = rng.normal(0, BEND_SD_MM, (3, bend.GetNumberOfParameters() // 3))
    shifts[2] = 0
    bend.SetParameters(shifts.ravel().tolist())
    image = sitk.Resample(image, bend, sitk.sitkLinear, -1024)
    image.SetSpacing((SPACING_MM * rng.normal(1, STRETCH_SD, 3)).tolist())
    sitk.WriteImage(image, path := folder / f"deformed-{number}.nrrd")
    return path


def main(count: int = 1200) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder, watch = Path(temporary), Stopwatch()
        table, sources = write_cohort(folder / "cohort", cases=count // 2), []
        for case in whole_chests():
            sources.append(folder / f"{case.id}.nrrd")
            sitk.WriteImage(coarse(case.files["ct"]), sources[-1])
        work = functools.partial(deform, sources=sources, folder=folder)
        numbers = {f"deformed-{number}": number for number in range(count // 2)}
        made = run_all(work, numbers, stage="", jobs=None, progress=lambda *_: None)
        phantoms = pd.read_csv(table)
        real = phantoms.assign(id=list(made), ct=list(made.values()))
        pd.concat([phantoms, real]).drop(columns="planted_build").to_csv(table.with_name("all.csv"), index=False)
        print(" wall s   CPU s  peak GB (of the main process)", flush=True)
        study = habitus.fit(table.with_name("all.csv"), folder / "out", progress=watch)
        watch("")
        print(f"{len(study.phenotypes)} kept, {len(study.excluded)} excluded; {study.clustering.count} phenotypes")
        print(study.excluded["reason"].str[:40].value_counts().head().to_string())
        print(f"report.html {(folder / 'out/report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
