"""Volumes read back off the glyph, as Pillow and as matplotlib draw it."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import ImageColor

from lungstrata.errors import InputError
from lungstrata.parenchyma.glyph import glyph_image
from lungstrata.parenchyma.patterns import COLOURS, PATTERNS, REGIONS
from lungstrata.parenchyma.strata.figures import draw_glyph


def raster(volumes_ml, full_ml=None):
    return np.asarray(glyph_image(volumes_ml, 500, full_ml=full_ml))


def vector(volumes_ml, full_ml=None):
    figure = Figure((4, 4), dpi=250)
    draw_glyph(figure.add_axes((0, 0, 1, 1)), volumes_ml, full_ml or volumes_ml.sum())
    (canvas := FigureCanvasAgg(figure)).draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def polar(picture, pattern):
    """The hour on a clock's face and the radius of each pixel of a pattern."""
    down, right = np.argwhere((picture == ImageColor.getrgb(COLOURS[pattern])).all(axis=2)).T - (len(picture) - 1) / 2
    return np.arctan2(right, -down) % (2 * np.pi) * 6 / np.pi, np.hypot(down, right)


@pytest.mark.parametrize("draw", [raster, vector])
def test_areas_give_back_the_volumes(draw):
    volumes_ml = np.random.default_rng(0).gamma(2, 50, (6, 7))
    clockwise = volumes_ml[[0, 1, 2, 5, 4, 3]]
    hours, picture = np.r_[0, clockwise.sum(axis=1).cumsum()] / volumes_ml.sum() * 12, draw(volumes_ml)
    areas = np.array([np.histogram(polar(picture, pattern)[0], hours)[0] for pattern in PATTERNS]).T
    np.testing.assert_allclose(areas / areas.sum(), clockwise / volumes_ml.sum(), atol=0.005)


@pytest.mark.parametrize("draw", [raster, vector])
def test_the_left_lung_runs_down_the_viewers_right(draw):
    picture = draw(100 * np.eye(6, 7))
    hours = {region: polar(picture, pattern)[0].mean() for region, pattern in zip(REGIONS, PATTERNS, strict=False)}
    expected = dict(zip(REGIONS, (1, 3, 5, 11, 9, 7), strict=True))
    assert hours == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("draw", [raster, vector])
def test_the_radius_follows_the_volume(draw):
    small, large = (polar(draw(np.full((6, 7), ml / 42), 6000), "severe_laa")[1].max() for ml in (3000, 6000))
    assert small / large == pytest.approx(0.5, abs=0.01)


def test_a_lone_region_fills_the_disc_and_an_empty_lung_draws_nothing():
    volumes_ml = np.zeros((6, 7))
    assert (raster(volumes_ml) == 255).all()
    volumes_ml[4, 0] = 900
    assert len(polar(raster(volumes_ml), "normal")[0]) > 0.9 * np.pi * 245**2
    with pytest.raises(InputError, match="6 × 7"):
        glyph_image(volumes_ml.T)
