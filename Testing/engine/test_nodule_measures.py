import csv

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lungstrata.demo.nodule import Nodule, make_nodule_scan
from lungstrata.errors import InputError
from lungstrata.ggn.nodule import cautions, measure_nodule
from lungstrata.io.images import read_volume
from lungstrata.volume import Volume, bounding_box


def grid(spacing_mm=(1, 0.6, 0.6), tilt=(0, 0, 0)):
    """Plain lung, and each voxel's millimetres from the middle along the image's z, y and x."""
    shape = np.ceil(44 / np.array(spacing_mm)).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(tilt).as_matrix() @ np.diag(spacing_mm)[::-1]
    affine[:3, 3] = [-20, 35, 400]
    z, y, x = ((index - n / 2 + 0.2) * d for index, n, d in zip(np.indices(shape), shape, spacing_mm, strict=True))
    return Volume(np.full(shape, -850, np.int16), affine), z, y, x


def measured(ct, mask, dense=False, **options):
    voxels = np.where(dense, 30, np.where(mask, -620, ct.array))
    return measure_nodule(ct.with_array(voxels), ct.with_array(mask), **options)


@pytest.mark.parametrize("spacing_mm", [(1, 0.6, 0.6), (2.5, 0.9, 0.5)])
@pytest.mark.parametrize(("turn", "tilt"), [(0, (0, 0, 0)), (0.6, (0.3, -0.2, 0.5))])
def test_an_ellipsoid_has_its_axes_and_volume(spacing_mm, turn, tilt):
    ct, z, y, x = grid(spacing_mm, tilt)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    found = measured(ct, (along / 11) ** 2 + (across / 6) ** 2 + (z / 15) ** 2 < 1)
    row = found.row()
    assert [row["long_axis_mm"], row["short_axis_mm"], row["diameter_mm"]] == pytest.approx([22, 12, 17], abs=0.5)
    assert row["volume_ml"] == pytest.approx(4 / 3 * np.pi * 11 * 6 * 15 / 1000, rel=0.02)
    assert list(row.values())[4:] == [-620, 0, 0, "pure", False, 2]

    long, short = (np.subtract(axis.end_mm, axis.start_mm) for axis in (found.long_axis, found.short_axis))
    expected = Rotation.from_rotvec(tilt).apply([np.cos(turn), np.sin(turn), 0])
    assert long @ short == pytest.approx(0, abs=1e-6)
    assert abs(long @ expected) / np.linalg.norm(long) > 0.99
    middle = ct.to_world(np.array(ct.array.shape) / 2 - 0.2)
    assert np.linalg.norm(np.add(found.long_axis.start_mm, long / 2) - middle) < 1.5


@pytest.mark.parametrize("diameter_mm", [3, 5, 6, 10, 30])
def test_the_diameter_of_a_ball_is_right_to_half_a_pixel(diameter_mm):
    ct, z, y, x = grid((1, 0.7, 0.7))
    shifts = np.random.default_rng(0).uniform(0, 0.7, (4, 2))
    balls = (z**2 + (y - a) ** 2 + (x - b) ** 2 < diameter_mm**2 / 4 for a, b in shifts)
    assert np.mean([measured(ct, ball).diameter_mm for ball in balls]) == pytest.approx(diameter_mm, abs=0.7 / 2)


def test_one_voxel_can_be_measured():
    ct, z, y, x = grid((1, 1, 1))
    found = measured(ct, z**2 + y**2 + x**2 < 0.2)
    assert found.volume_ml == pytest.approx(0.001) and found.diameter_mm == pytest.approx(1.1, abs=0.2)


def test_a_stray_piece_adds_to_the_volume_but_not_to_the_axes():
    ct, z, y, x = grid()
    ball = z**2 + y**2 + x**2 < 25
    alone, both = measured(ct, ball), measured(ct, ball | (z**2 + y**2 + (x - 15) ** 2 < 2))
    assert both.diameter_mm == pytest.approx(alone.diameter_mm) and both.volume_ml > alone.volume_ml
    assert cautions(alone) == [] and "2 separate pieces" in cautions(both)[0]


@pytest.mark.parametrize("vessel_mm", [0, 2, 4])
def test_the_solid_part_is_the_core_without_its_vessel(vessel_mm):
    ct, z, y, x = grid()
    core = (z / 4) ** 2 + (y / 5) ** 2 + (x / 4) ** 2 < 1
    found = measured(ct, z**2 + y**2 + x**2 < 144, core | (np.hypot(z, y) < vessel_mm / 2))
    assert (found.attenuation, found.nodule_type, found.row()["part_solid"]) == ("part-solid", 3, True)
    assert found.solid_diameter_mm == pytest.approx(10, abs=0.7)
    assert found.solid_volume_ml == pytest.approx(4 / 3 * np.pi * 80 / 1000, rel=0.15)
    centre = found.solid.to_world(np.argwhere(found.solid.array).mean(axis=0))
    assert centre == pytest.approx(ct.to_world(np.argwhere(core).mean(axis=0)), abs=0.3)


