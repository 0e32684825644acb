"""The study from end to end, on synthetic cohorts."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from sklearn.metrics import adjusted_rand_score

from helpers import array, command, save
from lungstrata import habitus
from lungstrata.demo.habitus import BUILDS, HAZARD_RATIOS
from lungstrata.demo.phantom import Build, make_phantom
from lungstrata.errors import InputError
from lungstrata.habitus import case_report, distance

THREE = habitus.Settings(clusters=3)


@pytest.fixture
def table(small_cohort):
    frame = pd.read_csv(small_cohort)
    return frame.assign(ct=[small_cohort.parent / name for name in frame["ct"]])


@pytest.fixture
def rerun(small_study, tmp_path):
    """Fit a changed table in a copy of the small study's folder."""
    shutil.copytree(small_study[1], tmp_path / "out")

    def fit(table, settings=THREE):
        table.to_csv(tmp_path / "cohort.csv", index=False)
        return habitus.fit(tmp_path / "cohort.csv", tmp_path / "out", settings, jobs=1)

    return fit


def test_the_demo_recovers_its_planted_phenotypes_and_hazard_ratios(tmp_path):
    result = command("demo", "-o", tmp_path)
    assert result.returncode == 0, result.stderr
    assert str(tmp_path / "report.html") in result.stdout
    found = pd.read_csv(tmp_path / "phenotypes.csv").merge(pd.read_csv(tmp_path / "synthetic-cohort/cohort.csv"))
    assert len(found) == 36
    assert adjusted_rand_score(found["planted_build"], found["phenotype"]) >= 0.9
    planted = found.groupby("phenotype")["planted_build"].first().map(HAZARD_RATIOS)
    for row in pd.read_csv(tmp_path / "hazard_ratios.csv").dropna(subset="p").itertuples():
        assert row.ci_low < planted[row.level] / planted[1] < row.ci_high
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "Synthetic data" in report
    assert 'src="http' not in report
    for name in ("umap", "dendrogram", "elbow", "phenotype_means", "kaplan_meier", "hazard_ratios_adjusted"):
        assert all((tmp_path / "figures" / f"{name}.{kind}").stat().st_size > 2000 for kind in ("png", "svg"))


def test_distances_and_mean_images_follow_from_the_saved_transforms(table, small_study):
    study, out = small_study
    grid = sitk.ReadImage(out / "model/phenotype_1_mean.nii.gz")

    def placed(path, name):
        move = sitk.ReadTransform(out / "cases" / name / "transform.tfm")
        return array(sitk.Resample(sitk.ReadImage(path, sitk.sitkFloat32), grid, move, sitk.sitkLinear))

    scans = np.array([placed(row.ct, row.id) for row in table.itertuples()])
    bodies = np.array([placed(out / "cases" / name / "body.nii.gz", name) > 0.5 for name in table["id"]])
    for other in (1, 2):
        both = bodies[0] & bodies[other]
        assert study.distances[0, other] == pytest.approx(abs(scans[0] - scans[other])[both].mean(), rel=0.08)
    first = study.clustering.labels == 1
    inside = bodies[first].all(axis=0)
    assert np.corrcoef(array(grid)[inside], scans[first].mean(axis=0)[inside])[0, 1] > 0.98


def test_row_order_and_jobs_change_nothing(table, small_study, tmp_path):
    table[::-1].to_csv(tmp_path / "cohort.csv", index=False)
    habitus.fit(tmp_path / "cohort.csv", tmp_path / "out", THREE, jobs=1)
    for name in ("distances.npy", "phenotypes.csv", "measures.csv", "embedding.csv", "stability.csv", "report.html"):
        assert (tmp_path / "out" / name).read_bytes() == (small_study[1] / name).read_bytes(), name


def test_relative_paths_follow_the_working_folder_into_reused_workers(table, small_study, tmp_path, monkeypatch):
    (tmp_path / "new").mkdir()
    for path in table["ct"][:2]:
        shutil.copy(path, tmp_path / "new")
    monkeypatch.chdir(tmp_path)
    assert len(habitus.assign(small_study[1], "new", "out", jobs=2).phenotypes) == 2


