"""The volume of each pattern in the six regions."""

import numpy as np

from lungstrata.anatomy.lungs import LEFT, RIGHT
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.volume import Volume

_TIP = 0.001
"""The share of the volume at either end that does not count towards the lungs' height."""


def regional_volumes(patterns: Volume, sides: np.ndarray) -> np.ndarray:
    """(6 regions, 7 patterns) in ml. Two axial planes cut the height of both lungs together into thirds.

    A slice that a plane runs through is shared between its two regions.
    """
    counts = np.array([_count(*layers) for layers in zip(patterns.array, sides, strict=True)])
    below = np.r_[0, counts.sum(axis=(1, 2)).cumsum()]
    base, apex = np.interp(np.array([_TIP, 1 - _TIP]) * below[-1], below, np.arange(len(below)))
    cuts = np.array([np.inf, base + (apex - base) * 2 / 3, base + (apex - base) / 3, -np.inf])
    shares = -np.diff((cuts[:, None] - np.arange(len(counts))).clip(0, 1), axis=0)
    return np.vstack([shares @ counts[:, side - 1] for side in (LEFT, RIGHT)]).clip(0) * patterns.voxel_ml


def _count(patterns: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """(2 sides, 7 patterns) voxels."""
    used, width = patterns > 0, len(PATTERNS)
    cells = sides[used].astype(np.intp) * width + patterns[used] - 1
    return np.bincount(cells, minlength=3 * width).reshape(-1, width)[1:]
