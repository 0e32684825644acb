"""The habitus study from end to end."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.habitus import characterise, clusters
from lungstrata.habitus.figures import means_figure
from lungstrata.habitus.matrix import compare
from lungstrata.habitus.model import choose_exemplars, mean_image, write_model
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.habitus.reporting import write_fit_report
from lungstrata.habitus.settings import Settings
from lungstrata.habitus.space import Space
from lungstrata.habitus.study import Study
from lungstrata.io.cohort import read_cohort
from lungstrata.io.results import result_folder
from lungstrata.progress import Progress, silent
from lungstrata.report.style import group_colour

_UMAP = "UMAP (the first run compiles for a minute)"
_STAGE, _STEPS = "Statistics, model and report", 3


def fit(
    cohort: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Find the body-habitus phenotypes of a cohort, and write the tables, the model and the report into ``out``.

    Args:
        cohort: A table with the columns ``id`` and ``ct``, or a folder of scans.
        out: The result folder. Finished cases of an earlier run there are reused.
        settings: The study's choices.
        jobs: Cases worked on at once; by default one a core, if memory allows.
        progress: Told of each step.
    """
    settings = settings or Settings()
    cases = read_cohort(Path(cohort), settings.columns)
    covariates = characterise.check_design(cases, settings.covariates)
    least = max(clusters.LEAST_SCANS, settings.clusters or 0)

    record = {"cohort": Path(cohort).resolve(), **asdict(settings)}
    with result_folder(Path(out), "habitus fit", record, ("phenotypes.csv", "measures.csv", "report.html")) as results:
        pipeline = Pipeline(cases, results, jobs, progress)
        reference, target, distances = compare(pipeline, settings, least)
        record["reference_used"] = reference
        return conclude(pipeline, distances, reference, target.space(), covariates, settings)


def conclude(
    pipeline: Pipeline, distances: np.ndarray, reference: str, space: Space, covariates: list[str], settings: Settings
) -> Study:
    """All that follows the distance matrix."""
    study = _analyse(pipeline, distances, reference, covariates, settings)
    np.save(pipeline.results.path("distances.npy"), distances)
    _write(study, pipeline, space, settings)
    return study


def _analyse(
    pipeline: Pipeline, distances: np.ndarray, reference: str, covariates: list[str], settings: Settings
) -> Study:
    seed = settings.seed
    pipeline.progress(_UMAP, 0, 1)
    points = clusters.embed(distances, seed=seed).astype(float)
    pipeline.progress(_UMAP, 1, 1)
    pipeline.progress("Clustering", 0, 1)
    clustering = clusters.cluster(distances, settings.clusters)
    pipeline.progress("Clustering", 1, 1)
    phenotypes = pd.DataFrame({"id": pipeline.kept, "phenotype": clustering.labels})
    stability = clusters.stability(
        distances, clustering.labels, resamples=settings.resamples, seed=seed, progress=pipeline.progress
    )
    pipeline.progress(_STAGE, 0, _STEPS)
    measures = pipeline.measures()
    people, groups = characterise.subjects(pipeline.cohort, measures, clustering.labels)
    return Study(
        phenotypes=phenotypes,
        excluded=pipeline.exclusions(),
        reference=reference,
        distances=distances,
        measures=measures,
        clustering=clustering,
        embedding=phenotypes.assign(
            umap_1=points[:, 0], umap_2=points[:, 1], colour=phenotypes["phenotype"].map(group_colour)
        ),
        stability=stability,
        characteristics=characterise.table_two(people, groups, seed=seed),
        confounding=characterise.confounding(people, groups, seed=seed),
        people=len(people),
        outcome=characterise.analyse_outcome(people, groups, covariates, seed=seed),
        exemplars=choose_exemplars(distances, clustering.labels),
    )


def _write(study: Study, pipeline: Pipeline, space: Space, settings: Settings) -> None:
    pipeline.progress(_STAGE, 1, _STEPS)
    steps, labels = [pipeline.registered[name] for name in pipeline.kept], study.clustering.labels
    scans = [step.scan for step in steps]
    means = [mean_image([scans[index] for index in np.flatnonzero(labels == label)]) for label in np.unique(labels)]
    write_model(pipeline.results.path("model/model.json").parent, space, scans, labels, study.exemplars, means)
    pipeline.progress(_STAGE, 2, _STEPS)
    carinas = pd.DataFrame([np.load(step.folder / "carina.npy") for step in steps]).dropna()
    carina_mm = carinas.median().to_numpy() if len(carinas) else space.reference.centre_mm
    write_fit_report(
        study, pipeline, means_figure(means, np.bincount(labels)[1:].tolist(), space.grid, carina_mm), settings
    )
    pipeline.progress(_STAGE, 3, _STEPS)