def test_a_rerun_computes_only_the_case_whose_mask_changed(table, small_study, rerun, tmp_path):
    study, out = small_study
    index = int(study.reference == table["id"][0])
    name = table["id"][index]
    lungs = sitk.ReadImage(out / "cases" / name / "lungs.nii.gz")
    lungs[:, :40, :] = 0
    sitk.WriteImage(lungs, tmp_path / "corrected.nii.gz")
    table.loc[index, "lungs"] = "corrected.nii.gz"
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("step.json")}
    settings = habitus.Settings(clusters=3, reference=study.reference)
    again = rerun(table, settings)
    assert {path.parts[-3] for path in tmp_path.rglob("step.json") if before.get(path) != path.stat().st_mtime_ns} == {
        name
    }
    assert again.measures["lung_volume_ml"][name] == pytest.approx((array(lungs) > 0).sum() * 0.027)
    assert not np.array_equal(again.distances[index], study.distances[index])
    np.testing.assert_array_equal(
        again.distances, habitus.fit(tmp_path / "cohort.csv", tmp_path / "new", settings).distances
    )


def test_added_scans_keep_the_reference_and_cost_only_their_own_rows(table, small_study, rerun, tmp_path, monkeypatch):
    study, _ = small_study
    barrels = table[table["planted_build"] == "barrel"]
    names = [f"added-{number}" for number in range(5)]
    for number, name in enumerate(names):
        scan = sitk.ReadImage(barrels["ct"].iloc[number % 3])
        sitk.WriteImage(scan + (number + 1), tmp_path / f"{name}.nrrd")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("step.json")}
    tiles, tile = [], distance._tile
    monkeypatch.setattr(distance, "_tile", lambda *given: tiles.append(given[:2]) or tile(*given))
    monkeypatch.setattr(case_report, "MOST_PICTURES", 6)
    again = rerun(pd.concat([table, pd.DataFrame({"id": names, "ct": [f"{name}.nrrd" for name in names]})]))
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())
    assert [(len(rows), len(columns or rows)) for rows, columns in tiles] == [(5, 5), (5, 9)]
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert f"only with --reference {study.reference}" in report
    assert report.count('class="case"') == 6 and len(list(tmp_path.glob("out/cases/*/preview.jpg"))) == 14
    assert f">{again.measures['reference_lung_dice'].idxmin()}: phenotype" in report
    scans = [
        next(tmp_path.glob(f"out/.lungstrata/cache/registered/{name}/*/scan.npy")) for name in again.measures.index
    ]
    np.testing.assert_array_equal(again.distances, distance.pairwise_mad_of_files(scans)[0])


def test_a_correction_applies_only_to_the_ct_it_was_made_on(table, small_study, rerun, tmp_path):
    study, out = small_study
    case = pd.read_csv(out / "cases.csv").query("id != @study.reference").iloc[0]
    lungs = sitk.ReadImage(out / case["folder"] / "lungs.nii.gz")
    lungs[:, :40, :] = 0
    (tmp_path / "out" / case["correction_folder"]).mkdir(parents=True)
    sitk.WriteImage(lungs, tmp_path / "out" / case["correction_folder"] / "lungs.nii.gz")
    again = rerun(table)
    assert again.measures.index[again.measures["masks_corrected"]].tolist() == [case["id"]]
    assert again.reference == study.reference
    assert not rerun(table.assign(ct=np.roll(table["ct"], 1))).measures["masks_corrected"].any()


def test_bad_cases_are_excluded_each_with_its_reason(table, rerun, phantom, tmp_path):
    hu = phantom.ct.array
    lying_askew = make_phantom(Build(), spacing_mm=3).ct.to_image()
    lying_askew.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0, 0, np.radians(43)).GetMatrix())
    sitk.WriteImage(lying_askew, tmp_path / "askew.nrrd")
    sitk.WriteTransform(sitk.ScaleTransform(3, (1.2, 1, 1)), tmp_path / "scale.tfm")
    sitk.WriteTransform(sitk.TranslationTransform(3, (900, 0, 0)), tmp_path / "far.tfm")
    bad = {
        "<b>raw</b>": (save(phantom.ct.with_array(hu + 1024), tmp_path / "raw.nrrd"), None, "not a CT in Hounsfield"),
        "../half": (save(phantom.ct.with_array(hu[80:]), tmp_path / "half.nrrd"), None, "cut off"),
        "askew": ("askew.nrrd", None, "registration failed: it turns"),
        "scaled": (table["ct"][0], "scale.tfm", "not rigid"),
        "far": (table["ct"][0], "far.tfm", "registration failed: the lungs overlap"),
        "=lost": ("nowhere.nii", None, "no such file"),
        "blank": (None, None, "ct cell is empty"),
    }
    rows = pd.DataFrame([{"id": name, "ct": ct, "transform": move} for name, (ct, move, _) in bad.items()])
    study = rerun(pd.concat([table, rows]), habitus.Settings(clusters=3, reference=table["id"][0]))
    reasons = dict(study.excluded.to_numpy())
    assert reasons.keys() == bad.keys()
    assert all(bad[name][2] in reason for name, reason in reasons.items()), reasons
    assert study.phenotypes["id"].tolist() == table["id"].tolist()
    assert "<b>raw" not in (tmp_path / "out/report.html").read_text("utf-8")
    assert "\n'=lost," in (tmp_path / "out/excluded.csv").read_text("utf-8")
    assert not (tmp_path / "out/half").exists()


