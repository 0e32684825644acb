"""``lungstrata ctc`` from scans and contours."""

import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from helpers import array, command
from lungstrata import ctc
from lungstrata.demo.ctc import write_cohort
from lungstrata.errors import InputError

BRIEF = "--repeats", 1, "--inner-repeats", 1, "--components", 1, "--most-features", 2, "--permutations", 0, "--jobs", 1


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("patients"), cases=20, seed=1, jobs=1)


def edited(cohort, name, table):
    table.to_csv(cohort.with_name(name), index=False)
    return cohort.with_name(name)


def test_real_dicom_goes_from_files_to_blocks(data, tmp_path):
    """The raw PET stands in for a later one. It is the same scan in Bq/mL, so its SUV must not have changed."""
    folder, rows = data / "petct", []
    for name in ("STS_003", "STS_001", "STS_002"):
        rows.append({"ID": name, "CT pre": folder / name / "CT/image", "PET pre": folder / name / "PET/image"})
        rows[-1] |= {"Mask pre": folder / name / "CT/mask", "Site": "thigh"}
    rows[1] |= {
        "PET post": folder / "STS_001_raw_pet/image",
        "Mask post": folder / "STS_001_raw_pet/mask",
        "segment_post": "GTV_Mass",
    }
    built = ctc.blocks(edited(tmp_path / "x", "cohort.csv", pd.DataFrame(rows)), tmp_path / "out", jobs=1)
    blocks = {name: pd.read_csv(path, index_col="id") for name, path in built.paths.items()}
    shapes = {
        name: table.drop(columns=["extraction", "contour_origin"], errors="ignore").shape
        for name, table in blocks.items()
    }
    assert shapes == {
        "ct_pre": (3, 1562),
        "pet_pre": (3, 1548),
        "pet_post": (1, 1548),
        "pet_delta": (1, 1548),
        "clinical": (3, 1),
    }
    for name, row in blocks["pet_pre"].iterrows():
        suv, mask = (array(folder / name / f"nifti/PET_{file}.nii.gz") for file in ("image", "mask"))
        assert row["original_firstorder_Maximum"] == pytest.approx(suv[mask > 0].max(), abs=1e-3)
        assert row["original_firstorder_Mean"] == pytest.approx(suv[mask > 0].mean(), rel=0.01)
    assert abs(blocks["pet_delta"].loc["STS_001", "original_firstorder_Maximum"]) < 1e-4
    assert built.missing[["id", "block"]].to_numpy().tolist() == [["STS_002", "pet_post"], ["STS_003", "pet_post"]]


def test_a_wanting_later_contour_is_carried_only_on_request_and_lands_on_the_tumour(cohort, tmp_path):
    table = pd.read_csv(cohort).head(3)
    table.loc[1:, "mask_post"] = None
    path = edited(cohort, "gaps.csv", table)
    plain = ctc.blocks(path, tmp_path, jobs=1)
    assert len(plain.missing) == 4 and plain.missing["reason"].str.contains("--carry").all()
    carried = ctc.blocks(path, tmp_path, ctc.Imaging(carry=True), jobs=1)
    lesions = carried.lesions.set_index(["id", "block"])
    assert carried.missing.empty and "carried by rigid registration" in (tmp_path / "report.html").read_text()
    for row in table.iloc[1:].itertuples():
        assert lesions.loc[(row.id, "pet_post"), "maximum"] == pytest.approx(array(cohort.parent / row.pet_post).max())
        assert lesions.loc[(row.id, "ct_post"), "volume_mm3"] == pytest.approx(
            lesions.loc[(row.id, "ct_pre"), "volume_mm3"], rel=0.03
        )


def test_a_model_fitted_on_scans_scores_scans_as_it_scores_their_tables(cohort, tmp_path):
    table = pd.read_csv(cohort)
    table.loc[19, "pet_post"] = "gone.nrrd"
    path, without = (
        edited(cohort, "fit.csv", table),
        ("--without", "ct_pre", "--without", "ct_post", "--without", "pet_pre"),
    )
    done = command("ctc", "fit", path, "--outcome", "ctc_post", *without, *BRIEF, "-o", tmp_path / "fit")
    assert done.returncode == 0, done.stderr
    assert "gone.nrrd" in pd.read_csv(tmp_path / "fit/excluded.csv")["reason"].item()
    clinical = pd.read_csv(tmp_path / "fit/blocks/clinical.csv")
    assert list(clinical) == ["id", "synthetic", "age", "sex", "smoking", "pack_years"]
    assert json.loads((tmp_path / "fit/metrics.json").read_text())["synthetic"]

    blocks = {file.stem: file for file in (tmp_path / "fit/blocks").iterdir()}
    expected = ctc.predict(tmp_path / "fit", blocks, tmp_path / "tables").predictions.set_index("id")["score"]
    new = edited(
        cohort, "new.csv", table.iloc[[7, 2]].drop(columns=["ctc_pre", "ctc_post"]).rename(columns={"id": "MRN"})
    )
    done = command("ctc", "predict", tmp_path / "fit", new, "--column", "id=MRN", "--jobs", 1, "-o", tmp_path / "scans")
    assert done.returncode == 0, done.stderr
    found = pd.read_csv(tmp_path / "scans/predictions.csv", index_col="id")["score"]
    assert found.to_dict() == pytest.approx(expected[found.index].to_dict(), abs=1e-6) and len(found) == 2


