"""`pairwise_mad` beside SciPy's `pdist`, and the time and memory of a 1,200-scan matrix from files.

The scans are the ten real chests in the common space, repeated with random shifts. SciPy has no masks. It is given
only the voxels that some mask holds, already as float64, while our time starts from the whole grid.
"""

import multiprocessing
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from common import best_of, peak_memory_gb, whole_chests
from lungstrata.anatomy.registration import Torso, register
from lungstrata.batch import worker_count
from lungstrata.chest import analyse
from lungstrata.habitus.distance import ROOM_HU, pairwise_mad, pairwise_mad_of_files
from lungstrata.habitus.settings import Settings
from lungstrata.habitus.space import Space


def shifted(scans: list[np.ndarray], count: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    return (np.roll(scans[index % len(scans)], rng.integers(-2, 3, 3), (0, 1, 2)) for index in range(count))


def from_files(files: list[Path]) -> None:
    seconds, _ = best_of(1, pairwise_mad_of_files, files)
    print(f"{len(files)} scans from files: {seconds:.1f} s, peak memory {peak_memory_gb():.2f} GB")


def main() -> None:
    torsos = [Torso.of(analyse(case).chest) for case in whole_chests()]
    space = Space(torsos[1], Settings.spacing_mm)
    scans = [space.resample(torso, register(torso, space.reference).transform) for torso in torsos]
    print(f"Grid {scans[0].shape}; {worker_count(None)} cores\nscans  SciPy s  one thread s  ratio  all cores s")
    for count in (20, 50, 100, 200, 400):
        volumes = np.array(list(shifted(scans, count)))
        masks = volumes > ROOM_HU
        ours, distances = best_of(3, pairwise_mad, volumes, masks, jobs=1)
        parallel, _ = best_of(3, pairwise_mad, volumes, masks)
        peer, _ = best_of(1, pdist, np.ascontiguousarray(volumes[:, masks.any(axis=0)], float), "cityblock")
        for other in range(1, count, 7):
            assert (
                distances[0, other] == np.abs(volumes[0].astype(int) - volumes[other])[masks[0] & masks[other]].mean()
            )
        print(f"{count:5} {peer:8.2f} {ours:13.3f} {peer / ours:6.1f} {parallel:12.3f}")

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{index}.npy" for index in range(1200)]
        for file, scan in zip(files, shifted(scans, len(files)), strict=True):
            np.save(file, scan)
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            fresh.apply(from_files, (files,))


if __name__ == "__main__":
    main()