def test_given_transforms_are_used_from_whatever_space_they_lead(table, small_study, rerun, tmp_path):
    study, out = small_study
    atlas = sitk.Euler3DTransform((0, 0, 0), 0.2, 0.1, -0.3, (50, -400, 20))
    for name in table["id"]:
        ours = sitk.ReadTransform(out / "cases" / name / "transform.tfm")
        sitk.WriteTransform(sitk.CompositeTransform([ours, atlas]), tmp_path / f"{name}.tfm")
    again = rerun(table.assign(transform=table["id"] + ".tfm"))
    np.testing.assert_allclose(again.distances, study.distances, atol=0.05)


def test_confounding_repeated_patients_and_twins_are_reported(table, rerun, tmp_path):
    table["kernel"] = table["planted_build"].map({"average": "B30", "barrel": "B70", "slender": "B50"})
    table["patient"] = table["id"]
    table.loc[9] = {**table.loc[0], "id": "twin"}
    study = rerun(table)
    assert study.people == 9
    assert study.outcome.curves.groupby("group")["at_risk"].max().sum() == 9
    assert study.confounding.set_index("variable")["p"]["kernel"] < 0.01
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "differ in kernel" in report
    assert "synthetic-001 and twin" in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": 12}, "9 of 9 scans can be used, and this needs at least 12"),
        ({"covariates": ["height"]}, "'height' cannot be a covariate"),
        ({"covariates": ["event"]}, "'event' cannot be a covariate"),
        ({"reference": "nobody"}, "neither an id"),
        ({"spacing_mm": 0.01}, "give a value from 2"),
    ],
)
def test_bad_settings_are_refused_before_any_work(small_cohort, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        habitus.fit(small_cohort, tmp_path, habitus.Settings(**options))
    assert not list(tmp_path.rglob("step.json"))


def test_new_scans_get_their_builds_phenotype_and_a_stranger_gets_none(table, small_study, tmp_path):
    study, out = small_study
    shutil.copytree(out / "model", tmp_path / "model")
    (tmp_path / "new").mkdir()
    builds = BUILDS | {"stranger": Build(half_width_mm=100, half_depth_mm=105, height_mm=150, fat_mm=45)}
    for name, build in builds.items():
        save(make_phantom(build, turn_deg=(4, -3, 6), centre_mm=(300, 0, -700)).ct, tmp_path / "new" / f"{name}.nrrd")
    result = command("habitus", "assign", tmp_path / "model", tmp_path / "new", "-o", tmp_path / "out")
    assert "stranger: resembles none" in result.stdout, result.stderr
    assigned = pd.read_csv(tmp_path / "out/phenotypes.csv", index_col="id")["phenotype"]
    assert assigned.dropna().to_dict() == dict(zip(table["planted_build"], study.clustering.labels, strict=True))


def test_a_scan_of_the_cohort_is_at_no_distance_from_itself(table, small_study, tmp_path):
    study, out = small_study
    row = habitus.assign(out, table["ct"][4], tmp_path).phenotypes.iloc[0]
    assert (row["id"], row["phenotype"]) == tuple(study.phenotypes.iloc[4])
    assert row["distance_hu"] < 0.5


def test_a_model_that_is_newer_or_incomplete_is_refused(table, small_study, tmp_path):
    model = shutil.copytree(small_study[1] / "model", tmp_path / "model")
    (model / "exemplar_2.nii.gz").unlink()
    with pytest.raises(InputError, match=r"exemplar_2\.nii\.gz is missing"):
        habitus.assign(model, table["ct"][0], tmp_path / "out")
    (model / "model.json").write_text(json.dumps({"kind": "habitus", "format_version": 99}))
    with pytest.raises(InputError, match="update LungStrata"):
        habitus.assign(model, table["ct"][0], tmp_path / "out")
    with pytest.raises(InputError, match="not a habitus model"):
        habitus.assign(tmp_path / "out", table["ct"][0], tmp_path / "out")
