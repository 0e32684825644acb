"""A mask from parallel planes, drawn as polygons or as pixels. Grids are 4×4 matrices from (z, y, x) to LPS."""

from collections.abc import Iterable, Sequence

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.io.images import MAX_VOXELS
from lungstrata.volume import Volume, apply_affine

_SAME_PLANE_MM = 0.1
_THICKEST_SLICE_MM = 10.5
_OBLIQUE_PIXEL_MM = 0.5


def fill_contours(polygons: Sequence[np.ndarray], image_grid: np.ndarray) -> sitk.Image:
    """The voxels whose centres lie within an odd number of the polygons, so that one inside another is a hole.

    Where the polygons are parallel to a face of the image's grid, the pixels are the image's own.
    """
    polygons = [
        polygon for polygon in {polygon.tobytes(): polygon for polygon in polygons}.values() if len(polygon) > 2
    ]
    areas = [
        np.cross(polygon - polygon[0], np.roll(polygon, -1, axis=0) - polygon[0]).sum(axis=0) for polygon in polygons
    ]
    if not np.any(areas):
        return sitk.Image(1, 1, 1, sitk.sitkUInt8)
    grid = _drawing_grid(polygons, max(areas, key=np.linalg.norm), image_grid)
    drawn = [apply_affine(np.linalg.inv(grid), polygon) for polygon in polygons]
    every = np.concatenate(drawn)[:, 1:]
    first, last = np.floor(every.min(axis=0)), np.ceil(every.max(axis=0))
    shape = (last - first + 1).astype(int)
    if not np.prod(last - first + 1) * len(drawn) <= 4 * MAX_VOXELS:
        raise InputError("its contours span far more than any scan; export it again")
    planes = (_fill(polygon[:, 1:] - first, shape) for polygon in drawn)
    corners = apply_affine(grid, [(polygon[:, 0].mean(), *first) for polygon in drawn])
    return stack_planes(planes, corners, grid[:3, 1], grid[:3, 2], image_grid)


def _drawing_grid(polygons: Sequence[np.ndarray], normal: np.ndarray, image_grid: np.ndarray) -> np.ndarray:
    """A grid whose first axis is across the polygons."""
    normal = normal / np.linalg.norm(normal)
    helper = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    helper *= _OBLIQUE_PIXEL_MM / np.linalg.norm(helper)
    oblique = np.eye(4)
    oblique[:3, :3] = np.column_stack([normal, helper, np.cross(helper, normal)])
    for grid in (*(image_grid[:, [*np.roll([0, 1, 2], -axis), 3]] for axis in range(3)), oblique):
        across = grid[:3, 0] / np.linalg.norm(grid[:3, 0])
        if all(np.ptp(polygon @ across) < 3 * _SAME_PLANE_MM for polygon in polygons):
            return grid
    raise InputError("its contours do not lie in parallel planes; export it as a label map")


def _fill(polygon: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Mark where each edge crosses each row of centres; a centre is inside after an odd number of crossings."""
    (y0, x0), (y1, x1) = polygon.T, np.roll(polygon, -1, axis=0).T
    low, high = np.ceil(np.minimum(y0, y1)).astype(int), np.ceil(np.maximum(y0, y1)).astype(int)
    edge = np.repeat(np.arange(len(polygon)), high - low)
    rows = np.arange(len(edge)) - (np.cumsum(high - low) - high)[edge]
    columns = np.ceil(x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]).astype(int)
    crossings = np.zeros(shape + 1, bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:-1, :-1]


def _whole(numbers: np.ndarray, least: float = -np.inf) -> bool:
    return bool(np.all((np.abs(numbers - np.rint(numbers)) < 0.1) & (np.rint(numbers) >= least)))


def stack_planes(
    planes: Iterable[np.ndarray],
    corners_mm: np.ndarray,
    down_mm: np.ndarray,
    across_mm: np.ndarray,
    image_grid: np.ndarray,
    stated_step_mm: float = 0,
) -> sitk.Image:
    """Stack planes of one shape, given each one's first pixel in LPS and the steps to the next row and column.

    Planes that lie on the image's slices, give or take rounding, become those slices. Planes that lie elsewhere, or
    evenly on every second slice or fewer, were drawn on another scan and keep their own spacing. Planes at one place
    are combined so that what two cover is a hole.
    """
    normal = np.cross(across_mm, down_mm)
    normal /= np.linalg.norm(normal)
    heights_mm = corners_mm @ normal
    gaps_mm = np.diff(np.sort(heights_mm))
    gaps_mm = gaps_mm[gaps_mm > _SAME_PLANE_MM]
    slice_mm, first_mm = np.abs(normal @ image_grid[:3, :3]).max(), image_grid[:3, 3] @ normal
    slices = (heights_mm - first_mm) / slice_mm
    if stated_step_mm and _whole(gaps_mm / stated_step_mm, least=1):
        own_mm, trusted = stated_step_mm, True
    else:
        own_mm, trusted = gaps_mm.min(initial=np.inf), len(gaps_mm) > 1 and np.ptp(gaps_mm) < 0.2 * slice_mm
    if _whole(slices) and not (trusted and 1.5 * slice_mm < own_mm < _THICKEST_SLICE_MM):
        step_mm, first_mm = slice_mm, first_mm + np.rint(slices.min()) * slice_mm
    elif own_mm < _THICKEST_SLICE_MM:
        step_mm = gaps_mm.sum() / np.rint(gaps_mm / own_mm).sum() if len(gaps_mm) else own_mm
        first_mm = heights_mm.min()
    else:
        step_mm, first_mm = slice_mm, heights_mm.min()
    places = (heights_mm - first_mm) / step_mm
    sideways_mm = corners_mm - np.outer(heights_mm, normal)
    if np.abs(places - np.rint(places)).max() > 0.25 or np.ptp(sideways_mm, axis=0).max() > 3 * _SAME_PLANE_MM:
        raise InputError("its planes are unevenly spaced or shifted; export it as a label map")

    stack = np.zeros((0, 0, 0), bool)
    for place, plane in zip(np.rint(places).astype(int), planes, strict=True):
        if not stack.size:
            stack = np.zeros((round(places.max()) + 1, *plane.shape), bool)
        stack[place] ^= plane
    grid = np.eye(4)
    grid[:3] = np.column_stack([normal * step_mm, down_mm, across_mm, sideways_mm[0] + normal * first_mm])
    return Volume(stack, grid).to_image()
