"""``parenchyma classify`` and ``train`` from files to files, on synthetic chests."""

import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from helpers import array, save
from lungstrata.demo.parenchyma import NOISE_HU, SPACING_MM, TYPES, draw_patterns, write_cohort
from lungstrata.demo.phantom import Build, make_phantom
from lungstrata.errors import InputError
from lungstrata.parenchyma import cases
from lungstrata.parenchyma.classification import classify
from lungstrata.parenchyma.patterns import PATTERNS, REGIONS
from lungstrata.parenchyma.saved_classifier import BUILT_IN, Classifier
from lungstrata.parenchyma.training import train


class Chest:
    """A phantom with every pattern, and its files."""

    def __init__(self, folder):
        phantom = make_phantom(Build(), spacing_mm=SPACING_MM, noise_hu=NOISE_HU)
        self.volume, self.truth = draw_patterns(phantom, dict.fromkeys(PATTERNS[1:], 0.12))
        self.sides, self.folder = phantom.lungs, folder
        self.ct, self.lungs = save(self.volume, folder / "chest.nrrd"), self.mask("lungs.nrrd", self.sides)

    def mask(self, name, labels):
        return save(self.volume.with_array(labels.astype(np.uint8)), self.folder / name)

    def segments(self, name, masks):
        layers = sitk.Compose([self.volume.with_array(mask).to_image() for mask in masks.values()])
        for number, segment in enumerate(masks):
            layers.SetMetaData(f"Segment{number}_Name", segment)
        sitk.WriteImage(layers, self.folder / name, useCompression=True)
        return self.folder / name


@pytest.fixture(scope="module")
def chest(tmp_path_factory):
    return Chest(tmp_path_factory.mktemp("chest"))


@pytest.fixture(scope="module")
def result(chest, tmp_path_factory):
    out = tmp_path_factory.mktemp("patterns")
    upper = np.arange(len(chest.sides))[:, None, None] > 80
    lobes = {"left": chest.sides == 2, "right upper": (chest.sides == 1) & upper, "empty": chest.sides == 9}
    classify(chest.ct, out, lungs=chest.lungs, lobes=chest.segments("lobes.seg.nrrd", lobes))
    return out


def test_planted_patterns_are_found(chest, result):
    found = array(result / "cases/chest/patterns.nii.gz")
    assert not found[chest.sides == 0].any()
    for value, name in enumerate(PATTERNS, 1):
        assert np.mean(found[chest.truth == value] == value) > 0.5, name


def test_the_tables_add_up_to_the_label_map(chest, result):
    found, voxel_ml = array(result / "cases/chest/patterns.nii.gz"), SPACING_MM**3 / 1000
    regions, lobes = pd.read_csv(result / "regions.csv"), pd.read_csv(result / "lobes.csv")
    assert list(regions) == ["id", "region", "pattern", "volume_ml"]
    assert list(zip(regions["region"], regions["pattern"], strict=True)) == [(r, p) for r in REGIONS for p in PATTERNS]
    left_ml, right_ml = (np.bincount(found[chest.sides == side], minlength=8)[1:] * voxel_ml for side in (2, 1))
    volumes_ml = regions["volume_ml"].to_numpy().reshape(2, 3, 7)
    assert volumes_ml.sum(axis=1) == pytest.approx(np.array([left_ml, right_ml]), abs=0.01)
    assert volumes_ml[:, 0, 6].sum() > 10 * volumes_ml[:, 2, 6].sum()  # emphysema is planted at the apices
    assert list(lobes["lobe"].unique()) == ["left", "right upper", "unassigned"]
    assert lobes["volume_ml"][:7].to_numpy() == pytest.approx(left_ml, abs=0.01)
    row = pd.read_csv(result / "cases.csv").iloc[0]
    assert lobes["volume_ml"].sum() == pytest.approx(row["classified_ml"], abs=0.05)
    assert row["honeycomb_percent"] == pytest.approx(100 * np.mean(found[found > 0] == 4))
    assert "none of the given lobes" in row["cautions"]
    page = (result / "report.html").read_text("utf-8")
    assert "Not checked against any expert labels: Ground glass, Reticular, Honeycomb" in page


