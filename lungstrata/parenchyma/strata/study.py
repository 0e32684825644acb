"""A cohort's stratification, computed and not yet written."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import cpu_count

from lungstrata.batch.memory import free_memory_gb
from lungstrata.errors import InputError
from lungstrata.parenchyma.model import Model, cluster_limits
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.parenchyma.regions_table import Regions
from lungstrata.parenchyma.strata import description, matching
from lungstrata.parenchyma.strata.clinical_table import Clinical
from lungstrata.parenchyma.strata.distance import dissimilarities, pattern_shares
from lungstrata.parenchyma.strata.passes import CANDIDATES, LARGE_COHORT, Passes, two_passes
from lungstrata.parenchyma.strata.settings import Settings
from lungstrata.progress import Progress
from lungstrata.stats.stability import jaccard_stability, subsamples

LEAST_PATIENTS = 4
MOST_SCANS = 40_000

_REPORT_GB = 1.0


@dataclass(frozen=True, eq=False)
class Study:
    """The strata of a cohort. They are found, and tested, on one scan a patient; the model places the other scans.

    Attributes:
        regions: The volumes.
        strata: A row a scan, in the order of ``regions``: ``id``, the columns of ``Model.place``, ``patient``, and
            ``fitted``, which is 1 for a patient's first scan.
        distances: Between all scans.
        passes: The clustering of the fitted scans. Its exemplars count among all scans.
        model: What assigns new scans.
        summary: A row a stratum: its size, kind and mean make-up.
        stability: A row a stratum.
        clinical: The clinical values of the fitted scans, by id, if there is a table.
        cautions: What a reader should know before trusting the strata.
    """

    regions: Regions
    strata: pd.DataFrame
    distances: np.ndarray
    passes: Passes
    model: Model
    summary: pd.DataFrame
    stability: pd.DataFrame
    clinical: pd.DataFrame | None
    cautions: tuple[str, ...]

    @property
    def fitted(self) -> np.ndarray:
        """The rows of the scans that were clustered."""
        return np.flatnonzero(self.strata["fitted"])

    @property
    def excluded(self) -> pd.DataFrame:
        return pd.DataFrame(self.regions.excluded.items(), columns=["id", "reason"])


def analyse(
    regions: Regions, clinical: Clinical | None, settings: Settings, jobs: int | None, progress: Progress
) -> Study:
    visits, cautions = matching.visits_of(regions, clinical), list(regions.cautions)
    first = (visits["visit"] == 1).to_numpy()
    fitted = np.flatnonzero(first)
    _check_size(regions, len(fitted))
    threads = _affordable_threads(regions, len(fitted), jobs)
    values, unmatched = matching.match(clinical, visits) if clinical else (None, [])
    cautions += [*(clinical.cautions if clinical else ()), *unmatched, *matching.later_scans(visits)]

    progress("Strata", 0, 2)
    distances, volumes_ml = dissimilarities(regions.volumes_ml), regions.volumes_ml[first]
    progress("Strata", 1, 2)
    scores = description.obstructiveness(regions.volumes_ml)
    passes = two_passes(distances, scores, settings.separation, fitted)
    kinds = map(description.kind, _mean_lungs(volumes_ml, passes))
    passes = passes.ranked(np.array([description.KINDS.index(kind) for kind in kinds]))
    to_exemplar = distances[fitted, passes.exemplars[passes.clusters - 1]]
    model = Model(
        exemplars_ml=regions.volumes_ml[passes.exemplars],
        exemplar_strata=passes.strata[fitted.searchsorted(passes.exemplars)],
        limits=cluster_limits(to_exemplar, passes.clusters),
        means_ml=_mean_lungs(volumes_ml, passes),
        classifier=regions.classifier,
        synthetic=regions.synthetic or bool(clinical and clinical.synthetic),
    )
    to_exemplars = distances[:, passes.exemplars]
    nearest = to_exemplars.argmin(axis=1)
    nearest[first] = passes.clusters - 1  # the same, unless two exemplars are equally near
    strata = model.placement(nearest, to_exemplars.min(axis=1))
    strata = strata.set_axis(visits.index).assign(patient=visits["patient"], fitted=first.astype(int)).reset_index()
    progress("Strata", 2, 2)

    def again(drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return drawn, two_passes(distances, scores, settings.separation, fitted[drawn]).strata

    stability = _stability(again, passes.strata, settings, threads, progress)
    cautions += _copies(distances, fitted, visits.index)
    return Study(regions, strata, distances, passes, model, _summary(model, passes), stability, values, tuple(cautions))


def _mean_lungs(volumes_ml: np.ndarray, passes: Passes) -> np.ndarray:
    return np.array([description.mean_lung(volumes_ml[passes.strata == s]) for s in np.unique(passes.strata)])


def _check_size(regions: Regions, patients: int) -> None:
    scans = len(regions.scans)
    if patients < LEAST_PATIENTS or scans > MOST_SCANS:
        lost = "".join(f"; {name} is excluded: {reason}" for name, reason in list(regions.excluded.items())[:1])
        raise InputError(
            f"{regions.path}: it has {scans} usable scans of {patients} patients{lost}. Strata need at least "
            f"{LEAST_PATIENTS} patients and at most {MOST_SCANS:,} scans; `parenchyma assign` places other scans in a "
            "saved model's strata"
        )


def _affordable_threads(regions: Regions, patients: int, jobs: int | None) -> int:
    """The matrix is shared. Each clustering adds four arrays of patients by candidates."""
    scans, free_gb = len(regions.scans), free_memory_gb()
    shared_gb = 8e-9 * scans**2 + _REPORT_GB
    thread_gb = 32e-9 * max(min(patients, LARGE_COHORT) ** 2, patients * min(patients, CANDIDATES))
    if scans > LARGE_COHORT and shared_gb + thread_gb > free_gb:
        raise InputError(
            f"{regions.path}: its {scans:,} scans need {shared_gb + thread_gb:.1f} GB of memory, and {free_gb:.1f} GB "
            "are free. Use a larger machine, or stratify a sample and place the rest with `parenchyma assign`"
        )
    return max(1, min(jobs or cpu_count(), int((free_gb - shared_gb) / 2 / thread_gb)))


def _stability(
    again: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    strata: np.ndarray,
    settings: Settings,
    threads: int,
    progress: Progress,
) -> pd.DataFrame:
    draws, repeats = subsamples(len(strata), settings.resamples, settings.seed), []
    with ThreadPoolExecutor(threads) as pool:
        for repeat in pool.map(again, draws):
            repeats.append(repeat)
            progress("Stability", len(repeats), len(draws))
    table = jaccard_stability(strata, repeats)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="stratum")).reset_index()


def _copies(distances: np.ndarray, fitted: np.ndarray, ids: pd.Index) -> list[str]:
    originals = ((row, fitted[distances[row].take(fitted).argmin()]) for row in fitted)
    pairs = [f"{ids[original]} and {ids[row]}" for row, original in originals if original != row]
    caution = f"Patients with the very same make-up as another, as copies of a scan have ({len(pairs)})"
    return [f"{caution}: {'; '.join(pairs[:5])}."] if pairs else []


def _summary(model: Model, passes: Passes) -> pd.DataFrame:
    percents = (100 * pattern_shares(model.means_ml)).T
    return pd.DataFrame(
        {
            "stratum": np.unique(passes.strata),
            "n": np.bincount(passes.strata)[1:],
            "clusters": np.bincount(model.exemplar_strata)[1:],
            "kind": map(description.kind, model.means_ml),
            "lung_ml": model.means_ml.sum(axis=(1, 2)),
            **{f"{pattern}_percent": percent for pattern, percent in zip(PATTERNS, percents, strict=True)},
            "description": map(description.describe, model.means_ml),
        }
    )
