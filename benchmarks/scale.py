"""Time and memory of the habitus stages after registration. Arguments: SCANS [SPACING_MM [RESAMPLES]].

The cohort is synthetic. 12 phantoms are segmented and registered; every scan of the large cohort is one of them,
shifted by up to a voxel and with noise of its own. At the end, 1% more scans are added to the finished matrix.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from common import Stopwatch
from lungstrata import habitus
from lungstrata.demo.habitus import COVARIATES, write_cohort
from lungstrata.habitus.clusters import embed
from lungstrata.habitus.distance import ROOM_HU
from lungstrata.habitus.fitting import conclude
from lungstrata.habitus.matrix import compare, distance_matrix
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.io.cohort import read_cohort
from lungstrata.io.results import result_folder
from lungstrata.progress import silent


def multiplied(few: Pipeline, table: Path, count: int, folder: Path) -> Pipeline:
    """A pipeline whose ``count`` cases are registered."""
    rng, rows = np.random.default_rng(0), pd.read_csv(table).set_index("id").loc[few.kept]
    rows = rows.assign(ct=[table.parent / name for name in rows["ct"]]).iloc[np.arange(count) % len(rows)]
    sources = dict(zip((f"scan-{number:05}" for number in range(count)), rows.index, strict=True))
    rows = rows.assign(id=list(sources), time=rows["time"] * rng.uniform(0.5, 1.5, count))
    rows.to_csv(folder / "many.csv", index=False)
    many = Pipeline(read_cohort(folder / "many.csv"), few.results, few.jobs, silent)
    for name, source in sources.items():
        step = few.registered[source]
        many.segmented[name], many.registered[name] = few.segmented[source], replace(step, folder=folder / name)
        if not (folder / name).exists():
            (folder / name).mkdir()
            hu = np.roll(np.load(step.scan), rng.integers(-1, 2, 3) * (rng.random(3) < 0.3), (0, 1, 2))
            np.save(folder / name / "scan.npy", hu + rng.integers(-30, 31, hu.shape, np.int16) * (hu > ROOM_HU))
            for file in ("carina.npy", "transform.tfm"):
                (folder / name / file).hardlink_to(step.folder / file)
    return many


def main(count: int = 1200, spacing_mm: int = 10, resamples: int = habitus.Settings.resamples) -> None:
    settings = habitus.Settings(spacing_mm=spacing_mm, resamples=resamples)
    with tempfile.TemporaryDirectory() as temporary:
        folder, watch = Path(temporary), Stopwatch()
        table = write_cohort(folder / "phantoms", cases=12)
        with result_folder(folder / "out", "habitus fit", {}) as results:
            few = Pipeline(read_cohort(table), results, None, silent)
            reference, target, distances = compare(few, settings, 4)
            embed(distances, seed=0)  # compiles
            many = replace(multiplied(few, table, count, folder), progress=watch)
            print(f"{count} scans, grid {target.space().grid.array.shape}\n wall s   CPU s  peak GB (so far)")
            study = conclude(many, distance_matrix(many), reference, target.space(), list(COVARIATES), settings)
            watch("Moving the results into place")
        watch("")
        summary = f"{study.clustering.count} phenotypes, {len(study.excluded)} excluded"
        del study
        more = multiplied(few, table, count + count // 100, folder)
        watch("The matrix again, with 1% more scans")
        distance_matrix(more)
        watch("")
        print(f"{summary}; report.html {(folder / 'out/report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
