"""A small picture of a scan's patterns, for checking them by eye."""

import numpy as np
from PIL import Image, ImageColor

from lungstrata.parenchyma.glyph import glyph_image
from lungstrata.parenchyma.patterns import COLOURS
from lungstrata.volume import Volume

LEGEND = (
    "An axial slice through the lower lungs, without and with its patterns; a coronal slice; and the glyph. "
    "In the slices the patient's right is on the left. Dark green: normal. Yellow: ground glass. Orange: reticular. "
    "Red: honeycomb. Light green, light blue and dark blue: mild, moderate and severe LAA."
)

_TILE = 236, 180
_PALETTE = np.array([(0, 0, 0), *map(ImageColor.getrgb, COLOURS.values())])


def draw_preview(ct: Volume, patterns: Volume, regions_ml: np.ndarray) -> Image.Image:
    """See ``LEGEND``. The CT and the patterns share a grid."""
    lung = patterns.array > 0
    slices, rows = (np.count_nonzero(lung, axis=axes).cumsum() for axes in ((1, 2), (0, 2)))
    axial: tuple = np.s_[int(np.searchsorted(slices, 0.4 * slices[-1])), :]
    coronal: tuple = np.s_[::-1, int(np.searchsorted(rows, 0.6 * rows[-1]))]
    sheet = Image.new("RGB", (3 * _TILE[0] + _TILE[1], _TILE[1]))
    for place, (plane, axes, strength) in enumerate(((axial, [2, 1], 0), (axial, [2, 1], 0.6), (coronal, [2, 0], 0.6))):
        grey = np.interp(ct.array[plane], (-1100, 200), (0, 255))[..., None]
        pixels = grey + strength * lung[plane][..., None] * (_PALETTE[patterns.array[plane]] - grey)
        size_mm = np.multiply(ct.array.shape, ct.spacing_mm)[axes]
        width, height = (size_mm * np.min(_TILE / size_mm)).clip(1).astype(int).tolist()
        tile = Image.fromarray(pixels.astype(np.uint8)).resize((width, height), Image.Resampling.BILINEAR)
        sheet.paste(tile, (place * _TILE[0] + (_TILE[0] - width) // 2, (_TILE[1] - height) // 2))
    sheet.paste(glyph_image(regions_ml, _TILE[1]), (3 * _TILE[0], 0))
    return sheet
