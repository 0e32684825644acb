"""Physical models of the seven patterns: air and tissue laid out at the scale of the lobule, then scanned.

They stand in for labelled ground-glass, reticular and honeycomb tissue, and fill the lungs of the demo.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

STEP_MM = 0.625
SIZE = 64
"""A block is a cube of 40 mm whose opposite faces match, so that it can be tiled."""

_SIDE_MM = SIZE * STEP_MM
_AIR_HU, _TISSUE_HU = -1000, 40
_FWHM = 2.355
_HOLES = {"mild_laa": (0.12, 1.0), "moderate_laa": (0.35, 1.2), "severe_laa": (0.9, 3.0)}
"""The share of the lung that emphysema has made holes of, and their grain in mm."""


def draw_block(pattern: str, severity: float, rng: np.random.Generator) -> np.ndarray:
    """HU of one pattern before any blur or noise. ``severity``, from 0 to 1, spans the pattern's range of density."""

    def between(least: float, most: float) -> float:
        return least + severity * (most - least)

    if pattern == "honeycomb":  # stacked cysts of 5 to 10 mm that share walls of 1 to 3 mm
        cyst_mm = rng.uniform(6, 11)
        wall = _to_walls(cyst_mm, rng) < cyst_mm * between(0.06, 0.13) * np.exp(0.25 * random_field(3, rng))
        return np.where(wall, rng.uniform(-150, _TISSUE_HU), rng.uniform(_AIR_HU, -950)).astype(np.float32)
    if pattern == "reticular":  # a mesh of thickened septa, within and between lobules, over denser lung
        mesh_mm = rng.uniform(4, 10)
        hu = between(-800, -620) + 35 * random_field(2, rng)
        hu[_to_walls(mesh_mm, rng) < mesh_mm * rng.uniform(0.025, 0.06) * np.exp(0.4 * random_field(2, rng))] = -100
    elif pattern == "ground_glass":  # alveoli partly or wholly filled, below the scanner's resolution
        hu = -680 + 680 * severity**2 + rng.uniform(15, 45) * random_field(3, rng)
    elif pattern == "normal":  # from full inspiration to the dependent lung of a shallow breath
        hu = between(-905, -770) + between(8, 30) * rng.uniform(0.7, 1.5) * random_field(rng.uniform(1, 2.5), rng)
    else:
        share, grain_mm = _HOLES[pattern]
        field = random_field(grain_mm, rng)
        hu = np.where(field < np.quantile(field, share), -992, between(-910, -880))
    hu = hu.astype(np.float32)
    _add_vessels(hu, 12 if pattern == "severe_laa" else int(rng.integers(40, 110)), rng)
    if pattern == "normal":  # a fissure, of 0.2 mm
        z, y, _ = np.indices(hu.shape)
        hu[(z + y) % SIZE == 0] += 350
    return hu.clip(_AIR_HU, _TISSUE_HU)


def scan_block(block: np.ndarray, pixel_mm: float, slice_mm: float, blur_mm: float, edges: float = 0) -> np.ndarray:
    """The block as a scanner without noise shows it.

    Args:
        block: From ``draw_block``.
        pixel_mm: A multiple of ``STEP_MM``.
        slice_mm: Likewise.
        blur_mm: The full width at half maximum of the blur in the plane.
        edges: How much the kernel enhances edges, which draws a dark rim around each vessel. A sharp one has 1.
    """
    pixel, thickness = round(pixel_mm / STEP_MM), round(slice_mm / STEP_MM)
    sigmas = np.array([max(slice_mm, blur_mm), blur_mm, blur_mm]) / _FWHM / STEP_MM
    hu = ndimage.gaussian_filter(block, sigmas, mode="wrap")[::thickness]
    hu += edges * (hu - ndimage.gaussian_filter(hu, 1.3 / STEP_MM, mode="wrap", axes=(1, 2)))
    return hu[:, ::pixel, ::pixel]


def random_field(grain_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth random values with an SD of 1."""
    field = ndimage.gaussian_filter(rng.standard_normal((SIZE,) * 3, np.float32), grain_mm / STEP_MM, mode="wrap")
    return (field - field.mean()) / field.std()


def _to_walls(cell_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Distance in mm to the wall between the two nearest cells of a foam."""
    across = round(_SIDE_MM / cell_mm)
    lattice = np.indices((across,) * 3).reshape(3, -1).T
    centres = (lattice + rng.uniform(0.1, 0.9, lattice.shape)) * _SIDE_MM / across
    distances, _ = KDTree(centres, boxsize=_SIDE_MM).query(np.indices((SIZE,) * 3).reshape(3, -1).T * STEP_MM, 2)
    return (np.diff(distances) / 2).reshape((SIZE,) * 3)


def _add_vessels(hu: np.ndarray, count: int, rng: np.random.Generator) -> None:
    """Straight branches, mostly under 1.5 mm across and seldom over 3 mm. Half the larger ones have a bronchus."""
    around = np.indices((9, 9, 9)).reshape(3, -1).T - 4
    for radius_mm in (0.3 * rng.random(count) ** -0.45).clip(max=1.8):
        direction = rng.standard_normal(3)
        along = np.outer(np.arange(24 + 16 * radius_mm), direction / np.linalg.norm(direction))
        axis = rng.uniform(0, SIZE, 3) + along
        near = np.rint(axis).astype(int)[:, None] + around
        from_axis_mm = np.linalg.norm(near - axis[:, None], axis=2) * STEP_MM
        if radius_mm > 0.7 and rng.random() < 0.5:
            beside = np.cross(direction, rng.standard_normal(3))
            bronchus = near + np.rint(beside / np.linalg.norm(beside) * 2.3 * radius_mm / STEP_MM).astype(int)
            hu[tuple((bronchus[from_axis_mm < 1.4 * radius_mm] % SIZE).T)] = -100
            hu[tuple((bronchus[from_axis_mm < radius_mm] % SIZE).T)] = _AIR_HU
        hu[tuple((near[from_axis_mm < radius_mm] % SIZE).T)] = _TISSUE_HU
