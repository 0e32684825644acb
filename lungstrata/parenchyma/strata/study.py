"""A cohort's stratification, computed and not yet written."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import cpu_count

from lungstrata.errors import InputError
from lungstrata.parenchyma.model import Model, cluster_limits
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.parenchyma.regions_table import Regions
from lungstrata.parenchyma.strata import description
from lungstrata.parenchyma.strata.clinical_table import Clinical
from lungstrata.parenchyma.strata.distance import dissimilarities, pattern_shares
from lungstrata.parenchyma.strata.passes import Passes, two_passes
from lungstrata.parenchyma.strata.settings import Settings
from lungstrata.parenchyma.strata.visits import order_visits
from lungstrata.progress import Progress
from lungstrata.stats.stability import jaccard_stability, subsamples

LEAST_PATIENTS = 4
MOST_SCANS = 8000

_BYTES_FOR_THREADS = 2e9
_BYTES_A_PAIR = 40  # five matrices of a subsample


@dataclass(frozen=True, eq=False)
class Study:
    """The strata of a cohort. They are found, and tested, on one scan a patient; the model places the other scans.

    Attributes:
        regions: The volumes.
        strata: A row a scan, in the order of ``regions``: ``id``, the columns of ``Model.place``, ``patient``, and
            ``fitted``, which is 1 for a patient's first scan.
        distances: Between all scans.
        passes: The clustering of the fitted scans.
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
    visits, cautions = _visits(regions, clinical), list(regions.cautions)
    first = (visits["visit"] == 1).to_numpy()
    if first.sum() < LEAST_PATIENTS or len(first) > MOST_SCANS:
        lost = "".join(f"; {name} is excluded: {reason}" for name, reason in list(regions.excluded.items())[:1])
        raise InputError(
            f"{regions.path}: it has {len(first)} usable scans of {first.sum()} patients{lost}. Strata need at least "
            f"{LEAST_PATIENTS} patients and at most {MOST_SCANS:,} scans; `parenchyma assign` places any number in a "
            "saved model's strata"
        )
    values = _match(clinical, visits[first]) if clinical else None
    if clinical:
        cautions += [*clinical.cautions, *_unmatched(clinical, visits)]

    progress("Strata", 0, 1)
    distances, volumes_ml = dissimilarities(regions.volumes_ml), regions.volumes_ml[first]
    among_first = distances if first.all() else distances[np.ix_(first, first)]
    scores = description.obstructiveness(volumes_ml)
    passes = two_passes(among_first, scores, settings.separation)
    to_exemplar = among_first[np.arange(len(among_first)), passes.exemplars[passes.clusters - 1]]
    model = Model(
        exemplars_ml=volumes_ml[passes.exemplars],
        exemplar_strata=passes.strata[passes.exemplars],
        limits=cluster_limits(to_exemplar, passes.clusters),
        means_ml=np.array([description.mean_lung(volumes_ml[passes.strata == s]) for s in np.unique(passes.strata)]),
        classifier=regions.classifier,
        synthetic=regions.synthetic or bool(clinical and clinical.synthetic),
    )
    to_exemplars = distances[:, np.flatnonzero(first)[passes.exemplars]]
    nearest = to_exemplars.argmin(axis=1)
    nearest[first] = passes.clusters - 1  # the same, unless two exemplars are equally near
    strata = model.placement(nearest, to_exemplars.min(axis=1))
    strata = strata.set_axis(visits.index).assign(patient=visits["patient"], fitted=first.astype(int)).reset_index()
    progress("Strata", 1, 1)

    stability = _stability(among_first, scores, passes.strata, settings, jobs, progress)
    if not first.all():
        by = "date" if visits["date"][~first].notna().all() else "date, or by id where dates are lacking"
        cautions.append(
            f"Some patients have several scans. Strata, figures and tests use each one's first by {by}: "
            f"{first.sum()} of {len(first)} scans. The others are placed by the saved model."
        )
    if len(twins := np.argwhere(np.triu(among_first == 0, 1))):
        listed = "; ".join(" and ".join(visits.index[first][pair]) for pair in twins[:5])
        cautions.append(
            f"Pairs of patients with the very same make-up, as copies of a scan have ({len(twins)}): {listed}."
        )
    return Study(regions, strata, distances, passes, model, _summary(model, passes), stability, values, tuple(cautions))


def _visits(regions: Regions, clinical: Clinical | None) -> pd.DataFrame:
    scans = regions.scans
    if clinical is None:
        return order_visits(scans, regions.path)
    given = clinical.scans.rename(index=str.casefold).reindex(scans.index.str.casefold(), fill_value="")
    if (scans["patient"] == scans.index).all():  # which says nothing of who is who
        scans = scans.assign(patient="")
    dated_by = regions.path if (scans["date"] != "").any() else clinical.path
    return order_visits(scans.mask(scans == "", given.set_axis(scans.index)), dated_by)


def _match(clinical: Clinical, visits: pd.DataFrame) -> pd.DataFrame:
    """Each scan's row, found by its id or else by its patient."""
    ids = {name.casefold(): name for name in clinical.values.index}
    rows = [ids.get(name.casefold(), ids.get(patient.casefold())) for name, patient in visits["patient"].items()]
    if not any(rows):
        raise InputError(
            f"{clinical.path}: none of its ids (such as {min(ids.values())!r}) names a scan (such as "
            f"{visits.index[0]!r}); use the same ids, or name their column with --column id=NAME"
        )
    return clinical.values.reindex(rows).set_axis(visits.index)


def _unmatched(clinical: Clinical, visits: pd.DataFrame) -> Iterator[str]:
    rows, ids, patients = clinical.values.index, visits.index.str.casefold(), visits["patient"].str.casefold()
    first, known = visits["visit"] == 1, rows.str.casefold()
    if len(lacking := visits.index[first & ~ids.isin(known) & ~patients.isin(known)]):
        yield f"{len(lacking)} of {first.sum()} patients have no row in the clinical table: {_some(lacking)}."
    if len(spare := rows[~known.isin(ids) & ~known.isin(patients)].sort_values()):
        yield f"Rows of the clinical table without a usable scan ({len(spare)}): {_some(spare)}."


def _some(names: pd.Index) -> str:
    return ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")


def _stability(
    distances: np.ndarray,
    scores: np.ndarray,
    strata: np.ndarray,
    settings: Settings,
    jobs: int | None,
    progress: Progress,
) -> pd.DataFrame:
    def again(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows, two_passes(distances[np.ix_(rows, rows)], scores[rows], settings.separation).strata

    draws, repeats = subsamples(len(strata), settings.resamples, settings.seed), []
    threads = max(1, min(jobs or cpu_count(), int(_BYTES_FOR_THREADS / (_BYTES_A_PAIR * distances.size))))
    with ThreadPoolExecutor(threads) as pool:
        for repeat in pool.map(again, draws):
            repeats.append(repeat)
            progress("Stability", len(repeats), len(draws))
    table = jaccard_stability(strata, repeats)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="stratum")).reset_index()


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
