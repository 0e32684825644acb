"""Public scans against their references."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from helpers import array, command, dice, turned
from lungstrata import habitus
from lungstrata.anatomy.registration import Torso, register
from lungstrata.chest import analyse
from lungstrata.chest.vertebrae import read_levels
from lungstrata.io.case import Case
from lungstrata.volume import apply_affine

MOVES = {
    "shifted": lambda image: turned(image, 0, (0, 0, 1), (13.3, -9.1, 7.7)),
    "turned": lambda image: turned(image, 10, (0, 0, 1)),
    "tilted": lambda image: turned(image, 10, (0.8, 0.6, 0), (5, 0, 0)),
    "reordered": lambda image: (sitk.DICOMOrient(image, "SRA"), sitk.Transform()),
}


@pytest.mark.parametrize(
    ("name", "reference", "least"), [("LUNG1-002", "lungs_ref", 0.96), ("LIDC-IDRI-0001", "lobes_auto", 0.985)]
)
def test_lungs_agree_with_the_reference(data, analysed, name, reference, least):
    assert dice(array(analysed(name).lungs) > 0, array(data / "chest_ct" / name / f"{reference}.nii.gz") > 0) >= least


def test_lungs_agree_with_a_radiotherapy_contour_once_its_tumour_is_put_back(data, analysed):
    """The contour leaves out a tumour that reaches the pleura, which we keep in the lung on purpose."""
    contour, tumour = (array(data / "chest_ct/LUNG1-001" / f"{name}.nii.gz") for name in ("lungs_ref", "tumour"))
    lungs = array(analysed("LUNG1-001").lungs)
    assert dice(lungs > 0, (contour > 0) | (tumour > 0)) >= 0.97
    both = (lungs > 0) & (contour > 0)
    assert (lungs[both] == contour[both]).mean() > 0.999


@pytest.mark.parametrize(
    ("name", "lesions"),
    [("LIDC-IDRI-0001", "nodules"), ("LIDC-IDRI-0002", "nodules"), ("LUNG1-001", "tumour"), ("interobs05", "tumour")],
)
def test_lesions_stay_inside_the_lung(data, analysed, name, lesions):
    assert (array(analysed(name).lungs)[array(data / "chest_ct" / name / f"{lesions}.nii.gz") > 0] > 0).mean() > 0.9


def test_a_sharp_kernel_gives_the_soft_kernels_lungs(data):
    soft, sharp = (analyse(Case(k, {"ct": data / f"chest_ct/Lung_Dx-A0001/ct_kernel{k}.nii.gz"})) for k in "BL")
    assert dice(array(soft.lungs) > 0, array(sharp.lungs) > 0) > 0.985
    for name in ("lung_volume_ml", "lung_width_mm", "lung_depth_mm", "lung_height_mm"):
        assert sharp.row[name] == pytest.approx(soft.row[name], rel=0.02)


def test_trachea_and_bowel_stay_outside_the_lung(data, analysed):
    folder = data / "chest_ct/LIDC-IDRI-0001"
    names = pd.read_csv(folder / "organs_auto_labels.csv").set_index("structure")["id"]
    organs, lungs = array(folder / "organs_auto.nii.gz"), array(analysed("LIDC-IDRI-0001").lungs)
    for organ in ("trachea", "stomach", "colon"):
        assert (lungs[organs == names[organ]] > 0).mean() < 0.03, organ


def test_levels_land_in_the_labelled_vertebral_bodies(data, analysed):
    labelled = read_levels(data / "chest_ct/LIDC-IDRI-0001/organs_auto.nii.gz", (39, 36, 34))
    half_a_vertebra_mm = (labelled[5][2] - labelled[10][2]) / 10
    for level, centre in labelled.items():
        assert analysed("LIDC-IDRI-0001").row[f"t{level}_z_mm"] == pytest.approx(centre[2], abs=half_a_vertebra_mm)


@pytest.mark.parametrize("name", ["LUNG1-002", "R01-001"])
@pytest.mark.parametrize("move", MOVES)
def test_a_moved_scan_registers_back_within_a_millimetre(data, analysed, name, move, tmp_path):
    image, truth = MOVES[move](sitk.ReadImage(data / "chest_ct" / name / "ct.nii.gz"))
    sitk.WriteImage(image, tmp_path / "moved.nrrd")
    moved = analyse(Case("moved", {"ct": tmp_path / "moved.nrrd"}))
    result = register(Torso.of(moved.chest), Torso.of(analysed(name).chest))
    points = analysed(name).outline_mm
    errors_mm = apply_affine(result.transform, points) - [truth.TransformPoint(point) for point in points.tolist()]
    assert np.linalg.norm(errors_mm, axis=1).max() < 1


@pytest.fixture(scope="module")
def real_run(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("real")
    result = command("habitus", "fit", data / "cohort.csv", "-o", out)
    assert result.returncode == 0, result.stderr
    return out


def test_the_cohort_keeps_whole_chests_and_excludes_the_partial_one(real_run):
    excluded, distances = pd.read_csv(real_run / "excluded.csv"), np.load(real_run / "distances.npy")
    assert excluded["id"].tolist() == ["LungFCP-01-0001"]
    assert "cut off" in excluded["reason"][0]
    assert len(pd.read_csv(real_run / "phenotypes.csv")) == 10
    assert distances.shape == (10, 10)
    assert np.array_equal(distances, distances.T)
    assert (real_run / "report.html").read_text("utf-8").count("data:image/jpeg") == 11
    dicom = pd.read_csv(real_run / "measures.csv", index_col="id").loc["4D-Lung-113"]
    assert (dicom["slice_thickness_mm"], dicom["scanner"].split()[0]) == (3, "ADAC")


def test_a_moved_scan_is_its_own_nearest_neighbour_and_keeps_its_phenotype(data, real_run, tmp_path):
    table = pd.read_csv(data / "cohort.csv")
    table["ct"] = [data / path for path in table["ct"]]
    originals = dict(zip(MOVES, ("LUNG1-001", "LIDC-IDRI-0314", "interobs05", "R01-001"), strict=True))
    (tmp_path / "moved").mkdir()
    for move, name in originals.items():
        path = tmp_path / "moved" / f"{move}.nrrd"
        sitk.WriteImage(MOVES[move](sitk.ReadImage(data / "chest_ct" / name / "ct.nii.gz"))[0], path)
        table.loc[len(table)] = move, path
    table.to_csv(tmp_path / "cohort.csv", index=False)
    study = habitus.fit(tmp_path / "cohort.csv", tmp_path / "out")
    ids = study.phenotypes["id"]
    distances = pd.DataFrame(study.distances + np.diag([np.inf] * len(ids)), ids, ids)
    assert {move: distances[move].idxmin() for move in MOVES} == originals

    fitted = pd.read_csv(real_run / "phenotypes.csv", index_col="id")["phenotype"]
    assigned = habitus.assign(real_run, tmp_path / "moved", tmp_path / "assigned").phenotypes.set_index("id")
    assert assigned["phenotype"].to_dict() == {move: fitted[name] for move, name in originals.items()}
