"""What users hand to the estimators, checked and put in order."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.multiblock.fit import uniform_design

MOST_COMPONENTS = 100
LARGEST_VALUE = 1e100  # beyond it, sums of squares overflow


def as_frames(blocks: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Blocks as tables with the same rows. DataFrames are joined by their index, and arrays by position."""
    if not isinstance(blocks, Mapping) or not blocks:
        raise InputError("give the blocks as a dict of DataFrames, as in {'ct': ct, 'pet': pet}")
    tables = (block for block in blocks.values() if isinstance(block, pd.DataFrame))
    index = next((table.index for table in tables), None)
    frames = {}
    for name, block in blocks.items():
        if np.ndim(block) != 2 or 0 in np.shape(block):
            raise InputError(f"block {name!r} has shape {np.shape(block)}; give a row a case and a column a feature")
        index = pd.RangeIndex(len(block)) if index is None else index
        frame = in_order(block, index, f"block {name!r}")
        if frame.columns.has_duplicates:
            raise InputError(f"block {name!r} has the column {frame.columns[frame.columns.duplicated()][0]!r} twice")
        frames[name] = frame
    return frames


def in_order(values: Any, index: pd.Index, what: str) -> Any:
    """A DataFrame or Series in the order of ``index``; or an array, which is taken to be in that order, as one."""
    if not isinstance(values, pd.DataFrame | pd.Series):
        if np.ndim(values) == 0 or len(values) != len(index):
            raise InputError(f"{what} has shape {np.shape(values)}, and there are {len(index)} cases; give a row each")
        return pd.DataFrame(values, index=index) if np.ndim(values) == 2 else pd.Series(values, index=index)
    if values.index.equals(index):
        return values
    unmatched = index.symmetric_difference(values.index, sort=False)
    if len(unmatched):
        raise InputError(
            f"{what} and the first block have different ids, such as {unmatched[0]!r}; give all the same index"
        )
    if index.has_duplicates or values.index.has_duplicates:
        raise InputError(f"{what} cannot be joined to the first block, because ids repeat; give each row its own")
    return values.loc[index]


def as_numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    try:
        values = frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        column = next(column for column in frame if not pd.api.types.is_numeric_dtype(frame[column]))
        raise InputError(
            f"block {name!r}, column {column!r} is not numeric; turn categories into dummies with pandas.get_dummies"
        ) from None
    if (too_large := (values > LARGEST_VALUE) | (values < -LARGEST_VALUE)).any():
        rows, columns = too_large.nonzero()
        raise InputError(
            f"block {name!r}, row {frame.index[rows[0]]}, column {frame.columns[columns[0]]!r} is "
            f"{values[rows[0], columns[0]]}; correct it, or make it NaN for missing"
        )
    return values


def as_labels(y: Any, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    if np.ndim(y) != 1:
        raise InputError(f"y has shape {np.shape(y)}; give one class for each row")
    series = in_order(y, index, "y")
    if series.isna().any():
        raise InputError(f"y is missing for {series.isna().idxmax()!r}; leave out the rows without a class")
    values = np.asarray(series)
    if values.dtype.kind == "f" and (values % 1).any():
        raise InputError("y is continuous; divide it into classes")
    classes, labels = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y has only one class, {str(classes[0])!r}; give rows of two or more")
    return classes, labels


def as_counts(counts: Any, what: str) -> list[int]:
    listed = list(counts) if np.ndim(counts) == 1 else [counts]
    if not listed or not all(isinstance(count, Integral) and int(count) >= 1 for count in listed):
        raise InputError(f"{what} is {counts!r}; give whole numbers from 1")
    return listed


def require_blocks(given: Any, names: Collection[str], what: str) -> None:
    if not isinstance(given, Mapping):
        raise InputError(f"{what} is {given!r}; give a dict with the names of the blocks as its keys")
    for name in given:
        if name not in names:
            raise InputError(f"{what} names the block {name!r}; the blocks are {', '.join(map(repr, names))}")


def check_components(count: Any) -> int:
    if not isinstance(count, Integral) or not 1 <= int(count) <= MOST_COMPONENTS:
        raise InputError(f"the number of components is {count!r}; give 1 to {MOST_COMPONENTS}")
    return int(count)


def as_keep(keep: Mapping[str, Any] | None, widths: Mapping[str, int], n_components: int | None) -> np.ndarray:
    """(components, blocks). A block or a component for which ``keep`` has no number keeps all features."""
    require_blocks(keep := {} if keep is None else keep, widths, "keep")
    given = {name: as_counts(counts, f"keep of {name!r}") for name, counts in keep.items()}
    lengths = {len(counts) for counts in given.values()}
    if n_components is None and len(lengths) > 1:
        raise InputError(f"keep is {given}; give each block one number for each component")
    size = check_components(max(lengths, default=2) if n_components is None else n_components)
    columns = [([*given.get(name, ()), *[width] * size])[:size] for name, width in widths.items()]
    return np.array([[min(n, width) for n in counts] for counts, width in zip(columns, widths.values(), strict=True)]).T


def as_design(design: Any, names: Sequence[str]) -> np.ndarray:
    """The whole design matrix, with the outcome last."""
    size = len(names)
    if isinstance(design, pd.DataFrame):
        order = [*names, *(label for label in design.index if label not in names)]
        if not set(order) == set(design.index) == set(design.columns):
            raise InputError(f"the design's rows and columns must be named after the blocks: {', '.join(names)}")
        design = design.loc[order, order]
    try:
        given = uniform_design(size, float(design)) if isinstance(design, Real) else np.array(design, float)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.shape not in ((size, size), (size + 1, size + 1)):
        raise InputError(
            f"the design is {design!r}; give one weight, or a square matrix of {size} rows, or {size + 1} with the "
            "outcome last"
        )
    matrix = uniform_design(size, 0)
    matrix[: len(given), : len(given)] = given
    np.fill_diagonal(matrix, 0)
    if not (np.isfinite(matrix).all() and (matrix >= 0).all() and np.allclose(matrix, matrix.T)):
        raise InputError(f"the design is {matrix.tolist()}; it must be symmetric, with weights of 0 or more")
    if not matrix.any(axis=1).all():
        loose = [*names, "the outcome"][matrix.any(axis=1).argmin()]
        raise InputError(f"the design ties {loose} to nothing; give it a weight above 0")
    return (matrix + matrix.T) / 2


def require_one_of(value: Any, choices: Sequence[str], what: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{what} is {value!r}; choose from {', '.join(choices)}")
