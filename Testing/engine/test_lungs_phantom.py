"""`lungs` on synthetic chests, whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy import ndimage

from helpers import array, command, dice, save
from lungstrata.chest import analyse, measure_lungs
from lungstrata.demo.phantom import Build, make_phantom
from lungstrata.errors import InputError
from lungstrata.io.case import Case


def positions(phantom):
    return np.moveaxis(phantom.ct.to_world(np.moveaxis(np.indices(phantom.body.shape), 0, -1)), -1, 0)


def analyse_array(phantom, hu, folder, **files):
    return analyse(Case("x", {"ct": save(phantom.ct.with_array(hu), folder / "ct.nrrd"), **files}))


def test_masks_match_the_truth_without_table_airways_or_stomach(phantom, phantom_analysis):
    lungs, body = array(phantom_analysis.lungs), array(phantom_analysis.body) > 0
    assert dice(lungs == 1, phantom.lungs == 1) > 0.99
    assert dice(lungs == 2, phantom.lungs == 2) > 0.99
    assert dice(body, phantom.body) > 0.998
    assert not (body & ~ndimage.binary_dilation(phantom.body, iterations=2)).any()
    assert not lungs[phantom.body & (phantom.lungs == 0) & (phantom.ct.array < -900)].any()


def test_measures_match_the_formulas_that_drew_the_chest(phantom, phantom_analysis):
    row, build = phantom_analysis.row, Build()
    assert row["lung_volume_ml"] == pytest.approx((phantom.lungs > 0).sum() * 0.008, rel=0.01)
    assert row["lung_width_mm"] == pytest.approx(2 * build.half_width_mm, abs=3)
    assert row["lung_depth_mm"] == pytest.approx(2 * build.half_depth_mm, abs=3)
    assert row["lung_height_mm"] == pytest.approx(build.height_mm + 45, abs=4)

    def ellipse_cm2(outside_mm):
        return np.pi * (build.half_width_mm + outside_mm) * (build.half_depth_mm + outside_mm) / 100

    assert row["t8_fat_cm2"] == pytest.approx(ellipse_cm2(33) - ellipse_cm2(18), rel=0.03)
    ribs_cm2 = 0.07 * 2 * ellipse_cm2(0) * 10 / 26
    assert row["t8_muscle_cm2"] == pytest.approx(ellipse_cm2(18) - ellipse_cm2(0) - ribs_cm2, rel=0.1)
    assert row["fat_muscle_ratio"] == pytest.approx(row["fat_cm2"] / row["muscle_cm2"])
    for level in (5, 8, 10):
        assert row[f"t{level}_z_mm"] == pytest.approx(phantom.vertebrae_mm[level][2], abs=4)
    assert not row["outline_cut"]


def test_density_scores_count_the_native_voxels_of_the_lung_alone(phantom, tmp_path):
    hu, lung = phantom.ct.array.copy(), phantom.lungs > 0
    draw = np.random.default_rng(0).random(hu.shape)
    hu[lung & (draw < 0.2)], hu[lung & (draw > 0.95)] = -970, -500  # single voxels, which resampling would blur away
    trachea = phantom.body & (phantom.ct.array < -900) & (positions(phantom)[2] > 0) & ~lung
    with_airways = save(phantom.ct.with_array((lung | trachea).astype(np.uint8)), tmp_path / "mask.nrrd")
    for files in ({}, {"lungs": with_airways}):
        row = analyse_array(phantom, hu, tmp_path, **files).row
        assert row["laa950_percent"] == pytest.approx(20, abs=0.15)
        assert row["haa_percent"] == pytest.approx(5, abs=0.15)
        assert row["perc15_hu"] == -970


@pytest.mark.parametrize("radius_mm", [5, 12, 25])
def test_a_nodule_on_the_pleura_stays_in_the_lung(phantom, radius_mm, tmp_path):
    x, y, z = positions(phantom)
    nodule = (np.sqrt((x + 135 - 0.5 * radius_mm) ** 2 + y**2 + (z + 20) ** 2) < radius_mm) & (phantom.lungs > 0)
    result = analyse_array(phantom, np.where(nodule, 40, phantom.ct.array).astype(np.int16), tmp_path)
    assert (array(result.lungs)[nodule] == 1).mean() > 0.8


def test_thick_ground_glass_in_the_back_half_stays_in_the_lung(phantom, tmp_path):
    dense = (phantom.lungs > 0) & (positions(phantom)[1] > 0)
    result = analyse_array(phantom, np.where(dense, -300, phantom.ct.array).astype(np.int16), tmp_path)
    assert dice(array(result.lungs) > 0, phantom.lungs > 0) > 0.98


def test_arms_against_the_chest_are_not_chest_wall(tmp_path):
    slim = make_phantom(Build(half_width_mm=115, fat_mm=10))
    x, y, _ = positions(slim)
    arms = (np.hypot(np.abs(x) - 175, y) < 42) & ~slim.body
    alone, beside = (analyse_array(slim, hu, tmp_path).row for hu in (slim.ct.array, np.where(arms, 50, slim.ct.array)))
    assert beside["muscle_cm2"] == pytest.approx(alone["muscle_cm2"], rel=0.04)


def test_levels_without_a_spine_are_said_to_be_guessed(phantom, phantom_analysis, tmp_path):
    assert phantom_analysis.row["levels_from"] == "spine"
    result = analyse_array(phantom, np.where(phantom.ct.array > 120, phantom.ct.array % 40, phantom.ct.array), tmp_path)
    assert result.row["levels_from"] == "proportions"


def test_with_one_lung_gone_the_stomach_does_not_take_its_place(phantom, tmp_path):
    row = analyse_array(phantom, np.where(phantom.lungs == 2, 20, phantom.ct.array).astype(np.int16), tmp_path).row
    assert row["left_lung_volume_ml"] == 0
    assert np.isnan(row["muscle_cm2"])  # or the airless side would count as muscle
    assert row["right_lung_volume_ml"] == pytest.approx((phantom.lungs == 1).sum() * 0.008, rel=0.01)


@pytest.mark.parametrize(("order", "name"), [("RAS", "a.nii.gz"), ("SAL", "a.mha"), ("PIR", "a.nhdr")])
def test_axis_order_and_format_change_nothing(phantom, phantom_analysis, order, name, tmp_path):
    image = sitk.DICOMOrient(phantom.ct.to_image(), order)
    sitk.WriteImage(image, tmp_path / name)
    assert measure_lungs(tmp_path / name, tmp_path / "out").row == pytest.approx(phantom_analysis.row)
    lungs = sitk.ReadImage(tmp_path / "out" / "lungs.nii.gz")
    assert lungs.GetSize() == image.GetSize()
    assert lungs.GetDirection() + lungs.GetOrigin() == pytest.approx(image.GetDirection() + image.GetOrigin())
    assert lungs[lungs.TransformPhysicalPointToIndex((-80, 0, 0))] == 1  # LPS: the patient's right is at negative x


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda hu: hu + 1024, "not a CT in Hounsfield"),
        (lambda hu: hu.clip(-160, 240), "not a CT in Hounsfield"),
        (lambda hu: np.zeros_like(hu), "not a CT in Hounsfield"),
        (lambda hu: hu.clip(-1350, 150), "clipped to a window"),
        (lambda hu: hu.clip(-900), "clipped to a window"),
        (lambda hu: hu.swapaxes(1, 2), "on its side"),
        (lambda hu: hu[::-1], "upside down"),
        (lambda hu: hu[:, ::-1], "back to front"),
        (lambda hu: hu[:12], "no lungs"),
    ],
)
def test_an_unusable_image_is_refused_with_its_cause(phantom, spoil, message, tmp_path):
    with pytest.raises(InputError, match=message):
        analyse_array(phantom, np.ascontiguousarray(spoil(phantom.ct.array)), tmp_path)


@pytest.mark.parametrize(("box", "where"), [(np.s_[70:], "bottom"), (np.s_[:130], "top"), (np.s_[..., :175], "side")])
def test_a_cut_through_the_lungs_is_found(phantom, box, where, tmp_path):
    assert where in analyse_array(phantom, np.ascontiguousarray(phantom.ct.array[box]), tmp_path).cut_off


@pytest.mark.parametrize("padding_hu", [-3024, -1024])
def test_a_body_that_leaves_the_reconstruction_circle_is_flagged(padding_hu, tmp_path):
    wide = make_phantom(Build(fat_mm=40))
    hu = wide.ct.array[:, :, 22:-22].copy()
    y, x = np.meshgrid(*[np.linspace(-1, 1, size) for size in hu.shape[1:]], indexing="ij")
    hu[:, np.hypot(x, y) > 1] = padding_hu
    result = analyse_array(wide, hu, tmp_path)
    assert result.row["t8_outline_cut"]
    assert result.cut_off is None


@pytest.mark.parametrize("relabel", [[0, 2, 1], [0, 1, 1], [0, 255, 7]])
def test_a_given_mask_is_measured_whatever_its_numbers(phantom, phantom_file, relabel, tmp_path):
    truth = phantom.lungs * (positions(phantom)[1] < 60)
    mask = sitk.DICOMOrient(phantom.ct.with_array(np.uint8(relabel)[truth]).to_image(), "RAS")
    sitk.WriteImage(mask, tmp_path / "mask.nii.gz")
    assert np.array_equal(
        array(measure_lungs(phantom_file, tmp_path / "o", lungs=tmp_path / "mask.nii.gz").lungs), truth
    )


def test_a_mask_of_something_else_is_refused(phantom, phantom_file, tmp_path):
    body = save(phantom.ct.with_array(phantom.body), tmp_path / "body.nrrd")
    with pytest.raises(InputError, match="does not lie on the lungs"):
        measure_lungs(phantom_file, tmp_path / "out", lungs=body)


def test_a_given_body_is_measured(phantom, phantom_file, phantom_analysis, tmp_path):
    peeled = ndimage.binary_erosion(phantom.body, np.ones((1, 3, 3)), iterations=3)
    result = measure_lungs(phantom_file, tmp_path / "o", body=save(phantom.ct.with_array(peeled), tmp_path / "b.nrrd"))
    assert np.array_equal(array(result.body), peeled)
    assert result.row["t8_fat_cm2"] < 0.6 * phantom_analysis.row["t8_fat_cm2"]


def test_given_points_replace_the_estimated_levels(phantom_file, tmp_path):
    points = [{"label": "T5", "position": [0, -60, 33]}, {"label": "vertebrae_T10", "position": [0, -60, -71]}]
    path = tmp_path / "levels.mrk.json"
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": points}]}))
    row = measure_lungs(phantom_file, tmp_path / "out", vertebrae=path).row
    assert (row["t5_z_mm"], row["t8_z_mm"], row["t10_z_mm"]) == (33, None, -71)
    assert row["t5_fat_cm2"] > 0
    assert np.isnan(row["fat_cm2"])


def test_the_command_writes_masks_and_measures(phantom_file, phantom_analysis, tmp_path):
    assert command("lungs", phantom_file, "-o", tmp_path).returncode == 0
    assert pd.read_csv(tmp_path / "measures.csv")["lung_volume_ml"][0] == pytest.approx(
        phantom_analysis.row["lung_volume_ml"]
    )
    assert np.array_equal(array(tmp_path / "body.nii.gz"), array(phantom_analysis.body))
    assert json.loads((tmp_path / "run.json").read_text())["versions"]["numpy"] == np.__version__


def test_the_command_explains_bad_input_without_a_traceback(tmp_path):
    (tmp_path / "ct.nii.gz").write_text("not an image")
    result = command("lungs", tmp_path / "ct.nii.gz", "-o", tmp_path / "out")
    assert result.returncode == 1
    assert "ct.nii.gz: not a readable" in result.stderr
    assert "Traceback" not in result.stderr
