"""``lungstrata features``, with changes over time and agreement between readers."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from helpers import command
from lungstrata import radiomics
from lungstrata.errors import InputError
from lungstrata.features import Recipe, extract_cohort, extract_image
from lungstrata.features.comparison import delta, order_timepoints
from lungstrata.io.data_table import read_data_table, require_same_extraction
from lungstrata.stats.agreement import icc

FEW = (
    "setting:\n  binWidth: 10\n  label: 1\nfeatureClass:\n  shape: [VoxelVolume]\n  firstorder:\n    - Mean\n  glcm:\n"
)


@pytest.fixture
def files(tmp_path):
    """Images a to d, which are 100 HU brighter each, and cubes of 4 to 7 voxels a side."""
    for number, name in enumerate("abcd"):
        values = np.random.default_rng(0).normal(100 * (number + 1), 30, (16, 16, 16)).astype(np.int16)
        sitk.WriteImage(sitk.GetImageFromArray(values), tmp_path / f"{name}.nii.gz")
    for side in (0, 4, 5, 6, 7):
        cube = np.pad(np.ones((side,) * 3, np.uint8), (3, 13 - side))
        sitk.WriteImage(sitk.GetImageFromArray(cube), tmp_path / f"cube{side}.nrrd")
    (tmp_path / "few.yaml").write_text(FEW)
    return tmp_path


def run(folder, table, **options):
    (folder / "cohort.csv").write_text(table)
    extract_cohort(
        folder / "cohort.csv", folder / "out", Recipe.of(params=folder / "few.yaml"), **{"jobs": 1, **options}
    )
    return pd.read_csv(folder / "out/features.csv")


def test_the_command_gives_the_librarys_values_for_chosen_contours_of_a_dicom_folder(data, tmp_path):
    folder = data / "chest_ct/4D-Lung-113/dicom"
    done = command(
        "features", folder, "--mask", folder, "--segment", "tumor_c40", "--segment", "Carina_c40", "-o", tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert "Carina_c40: the lesion is a single slice" in done.stdout
    tumour, carina = pd.read_csv(tmp_path / "features.csv").to_dict("records")
    crop = data / "nodules/4D-Lung-113_tumour"
    expected = radiomics.extract(sitk.ReadImage(crop / "ct.nii.gz"), sitk.ReadImage(crop / "mask_Tumor_c40.nii.gz"))
    assert (tumour["segment"], tumour["image_unit"], tumour["mask_resampled"]) == ("Tumor_c40", "HU", False)
    assert tumour["voxels"] == pytest.approx(expected.voxels, rel=0.01)
    for name in ("original_firstorder_Mean", "wavelet-LLL_glcm_Idn", "log-sigma-3-0-mm-3D_firstorder_Entropy"):
        assert tumour[name] == pytest.approx(expected[name], rel=0.02)
    assert np.isnan([carina[name] for name in expected]).all()


def test_a_ct_preset_on_a_pet_is_refused(data, tmp_path):
    folder = data / "petct/STS_003/PET"
    with pytest.raises(InputError, match="use the preset ctc-pet"):
        extract_image(folder / "image", folder / "mask", tmp_path)
    (row,) = extract_image(
        folder / "image", folder.parent / "nifti/CT_mask.nii.gz", tmp_path, Recipe.of("ctc-pet")
    ).rows
    assert (row["image_unit"], row["mask_resampled"]) == ("SUVbw", True)


def test_a_cohort_goes_on_past_bad_cases_and_its_order_and_jobs_change_nothing(files):
    rows = ["p2,b.nii.gz,cube5.nrrd", "=p1,a.nii.gz,cube4.nrrd", "p3,gone.nii,cube4.nrrd", "p4,c.nii.gz,"]
    rows += ["p5,c.nii.gz,cube0.nrrd", "p2,b.nii.gz,cube6.nrrd", "p6,c.nii.gz,d.nii.gz"]
    table = run(files, "\n".join(["ID,Image,Mask", *rows]))
    assert table[["id", "segment", "voxels"]].to_numpy().tolist() == [
        ["'=p1", "cube4", 64], ["p2", "cube5", 125], ["p2", "cube6", 216], ["p5", "cube0", 0],
    ]  # fmt: skip
    assert table["note"].iloc[3] == "the mask is empty"
    excluded = pd.read_csv(files / "out/excluded.csv")
    assert excluded["id"].tolist() == ["p3", "p4", "p6"]
    first = (files / "out/features.csv").read_bytes()
    (files / "out").rename(files / "first")
    run(files, "\n".join(["ID,Image,Mask", *rows[::-1]]), jobs=2)
    assert (files / "out/features.csv").read_bytes() == first
    assert (files / "out/report.html").read_text().count("data:image/jpeg") == 3


def test_a_rerun_reuses_a_case_only_while_its_files_and_settings_stand(files):
    table = "id,ct,mask\np1,a.nii.gz,cube4.nrrd\np2,b.nii.gz,cube5.nrrd\n"
    before = run(files, table)
    stamps = {file: file.stat().st_mtime_ns for file in (files / "out").rglob("rows.json")}
    (files / "b.nii.gz").write_bytes((files / "c.nii.gz").read_bytes())
    after = run(files, table)
    assert after["original_firstorder_Mean"].sub(before["original_firstorder_Mean"]).tolist() == pytest.approx([0, 100])
    assert sum(file.exists() and file.stat().st_mtime_ns == stamp for file, stamp in stamps.items()) == 1
    saved = read_data_table(files / "out/features.csv").extraction
    (files / "few.yaml").write_text(FEW.replace("10", "20"))
    assert (run(files, table)["original_glcm_Contrast"] < after["original_glcm_Contrast"]).all()
    with pytest.raises(InputError, match="made with binWidth 20, and the model's with 10"):
        require_same_extraction(saved, read_data_table(files / "out/features.csv"))


def test_delta_features_pair_by_id_and_name_who_lacks_a_time_point(files):
    rows = ["p1,Post,c.nii.gz,cube4.nrrd", "p2,Pre,a.nii.gz,cube4.nrrd", "p1,Pre,b.nii.gz,cube5.nrrd"]
    table = run(files, "\n".join(["id,timepoint,ct,mask", *rows])).set_index(["id", "timepoint"])
    changes = read_data_table(files / "out/delta.csv").values
    assert changes.index.tolist() == ["p1"]
    assert changes["original_shape_VoxelVolume"].item() == pytest.approx((64 - 125) / 125)
    means = table.loc["p1", "original_firstorder_Mean"]
    assert changes["original_firstorder_Mean"].item() == pytest.approx(means["Post"] / means["Pre"] - 1)
    assert "lack a time point, and are not in it: p2" in (files / "out/report.html").read_text()


def test_lesions_are_paired_by_their_labels_when_one_has_gone_or_failed(files):
    labels = np.zeros((16, 16, 16), np.uint8)
    labels[:4, :4, :4], labels[8:, 8:, 8:] = 1, 2
    for name, values in ("both", labels), ("second", labels * (labels == 2)):
        sitk.WriteImage(sitk.GetImageFromArray(values), files / f"{name}.nrrd")
    (files / "few.yaml").write_text(FEW.replace("  label: 1\n", ""))
    rows = ["p1,pre,a.nii.gz,both.nrrd,", "p1,post,b.nii.gz,second.nrrd,", "p2,pre,a.nii.gz,both.nrrd,1"]
    rows += ["p2,pre,gone.nii,both.nrrd,2", "p2,post,b.nii.gz,,1", "p2,post,b.nii.gz,both.nrrd,2"]
    run(files, "\n".join(["id,timepoint,ct,mask,segment", *rows]))
    changes = pd.read_csv(files / "out/delta.csv")
    assert changes[["id", "segment", "original_shape_VoxelVolume"]].to_numpy().tolist() == [["p1", 2, 0]]
    with pytest.raises(InputError, match="these are changes"):
        require_same_extraction(Recipe.of(params=files / "few.yaml").record, read_data_table(files / "out/delta.csv"))


def test_a_preset_takes_the_column_of_its_own_modality(files):
    sitk.WriteImage(sitk.ReadImage(files / "b.nii.gz", sitk.sitkFloat32) * 0.02, files / "suv.nii.gz")
    (files / "cohort.csv").write_text("id,ct,pet,mask\np1,a.nii.gz,suv.nii.gz,cube7.nrrd\n")
    for preset, mean in ("ctc-ct", 100), ("ctc-pet", 4):
        (row,) = extract_cohort(files / "cohort.csv", files / preset, Recipe.of(preset)).rows
        assert row["original_firstorder_Mean"] == pytest.approx(mean, rel=0.05)
    with pytest.raises(InputError, match="ct and pet; choose one"):
        extract_cohort(files / "cohort.csv", files / "out", Recipe.of(params=files / "few.yaml"))


def test_images_stored_the_other_way_round_make_no_model_until_they_are_turned_alike(files):
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(files / "a.nii.gz"), "LAS"), files / "flipped.nii.gz")
    sitk.WriteImage(sitk.ReadImage(files / "cube7.nrrd")[1:, 1:, 1:], files / "cube7.nrrd")
    (files / "cohort.csv").write_text("id,ct,mask\np1,a.nii.gz,cube7.nrrd\np2,flipped.nii.gz,cube7.nrrd\n")
    extract_cohort(files / "cohort.csv", files / "out", jobs=1)
    with pytest.raises(InputError, match="--axes LPS"):
        read_data_table(files / "out/features.csv")
    extract_cohort(files / "cohort.csv", files / "out", Recipe.of(axes="LPS"), jobs=1)
    assert read_data_table(files / "out/features.csv").values.nunique().max() == 1


def test_delta_keeps_its_sign_below_zero_and_is_missing_from_zero():
    found = delta(pd.DataFrame({"x": [-800.0, 0]}, ["a", "b"]), pd.DataFrame({"x": [5.0, -400]}, ["b", "a"]))
    assert found["x"].tolist() == pytest.approx([0.5, np.nan], nan_ok=True)


def test_time_points_are_ordered_by_meaning_or_refused():
    assert order_timepoints(["follow-up", "Baseline"]) == ("Baseline", "follow-up")
    assert order_timepoints(["t10", "t2"]) == ("t2", "t10")
    for names in ["a", "b"], ["pre", "mid", "post"], ["01-02-2020", "02-01-2020"]:
        with pytest.raises(InputError, match="pre and post"):
            order_timepoints(names)


def test_icc_is_shrout_and_fleiss_example_whatever_is_missing_elsewhere():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
    with_gap = np.vstack([[50, np.nan, 1, 1], ratings])
    values = np.stack(
        [with_gap, with_gap * 1e-9 + 1e-3, np.full((7, 4), 0.1), np.arange(7.0)[:, None].repeat(4, 1)], axis=2
    )
    expected = [[0.2898, 0.0188, 0.7611]] * 2 + [[np.nan] * 3, [1, 1, 1]]
    assert np.column_stack(icc(values)) == pytest.approx(np.array(expected), abs=1e-4, nan_ok=True)


def test_readers_masks_give_each_features_icc(files):
    sides = {"a": (4, 5), "b": (5, 5), "c": (7, 6), "d": (6, 7)}
    rows = [f"{name},R{n},{name}.nii.gz,cube{side}.nrrd" for name in sides for n, side in enumerate(sides[name])]
    run(files, "\n".join(["id,reader,ct,mask", *rows, "e,R0,a.nii.gz,cube4.nrrd"]))
    found = pd.read_csv(files / "out/icc.csv", index_col="feature")
    expected = icc(np.array(list(sides.values()), float)[..., None] ** 3)[0].item()
    assert found.loc["original_shape_VoxelVolume", ["icc", "lesions", "readers"]].tolist() == pytest.approx(
        [expected, 4, 2]
    )
    assert found.loc["original_firstorder_Mean", "icc"] > 0.99


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("setting:\n  force2D: true\n", "bad.yaml: our engine lacks the setting force2D"),
        ("setting:\n  binWidth: 5\n  binWidth: 9\n", "line 3.*duplicate"),
        ("setting:\n\tbinWidth: 5\n", "line 2"),
        ("", "not a parameter file"),
    ],
)
def test_a_bad_parameter_file_is_refused_before_any_work(tmp_path, text, words):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        Recipe.of(params=tmp_path / "bad.yaml")


def test_pyradiomics_as_the_engine_fills_the_same_table(files, unavailable):
    try:
        recipe = Recipe.of("ctc-ct", engine="pyradiomics")
    except InputError as error:
        unavailable(str(error))
    masks = [files / "cube6.nrrd", files / "cube0.nrrd"]
    theirs, ours = (
        extract_image(files / "a.nii.gz", masks, files / each.engine, each) for each in (recipe, Recipe.of())
    )
    assert sorted(theirs.names) == sorted(ours.names)
    for row, expected in zip(theirs.rows, ours.rows, strict=True):
        assert row["note"] == expected["note"]
        values = [[each[name] for name in ours.names] for each in (row, expected)]
        assert values[0] == pytest.approx(values[1], rel=1e-4, abs=1e-9, nan_ok=True)
    assert json.loads((files / "pyradiomics/run.json").read_text())["settings"]["engine"] == "pyradiomics"


def test_compilation_is_announced_and_happens_once(files):
    arguments = [sys.executable, "-m", "lungstrata", "features", "a.nii.gz", "--mask", "cube5.nrrd", "-o"]
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(files / "compiled")}
    runs = [subprocess.run([*arguments, out], cwd=files, env=fresh, capture_output=True, check=True) for out in "xy"]
    assert [b"Compiling" in done.stderr for done in runs] == [True, False]
