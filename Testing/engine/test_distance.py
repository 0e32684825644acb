import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

import lungstrata
from lungstrata.errors import InputError
from lungstrata.habitus import pairwise_mad
from lungstrata.habitus.distance import ROOM_HU, UNSEEN_HU, pairwise_mad_of_files


def by_definition(volumes, masks):
    values, masks = volumes.reshape(len(volumes), -1).astype(np.int64), masks.reshape(len(masks), -1)
    with np.errstate(invalid="ignore"):
        result = np.array(
            [(abs(a - values) * (m & masks)).sum(1) / (m & masks).sum(1) for a, m in zip(values, masks, strict=True)]
        )
    np.fill_diagonal(result, 0)
    return result


@given(
    st.integers(1, 11),
    st.sampled_from([1, 31, 1024, 1025, 70_001]),
    st.sampled_from([3, 1000, 4095, 32767]),
    st.sampled_from([0.001, 0.5, 1]),
    st.integers(1, 3),
)
def test_equals_the_definition_exactly(scans, voxels, extreme, share, jobs):
    rng = np.random.default_rng(scans + voxels)
    volumes = rng.choice([-extreme - 1, 0, 1, extreme], (scans, voxels)).astype(np.int16)
    masks = rng.random((scans, voxels)) < share
    np.testing.assert_array_equal(pairwise_mad(volumes, masks, jobs=jobs), by_definition(volumes, masks))


def test_without_masks_it_is_scipys_cityblock_across_tiles():
    volumes = np.random.default_rng(0).integers(-1024, 3072, (801, 5, 6, 7), np.int16)
    expected = squareform(pdist(volumes.reshape(801, -1), "cityblock")) / 210
    np.testing.assert_array_equal(lungstrata.habitus.pairwise_mad(volumes, np.ones(volumes.shape, bool)), expected)


def test_views_and_other_types_are_taken_but_fractions_are_not_cut_off():
    rng = np.random.default_rng(0)
    volumes, masks = rng.integers(-900, 900, (5, 40, 30)).astype(float), rng.random((5, 40, 30)) < 0.6
    expected = by_definition(volumes[::-1, ::2], masks[::-1, ::2])
    volumes[~masks] = np.nan
    np.testing.assert_array_equal(pairwise_mad(volumes[::-1, ::2], masks[::-1, ::2].astype(np.uint8) * 255), expected)
    with pytest.raises(InputError, match="round"):
        pairwise_mad(volumes + 0.5, masks)
    with pytest.raises(InputError, match="one shape"):
        pairwise_mad(volumes, masks[:4])


def test_files_give_what_arrays_give(tmp_path):
    rng = np.random.default_rng(0)
    volumes = rng.choice(np.int16([UNSEEN_HU, ROOM_HU, -800, -100, 40, 700]), (7, 3, 100_003))
    files = [tmp_path / f"{index}.npy" for index in range(7)]
    for file, volume in zip(files, volumes, strict=True):
        np.save(file, volume)
    expected = by_definition(volumes, volumes > ROOM_HU)
    distances, shared = pairwise_mad_of_files(files)
    np.testing.assert_array_equal(distances, expected)
    assert shared[5, 2] == ((volumes[5] > ROOM_HU) & (volumes[2] > ROOM_HU)).sum()
    np.testing.assert_array_equal(pairwise_mad_of_files(files[:3], files[3:])[0], expected[:3, 3:])
