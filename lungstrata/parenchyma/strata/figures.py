"""Figures of glyphs and of the clustering."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, Rectangle, Wedge
from PIL import Image

from lungstrata.parenchyma import glyph
from lungstrata.parenchyma.patterns import COLOURS, LABELS, PATTERNS
from lungstrata.parenchyma.strata.passes import Passes
from lungstrata.report.style import new_figure

Tile = tuple[str, Image.Image]
"""A scan's id and its glyph."""

GLYPH_KEY = (
    "Regions run clockwise from 12 o'clock: left upper, middle and lower, then right lower, middle and upper. A "
    "region's angle and a pattern's area follow their volumes, each ring encloses a further 20%, and the radius "
    "follows the lung's volume."
)

_SHEET_INCHES, _SHEET_PX = 9.5, 1900
_MOST_TILES = 2000
_LEAST_NAMED_PX = 140
_MOST_MATRIX_PX = 1400
_FIRST_PASS, _SECOND_PASS = "#00C853", "#FF1744"


def draw_glyph(axes: Axes, volumes_ml: np.ndarray, full_ml: float) -> None:
    """A vector glyph with its regions' initials."""
    radius, parts = glyph.relative_radius(volumes_ml, full_ml), glyph.sectors(volumes_ml)
    patches: list[Patch] = [
        Wedge((0, 0), radius * outer, 90 - sector.end, 90 - sector.start, fc=COLOURS[pattern], lw=0)
        for sector in parts
        for pattern, _, outer in reversed(sector.bands)
    ]
    patches += [Circle((0, 0), radius * ring, fill=False, ec="white", lw=0.3) for ring in glyph.RINGS]
    axes.add_collection(PatchCollection(patches, match_original=True))
    for sector in parts:
        axes.plot(*zip((0, 0), glyph.point(sector.start, radius), strict=True), color="white", lw=0.7)
        label_at = glyph.point((sector.start + sector.end) / 2, radius + 0.15)
        axes.text(*label_at, sector.initials, ha="center", va="center", size=6.5, color="0.3")
    axes.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect="equal")
    axes.set_axis_off()


def glyphs_figure(volumes_ml: np.ndarray, titles: Sequence[str], columns: int = 5) -> Figure:
    """A few glyphs on one scale."""
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = new_figure(max(1.9 * columns, 7.6), 2.1 * rows + 0.5)
    for place, (lung_ml, title) in enumerate(zip(volumes_ml, titles, strict=True), 1):
        axes = figure.add_subplot(rows, columns, place)
        draw_glyph(axes, lung_ml, volumes_ml.sum(axis=(1, 2)).max())
        axes.set_title(title, size=8, parse_math=False)
    return _with_key(figure)


def thinned(groups: Sequence[np.ndarray]) -> tuple[list[np.ndarray], str]:
    """Of each group, the members that a sheet has room for, and what its caption should add."""
    step = math.ceil(sum(map(len, groups)) / _MOST_TILES)
    return [rows[::step] for rows in groups], f" One in {step} is drawn, from each stratum." if step > 1 else ""


def glyph_tiles(volumes_ml: np.ndarray, ids: Sequence[str]) -> list[Tile]:
    """A cohort's glyphs on one scale, of the size that its sheets need. The largest 1% are drawn no larger."""
    side_px = _SHEET_PX // max(10, math.ceil(1.15 * math.sqrt(len(volumes_ml))))
    full_ml = float(np.percentile(volumes_ml.sum(axis=(1, 2)), 99, method="higher"))
    pictures = (glyph.glyph_image(lung_ml, side_px, full_ml=full_ml) for lung_ml in volumes_ml)
    return list(zip(ids, pictures, strict=True))


def sheet_figure(blocks: Sequence[tuple[str, Sequence[Tile]]]) -> Figure:
    """Glyphs in rows, each block under its title. Where they are few, their ids stand beneath them."""
    side = blocks[0][1][0][1].width
    named = side >= _LEAST_NAMED_PX
    columns, height, tops, bottom = _SHEET_PX // side, side + 30 * named, [], 0
    for title, tiles in blocks:
        tops.append(bottom + (50 if title else 0))
        bottom = tops[-1] + height * math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (_SHEET_PX, bottom), "white")
    figure = new_figure(_SHEET_INCHES, _SHEET_INCHES * bottom / _SHEET_PX + 0.6)
    axes = figure.subplots()
    for top, (title, tiles) in zip(tops, blocks, strict=True):
        axes.text(0, top - 8, title, size=8, parse_math=False)
        for place, (name, picture) in enumerate(tiles):
            x, y = side * (place % columns), top + height * (place // columns)
            sheet.paste(picture, (x, y))
            if named:
                label = shortened(name, side // 11)
                axes.text(x + side / 2, y + side, label, ha="center", va="top", size=6, parse_math=False)
    axes.imshow(sheet, interpolation="none")
    axes.set_axis_off()
    return _with_key(figure)


def matrix_figure(distances: np.ndarray, rows: np.ndarray, passes: Passes) -> Figure:
    """The distances among the clustered ``rows``, permuted by stratum and cluster, with both passes outlined."""
    count = len(rows)
    order = rows[np.lexsort((distances[rows, passes.exemplars[passes.clusters - 1]], passes.clusters))]
    shown = order[np.linspace(0, count - 1, min(count, _MOST_MATRIX_PX)).round().astype(int)]
    figure = new_figure(7.2, 6.6)
    axes = figure.subplots()
    image = axes.imshow(
        distances[np.ix_(shown, shown)], cmap="gray", vmin=0, extent=(0, count, count, 0), interpolation="nearest"
    )
    for labels, colour, width in ((passes.strata, _SECOND_PASS, 3.2), (passes.clusters, _FIRST_PASS, 1.2)):
        sizes = np.bincount(labels)[1:]
        for start, size in zip(sizes.cumsum() - sizes, sizes, strict=True):
            axes.add_patch(Rectangle((start, start), size, size, fill=False, ec=colour, lw=width, clip_on=False))
    sizes = np.bincount(passes.strata)[1:]
    middles, labelled = sizes.cumsum() - sizes / 2, [0]
    for stratum in range(1, len(sizes)):
        if middles[stratum] - middles[labelled[-1]] > count / 30:  # or the numbers would overlap
            labelled.append(stratum)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(middles[labelled], [str(stratum + 1) for stratum in labelled], size=8)
        axis.set_label_text("Stratum")
    figure.colorbar(image, label="Dissimilarity", shrink=0.7)
    handles = [Line2D([], [], color=colour) for colour in (_FIRST_PASS, _SECOND_PASS)]
    figure.legend(handles, ["First-pass clusters", "Strata"], loc="outside lower center", ncols=2, frameon=False)
    return figure


def shortened(name: str, most: int) -> str:
    """Ids of one cohort mostly differ at their ends."""
    return name if len(name) <= most else f"…{name[1 - most :]}"


def _with_key(figure: Figure) -> Figure:
    handles = [Patch(fc=COLOURS[pattern], label=LABELS[pattern]) for pattern in PATTERNS]
    figure.legend(handles=handles, loc="outside lower center", ncols=7, frameon=False, fontsize=8, columnspacing=1)
    return figure