def test_an_outcome_from_before_treatment_never_meets_a_later_scan(cohort, tmp_path):
    table = pd.read_csv(cohort).assign(ct_post="gone.nrrd", pet_post="gone.nrrd", ctc_pre=np.arange(20) % 2 * 9)
    settings = ctc.Settings(repeats=1, inner_repeats=1, components=1, most_features=1, permutations=0)
    study = ctc.fit_scans(edited(cohort, "pre.csv", table), "ctc_pre", tmp_path, settings, jobs=1)
    assert list(study.data.blocks) == ["ct_pre", "pet_pre", "clinical"] and study.data.excluded.empty


def test_a_mask_with_several_segments_needs_the_tumour_named(cohort, tmp_path):
    table = pd.read_csv(cohort).head(1)[["id", "ct_pre", "mask_pre"]]
    labels = sitk.ReadImage(cohort.parent / table.loc[0, "mask_pre"])
    labels[:5, :5, :5] = 2
    sitk.WriteImage(labels, tmp_path / "two.nrrd")
    path = edited(cohort, "two.csv", table.assign(mask_pre=tmp_path / "two.nrrd"))
    with pytest.raises(InputError, match="several segments"):
        ctc.blocks(path, tmp_path / "out")
    assert ctc.blocks(path, tmp_path / "out", ctc.Imaging(segment="2")).lesions["voxels"].item() == 125


def test_lesions_of_one_scan_are_one_patient_and_other_outcomes_may_be_named(cohort, tmp_path):
    table = pd.read_csv(cohort, dtype=str)
    twice = pd.concat([table, table.assign(id=table["id"] + "b")]).assign(event="1")
    arguments = "--outcome", "ctc_pre", "--exclude", "event", "--without", "pet_pre", *BRIEF, "-o", tmp_path
    assert command("ctc", "fit", edited(cohort, "twice.csv", twice), *arguments).returncode == 0
    assert json.loads((tmp_path / "metrics.json").read_bytes())["patients"] == 20
    assert {"event", "ctc_post"} <= set(pd.read_csv(tmp_path / "columns_left_out.csv")["column"])


def test_pairs_that_cannot_show_a_change_and_misnamed_scans_are_not_passed_over(cohort, tmp_path):
    table = pd.read_csv(cohort, dtype=str).head(3).assign(pet_mask_pre="")
    table.loc[0, ["ct_post", "mask_post"]] = table.loc[0, ["ct_pre", "mask_pre"]].to_numpy()
    table.loc[1, "pet_mask_pre"] = table.loc[1, "mask_pre"]
    table.loc[2, "pet_pre"] = table.loc[2, "ct_pre"]
    built = ctc.blocks(edited(cohort, "pairs.csv", table), tmp_path / "out", jobs=1)
    assert "ct_post: the scan and contour are the same" in built.failed[table["id"][0]]
    assert "pet_delta: only one of the two" in built.failed[table["id"][1]]
    assert list(pd.read_csv(built.paths["ct_delta"])["id"]) == list(table["id"][1:])
    with pytest.raises(InputError, match="the column 'post_pet' names files"):
        ctc.blocks(edited(cohort, "named.csv", table.rename(columns={"pet_post": "post_pet"})), tmp_path / "named")


def test_a_prediction_notes_a_contour_that_was_made_unlike_the_models(cohort, tmp_path):
    others = [f"--without={name}" for name in ("ct_pre", "ct_delta", "pet_pre", "pet_post", "pet_delta", "clinical")]
    assert command("ctc", "fit", cohort, "--outcome", "ctc_post", *others, *BRIEF, "-o", tmp_path / "m").returncode == 0
    new = edited(cohort, "carried.csv", pd.read_csv(cohort, dtype=str).head(2).assign(carried_post=["no", "yes"]))
    notes = ctc.predict_scans(tmp_path / "m", new, tmp_path / "p", jobs=1).predictions["note"]
    assert list(notes) == [
        "",
        "the contour of ct_post is carried from before, but the model's were mostly made on the CT",
    ]
