"""The distance between registered scans (Xu et al. 2023, equation 1)."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from lungstrata.batch import in_parallel, on_cluster, worker_count
from lungstrata.errors import InputError
from lungstrata.habitus.kernel import CHUNK, accumulate
from lungstrata.progress import Progress, silent

UNSEEN_HU, ROOM_HU = -32768, -32767
"""In a registered scan, the marks for voxels that were not scanned, and for those outside the body."""

_TILE = 384  # scans a side
_SHARE = 64 * CHUNK  # voxels given to a thread at a time
_SLAB = 4 * _SHARE  # voxels read from each file at a time


def pairwise_mad(volumes: np.ndarray, masks: np.ndarray, *, jobs: int | None = None) -> np.ndarray:
    """Mean absolute difference of every pair of scans, over the voxels inside both masks. Exact.

    Args:
        volumes: ``(n, ...)`` int16 HU on one grid.
        masks: ``(n, ...)`` bool.
        jobs: Threads; by default one a core.

    Returns:
        Symmetric ``(n, n)`` floats with a zero diagonal. A pair whose masks do not meet is NaN.
    """
    volumes, masks = np.asarray(volumes), np.asarray(masks)
    if volumes.shape != masks.shape or volumes.ndim < 2:
        raise InputError(f"volumes {volumes.shape} and masks {masks.shape} must share one shape (scans, ...)")
    masks = np.ascontiguousarray(masks, bool)
    if volumes.dtype != np.int16:
        with np.errstate(invalid="ignore"):
            whole = volumes.astype(np.int16)
        if ((whole != volumes) & masks).any():
            raise InputError(f"volumes of type {volumes.dtype} hold values that int16 does not; round them first")
        volumes = whole
    shape = len(volumes), int(np.prod(volumes.shape[1:]))
    values, flags = np.ascontiguousarray(volumes).reshape(shape), masks.reshape(shape).view(np.uint8)
    distances = np.zeros((len(values), len(values)))
    for rows, columns in itertools.combinations_with_replacement(_blocks(len(values)), 2):
        totals = _totals((values[rows], flags[rows]), (values[columns], flags[columns]), rows == columns, jobs)
        _store(distances, rows, columns, _mean(totals), mirror=True)
    return distances


def pairwise_mad_of_files(
    files: Sequence[Path], others: Sequence[Path] | None = None, *, jobs: int | None = None, progress: Progress = silent
) -> tuple[np.ndarray, np.ndarray]:
    """``pairwise_mad`` of registered scans in ``.npy`` files, or from each of them to each of ``others``.

    The files are read piece by piece, in about 600 MB however many there are.

    Returns:
        The distances, and the count of voxels that each pair shares.
    """
    shape = len(files), len(files if others is None else others)
    distances, shared = np.zeros(shape), np.zeros(shape, np.int32)
    for rows, columns, means, counts in tiles_of_files(files, others, jobs=jobs, progress=progress):
        _store(distances, rows, columns, means, mirror=others is None)
        _store(shared, rows, columns, counts, mirror=others is None)
    return distances, shared


def tiles_of_files(
    files: Sequence[Path], others: Sequence[Path] | None, *, jobs: int | None, progress: Progress
) -> Iterator[tuple[slice, slice, np.ndarray, np.ndarray]]:
    """The rows, columns, distances and shared voxels of each tile. Without ``others``, none below the diagonal."""
    if others is None:
        tiles = list(itertools.combinations_with_replacement(_blocks(len(files)), 2))
        sides = [(files[rows], None if rows == columns else files[columns]) for rows, columns in tiles]
    else:
        tiles = list(itertools.product(_blocks(len(files)), _blocks(len(others))))
        sides = [(files[rows], others[columns]) for rows, columns in tiles]
    # Here threads share one tile and its memory. On a cluster each worker takes a tile.
    if on_cluster():
        results = in_parallel(((_tile, *pair, 1) for pair in sides), jobs)
    else:
        results = (_tile(*pair, jobs) for pair in sides)
    if tiles:
        progress("Comparing scans", 0, len(tiles))
    for done, ((rows, columns), (distances, shared)) in enumerate(zip(tiles, results, strict=True), 1):
        yield rows, columns, distances, shared
        progress("Comparing scans", done, len(tiles))


def _tile(files: Sequence[Path], others: Sequence[Path] | None, jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    voxels, same = np.load(files[0], mmap_mode="r").size, others is None
    totals = np.zeros((len(files), len(others or files), 2), np.int64)
    for start in range(0, voxels, _SLAB):
        ours = _read(files, start, voxels)
        totals += _totals(ours, ours if others is None else _read(others, start, voxels), same, jobs)
    distances, shared = _mean(totals), totals[..., 1].astype(np.int32)
    return (_mirrored(distances), _mirrored(shared)) if same else (distances, shared)


def _read(files: Sequence[Path], start: int, voxels: int) -> tuple[np.ndarray, np.ndarray]:
    values = np.empty((len(files), min(_SLAB, voxels - start)), np.int16)
    for row, path in zip(values, files, strict=True):
        with path.open("rb", buffering=0) as file:
            file.seek(2 * (start - voxels), 2)  # the voxels end the file, whatever the length of its header
            file.readinto(row.data)
    return values, (values > ROOM_HU).view(np.uint8)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _TILE) for start in range(0, count, _TILE)]


def _totals(rows: tuple, columns: tuple, same: bool, jobs: int | None) -> np.ndarray:
    """Each thread takes its share of the voxels. The sums are integers, so the split cannot change them."""
    voxels = rows[0].shape[1]
    starts = range(0, max(voxels, 1), _SHARE)
    totals = np.zeros((len(rows[0]), len(columns[0]), 2), np.int64)
    with ThreadPoolExecutor(worker_count(jobs)) as pool:
        for part in pool.map(lambda at: accumulate(rows, columns, same, at, min(at + _SHARE, voxels)), starts):
            totals += part
    return totals


def _mean(totals: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return totals[..., 0] / totals[..., 1]


def _mirrored(block: np.ndarray) -> np.ndarray:
    return np.triu(block, 1) + np.triu(block, 1).T


def _store(matrix: np.ndarray, rows: slice, columns: slice, block: np.ndarray, *, mirror: bool) -> None:
    if mirror and rows == columns:
        block = _mirrored(block)
    matrix[rows, columns] = block
    if mirror:
        matrix[columns, rows] = block.T
