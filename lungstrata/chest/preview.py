"""A small picture of a case, for checking its masks by eye."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw

from lungstrata.anatomy.composition import Wall
from lungstrata.anatomy.lungs import LEFT, RIGHT
from lungstrata.anatomy.morphology import erode
from lungstrata.anatomy.segment import Chest
from lungstrata.volume import bounding_box

LEGEND = (
    "A coronal slice through the carina, then T5, T8 and T10; the patient's right is on the left. Blue: right lung. "
    "Green: left lung. White line: body. Yellow: fat. Red: muscle."
)

_TILE = 220, 170
_LUNG_COLOURS = {RIGHT: (60, 150, 255), LEFT: (60, 220, 120)}
_FAT, _MUSCLE = (255, 210, 60), (230, 60, 60)


def draw_preview(chest: Chest, walls: Mapping[int, Wall | None]) -> Image.Image:
    """See ``LEGEND``."""
    slices, rows, _ = bounding_box(chest.lungs, 10)
    coronal = slices, (rows.start + rows.stop) // 2 if chest.carina is None else round(chest.carina[1])
    tiles = {"R": _paint(chest, coronal)[::-1]}
    for level, wall in walls.items():
        if wall:
            tiles[f"T{level}"] = axial = _paint(chest, (wall.z,))
            _tint(axial, wall.fat, _FAT, 0.5)
            _tint(axial, wall.muscle, _MUSCLE, 0.5)
    sheet = Image.new("RGB", (_TILE[0] * (1 + len(walls)), _TILE[1]))
    for place, (label, pixels) in enumerate(tiles.items()):
        tile = Image.fromarray(pixels.astype(np.uint8))
        tile.thumbnail(_TILE)
        sheet.paste(tile, (place * _TILE[0] + (_TILE[0] - tile.width) // 2, (_TILE[1] - tile.height) // 2))
        ImageDraw.Draw(sheet).text((place * _TILE[0] + 3, 2), label, "white", stroke_width=1, stroke_fill="black")
    return sheet


def _paint(chest: Chest, plane: tuple) -> np.ndarray:
    def outline(mask: np.ndarray) -> np.ndarray:
        return mask & ~erode(mask[None], 1)[0]

    grey = np.interp(chest.ct.array[plane], (-1000, 600), (0, 220))
    pixels = np.repeat(grey[..., None], 3, axis=2)
    _tint(pixels, outline(chest.body[plane]), (255, 255, 255), 1)
    for side, colour in _LUNG_COLOURS.items():
        _tint(pixels, chest.lungs[plane] == side, colour, 0.25)
        _tint(pixels, outline(chest.lungs[plane] == side), colour, 0.8)
    return pixels


def _tint(pixels: np.ndarray, mask: np.ndarray, colour: tuple[int, int, int], strength: float) -> None:
    pixels[mask] += strength * (np.array(colour) - pixels[mask])
