"""The numbers that describe a segmented chest (Xu et al. 2023, section 2.4)."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import ConvexHull

from lungstrata.anatomy.composition import Wall
from lungstrata.anatomy.lungs import LEFT, RIGHT
from lungstrata.anatomy.morphology import dilate, row_ends
from lungstrata.anatomy.resample import refine
from lungstrata.anatomy.segment import Chest
from lungstrata.anatomy.validity import PADDING_HU
from lungstrata.volume import Volume, bounding_box


def lung_volumes(lungs: Volume) -> dict[str, float]:
    right, left = (np.count_nonzero(lungs.array == side) * lungs.voxel_ml for side in (RIGHT, LEFT))
    return {"lung_volume_ml": right + left, "right_lung_volume_ml": right, "left_lung_volume_ml": left}


def lung_outline(lungs: Volume) -> np.ndarray:
    """LPS corners of the convex hull of the lungs' voxels: all that is needed to measure them in any pose."""
    lungs = lungs.crop(bounding_box(lungs.array))
    ends = row_ends(lungs.array > 0)
    corners = ends[ConvexHull(ends, qhull_options="QJ").vertices, None] + np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
    points = lungs.to_world(corners.reshape(-1, 3))
    return points[ConvexHull(points).vertices]


def lung_dimensions(outline_mm: np.ndarray) -> dict[str, float]:
    """Extent of both lungs together, from side to side, front to back and foot to head, and the ratios."""
    width, depth, height = np.ptp(outline_mm, axis=0).tolist()
    return {
        "lung_width_mm": width,
        "lung_depth_mm": depth,
        "lung_height_mm": height,
        "width_depth_ratio": width / depth,
        "height_width_ratio": height / width,
        "height_depth_ratio": height / depth,
    }


def densitometry(ct: Volume, lungs: Volume, chest: Chest) -> dict[str, float]:
    """LAA-950, Perc15 and HAA on the CT's own voxels, without the airways, whatever the lung mask holds."""
    box = bounding_box(lungs.array)
    ct = ct.crop(box)
    lumen = refine(ct, chest.ct.with_array(dilate(chest.airways, 1)), chest.airways, (-np.inf, -750))
    values = ct.array[(lungs.array[box] > 0) & (lumen.array == 0)]
    values = values[values > PADDING_HU]
    return {
        "laa950_percent": 100 * float(np.mean(values < -950)),
        "perc15_hu": float(np.percentile(values, 15)),
        "haa_percent": 100 * float(np.mean((values >= -600) & (values <= -250))),
        "mean_lung_hu": float(values.mean(dtype=float)),
    }


def body_composition(walls: Mapping[int, Wall | None]) -> dict[str, float | bool | None]:
    """Areas at each level, and their sums as the paper tabulates them. A missing level leaves the sums missing."""
    row: dict[str, float | bool | None] = {}
    fat = muscle = 0.0
    for level, wall in walls.items():
        fat_cm2, muscle_cm2 = (wall.fat_cm2, wall.muscle_cm2) if wall else (np.nan, np.nan)
        row[f"t{level}_fat_cm2"], row[f"t{level}_muscle_cm2"] = fat_cm2, muscle_cm2
        row[f"t{level}_fat_muscle_ratio"] = fat_cm2 / muscle_cm2 if muscle_cm2 else np.nan
        row[f"t{level}_outline_cut"] = wall.cut if wall else None
        fat, muscle = fat + fat_cm2, muscle + muscle_cm2
    return row | {
        "fat_cm2": fat,
        "muscle_cm2": muscle,
        "fat_muscle_ratio": fat / muscle if muscle else np.nan,
        "outline_cut": any(wall.cut for wall in walls.values() if wall),
    }
