"""Masked sums of absolute differences between many scans, at the speed of the processor's vector units.

Each scan is held twice as uint16: ``low`` is 0 outside its mask and ``high`` is 65535 there. With ``⊖`` for a
subtraction that stops at zero,

    |a − b| inside both masks, and 0 elsewhere  =  (a.low ⊖ b.high) + (b.low ⊖ a.high),

so the mask costs nothing, and the sums are exact integers. numba does not vectorise this form by itself, so the
innermost loop is written with LLVM's portable vectors, which become SSE, AVX or NEON instructions as available.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

CHUNK = 1024
"""Voxels handled at a time: a block of scans then stays in the first-level cache."""

_LANES, _ROWS = (32, 4) if binding.get_host_cpu_features().get("avx512bw") else (16, 2)
_COLUMNS = 2
_GRAIN = 32  # runs of voxels are gathered in multiples of this
_STEPS = CHUNK // _LANES
_WORDS = CHUNK // 64
_HIGH = CHUNK + 32  # the gaps keep the streams that are read together out of each other's cache sets
_BITS = _HIGH + CHUNK
_RECORD = _BITS + CHUNK // 16 + 32


@intrinsic
def _block(_: Any, rows: Any, i: Any, columns: Any, j: Any, burst: Any, totals: Any) -> Any:
    """Add to ``totals`` the sum and count of each pair of ``_ROWS`` records from ``i`` and ``_COLUMNS`` from ``j``.

    Sums run in 16 bits for ``burst`` vectors, which the caller chooses so that they cannot overflow, and are then
    widened.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow, wide = ir.VectorType(ir.IntType(16), _LANES), ir.VectorType(ir.IntType(32), _LANES // 2)
        words, index = ir.VectorType(ir.IntType(64), _WORDS), context.get_value_type(types.intp)

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        def records(side: int, count: int) -> list[Any]:
            data = context.make_array(signature.args[side])(context, builder, arguments[side]).data
            first = builder.gep(data, [builder.mul(arguments[side + 1], index(_RECORD))])
            return [builder.gep(first, [index(n * _RECORD)]) for n in range(count)]

        def load(record: Any, offset: Any, kind: Any) -> Any:
            return builder.load(builder.bitcast(builder.gep(record, [offset]), kind.as_pointer()), align=2, typ=kind)

        def add(total: Any, value: Any) -> None:
            builder.store(builder.add(builder.load(total), value), total)

        pairs = [(a, b) for a in records(0, _ROWS) for b in records(2, _COLUMNS)]
        short_sums = [cgutils.alloca_once(builder, narrow) for _ in pairs]
        long_sums = [cgutils.alloca_once_value(builder, wide(None)) for _ in pairs]
        with cgutils.for_range_slice(builder, index(0), index(_STEPS), arguments[4]) as (first, _):
            for total in short_sums:
                builder.store(narrow(None), total)
            with cgutils.for_range(builder, builder.add(first, arguments[4]), start=first) as loop:
                low = builder.mul(loop.index, index(_LANES))
                high = builder.add(low, index(_HIGH))
                for total, pair in zip(short_sums, pairs, strict=True):
                    for a, b in (pair, pair[::-1]):
                        add(
                            total,
                            call(f"llvm.usub.sat.v{_LANES}i16", narrow, load(a, low, narrow), load(b, high, narrow)),
                        )
            for short, total in zip(short_sums, long_sums, strict=True):
                halves = builder.bitcast(builder.load(short), wide)
                add(total, builder.add(builder.and_(halves, wide(0xFFFF)), builder.lshr(halves, wide(16))))
        out = context.make_array(signature.args[5])(context, builder, arguments[5])
        for n, (total, pair) in enumerate(zip(long_sums, pairs, strict=True)):
            both = builder.and_(*(load(record, index(_BITS), words) for record in pair))
            counts = call(f"llvm.ctpop.v{_WORDS}i64", words, both)
            difference = call(f"llvm.vector.reduce.add.v{_LANES // 2}i32", ir.IntType(32), builder.load(total))
            count = call(f"llvm.vector.reduce.add.v{_WORDS}i64", ir.IntType(64), counts)
            place = builder.add(arguments[1], index(n // _COLUMNS)), builder.add(arguments[3], index(n % _COLUMNS))
            for k, value in enumerate((builder.zext(difference, ir.IntType(64)), count)):
                add(cgutils.get_item_pointer(context, builder, signature.args[5], out, [*place, index(k)]), value)

    return types.void(rows, types.intp, columns, types.intp, types.intp, totals), build


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Ask for a cache line ahead of need. Any address is safe."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = [builder.inttoptr(arguments[0], cgutils.voidptr_t), *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), values)

    return types.void(types.intp), build


@njit(cache=True, nogil=True)
def _records(scans: int) -> np.ndarray:
    """Room for one chunk of each scan (low, high and mask bits), on cache-line boundaries, with spares at the end."""
    size = (scans + _ROWS) * _RECORD
    raw = np.zeros(size + 32, np.uint16)
    skip = (64 - np.int64(raw.ctypes.data % 64)) % 64 // 2
    return raw[skip : skip + size].reshape(-1, _RECORD)


@njit(cache=True, nogil=True)
def _pack(values: np.ndarray, masks: np.ndarray, runs: np.ndarray, records: np.ndarray) -> tuple[np.int64, np.int64]:
    """Fill the records with the voxels of the ``runs``. Returns the least and greatest value inside the masks."""
    flags = np.zeros(CHUNK, np.uint8)
    eights = flags.view(np.uint64)
    least, greatest = np.uint16(0xFFFF), np.uint16(0)
    for scan in range(len(values)):
        value, mask = values[scan], masks[scan]
        low, high, bits = records[scan, :CHUNK], records[scan, _HIGH:_BITS], records[scan, _BITS:].view(np.uint64)
        at = np.uint64(0)
        for run in range(len(runs)):
            start, length = np.uint64(runs[run, 0]), np.uint64(runs[run, 1])
            for v in range(runs[run, 0], runs[run, 0] + runs[run, 1] + _GRAIN, _GRAIN):
                _prefetch(np.intp(value.ctypes.data) + 2 * (value.size + v))  # the same voxels of the next scan
                _prefetch(np.intp(mask.ctypes.data) + mask.size + v)
            for v in range(length):
                low[at + v], flags[at + v] = value[start + v], mask[start + v] != 0
            at += length
        for v in range(CHUNK):
            shifted, keep = np.uint16(low[v] ^ 0x8000), np.uint16(-np.int16(flags[v]))
            below, above = np.uint16(shifted & keep), np.uint16(shifted | ~keep)
            low[v], high[v] = below, above
            least, greatest = min(least, above), max(greatest, below)
        for word in range(_WORDS):  # the order of the bits does not matter, as they are only counted
            gathered = np.uint64(0)
            for k in range(8):
                gathered |= eights[k * _WORDS + word] << np.uint64(k)
            bits[word] = gathered
    return np.int64(least), np.int64(greatest)


@njit(cache=True, nogil=True)
def _used(masks: np.ndarray, start: int, stop: int) -> np.ndarray:
    used = np.zeros(stop - start, np.uint8)
    for scan in range(len(masks)):
        mask = masks[scan, start:stop]
        for v in range(len(used)):
            used[v] |= mask[v]
    return used != 0


@njit(cache=True, nogil=True)
def _next_runs(used: np.ndarray, at: int, runs: np.ndarray) -> tuple[int, int]:
    """Write (start, length) of runs that cover the next used voxels, up to a chunk. Returns their count and end."""
    count = filled = 0
    while at < len(used) and filled < CHUNK:
        if not used[at]:
            at += 1
            continue
        start = at
        while at < len(used) and used[at] and at - start < CHUNK - filled:
            at = min(at + _GRAIN, len(used))
        runs[count] = start, at - start
        count, filled = count + 1, filled + at - start
    return count, at


@njit(cache=True, nogil=True)
def accumulate(rows: tuple, columns: tuple, same: bool, start: int, stop: int) -> np.ndarray:
    """``[i, j]``: Σ|a − b| and the count of voxels inside both masks, among the voxels from ``start`` to ``stop``.

    ``rows`` and ``columns`` are each ``(values, masks)``: C-ordered ``(scan, voxel)`` int16 and uint8. If they are
    the ``same`` scans, only ``i < j`` is valid.
    """
    height, width = len(rows[0]), len(columns[0])
    totals = np.zeros((height + _ROWS, width + _COLUMNS, 2), np.int64)
    a, used = _records(height), _used(rows[1], start, stop)
    b = a
    if not same:
        b, used = _records(width), used & _used(columns[1], start, stop)
    runs = np.empty((CHUNK // _GRAIN, 2), np.int64)
    count, at = _next_runs(used, 0, runs)
    while count:
        runs[:, 0] += start
        least, greatest = _pack(rows[0], rows[1], runs[:count], a)
        if not same:
            other_least, other_greatest = _pack(columns[0], columns[1], runs[:count], b)
            least, greatest = min(least, other_least), max(greatest, other_greatest)
        burst = _STEPS
        while burst * (greatest - least) > 0xFFFF:
            burst //= 2
        for i in range(0, height, _ROWS):
            for j in range(i if same else 0, width, _COLUMNS):
                _block(a, i, b, j, burst, totals)
        count, at = _next_runs(used, at, runs)
    return totals[:height, :width]
