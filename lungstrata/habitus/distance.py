"""The distance between registered scans (Xu et al. 2023, equation 1)."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from lungstrata.batch import worker_count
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
    square = others is None
    if others is None:
        others, tiles = files, list(itertools.combinations_with_replacement(_blocks(len(files)), 2))
    else:
        tiles = list(itertools.product(_blocks(len(files)), _blocks(len(others))))
    distances, shared = np.zeros((len(files), len(others))), np.zeros((len(files), len(others)), np.int32)
    voxels = np.load(files[0], mmap_mode="r").size if tiles else 0
    starts = range(0, voxels, _SLAB)
    for tile, (rows, columns) in enumerate(tiles):
        same = square and rows == columns
        totals = np.zeros((*distances[rows, columns].shape, 2), np.int64)
        for slab, start in enumerate(starts):
            ours = _read(files[rows], start, voxels)
            totals += _totals(ours, ours if same else _read(others[columns], start, voxels), same, jobs)
            progress("Comparing scans", tile * len(starts) + slab + 1, len(tiles) * len(starts))
        _store(distances, rows, columns, _mean(totals), mirror=square)
        _store(shared, rows, columns, totals[..., 1], mirror=square)
    return distances, shared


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


def _store(matrix: np.ndarray, rows: slice, columns: slice, block: np.ndarray, *, mirror: bool) -> None:
    if mirror and rows == columns:
        block = np.triu(block, 1) + np.triu(block, 1).T
    matrix[rows, columns] = block
    if mirror:
        matrix[columns, rows] = block.T
