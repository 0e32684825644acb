"""A small picture of a lesion, for checking its mask by eye."""

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageFilter

from lungstrata.radiomics.lesion import Lesion

LEGEND = "The lesion's largest section across each axis of the image, with the outline of the voxels that were used."

_TILE = 150
_OUTLINE = 255, 80, 40


def draw_preview(image: sitk.Image, lesion: Lesion) -> Image.Image:
    """See ``LEGEND``. Slices are drawn as they are stored, with later slices higher up."""
    voxels, spacing_mm = sitk.GetArrayViewFromImage(image), np.array(image.GetSpacing()[::-1])
    side_mm = 1.3 * max(lesion.inside.shape * spacing_mm) + 15
    starts = np.array([axis.start for axis in lesion.box])
    offsets = np.outer(side_mm / spacing_mm, np.linspace(-0.5, 0.5, _TILE))
    indices = np.floor(offsets + (starts + np.array(lesion.inside.shape) / 2)[:, None]).astype(int)
    indices[0] = indices[0, ::-1]
    greys, masks = [], []
    for axis in range(3):
        largest = lesion.inside.sum(axis=tuple({0, 1, 2} - {axis})).argmax()
        wanted = [[starts[axis] + largest] if along == axis else indices[along] for along in range(3)]
        greys.append(_sample(voxels, wanted, np.nan))
        masks.append(
            _sample(lesion.inside, [np.array(at) - start for at, start in zip(wanted, starts, strict=True)], 0)
        )
    grey = np.hstack(greys)
    low, high = np.percentile(np.append(grey[np.isfinite(grey)], [] if np.isfinite(grey).any() else 0), (1, 99.5))
    sheet = Image.fromarray(np.nan_to_num(np.interp(grey, (low, high + 1e-9), (0, 255))).astype(np.uint8)).convert(
        "RGB"
    )
    inside = Image.fromarray(np.hstack(masks).astype(np.uint8) * 255)
    outline = np.array(inside.filter(ImageFilter.MaxFilter(3))) - np.array(inside)
    sheet.paste(_OUTLINE, mask=Image.fromarray(outline))
    return sheet


def _sample(array: np.ndarray, indices: list, outside: float) -> np.ndarray:
    kept = [np.clip(along, 0, size - 1) for along, size in zip(indices, array.shape, strict=True)]
    z, y, x = np.ix_(*(np.flatnonzero(a != b) for a, b in zip(kept, indices, strict=True)))
    sampled = array[np.ix_(*kept)].astype(float)
    sampled[z.ravel()] = sampled[:, y.ravel()] = sampled[:, :, x.ravel()] = outside
    return sampled.squeeze()
