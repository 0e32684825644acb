"""The numba kernels against SciPy, SimpleITK and numpy."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import Delaunay

from helpers import array
from lungstrata.anatomy import labels, morphology
from lungstrata.anatomy.resample import isotropic, warp
from lungstrata.volume import Volume

shapes = st.tuples(*[st.integers(1, 30)] * 3)


@given(shapes, st.floats(0, morphology.MAX_RADIUS), st.booleans(), st.integers(0, 99))
def test_dilation_is_a_threshold_of_the_euclidean_distance(shape, radius, in_plane, seed):
    mask = np.random.default_rng(seed).random(shape) < 0.003
    mask.flat[seed % mask.size] = True
    distance = ndimage.distance_transform_edt(~mask, sampling=(1e3 if in_plane else 1, 1, 1))
    assert np.array_equal(morphology.dilate(mask, radius, in_plane=in_plane), np.rint(distance**2) <= radius**2)


@pytest.mark.parametrize("seed", range(3))
def test_convex_hull_holds_the_voxels_that_a_triangulation_holds(seed):
    mask = np.random.default_rng(seed).random((14, 17, 21)) < 0.004
    inside = Delaunay(np.argwhere(mask)).find_simplex(np.argwhere(np.ones(mask.shape)), tol=1e-7) >= 0
    assert np.array_equal(morphology.convex_hull(mask), inside.reshape(mask.shape))


@given(shapes, st.sampled_from([0, 0.05, 0.4, 0.97]), st.booleans())
def test_components_and_their_counts_are_scipys(shape, share, in_plane):
    mask, where = np.random.default_rng(0).random((2, *shape)) < share
    structure = ndimage.generate_binary_structure(3, 1)
    structure[::2] &= not in_plane
    expected, count = ndimage.label(mask, structure)
    found, sizes = labels.components(mask, in_plane=in_plane)
    assert np.array_equal(found, expected)
    assert np.array_equal(sizes, np.bincount(expected[mask], minlength=1))
    assert np.array_equal(
        labels.count_by_label(found, where, count + 1), np.bincount(expected[mask & where], minlength=count + 1)
    )


def test_flood_reaches_each_voxel_at_the_lowest_level_that_connects_it():
    height = np.random.default_rng(0).integers(1, 9, (6, 7, 8)).astype(np.uint8)
    seeds = np.zeros(height.shape, bool)
    seeds[0, 0, 0] = True
    _, reached = labels.flood(height, seeds, np.ones(height.shape, bool))
    for level in range(9):
        assert np.array_equal(reached <= level, ndimage.binary_propagation(seeds, mask=(height <= level) | seeds))


def test_warp_matches_itk():
    source = Volume.upright(np.random.default_rng(0).random((30, 30, 30), np.float32), 2, np.array([-30, -30, -30]))
    grid = Volume.upright(np.zeros((9, 10, 11)), 3, np.array([-15, -12, -11]))
    move = sitk.Euler3DTransform((0, 0, 0), 0.1, -0.2, 0.15, (2, -1, 3))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(move.GetMatrix(), (3, 3)), move.GetTranslation()
    expected = array(sitk.Resample(source.to_image(), grid.to_image(), move, sitk.sitkLinear))
    np.testing.assert_allclose(warp(source, grid, matrix).array, expected, atol=1e-5)


def test_isotropic_keeps_a_ramp_in_its_place():
    image = sitk.PhysicalPointSource(sitk.sitkVectorFloat32, (60, 50, 12), (5, -7, 40), (0.5, 1, 5))
    ramp = Volume.from_image(sitk.VectorIndexSelectionCast(image, 0)).with_array(array(image) @ np.float32([1, 2, 3]))
    coarse = isotropic(ramp, 2)
    expected = coarse.to_world(np.moveaxis(np.indices(coarse.array.shape), 0, -1)) @ [1, 2, 3]
    np.testing.assert_allclose(coarse.array[1:-1, 1:-1, 1:-1], expected[1:-1, 1:-1, 1:-1], atol=1e-3)
