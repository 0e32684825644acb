"""Zones: 26-connected voxels of one grey level, found in one pass with a forest of labels."""

import functools

import numpy as np
from numba import njit

from lungstrata.radiomics.lattice import DIRECTIONS, Lattice


def count_zones(levels: np.ndarray, lattice: Lattice, alike: np.ndarray) -> np.ndarray:
    """The cells of (level, size). ``alike`` has, for each voxel, a bit for each step back that leads to its level."""
    zone_levels, sizes = _zones(levels, lattice.places, lattice.steps, _representatives()[alike])
    keys, counts = np.unique(zone_levels.astype(np.int64) << 32 | sizes, return_counts=True)
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF, counts]).astype(np.int32)


@functools.cache
def _representatives() -> np.ndarray:
    """For each set of earlier neighbours, one of each group that touch each other, since those are joined already.

    Each is its direction plus one, in four bits.
    """
    bits = 1 << np.arange(len(DIRECTIONS))
    touching = (np.abs(DIRECTIONS[:, None] - DIRECTIONS).max(axis=2) <= 1) @ bits
    grown, direction = np.zeros(1, int), np.zeros(2 * bits[-1], int)
    for index, bit in enumerate(bits):
        grown = np.concatenate([grown, grown | touching[index]])
        direction[bit] = index + 1
    left, chosen = np.arange(len(grown)), np.zeros(len(grown), int)
    while left.any():
        group = left & -left
        chosen = np.where(left, chosen << 4 | direction[group], chosen)
        while not np.array_equal(group, wider := grown[group] & left):
            group = wider
        left &= ~group
    return chosen.astype(np.uint32)


@njit(cache=True, nogil=True)
def _zones(
    levels: np.ndarray, places: np.ndarray, steps: np.ndarray, to_join: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The level and the size of each zone."""
    labels, parents = np.empty(len(levels), np.uint32), np.empty(len(places), np.uint32)
    zone_levels, sizes = np.empty(len(places), np.int16), np.zeros(len(places), np.int32)
    made = np.uint32(0)
    for voxel in range(len(places)):
        place, rest = places[voxel], np.int64(to_join[voxel])
        if rest:
            label = labels[np.uint32(place - steps[(rest & 15) - 1])]
            while rest > 15:
                rest >>= 4
                other = labels[np.uint32(place - steps[(rest & 15) - 1])]
                while parents[label] != parents[other]:  # Rem's union: the younger branch moves under the older
                    if parents[label] > parents[other]:
                        label, other = other, label
                    above = parents[other]
                    parents[other] = parents[label]
                    other = above
                label = parents[label]
        else:
            label = parents[made] = made
            zone_levels[made] = levels[place]
            made = np.uint32(made + 1)
        labels[place] = label
        sizes[label] += 1
    for label in range(made - 1, -1, -1):
        if parents[label] != label:
            sizes[parents[label]] += sizes[label]
            sizes[label] = 0
    zones = 0
    for label in range(made):
        zone_levels[zones], sizes[zones] = zone_levels[label], sizes[label]
        zones += sizes[zones] > 0
    return zone_levels[:zones], sizes[:zones]
