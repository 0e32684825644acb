"""Synthetic lung nodules of known extent, in a synthetic piece of lung or blended into a real one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from lungstrata.volume import Volume

SOFT_TISSUE_HU = 30.0
_BLUR_MM = 0.45
"""The scanner's blur, as a standard deviation."""


@dataclass(frozen=True, kw_only=True)
class Nodule:
    """What a synthetic nodule looks like.

    Attributes:
        diameter_mm: Of the sphere from which the shape is made.
        density_hu: Of all but the core. About 0 makes a solid nodule.
        core_mm: Diameter of a solid core, a little off the centre.
        lobulation: How far lobes stand out, as a fraction of the radius; up to about 0.3.
        elongation: Ratio of the longest axis to the others, in a random direction.
        texture_hu: Standard deviation of the mottle inside.
        grain_mm: Size of that mottle: the larger, the more alike are neighbouring voxels.
        border_mm: Blur of the border, as a standard deviation, beyond the scanner's own.
        bubbles: Number of air spaces inside.
    """

    diameter_mm: float = 12.0
    density_hu: float = -600.0
    core_mm: float = 0.0
    lobulation: float = 0.0
    elongation: float = 1.0
    texture_hu: float = 0.0
    grain_mm: float = 1.0
    border_mm: float = 0.0
    bubbles: int = 0


@dataclass(frozen=True)
class NoduleScan:
    """A CT in HU, the true mask of its nodule, and the nodule's centre in LPS."""

    ct: Volume
    mask: Volume
    centre_mm: np.ndarray


def make_nodule_scan(
    nodule: Nodule,
    *,
    seed: int = 0,
    spacing_mm: tuple[float, float, float] = (1.0, 0.7, 0.7),
    lung_hu: float = -860.0,
    noise_hu: float = 25.0,
    vessels: int = 8,
    wall_mm: float | None = None,
) -> NoduleScan:
    """A cube of synthetic lung, reaching 16 mm beyond the nodule that lies at the LPS origin.

    ``spacing_mm`` runs along z, y and x. ``vessels`` are straight, 1 to 3 mm wide, and may cross the nodule.
    ``wall_mm`` puts a chest wall that far behind the nodule's centre; what it cuts off is not in the mask.
    """
    random = np.random.default_rng(seed)
    spacing, half_mm = np.array(spacing_mm), nodule.diameter_mm / 2 + 16
    shape = np.ceil(2 * half_mm / spacing).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = np.diag(spacing)[::-1]
    affine[:3, 3] = -((shape // 2 + random.uniform(-0.5, 0.5, 3)) * spacing)[::-1]
    grid = Volume(np.zeros(shape, np.float32), affine)
    points = _voxel_centres(grid)

    tissue, squared = grid.array, (points**2).sum(axis=-1)
    for _ in range(vessels):
        along = _direction(random)
        across = np.cross(along, _direction(random)) * random.uniform(0, half_mm)
        away = squared - (points @ along) ** 2 - 2 * points @ across + across @ across
        tissue = np.maximum(tissue, _edge(random.uniform(0.5, 1.5) - np.sqrt(np.maximum(away, 0))))
    depth = np.full(shape, -np.inf)
    if wall_mm is not None:
        chest_radius_mm = 100
        depth = np.linalg.norm(points - [0, wall_mm - chest_radius_mm, 0], axis=-1) - chest_radius_mm
    tissue = np.maximum(tissue, _edge(depth))

    lung = grid.with_array(lung_hu + tissue * (SOFT_TISSUE_HU - lung_hu))
    scan = plant(nodule, lung, np.zeros(3), lung_hu=lung_hu, seed=seed)
    ct = np.rint(scan.ct.array + random.normal(0, noise_hu, shape)).astype(np.int16)
    return NoduleScan(grid.with_array(ct), grid.with_array(scan.mask.array & (depth < 0)), scan.centre_mm)


def plant(nodule: Nodule, ct: Volume, centre_mm: np.ndarray, *, lung_hu: float, seed: int = 0) -> NoduleScan:
    """Fill the air of a piece of lung, whose level is ``lung_hu``, with the nodule. Vessels show through it.

    The mask is the whole shape, also where it lies in the chest wall.
    """
    random = np.random.default_rng([seed, 1])
    radius, axis = nodule.diameter_mm / 2, _direction(random)
    points = _voxel_centres(ct) - centre_mm.astype(np.float32)
    near = np.linalg.norm(points, axis=-1) < radius * nodule.elongation * (1 + nodule.lobulation) + 6
    points = points[near]

    unstretched = points - np.outer(points @ axis, axis) * (1 - 1 / nodule.elongation)
    unstretched *= nodule.elongation ** (1 / 3)
    distance = np.maximum(np.linalg.norm(unstretched, axis=-1), 1e-6)
    waves = 5 * np.array([_direction(random) for _ in range(6)])
    lobes = np.cos(unstretched / distance[:, None] @ waves.T + random.uniform(0, 2 * np.pi, 6)).sum(axis=-1)
    inside = radius * (1 + nodule.lobulation * np.tanh(lobes / 2)) - distance

    # A slice averages over its thickness, which blurs a border as far as the border faces along z.
    slice_blur = ct.spacing_mm[0] / np.sqrt(12) * np.abs(points[:, 2]) / distance
    mottle = ndimage.gaussian_filter(random.standard_normal(near.shape, np.float32), nodule.grain_mm / ct.spacing_mm)
    density = nodule.density_hu + nodule.texture_hu * mottle[near] / mottle.std()
    filled = (density - lung_hu) / (SOFT_TISSUE_HU - lung_hu) * _edge(inside, np.hypot(nodule.border_mm, slice_blur))
    if nodule.core_mm:
        core = _direction(random) * 0.3 * max(radius - nodule.core_mm / 2, 0)
        filled += (1 - filled) * _edge(nodule.core_mm / 2 - np.linalg.norm(points - core, axis=-1), slice_blur)
    for _ in range(nodule.bubbles):
        bubble = _direction(random) * random.uniform(0, 0.6) * radius
        filled *= _edge(np.linalg.norm(points - bubble, axis=-1) - random.uniform(0.1, 0.25) * radius)

    voxels, mask = ct.array.astype(np.float32), np.zeros(near.shape, bool)
    voxels[near] += filled * np.maximum(SOFT_TISSUE_HU - voxels[near], 0)
    mask[near] = inside > 0
    return NoduleScan(ct.with_array(voxels), ct.with_array(mask), centre_mm)


def _voxel_centres(grid: Volume) -> np.ndarray:
    return grid.to_world(np.moveaxis(np.indices(grid.array.shape), 0, -1)).astype(np.float32)


def _direction(random: np.random.Generator) -> np.ndarray:
    vector = random.standard_normal(3, np.float32)
    return vector / np.linalg.norm(vector)


def _edge(inside_mm: np.ndarray, blur_mm: np.ndarray | float = 0.0) -> np.ndarray:
    """From 0 outside a surface to 1 inside it."""
    return special.ndtr(inside_mm / np.hypot(_BLUR_MM, blur_mm))
