"""Count the pairs of neighbours and the runs of a lesion, in one pass a direction.

A count is returned as *cells*: rows of two indices and a count, with the cells of matrix ``m`` from ``starts[m]`` to
``starts[m + 1]``. Only cells that are not zero are listed, so the work follows the lesion and not the number of levels.
"""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def count_pairs_and_runs(
    levels: np.ndarray, rows: np.ndarray, steps: np.ndarray, counts: np.ndarray, longest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Cells and starts of (higher level, lower level), then cells and starts of (level, run length).

    A voxel whose predecessor has another level is tallied under the two levels. Otherwise it is tallied, in the columns
    past the last level, under its place in the run: that gives the number of runs at least so long.
    """
    top = len(counts) - 1
    width = top + longest + 2
    table = np.zeros(len(counts) * width, np.int32)
    codes = np.empty(rows[:, 1].sum(), np.uint32)
    candidates = codes if len(codes) < len(table) else np.arange(len(table), dtype=np.uint32)
    rank = np.zeros(len(levels), np.uint16)
    room = len(steps) * len(candidates) + 1
    pairs, runs = np.empty((room, 3), np.int32), np.empty((room, 3), np.int32)
    pair_starts, run_starts = np.zeros(len(steps) + 1, np.int64), np.zeros(len(steps) + 1, np.int64)
    pair = run = 0
    for direction in range(len(steps)):
        _tally(levels, rows, steps[direction], top, width, rank, codes, table)
        for index in range(len(candidates)):
            code = candidates[index]
            if table[code]:
                high, low = code // np.uint32(width), code % np.uint32(width)
                if low <= top:
                    pairs[pair, 0], pairs[pair, 1], pairs[pair, 2] = high, low, table[code]
                    pair += low > 0
                    table[code] = 0
        for level in range(1, top + 1):
            longer = table[level * width + top + 2 :]
            equal = length = 0
            while longer[length]:
                equal += longer[length]
                length += 1
            if equal:
                pairs[pair, 0], pairs[pair, 1], pairs[pair, 2] = level, level, equal
                pair += 1
            at_least = counts[level] - equal
            for index in range(length + 1):
                if at_least > longer[index]:
                    runs[run, 0], runs[run, 1], runs[run, 2] = level, index + 1, at_least - longer[index]
                    run += 1
                at_least = longer[index]
                longer[index] = 0
        pair_starts[direction + 1], run_starts[direction + 1] = pair, run
    return pairs, pair_starts, runs, run_starts


@njit(cache=True, nogil=True)
def _tally(
    levels: np.ndarray,
    rows: np.ndarray,
    step: int,
    top: int,
    width: int,
    rank: np.ndarray,
    codes: np.ndarray,
    table: np.ndarray,
) -> None:
    """Write each voxel's cell of the table to ``codes``, and count it there. No branch here could be predicted."""
    done, past, pitch, back = np.uint64(0), np.int32(top + 1), np.int32(width), np.uint64(step)
    for row in range(len(rows)):
        first, length = np.uint64(rows[row, 0]), np.uint64(rows[row, 1])
        for x in range(length):
            own, other = np.int32(levels[first + x]), np.int32(levels[first + x - back])
            same = np.int32(-np.int32(own == other))
            earlier = np.int32(rank[first + x - back] & same)
            rank[first + x] = earlier + 1
            low = min(own, other)
            codes[done + x] = (
                np.int32(max(own, other) * pitch) + np.int32(low + (same & np.int32(past - low))) + earlier
            )
        done += length
    for i in range(0, len(codes) - 3, 4):  # four addresses at once, or each waits for the one before
        a, b, c, d = codes[np.uint64(i)], codes[np.uint64(i + 1)], codes[np.uint64(i + 2)], codes[np.uint64(i + 3)]
        table[a] += 1
        table[b] += 1
        table[c] += 1
        table[d] += 1
    for i in range(len(codes) // 4 * 4, len(codes)):
        table[codes[i]] += 1
