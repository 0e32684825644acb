"""Stratifying simulated patients: CPU seconds against scikit-learn, and how well the planted types come back.

Run with one thread: OMP_NUM_THREADS=1 python benchmarks/parenchyma_stratify.py
With --patients N, only the whole command is measured, at that size.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import AffinityPropagation
from sklearn.metrics import adjusted_rand_score

from common import peak_memory_gb
from lungstrata.demo.strata import TYPES, clinical_table, regions_table, simulate_volumes
from lungstrata.parenchyma import stratify
from lungstrata.parenchyma.strata.description import obstructiveness
from lungstrata.parenchyma.strata.distance import dissimilarities
from lungstrata.parenchyma.strata.passes import first_pass, first_preference, second_pass, two_passes
from lungstrata.parenchyma.strata.settings import Settings
from lungstrata.stats.anosim import pairwise_r

PATIENTS = 1322
COHORTS = {
    "3 distinct types": (tuple(TYPES)[::2], 0.15),
    "6 distinct types": (tuple(TYPES), 0.15),
    "6 overlapping types": (tuple(TYPES), 1.0),
    "mostly normal": ((*TYPES, *["near_normal"] * 18), 0.6),
}


def cpu_seconds(work: Callable[..., Any], *arguments: Any, repeats: int = 3, **options: Any) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times), result


def speed(name: str, volumes_ml: np.ndarray) -> None:
    distance_s, distances = cpu_seconds(dissimilarities, volumes_ml)
    first_s, first = cpu_seconds(first_pass, distances, obstructiveness(volumes_ml), np.arange(PATIENTS))
    anosim_s, r = cpu_seconds(pairwise_r, distances, first.labels)
    second_s, _ = cpu_seconds(second_pass, r, Settings.separation)
    print(
        f"{name}: distances {distance_s:.3f} + ANOSIM {anosim_s:.3f} + second pass {second_s:.3f} = "
        f"{distance_s + anosim_s + second_s:.3f} s; our first pass {first_s:.2f} s, {len(r)} clusters"
    )
    similarities = -np.square(distances)
    preference = first_preference(distances)
    for label, options in {
        "its defaults": {},
        "our damping": {"damping": 0.8, "convergence_iter": 40, "max_iter": 500},
    }.items():
        peer = AffinityPropagation(affinity="precomputed", preference=preference, random_state=0, **options)
        with warnings.catch_warnings(action="ignore"):
            peer_s, _ = cpu_seconds(peer.fit, similarities, repeats=1)
        print(
            f"  scikit-learn's first pass with {label}: {peer_s:.2f} s, {peer.n_iter_} of {peer.max_iter} iterations, "
            f"adjusted Rand index with ours {adjusted_rand_score(peer.labels_, first.labels):.3f}"
        )


def recovery(name: str, types: tuple[str, ...], severity_sd: float) -> None:
    counts: dict[float, list[int]] = {0.75: [], Settings.separation: [], 1: []}
    strays: dict[float, list[int]] = {separation: [] for separation in counts}
    for seed in range(5):
        volumes_ml, planted = simulate_volumes(PATIENTS, types=types, severity_sd=severity_sd, seed=seed)
        distances = dissimilarities(volumes_ml)
        for separation in counts:
            strata = two_passes(distances, obstructiveness(volumes_ml), separation).strata
            counts[separation].append(int(strata.max()))
            strays[separation].append(int(PATIENTS - pd.crosstab(strata, planted).max(axis=1).sum()))
    for separation in counts:
        print(f"{name}, separation {separation}: strata {counts[separation]}, not of their type {strays[separation]}")


def whole_run(folder: Path, patients: int, name: str, resamples: int) -> None:
    types, severity_sd = COHORTS[name]
    volumes_ml, planted = simulate_volumes(patients, types=types, severity_sd=severity_sd)
    table = regions_table(volumes_ml)
    table.assign(patient=table["id"], date="2024-03-31").to_csv(folder / "regions.csv", index=False)
    del table
    clinical_table(volumes_ml).to_csv(folder / "clinical.csv", index=False)
    starts = {"reading": time.process_time()}
    stages = {("Strata", 0): "distances", ("Strata", 1): "passes", ("Strata", 2): "stability", ("Report", 0): "report"}

    def progress(step: str, done: int, total: int) -> None:
        if (step, done) in stages:
            starts[stages[step, done]] = time.process_time()

    study = stratify(
        folder,
        folder / "out",
        Settings(resamples=resamples),
        clinical=folder / "clinical.csv",
        jobs=1,
        progress=progress,
    )
    seconds = np.diff([*starts.values(), time.process_time()])
    print(
        f"{patients} patients, {name}, with clinical data, {resamples} subsamples and the report: "
        f"{seconds.sum():.1f} s "
        f"({', '.join(f'{stage} {part:.1f}' for stage, part in zip(starts, seconds, strict=True))}), "
        f"{peak_memory_gb():.2f} GB, a report of {(folder / 'out/report.html').stat().st_size / 1e6:.1f} MB, "
        f"{len(study.passes.exemplars)} clusters, {len(study.summary)} strata, converged: {study.passes.converged}"
    )
    planted = planted[np.argsort(regions_table(volumes_ml)["id"].unique())]  # the study sorts the ids as text
    type_of = pd.crosstab(study.passes.strata, planted).idxmax(axis=1)
    new_ml, new_types = simulate_volumes(PATIENTS, types=types, severity_sd=severity_sd, seed=1)
    strata = study.model.place(new_ml)["stratum"].dropna()
    wrong = np.sum(strata.map(type_of) != new_types[strata.index])
    print(f"{PATIENTS} new patients: {PATIENTS - len(strata)} resemble no stratum, {wrong} get one of another type")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int)
    parser.add_argument("--cohort", choices=COHORTS, default="6 distinct types", help="for the whole command")
    parser.add_argument("--resamples", type=int, default=Settings.resamples)
    parser.add_argument("--keep", type=Path, help="a folder to leave its tables and results in")
    given = parser.parse_args()
    if not given.patients:
        for cohort, (planted_types, spread) in COHORTS.items():
            speed(cohort, simulate_volumes(PATIENTS, types=planted_types, severity_sd=spread)[0])
        for cohort, design in COHORTS.items():
            recovery(cohort, *design)
    with tempfile.TemporaryDirectory() as scratch:
        (given.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        whole_run(given.keep or Path(scratch), given.patients or PATIENTS, given.cohort, given.resamples)
