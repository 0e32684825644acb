"""A lesion as places in a flat array with an empty border, where each neighbour is a fixed step away."""

import functools
from itertools import product

import numpy as np

DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])
"""One of each opposite pair of the 26 neighbours, as (z, y, x)."""


class Lattice:
    """What the textures of all of a lesion's images share.

    Attributes:
        size: Of the flat array.
        places: Of the lesion's voxels in it, ascending.
        rows: The first place and the length of each unbroken row of them.
        steps: How far ahead the neighbour in each of the ``DIRECTIONS`` is.
        longest: No straight run of voxels is longer.
    """

    def __init__(self, inside: np.ndarray) -> None:
        self._inside = inside
        padded = np.zeros([size + 2 for size in inside.shape], bool)
        padded[1:-1, 1:-1, 1:-1] = inside
        self._flat = padded.ravel()
        self.size = padded.size
        self.places = np.flatnonzero(padded).astype(np.uint32)
        edges = np.flatnonzero(self._flat[1:] != self._flat[:-1]) + 1
        self.rows = np.column_stack([edges[::2], edges[1::2] - edges[::2]])
        self.steps = DIRECTIONS @ padded.strides
        self.longest = max(inside.shape)

    @functools.cached_property
    def indexed_rows(self) -> np.ndarray:
        """The rows as z, y, first x and length."""
        padded_shape = [size + 2 for size in self._inside.shape]
        return np.column_stack([*np.unravel_index(self.rows[:, 0], padded_shape), self.rows[:, 1]])

    @functools.cached_property
    def neighbours(self) -> np.ndarray:
        """How many of each voxel's 26 neighbours are in the lesion."""
        counts = self._flat.view(np.uint8)
        for step in self.steps[[0, 2, 8]]:
            counts = counts[: -2 * step] + counts[step:-step] + counts[2 * step :]
        return counts[self.places - self.steps[-1]] - 1

    @functools.cached_property
    def has_lines(self) -> np.ndarray:
        """For each direction, whether two voxels share a line. PyRadiomics counts runs only where they do."""
        found = np.array([(self._flat[step:] & self._flat[:-step]).any() for step in self.steps])
        for index in np.flatnonzero(~found):
            lines = np.cross(np.argwhere(self._inside), DIRECTIONS[index])
            found[index] = len(np.unique(lines, axis=0)) < len(lines)
        return found
