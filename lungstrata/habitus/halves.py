"""The distance matrix and the clustering on their own, for those who put their own steps between them."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.habitus.clusters import cluster
from lungstrata.habitus.matrix import compare
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.habitus.settings import Settings
from lungstrata.io.cohort import read_cohort
from lungstrata.io.csv_output import write_table
from lungstrata.io.results import result_folder
from lungstrata.progress import Progress


def write_distances(
    cohort: Path, out: Path, settings: Settings, *, jobs: int | None, progress: Progress
) -> pd.DataFrame:
    """Write ``distances.npy`` in the row order of ``measures.csv``. Returns the excluded cases."""
    cases, record = read_cohort(cohort, settings.columns), {"cohort": cohort.resolve(), **asdict(settings)}
    with result_folder(out, "habitus distances", record, ("distances.npy", "measures.csv")) as results:
        pipeline = Pipeline(cases, results, jobs, progress)
        record["reference_used"], _, distances = compare(pipeline, settings, 2)
        np.save(results.path("distances.npy"), distances)
        write_table(pipeline.measures().reset_index(), results.path("measures.csv"))
        write_table(pipeline.exclusions(), results.path("excluded.csv"))
    return pipeline.exclusions()


def write_clusters(distances: Path, out: Path, settings: Settings) -> int:
    """Write each row's phenotype, and the residual dissimilarity. Returns the number of phenotypes."""
    try:
        matrix = np.asarray(np.load(distances), float)
    except (ValueError, EOFError, TypeError):
        raise InputError(f"{distances}: not a matrix of numbers; save it with numpy.save") from None
    with result_folder(
        out, "habitus cluster", {"distances": distances.resolve(), "clusters": settings.clusters}
    ) as results:
        clustering = cluster(matrix, settings.clusters)
        write_table(
            pd.DataFrame({"row": range(len(matrix)), "phenotype": clustering.labels}), results.path("phenotypes.csv")
        )
        write_table(clustering.residual_table(), results.path("residual_dissimilarity.csv"))
    return clustering.count
