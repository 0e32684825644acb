import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from helpers import dice
from lungstrata.demo.nodule import Nodule, make_nodule_scan
from lungstrata.errors import InputError
from lungstrata.ggn.nodule import REACH_MM, cautions, measure_nodule, reach_box, segment_nodule
from lungstrata.io.images import read_volume
from lungstrata.volume import Volume


def segmented(ct, point):
    """The mask on the whole grid."""
    mask, whole = segment_nodule(ct, point), np.zeros(ct.array.shape, bool)
    indices = ct.to_index(mask.to_world(np.argwhere(mask.array)))
    assert mask.array.dtype == bool and np.allclose(indices, np.rint(indices), atol=1e-6)
    whole[tuple(np.rint(indices).astype(int).T)] = True
    return whole


def clicks(mask, count):
    """The deepest voxel, and random ones from 1.5 mm inside."""
    depth = ndimage.distance_transform_edt(mask.array, mask.spacing_mm)
    others = np.random.default_rng(0).choice(np.argwhere(depth >= min(1.5, depth.max())), count - 1)
    return mask.to_world([np.unravel_index(depth.argmax(), depth.shape), *others])


def points(ct):
    return ct.to_world(np.moveaxis(np.indices(ct.array.shape), 0, -1))


CASES = {
    "pure": (Nodule(), {}),
    "faint": (Nodule(density_hu=-760, border_mm=0.5), {}),
    "3 mm solid": (Nodule(diameter_mm=3, density_hu=0), {"spacing_mm": (0.5, 0.5, 0.5), "vessels": 0}),
    "40 mm": (Nodule(diameter_mm=40, lobulation=0.15), {"spacing_mm": (1.5, 1, 1)}),
    "part-solid": (Nodule(diameter_mm=18, density_hu=-680, core_mm=8), {}),
    "irregular": (Nodule(diameter_mm=18, lobulation=0.3, elongation=1.5, texture_hu=60, bubbles=3), {}),
    "ground glass on the wall": (Nodule(diameter_mm=14), {"wall_mm": 3}),
    "solid on the wall": (Nodule(diameter_mm=14, density_hu=0), {"wall_mm": 3}),
    "5 mm slices": (Nodule(diameter_mm=18), {"spacing_mm": (5, 0.8, 0.8)}),
    "noisy": (Nodule(), {"noise_hu": 120}),
    "emphysema": (Nodule(density_hu=-800), {"lung_hu": -970}),
    "dependent": (Nodule(density_hu=-500), {"lung_hu": -680}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_synthetic_nodule_is_found_from_anywhere_inside(name):
    nodule, options = CASES[name]
    scan = make_nodule_scan(nodule, **options)
    assert min(dice(segmented(scan.ct, point), scan.mask.array) for point in clicks(scan.mask, 3)) > 0.8


@pytest.mark.parametrize("density_hu", [-600, 0])
@pytest.mark.parametrize("neighbour", ["vessel", "fissure", "wall"])
def test_the_mask_does_not_leak(neighbour, density_hu):
    scan = make_nodule_scan(Nodule(density_hu=density_hu), vessels=0)
    x, y, z = np.moveaxis(points(scan.ct), -1, 0)
    where, hu = {"vessel": (np.hypot(y - 4, z) < 2, 30), "fissure": (abs(x - 2) < 0.6, -600), "wall": (y > 4, 30)}[
        neighbour
    ]
    ct = scan.ct.with_array(np.where(where, np.maximum(scan.ct.array, hu), scan.ct.array))
    mask = segmented(ct, scan.centre_mm)
    assert np.sqrt(x**2 + y**2 + z**2)[mask].max() < 6 + 2.5
    assert dice(mask, scan.mask.array) > 0.85


@pytest.mark.parametrize("name", ["LIDC-IDRI-0001_n1", "LIDC-IDRI-0002_n1", "LIDC-IDRI-0314_n1"])
def test_lidc_nodules_agree_with_the_readers(data, name):
    ct, truth = (read_volume(data / "nodules" / name / file) for file in ("ct.nii.gz", "mask_consensus50.nii.gz"))
    masks = [segmented(ct, point) for point in clicks(truth, 5)]
    assert np.mean([dice(mask, truth.array > 0) for mask in masks]) >= 0.75
    found, drawn = measure_nodule(ct, ct.with_array(masks[0])), measure_nodule(ct, truth)
    assert found.attenuation == drawn.attenuation
    assert found.diameter_mm == pytest.approx(drawn.diameter_mm, rel=0.15)


def test_only_the_reach_is_looked_at():
    scan = make_nodule_scan(Nodule(), spacing_mm=(2, 1, 1))
    affine = scan.ct.affine.copy()
    affine[:3, 3] = scan.ct.to_world([-30, -30, -30])
    ct = Volume(np.pad(scan.ct.array, 30, mode="reflect").astype(float), affine)
    point = np.array([2.0, -1.0, 1.5])
    mask = segment_nodule(ct, point)
    spoilt = ct.with_array(np.where(np.abs(points(ct) - point).max(axis=-1) > REACH_MM, np.nan, ct.array))
    for other in (segment_nodule(ct.crop(reach_box(ct, point)), point), segment_nodule(spoilt, point)):
        assert np.array_equal(other.array, mask.array) and np.allclose(other.affine, mask.affine)


def test_an_oblique_scan_gives_the_same_voxels():
    scan = make_nodule_scan(Nodule(lobulation=0.2))
    move = np.eye(4)
    move[:3, :3], move[:3, 3] = Rotation.from_rotvec([0.3, -0.2, 0.4]).as_matrix(), [40, -90, 700]
    moved = Volume(scan.ct.array, move @ scan.ct.affine)
    assert np.array_equal(segmented(moved, move[:3, 3]), segmented(scan.ct, scan.centre_mm))


def test_a_nodule_cut_by_the_last_slice_is_found_and_marked():
    scan = make_nodule_scan(Nodule())
    box = (slice(0, len(scan.ct.array) // 2 + 3), slice(0, None), slice(0, None))
    ct = scan.ct.crop(box)
    mask = segmented(ct, scan.centre_mm)
    assert dice(mask, scan.mask.array[box]) > 0.85
    assert measure_nodule(ct, ct.with_array(mask)).cut_off


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ((0, 0, 500), "outside the image"),
        ((0, 0), "three numbers"),
        ((0, np.nan, 0), "three numbers"),
        ((14, -12, 10), "plain lung"),
        ((0, 19, 0), "chest wall"),
    ],
)
def test_a_point_in_no_nodule_is_refused(point, message):
    scan = make_nodule_scan(Nodule(), vessels=0, wall_mm=10)
    with pytest.raises(InputError, match=message):
        segment_nodule(scan.ct, point)


def test_a_thin_chest_wall_between_lung_and_air_is_no_nodule():
    voxels = np.full((60, 60, 60), 20, np.int16)
    voxels[:, :24], voxels[:, 37:] = -850, -1000
    with pytest.raises(InputError, match="chest wall"):
        segment_nodule(Volume.upright(voxels, 1.5, np.zeros(3)), (45, 45, 45))


@pytest.mark.parametrize(("shift", "message"), [(1024, "Hounsfield"), (np.nan, "NaN")])
def test_an_image_that_is_no_ct_is_refused(shift, message):
    ct = make_nodule_scan(Nodule(diameter_mm=6)).ct
    with pytest.raises(InputError, match=message):
        segment_nodule(ct.with_array(ct.array + shift), (0, 0, 0))


def test_a_mask_of_part_of_a_mass_carries_a_caution():
    scan = make_nodule_scan(Nodule(diameter_mm=60, density_hu=0), spacing_mm=(1.5, 1.5, 1.5), vessels=0)
    with pytest.raises(InputError, match="mass over 40 mm"):
        segment_nodule(scan.ct, scan.centre_mm)
    cap = scan.mask.with_array(scan.mask.array & (points(scan.ct)[..., 0] > 15))
    assert "holds the whole lesion" in cautions(measure_nodule(scan.ct, cap))[-1]
    assert "holds the whole lesion" not in cautions(measure_nodule(scan.ct, scan.mask))[-1]


def test_nothing_slow_is_imported():
    code = "import sys, lungstrata.ggn.nodule; print({'pandas', 'matplotlib', 'numba', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
