"""The glyph of Raghunath et al. (2014): a lung's regions and patterns in one disc.

Regions run clockwise from 12 o'clock, down the left lung and up the right, so the disc reads like a frontal
radiograph. A region's angle follows its volume. Patterns lie in bands from the centre outwards, and a band's area
follows its volume. Each ring encloses a further 20%.
"""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lungstrata.errors import InputError
from lungstrata.parenchyma.patterns import COLOURS, PATTERNS, REGIONS

CLOCKWISE = ("left_upper", "left_middle", "left_lower", "right_lower", "right_middle", "right_upper")
RINGS = tuple(math.sqrt(share) for share in (0.2, 0.4, 0.6, 0.8))
"""As shares of the glyph's radius."""

_OVERSAMPLING = 3
_LABEL_ROOM = 0.82
_LEAST_RINGED_PX = 25  # in a smaller radius, rings would only wash out the colours


@dataclass(frozen=True)
class Sector:
    """A region of a glyph whose radius is 1. Angles are in degrees, clockwise from 12 o'clock.

    ``bands`` holds each pattern that is present with its inner and outer radius, from the centre outwards.
    """

    region: str
    start: float
    end: float
    bands: tuple[tuple[str, float, float], ...]

    @property
    def initials(self) -> str:
        return "".join(word[0] for word in self.region.split("_")).upper()


def sectors(volumes_ml: np.ndarray) -> list[Sector]:
    """The geometry of the glyph of a (6 regions, 7 patterns) array. Empty regions have no sector."""
    volumes_ml = np.asarray(volumes_ml, float)
    if volumes_ml.shape != (len(REGIONS), len(PATTERNS)) or not (np.isfinite(volumes_ml) & (volumes_ml >= 0)).all():
        raise InputError(f"a glyph needs 6 × 7 volumes, none negative or missing; the shape here is {volumes_ml.shape}")
    found, start, total = [], 0.0, volumes_ml.sum()
    for region in CLOCKWISE:
        row = volumes_ml[REGIONS.index(region)]
        if row.any():
            radii, end = [0.0, *np.sqrt(row.cumsum() / row.sum()).tolist()], start + 360 * float(row.sum() / total)
            bands = tuple((PATTERNS[index], radii[index], radii[index + 1]) for index in np.flatnonzero(row))
            found.append(Sector(region, start, end, bands))
            start = end
    return found


def relative_radius(volumes_ml: np.ndarray, full_ml: float | None) -> float:
    """The radius follows the lung's volume, and is 1 from ``full_ml`` on."""
    return min(float(np.sum(volumes_ml)) / full_ml, 1.0) if full_ml else 1.0


def point(angle: float, radius: float) -> tuple[float, float]:
    """To the right of the centre, and above it."""
    return radius * math.sin(math.radians(angle)), radius * math.cos(math.radians(angle))


def glyph_image(
    volumes_ml: np.ndarray, size_px: int = 256, *, full_ml: float | None = None, labels: bool = False
) -> Image.Image:
    """Draw a glyph on a white square.

    Args:
        volumes_ml: (6 regions, 7 patterns), in the order of ``REGIONS`` and ``PATTERNS``.
        size_px: The picture's side.
        full_ml: The lung volume that fills the picture. Give glyphs that stand side by side the same one. By default
            the glyph fills the picture whatever its volume.
        labels: Write each region's initials beside its sector.
    """
    parts, side = sectors(volumes_ml), size_px * _OVERSAMPLING
    image = Image.new("RGB", (side, side), "white")
    draw, centre = ImageDraw.Draw(image), (side - 1) / 2
    radius = 0.98 * centre * (_LABEL_ROOM if labels else 1) * relative_radius(volumes_ml, full_ml)

    def box(share: float) -> tuple[int, ...]:
        return tuple(round(centre + sign * share * radius) for sign in (-1, -1, 1, 1))

    def place(angle: float, distance: float) -> tuple[float, float]:
        right, up = point(angle, distance)
        return centre + right, centre - up

    for sector in parts:
        for pattern, _, outer in reversed(sector.bands):
            draw.pieslice(box(outer), sector.start - 90, sector.end - 90, COLOURS[pattern])
    ringed = parts and radius >= _LEAST_RINGED_PX * _OVERSAMPLING
    for ring in RINGS if ringed else ():
        draw.ellipse(box(ring), outline="white", width=max(1, round(radius / 250)))
    for sector in parts:
        draw.line([(centre, centre), place(sector.start, radius)], "white", max(1, round(radius / 110)))
        if labels:
            middle, font = (sector.start + sector.end) / 2, ImageFont.load_default(side / 17)
            draw.text(place(middle, radius + side / 20), sector.initials, "#333333", font, anchor="mm")
    return image.reduce(_OVERSAMPLING)
