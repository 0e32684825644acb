"""Faults of a segmented scan that would make its measures wrong."""

import numpy as np

from lungstrata.anatomy.morphology import dilate
from lungstrata.anatomy.segment import WORKING_MM, Chest
from lungstrata.anatomy.spine import spine_in_front
from lungstrata.volume import bounding_box

_MOST_CUT_CM2 = 15
"""A cut this large costs an apex or a base about 15 ml. The tip of a recess is often clipped, and does no harm."""


def cut_off(chest: Chest) -> str | None:
    """Where the scan cuts through the lungs, in words; ``None`` if it holds them whole."""
    lung, beyond = chest.lungs > 0, np.pad(~chest.body, ((1, 1), (0, 0), (0, 0)), constant_values=True)
    faces = {"bottom": lung & beyond[:-2], "top": lung & beyond[2:], "side": lung & dilate(~chest.in_view[None], 1)}
    areas_cm2 = {name: np.count_nonzero(face) * WORKING_MM**2 / 100 for name, face in faces.items()}
    cuts = [f"{area:.0f} cm² of lung at its {name}" for name, area in areas_cm2.items() if area > _MOST_CUT_CM2]
    return f"the lungs are cut off: the scan ends in {' and '.join(cuts)}" if cuts else None


def misoriented(chest: Chest) -> str | None:
    """How the anatomy contradicts the header's orientation, in words; ``None`` if it does not."""
    lung = chest.lungs[bounding_box(chest.lungs)[0]] > 0
    columns = np.arange(lung.shape[2])
    from_midline = np.abs(columns - np.average(columns, weights=chest.body.sum(axis=(0, 1))))
    quarter = max(len(lung) // 4, 1)
    top, bottom = (from_midline[part.any(axis=(0, 1))].max() for part in (lung[-quarter:], lung[:quarter]))
    section = chest.body[bounding_box(chest.lungs)[0]].mean(axis=0) > 0.5
    if top > 1.1 * bottom and not cut_off(chest):
        fault = "upside down: the lungs are wider at the top than at the base"
    elif np.count_nonzero(section.any(axis=1)) > 1.2 * np.count_nonzero(section.any(axis=0)):
        fault = "on its side: the body is deeper than it is wide"
    elif spine_in_front(chest):
        fault = "back to front: the spine lies in front of the lungs"
    else:
        return None
    return f"by its header the scan is {fault}; convert it again with a tool that keeps the orientation"
