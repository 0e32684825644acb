"""Properties that must hold however a scan is stored, and whatever is drawn on it."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Outline
from scipy.spatial.transform import Rotation

from dicom_writer import decimals, enhanced, slices, write
from helpers import array, save
from lungstrata.chest import analyse
from lungstrata.demo.phantom import Build, make_phantom
from lungstrata.io.case import Case
from lungstrata.io.images import read_scan
from lungstrata.io.planes import fill_contours
from lungstrata.volume import Volume, affine_of, apply_affine

ORDERS = ["".join(order) for ends in itertools.product("LR", "PA", "SI") for order in itertools.permutations(ends)]
seeds = st.integers(0, 2**32 - 1)


def write_dicom(image, folder, multi_frame):
    grid = affine_of(image)
    cosines = np.reshape(image.GetDirection(), (3, 3)).T[:2].ravel()
    parts = slices(
        (array(image) + 1024).astype(np.int16),
        positions=apply_affine(grid, [(z, 0, 0) for z in range(image.GetDepth())]),
        ImageOrientationPatient=decimals(cosines),
        PixelSpacing=decimals(image.GetSpacing()[1::-1]),
    )
    write([enhanced(parts)] if multi_frame else parts, folder)
    return folder


def random_grid(random):
    """Unequal voxels, turned any way and perhaps mirrored."""
    grid = np.eye(4)
    grid[:3, :3] = Rotation.random(rng=random).as_matrix() * random.uniform(0.5, 4, 3) * random.choice([-1, 1], 3)
    grid[:3, 3] = random.uniform(-900, 900, 3)
    return grid


@given(seeds, st.booleans())
def test_every_voxel_of_a_dicom_series_keeps_its_place(tmp_path_factory, seed, multi_frame):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 7, 3)
    known = Volume(np.arange(shape.prod()).reshape(shape), random_grid(random))
    image = read_scan(write_dicom(known.to_image(), tmp_path_factory.mktemp("dicom"), multi_frame)).image
    read = Volume.from_image(image)
    places = np.transpose(np.unravel_index(read.array.ravel(), shape))
    assert read.to_world(list(np.ndindex(read.array.shape))) == pytest.approx(known.to_world(places), abs=1e-4)


@pytest.fixture(scope="module")
def chest(tmp_path_factory):
    """A turned chest with voxels of three sizes, and its measures."""
    ct = make_phantom(Build(), turn_deg=(3, -2, 5), spacing_mm=3.5).ct
    ct = Volume(ct.array, ct.affine * [1.1, 0.96, 1, 1])
    return ct.to_image(), analyse(Case("", {"ct": save(ct, tmp_path_factory.mktemp("chest") / "ct.nrrd")})).row


@settings(max_examples=4, phases=[Phase.generate])
@given(st.sampled_from(ORDERS), st.tuples(*[st.integers(-1500, 1500)] * 3))
def test_any_orientation_and_origin_gives_the_same_lung_measures(chest, tmp_path_factory, order, shift_mm):
    upright, expected = chest
    image = sitk.DICOMOrient(upright, order)
    image.SetOrigin(np.add(image.GetOrigin(), shift_mm).tolist())
    row = analyse(Case("", {"ct": write_dicom(image, tmp_path_factory.mktemp("dicom"), False)})).row
    levels = {name: value + shift_mm[2] for name, value in expected.items() if name.endswith("_z_mm")}
    assert row == pytest.approx(expected | levels)


@given(seeds, st.integers(0, 2))
def test_contours_cover_the_centres_that_an_odd_number_enclose(seed, axis):
    """Any polygons, crossing themselves and each other, along any axis of any grid; against matplotlib."""
    random = np.random.default_rng(seed)
    grid, expected, polygons = random_grid(random), np.zeros((14, 14, 14), bool), []
    centres = list(np.ndindex(14, 14))
    for plane in range(5, 5 + random.integers(1, 5)):
        for _ in range(random.integers(1, 4)):
            corners = random.uniform(-3, 16, (random.integers(3, 10), 2))
            np.moveaxis(expected, axis, 0)[plane] ^= Outline(corners).contains_points(centres).reshape(14, 14)
            polygons.append(apply_affine(grid, np.insert(corners, axis, plane, axis=1)))
    drawn = fill_contours([polygons[index] for index in random.permutation(len(polygons))], grid)
    placed = sitk.Resample(drawn, Volume(expected, grid).to_image(), interpolator=sitk.sitkNearestNeighbor)
    np.testing.assert_array_equal(array(placed), expected)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=4, max_size=4, unique=True))
def test_two_contours_that_share_an_edge_through_centres_share_no_voxel_and_lose_none(corners):
    """Two triangles make up a quadrilateral, so their masks must add up to its mask."""
    grid = np.eye(4)[[2, 1, 0, 3]]
    like = Volume(np.zeros((1, 10, 10), bool), grid).to_image()

    def mask(*numbers):
        drawn = fill_contours([np.array([(*corners[number], 0.0) for number in numbers])], grid)
        return array(sitk.Resample(drawn, like, interpolator=sitk.sitkNearestNeighbor))

    np.testing.assert_array_equal(mask(0, 1, 2) ^ mask(0, 2, 3), mask(0, 1, 2, 3))
