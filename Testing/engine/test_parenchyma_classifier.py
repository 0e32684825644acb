"""The parts of the pattern classifier, against plain numpy and drawn truth; and the whole, against real labels."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lungstrata.parenchyma.classification import classify
from lungstrata.parenchyma.classifier import harmonise, texture
from lungstrata.parenchyma.classifier.exemplars import Exemplars
from lungstrata.parenchyma.classifier.held_out import GAP_MM, Examples, predict_held_out
from lungstrata.parenchyma.classifier.regions import regional_volumes
from lungstrata.parenchyma.classifier.vessels import find_vessels
from lungstrata.parenchyma.painting import pattern_of
from lungstrata.parenchyma.patterns import LABELS, PATTERNS
from lungstrata.parenchyma.saved_classifier import Classifier
from lungstrata.parenchyma.scan_cautions import cautions
from lungstrata.volume import Volume


def volume(values, spacing_mm=(1, 1, 1)):
    return Volume(values, np.diag([*spacing_mm, 1.0]))


def test_quantiles_are_those_of_the_usable_voxels_in_a_disc():
    rng = np.random.default_rng(0)
    hu = rng.uniform(-1000, -600, (2, 60, 50)).astype(np.float32)
    usable = rng.random(hu.shape) < 0.9
    usable[1] = False
    hu[~usable] = 500
    found = texture.Texture.of(volume(hu, (3, 0.5, 0.7)), usable).describe(
        np.array([[0, 30, 25], [0, 2, 20], [1, 9, 9]])
    )
    y, x = np.indices(hu.shape[1:])
    _, diameter_mm, quantiles = texture.WINDOWS[0]
    for row, (cy, cx) in zip(found, [(30, 25), (2, 20)], strict=False):
        disc = (np.hypot((y - cy) * 0.5, (x - cx) * 0.7) <= diameter_mm / 2) & usable[0]
        expected = np.quantile(hu[0][disc], quantiles, method="inverted_cdf")
        assert row[: len(quantiles)] == pytest.approx(np.log((expected + 1120) / 100) / np.log(12.2), abs=1 / 96)
    assert np.isnan(found[2]).all()


def test_a_point_takes_the_pattern_of_its_nearest_exemplar():
    exemplars, rng = Classifier.read().exemplars, np.random.default_rng(0)
    points = rng.choice(exemplars.centres, 9000) + rng.normal(0, 0.03, (9000, texture.FEATURE_COUNT))
    expected = exemplars.labels[cdist(points @ exemplars.metric, exemplars.centres @ exemplars.metric).argmin(axis=1)]
    points[5, 3], expected[5] = np.nan, 0
    assert np.array_equal(exemplars.predict(points), expected)


@pytest.mark.parametrize("noise_hu", [4, 20, 80])
def test_noise_is_measured_and_smoothed_to_one_level(noise_hu):
    hu = np.random.default_rng(0).normal(30, noise_hu, (6, 150, 150)).astype(np.float32) + np.arange(150) * 0.3
    lung = np.zeros(hu.shape, bool)
    lung[:, 20:70, 20:70] = True
    hu[lung] = np.random.default_rng(1).uniform(-1000, 0, lung.sum())  # disease is not noise
    ct = volume(hu, (2, 1, 1))
    assert harmonise.measure_noise(ct, lung)[0] == pytest.approx(noise_hu, rel=0.06)
    blur_mm = harmonise.needed_blur_mm(ct, lung)
    assert (blur_mm == 0) == (noise_hu < harmonise.MOST_NOISE_HU)
    left_hu = harmonise.measure_noise(harmonise.smooth(ct, blur_mm), lung)[0]
    assert left_hu == pytest.approx(min(noise_hu, harmonise.MOST_NOISE_HU), rel=0.15)


def test_a_tube_is_a_vessel_but_a_sheet_or_the_inside_of_a_mass_is_not():
    z, y, x = np.indices((50, 50, 50)) * 2.0
    tube, sheet, radius = (
        np.hypot(y - 16, x - 0.2 * z - 14) < 3,
        np.abs(y - 36) < 1.5,
        np.hypot(np.hypot(y - 72, x - 50), z - 50),
    )
    hu = np.where(tube | sheet | (radius < 20), 40, -860).astype(np.float32)
    found = find_vessels(volume(hu, (2, 2, 2)), np.ones(hu.shape, bool))
    assert found[tube].mean() > 0.95
    assert not found[sheet | (radius < 14)].any()


def test_regions_are_thirds_of_the_height_of_both_lungs():
    sides = np.zeros((14, 10, 20), np.uint8)
    sides[2:12, :, :10], sides[2:7, :, 10:] = 1, 2  # the left lung reaches half as high
    patterns = np.where(np.arange(14)[:, None, None] >= 10, 7, 1).astype(np.uint8) * (sides > 0)
    expected = np.zeros((6, 7))
    expected[:, 0], expected[3, 6] = [0, 5 / 3, 10 / 3, 4 / 3, 10 / 3, 10 / 3], 2
    assert regional_volumes(volume(patterns, (10, 1, 1)), sides) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("patients", [1, 3])
def test_held_out_points_have_neither_their_patient_nor_a_neighbour_among_the_examples(monkeypatch, patients):
    rng = np.random.default_rng(0)
    points_mm, owners = rng.uniform(0, 80, (900, 3)), np.arange(900) % patients
    examples = Examples(np.c_[points_mm, owners], rng.integers(1, 3, 900).astype(np.uint8), points_mm, owners)
    folds = []

    def predict(self, held):
        folds.append(len(held))
        same = held[:, 3, None] == self.centres[:, 3]
        assert not same.any() if patients > 1 else cdist(held, self.centres).min() >= GAP_MM
        return np.ones(len(held), np.uint8)

    monkeypatch.setattr(Exemplars, "retrained", lambda self, features, labels, seed: Exemplars(None, features, labels))
    monkeypatch.setattr(Exemplars, "predict", predict)
    assert predict_held_out(Exemplars(None, None, None), examples, 0).all()
    assert sum(folds) == 900


def test_segment_names_are_read_in_either_spelling_with_any_suffix():
    for value, name in enumerate(PATTERNS, 1):
        assert {pattern_of(text) for text in (name, LABELS[name], f" {LABELS[name].upper()} 2", f"{name}_b")} == {value}
    assert pattern_of("Ground-glass (left)") == pattern_of("GroundGlass") == 2
    assert pattern_of("Honeycombing") == 4
    assert {pattern_of(text) for text in ("Abnormal", "not honeycomb", "mild", "Segment_1", "normalised")} == {None}


@pytest.mark.parametrize(
    ("change", "word"),
    [
        *(({"kernel": kernel}, "Sharp") for kernel in ("B70f", "B80s", "LUNG", "Br64d 3", "FC51", "YB", "L")),
        *(({"kernel": kernel}, None) for kernel in ("B31f", "B46f", "STANDARD", "Br40d 3", "FC08", "B", None)),
        ({"slice_thickness_mm": 3}, "Thick"),
        ({"slice_thickness_mm": None, "slice_spacing_mm": 5}, "Thick"),
        ({"slice_spacing_mm": 10}, "apart"),
        ({"noise_hu": 60}, "noise"),
        ({"noise_hu": np.nan}, "not smoothed"),
        ({"contrast": "yes"}, "Contrast"),
    ],
)
def test_cautions_name_what_the_paper_excludes(change, word):
    row = {"slice_thickness_mm": 2.5, "slice_spacing_mm": 2.5, "pixel_spacing_mm": 0.7, "kernel": "B30f"}
    row |= {"noise_hu": 15, "contrast": "no", "mean_lung_hu": -850}
    assert [word in caution for caution in cautions(row | change)] == ([True] if word else [])


@pytest.fixture
def benchmark_code(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("parenchyma_classify")


def test_held_out_patches_agree_with_their_labels(data, benchmark_code):
    hu, labels, held_out = benchmark_code.read_patches()
    assert benchmark_code.quadratic_kappa(labels[held_out], benchmark_code.classify_as_scan(hu[held_out])) >= 0.90


@pytest.fixture
def classified(data, tmp_path):
    return lambda name: classify(data / "chest_ct" / name, tmp_path, report=False).cases[0]


def test_vessels_fissures_and_pleura_are_not_fibrosis(classified):
    row = classified("LIDC-IDRI-0001/ct.nii.gz")
    assert row["reticular_percent"] + row["honeycomb_percent"] + row["ground_glass_percent"] < 3
    assert row["contrast"] == "likely"


def test_two_kernels_of_one_scan_agree(classified):
    soft, sharp = (classified(f"Lung_Dx-A0001/ct_kernel{kernel}.nii.gz") for kernel in "BL")
    assert max(abs(soft[f"{name}_percent"] - sharp[f"{name}_percent"]) for name in PATTERNS) < 5
    assert "High noise" in sharp["cautions"]
    assert "High noise" not in soft["cautions"]
    assert sharp["contrast"] == soft["contrast"] == "not seen"


def test_covid_opacities_are_ground_glass_or_reticular(data, benchmark_code):
    assert benchmark_code.opacities_found(data / "chest_ct/RICORD-1A-001012") > 0.85