@pytest.mark.parametrize("vessel_mm", [1.5, 3, 4.5])
def test_a_vessel_through_ground_glass_is_no_solid_part(vessel_mm):
    ct, z, y, x = grid()
    found = measured(ct, z**2 + y**2 + x**2 < 64, np.hypot(z - x / 2, y) < vessel_mm / 2)
    assert found.attenuation == "pure" and not found.solid.array.any() and found.solid_axis is None
    assert any("joined to a vessel" in caution for caution in cautions(found)) == (vessel_mm > 4)


def test_a_core_on_the_chest_wall_is_not_taken_for_a_vessel():
    ct, z, y, x = grid()
    found = measured(ct, (z**2 + y**2 + x**2 < 100) & (y < 4), (y >= 4) | (z**2 + (y - 2) ** 2 + x**2 < 2.5**2))
    assert found.solid_diameter_mm == pytest.approx(5, abs=0.7) and found.nodule_type == 2


def test_noise_is_no_solid_part():
    scan = make_nodule_scan(Nodule(diameter_mm=20, density_hu=-480), noise_hu=150, vessels=0)
    assert (scan.ct.array[scan.mask.array] > -300).mean() > 0.05
    assert measure_nodule(scan.ct, scan.mask).attenuation == "pure"


@pytest.mark.parametrize("diameter_mm", [4, 8, 25])
def test_a_blurred_rim_does_not_make_a_solid_nodule_part_solid(diameter_mm):
    scan = make_nodule_scan(Nodule(diameter_mm=diameter_mm, density_hu=0))
    row = measure_nodule(scan.ct, scan.mask).row()
    assert (row["attenuation"], row["part_solid"], row["nodule_type"]) == ("solid", None, None)


def test_the_threshold_is_an_option():
    ct, z, y, x = grid()
    squared = z**2 + y**2 + x**2
    ct, mask = ct.with_array(np.where(squared < 16, -220, -650)), ct.with_array(squared < 100)
    assert measure_nodule(ct, mask).attenuation == "part-solid"
    assert measure_nodule(ct, mask, solid_hu=-160).attenuation == "pure"


def test_a_cropped_label_map_measures_the_same():
    scan = make_nodule_scan(Nodule(core_mm=5))
    crop = scan.mask.with_array(scan.mask.array * np.uint8(7)).crop(bounding_box(scan.mask.array))
    assert measure_nodule(scan.ct, crop).row() == measure_nodule(scan.ct, scan.mask).row()


def test_masks_that_cannot_be_measured_are_refused():
    ct, z, y, x = grid()
    mask = ct.with_array(z**2 + y**2 + x**2 < 25)
    shifted = np.zeros((4, 4))
    shifted[0, 3] = 0.3
    large = Volume.upright(np.ones((4, 4, 4)), 40, np.zeros(3))
    for message, arguments, options in [
        ("empty", (ct, ct.with_array(z > 99)), {}),
        ("not the CT's", (ct, Volume(mask.array, ct.affine + shifted)), {}),
        ("not the CT's", (ct, Volume(mask.array, ct.affine * [2, 1, 1, 1])), {}),
        ("outside the CT", (ct, Volume(mask.array, ct.affine + 100 * shifted)), {}),
        ("160 mm", (large, large), {}),
        ("NaN", (ct.with_array(ct.array * np.nan), mask), {}),
        ("Hounsfield", (ct.with_array(ct.array + 1024), mask), {}),
        ("300 HU", (ct, mask), {"solid_hu": 300}),
    ]:
        with pytest.raises(InputError, match=message):
            measure_nodule(*arguments, **options)


@pytest.mark.parametrize("name", ["LIDC-IDRI-0001_n1", "LIDC-IDRI-0002_n1", "LIDC-IDRI-0314_n1"])
def test_each_lidc_reader_s_mask_has_the_texture_they_rated(data, name):
    folder = data / "nodules" / name
    ct = read_volume(folder / "ct.nii.gz")
    for rating in csv.DictReader((folder / "ratings.csv").read_text().splitlines()):
        found = measure_nodule(ct, read_volume(folder / f"mask_reader{rating['reader']}.nii.gz"))
        # LIDC rates ground glass 1, part-solid 3 and solid 5; 2 and 4 lie between.
        assert abs({"pure": 1, "part-solid": 3, "solid": 5}[found.attenuation] - int(rating["texture"])) <= 1
