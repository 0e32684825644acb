"""A cohort's distance matrix: reuse what an earlier run computed, and drop scans that barely overlap the rest."""

import numpy as np

from lungstrata.errors import InputError
from lungstrata.habitus.cases import Target
from lungstrata.habitus.distance import tiles_of_files
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.habitus.reference import check_reference, choose_reference
from lungstrata.habitus.settings import MAX_SCANS, Settings

LEAST_OVERLAP = 0.25
"""The share of the larger body that a pair must have in common."""

NO_OVERLAP = (
    f"after registration it shares under {LEAST_OVERLAP:.0%} of the body with other scans, so it has no distance"
)


def compare(pipeline: Pipeline, settings: Settings, least: int) -> tuple[str, Target, np.ndarray]:
    """Segment, register and compare a cohort, of which ``least`` scans must last. Returns the reference too."""
    if len(pipeline.kept) > MAX_SCANS:
        raise InputError(f"the cohort is over the limit of {MAX_SCANS:,} scans; fit a sample, and assign the rest")
    check_reference(pipeline.cohort, settings.reference)
    pipeline.require(least)
    pipeline.segment(settings.vertebra_labels)
    pipeline.require(least)
    reference, target = choose_reference(pipeline, settings)
    pipeline.register(target)
    pipeline.require(least)
    distances = distance_matrix(pipeline)
    pipeline.require(least)
    return reference, target, distances


def distance_matrix(pipeline: Pipeline) -> np.ndarray:
    """Distances between the cases that the pipeline keeps, in their order, after excluding those without any."""
    names = pipeline.kept
    distances, shared = _extend_stored(pipeline)
    sizes = body_voxels(pipeline)
    apart = np.empty(shared.shape, bool)
    for row, size in enumerate(sizes):
        apart[row] = shared[row] < LEAST_OVERLAP * np.maximum(size, sizes)
    del shared
    np.fill_diagonal(apart, False)
    kept = np.ones(len(names), bool)
    strangers = apart.sum(axis=1)
    while strangers.any():
        worst = np.lexsort((sizes, -strangers))[0]
        pipeline.excluded[names[worst]] = NO_OVERLAP
        kept[worst] = False
        strangers = (strangers - apart[worst]) * kept
    return distances if kept.all() else distances[np.ix_(kept, kept)]


def body_voxels(pipeline: Pipeline) -> np.ndarray:
    return np.array([pipeline.registered[name].row["compared_voxels"] for name in pipeline.kept])


def _extend_stored(pipeline: Pipeline) -> tuple[np.ndarray, np.ndarray]:
    """Distances and shared voxel counts. Only the rows of scans that the stored matrix lacks are computed."""
    steps = [pipeline.registered[name] for name in pipeline.kept]
    keys, store = [step.folder.name for step in steps], pipeline.results.cache / "matrix.npz"
    matrices: dict[str, np.ndarray] = {
        "distances": np.zeros((len(keys),) * 2),
        "shared": np.zeros((len(keys),) * 2, np.int32),
    }
    old: list[int] = []
    if store.exists():
        with np.load(store) as stored:
            places = {key: place for place, key in enumerate(stored["keys"])}
            # Twins share a key, and the count of voxels that they share is not stored, so only one of them is old.
            old = sorted({key: index for index, key in enumerate(keys) if key in places}.values())
            there = np.array([places[keys[index]] for index in old], int)
            for name, matrix in matrices.items():
                _copy_rows(stored[name], there, matrix, np.array(old, int))
    new = sorted(set(range(len(keys))) - set(old))
    if new:
        files, others = [steps[index].scan for index in new], [steps[index].scan for index in old]
        for indices, against in ((new, None), (old, others)):
            for rows, columns, *blocks in tiles_of_files(
                files, against, jobs=pipeline.jobs, progress=pipeline.progress
            ):
                for matrix, block in zip(matrices.values(), blocks, strict=True):
                    matrix[np.ix_(new[rows], indices[columns])] = block
                    matrix[np.ix_(indices[columns], new[rows])] = block.T
        partial = store.with_name("partial.npz")
        np.savez(partial, keys=keys, distances=matrices["distances"], shared=matrices["shared"])
        partial.replace(store)
    return matrices["distances"], matrices["shared"]


def _copy_rows(source: np.ndarray, there: np.ndarray, target: np.ndarray, here: np.ndarray) -> None:
    """Row by row, since indexing both axes at once would make a third matrix."""
    for old_row, row in zip(there, here, strict=True):
        target[row, here] = source[old_row, there]
