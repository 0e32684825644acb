"""What the benchmarks share."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from lungstrata.io.case import Case
from lungstrata.io.cohort import read_cohort

Result = TypeVar("Result")


def data_folder() -> Path:
    if "LUNGSTRATA_DATA" not in os.environ:
        sys.exit("Set LUNGSTRATA_DATA to the folder of real scans.")
    return Path(os.environ["LUNGSTRATA_DATA"])


def whole_chests() -> list[Case]:
    return [case for case in read_cohort(data_folder() / "cohort.csv").cases if "chest_ct" in case.files["ct"].parts]


def full_size_scan() -> tuple[sitk.Image, np.ndarray]:
    """A real thin-slice CT mirrored out to 512 × 512 × 300, and the (z, y, x) index of its ground-glass nodule."""
    folder = data_folder() / "chest_ct/LIDC-IDRI-0002"
    real, nodule = sitk.ReadImage(folder / "ct.nii.gz"), sitk.ReadImage(folder / "nodules.nii.gz")
    extra = np.subtract((300, 512, 512), real.GetSize()[::-1])
    ct = sitk.GetImageFromArray(
        np.pad(sitk.GetArrayViewFromImage(real), np.c_[extra // 2, extra - extra // 2], "reflect")
    )
    ct.SetSpacing(real.GetSpacing())
    return ct, np.argwhere(sitk.GetArrayViewFromImage(nodule)).mean(axis=0) + extra // 2


def best_of(repeats: int, work: Callable[..., Result], *arguments: object, **options: object) -> tuple[float, Result]:
    """The shortest time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_memory_gb() -> float:
    """Of this process, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


class Stopwatch:
    """A ``Progress`` that prints a line as each stage ends."""

    def __init__(self) -> None:
        self._stage, self._since = "", (time.perf_counter(), time.process_time())

    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        if stage != self._stage:
            now = time.perf_counter(), time.process_time()
            wall, cpu = np.subtract(now, self._since)
            if self._stage:
                print(f"{wall:7.1f} {cpu:7.1f} {peak_memory_gb():8.2f}  {self._stage}", flush=True)
            self._stage, self._since = stage, now
