"""Place new scans in a saved model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.batch import cached, fingerprint
from lungstrata.errors import InputError
from lungstrata.habitus.case_report import add_cases
from lungstrata.habitus.distance import ROOM_HU, pairwise_mad_of_files
from lungstrata.habitus.matrix import LEAST_OVERLAP, NO_OVERLAP, body_voxels
from lungstrata.habitus.model import Model
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.io.case import Case
from lungstrata.io.cohort import Cohort, read_cohort
from lungstrata.io.images import read_volume, write_image
from lungstrata.io.paths import digest, safe_name
from lungstrata.io.results import result_folder
from lungstrata.progress import Progress, silent
from lungstrata.report import Report


@dataclass(frozen=True, eq=False)
class Assignment:
    """The result of ``assign``. ``phenotype`` is missing for a scan that resembles none."""

    phenotypes: pd.DataFrame
    excluded: pd.DataFrame


def assign(
    model: str | Path,
    scans: str | Path,
    out: str | Path,
    *,
    files: Mapping[str, Path] | None = None,
    differences: bool = False,
    columns: Mapping[str, str] | None = None,
    vertebra_labels: Sequence[int] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Assignment:
    """Give each scan the phenotype of the model's nearest exemplar, and write the tables and report into ``out``.

    Args:
        model: The result folder of ``fit``, or the ``model`` folder in it.
        scans: One CT, or a cohort.
        out: The result folder.
        files: For one CT, its ``lungs``, ``body`` or ``transform`` file.
        differences: Also write each scan minus its nearest phenotype's mean image, in the common space.
        columns: The table's own names for our columns.
        vertebra_labels: The values of T5, T8 and T10 in the label maps of the ``vertebrae`` column.
        jobs: Cases worked on at once; by default one a core, if memory allows.
        progress: Told of each step.
    """
    saved, cohort = Model.read(Path(model)), read_cohort(Path(scans), columns, single_scan=True)
    if files:
        if len(cohort.cases) > 1:
            raise InputError(f"{scans}: --{min(files)} is for one scan; give a cohort a {min(files)} column instead")
        cohort = Cohort([Case(case.id, {**case.files, **files}) for case in cohort.cases], cohort.clinical)
    record: dict[str, object] = {
        "model": Path(model).resolve(),
        "scans": Path(scans).resolve(),
        "files": files,
        "columns": columns,
        "vertebra_labels": vertebra_labels,
    }
    with result_folder(
        Path(out), "habitus assign", record, ("phenotypes.csv", "measures.csv", "report.html")
    ) as results:
        pipeline = Pipeline(cohort, results, jobs, progress)
        pipeline.segment(vertebra_labels)
        pipeline.register(saved.target)
        phenotypes = _nearest(pipeline, saved)
        if differences:
            _write_differences(pipeline, saved, phenotypes)

        report = Report(results, "Body-habitus phenotypes of new scans", synthetic=cohort.synthetic)
        unlike = int(phenotypes["phenotype"].isna().sum())
        report.text(
            f"{len(phenotypes) - unlike} scans were assigned, {unlike} resemble no phenotype, and "
            f"{len(pipeline.excluded)} were excluded."
        )
        report.table(
            "phenotypes",
            phenotypes,
            f"Each scan was rigidly registered to the model's reference, resampled to {saved.target.spacing_mm:g} mm, "
            "and given the phenotype of the exemplar with the least mean absolute difference, if that is within the "
            f"limit. In the model's own cohort this rule agreed with the clustering for {saved.agreement:.0%} of "
            "scans.",
        )
        verdicts = {row.id: row.note or f"phenotype {row.phenotype}" for row in phenotypes.itertuples()}
        add_cases(report, pipeline, verdicts)
        report.write()
    return Assignment(phenotypes, pipeline.exclusions())


def _nearest(pipeline: Pipeline, model: Model) -> pd.DataFrame:
    pipeline.require(1)
    key = fingerprint([digest(file) for file in model.exemplar_files])
    folder = cached(pipeline.results.cache / "exemplars", key, partial(_unpack_exemplars, model))
    exemplars = [folder / f"{index}.npy" for index in range(len(model.exemplar_files))]
    scans = [pipeline.registered[name].scan for name in pipeline.kept]
    distances, shared = pairwise_mad_of_files(scans, exemplars, jobs=pipeline.jobs, progress=pipeline.progress)
    distances[shared < LEAST_OVERLAP * np.maximum.outer(body_voxels(pipeline), np.load(folder / "sizes.npy"))] = np.inf
    rows = []
    for name, row in zip(pipeline.kept, distances, strict=True):
        if np.isinf(row.min()):
            pipeline.excluded[name] = NO_OVERLAP
            continue
        nearest, alike = model.exemplar_phenotypes[row.argmin()], row.min() <= model.limit_hu
        rows.append(
            {
                "id": name,
                "phenotype": nearest if alike else None,
                "nearest_phenotype": nearest,
                "distance_hu": row.min(),
                "next_phenotype_distance_hu": row[model.exemplar_phenotypes != nearest].min(),
                "limit_hu": model.limit_hu,
                "note": "" if alike else "resembles none of the phenotypes",
            }
        )
    pipeline.require(1)
    return pd.DataFrame(rows).astype({"phenotype": "Int64"})


def _write_differences(pipeline: Pipeline, model: Model, phenotypes: pd.DataFrame) -> None:
    for phenotype, names in phenotypes.groupby("nearest_phenotype")["id"]:
        mean = read_volume(model.mean_file(phenotype))
        for name in names:
            hu = np.load(pipeline.registered[name].scan)
            difference = mean.with_array(np.where(hu > ROOM_HU, hu - mean.array, 0))
            write_image(difference.to_image(), pipeline.results.path(f"cases/{safe_name(name)}/difference.nii.gz"))


def _unpack_exemplars(model: Model, folder: Path) -> None:
    sizes = []
    for index, file in enumerate(model.exemplar_files):
        hu = read_volume(file).array
        if hu.shape != model.target.space().grid.array.shape or hu.dtype != np.int16:
            raise InputError(f"{file} does not belong to this model; copy the model folder again")
        np.save(folder / f"{index}.npy", hu)
        sizes.append((hu > ROOM_HU).sum())
    np.save(folder / "sizes.npy", sizes)