def test_the_stored_axis_order_and_voxel_type_change_nothing(chest, result, tmp_path):
    turned = sitk.Cast(sitk.DICOMOrient(chest.volume.to_image(), "ASR"), sitk.sitkFloat32)
    sitk.WriteImage(turned, tmp_path / "chest.nrrd")
    classify(tmp_path / "chest.nrrd", tmp_path / "out", lungs=chest.lungs, report=False)
    found = sitk.ReadImage(tmp_path / "out/cases/chest/patterns.nii.gz")
    assert found.GetDirection() == pytest.approx(turned.GetDirection())
    assert np.array_equal(array(sitk.DICOMOrient(found, "LPS")), array(result / "cases/chest/patterns.nii.gz"))
    assert (tmp_path / "out/regions.csv").read_bytes() == (result / "regions.csv").read_bytes()
    assert not (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("pixel_mm", [1.75, 1.953125])
def test_the_last_digits_of_the_spacing_change_nothing(chest, tmp_path, pixel_mm):
    """The first puts voxels on the rim of a window, and the second lies halfway between two rounded spacings."""
    found = []
    for name, factor in (("below", 1 - 1e-8), ("above", 1 + 1e-8)):
        image = chest.volume.to_image()
        image.SetSpacing([pixel_mm * factor, pixel_mm * factor, SPACING_MM * factor])
        sitk.WriteImage(sitk.DICOMOrient(image, "RAI" if factor > 1 else "LPS"), tmp_path / f"{name}.nrrd")
        row = classify(tmp_path / f"{name}.nrrd", tmp_path / name, report=False).cases[0]
        labels = sitk.ReadImage(tmp_path / name / row["folder"] / "patterns.nii.gz")
        found.append(array(sitk.DICOMOrient(labels, "LPS")))
        assert row["classified_ml"] == pytest.approx(np.count_nonzero(found[-1]) * pixel_mm**2 * SPACING_MM / 1000)
    assert np.array_equal(*found)


def test_a_cohort_carries_its_columns_and_excludes_bad_cases(chest, tmp_path):
    cohort = write_cohort(tmp_path / "demo", cases=4, jobs=1)
    table = pd.read_csv(cohort).assign(patient=["007", "007", "b", "c"], when="2020-01-31", kernel="B70f")
    table["lobes"], table["contrast"] = [table["lungs"][0], "", "", ""], ["yes", "no", "", ""]
    half = save(chest.volume.crop(np.s_[75:, :, :]), tmp_path / "half.nrrd")
    bad = pd.DataFrame({"id": ["half", "lost", "none"], "ct": [half, "lost.nrrd", ""], "patient": "d"})
    pd.concat([bad, table]).to_csv(tmp_path / "demo/mine.csv", index=False)
    found = classify(tmp_path / "demo/mine.csv", tmp_path / "out", columns={"date": "when"}, report=False, jobs=1)
    reasons = dict(found.excluded)
    assert ["cut off" in reasons["half"], "no such file" in reasons["lost"], "empty" in reasons["none"]] == [True] * 3
    regions = pd.read_csv(tmp_path / "out/regions.csv", dtype=str)
    assert regions.iloc[0][["patient", "date", "synthetic"]].tolist() == ["007", "2020-01-31", "yes"]
    assert set(pd.read_csv(tmp_path / "out/lobes.csv")["id"]) == {"synthetic-001"}
    assert [row["contrast"] for row in found.cases] == ["yes", "no", "not seen", "not seen"]
    for row, kind in zip(found.cases, table["planted_type"], strict=True):
        assert "Sharp kernel (B70f)" in row["cautions"]
        for name in PATTERNS[1:]:
            assert row[f"{name}_percent"] == pytest.approx(100 * TYPES[kind].shares.get(name, 0), abs=15)


def test_a_partial_scan_on_its_own_has_a_caution_and_a_rerun_uses_the_cache(chest, tmp_path, monkeypatch):
    half = save(chest.volume.crop(np.s_[75:, :, :]), tmp_path / "half.nrrd")
    first = classify(half, tmp_path / "out", report=False)
    assert "part of the lungs only" in first.cases[0]["cautions"]
    monkeypatch.setattr(cases, "_classify", None)
    assert np.array_equal(classify(half, tmp_path / "out", report=False).volumes_ml, first.volumes_ml)


def test_painted_patterns_overrule_their_exemplars_and_the_others_stay(chest, tmp_path):
    """Two patterns are painted under each other's names, which only the new exemplars can know."""
    right = chest.sides == 1
    painted = {"HONEYCOMB 2": right & (chest.truth == 7), "severe_laa": right & (chest.truth == 4), "Rib": ~right}
    mask = chest.segments("painted.seg.nrrd", painted)
    metrics = train(chest.ct, tmp_path / "mine", mask=mask, lungs=chest.lungs).metrics
    assert json.loads((tmp_path / "mine/metrics.json").read_bytes()) == metrics
    assert metrics["held_out"] == "spatial blocks"
    assert metrics["kappa"] > 0.5 > metrics["built_in"]["accuracy"]
    assert any("Rib" in caution for caution in metrics["cautions"])
    old, new = Classifier.read().exemplars, Classifier.read(tmp_path / "mine").exemplars
    assert np.array_equal(old.centres[~np.isin(old.labels, (4, 7))], new.centres[~np.isin(new.labels, (4, 7))])

    row = classify(chest.ct, tmp_path / "out", lungs=chest.lungs, classifier=tmp_path / "mine").cases[0]
    assert row["classifier"] == metrics["classifier"] != old.fingerprint
    found = array(tmp_path / "out/cases/chest/patterns.nii.gz")
    assert np.mean(found[~right & (chest.truth == 7)] == 4) > 0.8
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "checked against those alone: Honeycomb, Severe LAA" in page


def test_a_pattern_that_spreads_over_unpainted_lung_is_named(chest, tmp_path):
    mask = chest.mask("mild_laa.nrrd", chest.truth == 1)
    metrics = train(chest.ct, tmp_path, mask=mask, lungs=chest.lungs, report=False).metrics
    before, after = metrics["lung_percent"].values()
    assert before["normal"] == pytest.approx(100 * np.mean(chest.truth[chest.sides > 0] == 1), abs=10)
    assert after["mild_laa"] > before["mild_laa"] + 10
    assert any(f"to {after['mild_laa']:.0f}%" in caution for caution in metrics["cautions"])


@pytest.mark.parametrize(
    ("change_hu", "column", "held_out"),
    [(0, "site", "spatial blocks"), (0, "patient", "spatial blocks"), (1, "site", "patients")],
)
def test_copies_of_one_scan_are_not_held_out_from_each_other(chest, tmp_path, change_hu, column, held_out):
    mask = chest.mask("numbers.nrrd", chest.truth * (chest.truth < 3))
    save(chest.volume, tmp_path / "a.nrrd")
    save(chest.volume.with_array(chest.volume.array + change_hu), tmp_path / "b.nrrd")
    (tmp_path / "rows.csv").write_text(
        f"id,{column},ct,mask\none,p,a.nrrd,{mask}\ntwo,q,b.nrrd,{mask}\nthree,q,b.nrrd,\n"
    )
    trained = train(tmp_path / "rows.csv", tmp_path / "out", report=False, jobs=1)
    assert trained.metrics["held_out"] == held_out
    assert [name for name, _ in trained.excluded] == ["three"]
    assert any("read as: 1 Normal, 2 Ground glass" in caution for caution in trained.metrics["cautions"])


def test_painting_part_of_a_patterns_range_gives_none_of_it_away():
    old = Classifier.read().exemplars
    normal = old.centres[old.labels == 1]
    examples = normal[normal[:, 3].argmax()] + np.random.default_rng(0).normal(0, 0.001, (200, normal.shape[1]))
    assert old.retrained(examples, np.ones(200, np.uint8)).fingerprint == old.fingerprint

    opacity = old.centres[old.labels == 2][:1]
    new = old.retrained(np.vstack([examples, opacity + examples - examples.mean(axis=0)]), np.ones(400, np.uint8))
    assert (new.predict(normal) == 1).all()
    assert len(new.labels) > len(old.labels)


def test_one_small_stroke_trains_but_claims_no_agreement(chest, tmp_path):
    z, y, x = np.argwhere(chest.sides == 1).mean(axis=0).astype(int)
    stroke = np.zeros(chest.sides.shape, bool)
    stroke[z, y - 3 : y + 3, x - 3 : x + 3] = True
    metrics = train(chest.ct, tmp_path, mask=chest.mask("reticular.nrrd", stroke), lungs=chest.lungs).metrics
    assert (metrics["kappa"], metrics["accuracy"], metrics["held_out_points"]) == (None, None, 0)
    assert Classifier.read(tmp_path).painted == ("reticular",)


def test_bad_input_is_refused(chest, tmp_path):
    with pytest.raises(InputError, match="--mask"):
        train(chest.ct, tmp_path / "a")
    with pytest.raises(InputError, match="no segment is named after a pattern"):
        train(chest.ct, tmp_path / "a", mask=chest.mask("tumour.nrrd", chest.truth == 2))
    with pytest.raises(InputError, match="none of its segments lies in the lungs"):
        classify(chest.ct, tmp_path / "b", lobes=chest.mask("bone.nrrd", chest.volume.array > 600))
    with pytest.raises(InputError, match="--lungs is for one CT"):
        classify(chest.folder, tmp_path / "b", lungs=chest.lungs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "update LungStrata"),
        ({"extraction": {}}, "other settings"),
        ({"kind": "habitus"}, "not a pattern classifier"),
        ({"metric": [[1]]}, "not a pattern classifier"),
        ({"exemplars": {name: [] for name in PATTERNS}}, "not a pattern classifier"),
    ],
)
def test_a_foreign_classifier_is_refused(tmp_path, change, message):
    (tmp_path / "classifier.json").write_text(json.dumps(json.loads(BUILT_IN.read_bytes()) | change))
    with pytest.raises(InputError, match=message):
        Classifier.read(tmp_path)
