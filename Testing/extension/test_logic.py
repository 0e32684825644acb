"""The logic on real scenes, with a real child process. Volumes are loaded by Slicer's own reader."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from PIL import Image
from scipy.spatial.transform import Rotation

from LungPhenotypingLib.Cohort import CohortResult, resultNodes
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Tables import readRows

CORNERS = np.c_[np.indices((2, 2, 2)).reshape(3, -1).T, np.ones(8)]


def load(path):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "ct", 0)


def rigid(degrees, shift):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift
    return matrix


def transform_node(matrix):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    return node


def to_world(volume):
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    parent = volume.GetParentTransformNode()
    return (
        slicer.util.arrayFromTransformMatrix(parent, True) if parent else np.eye(4)
    ) @ slicer.util.arrayFromVTKMatrix(matrix)


def posed(path, pose, folder):
    """A scan as stored, or stored in another axis order, or turned in its header, or also under two transforms."""
    if pose == "flipped":
        sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(path), "IRA"), folder / "flipped.nrrd")
        return load(folder / "flipped.nrrd")
    volume = load(path)
    if pose == "oblique":
        volume.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(rigid((6, -8, 9), (40, -25, 300))))
    if pose == "under transforms":
        # The header has left and right swapped, and the parent puts that right: only what is shown is true.
        mirror = np.diag([-1.0, 1, 1, 1])
        volume.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(mirror))
        parent = transform_node(mirror)
        parent.SetAndObserveTransformNodeID(transform_node(rigid((-5, 7, 8), (-60, 30, 200))).GetID())
        volume.SetAndObserveTransformNodeID(parent.GetID())
    return volume


def segment(masks, name, volume):
    return slicer.util.arrayFromSegmentBinaryLabelmap(masks, name, volume) > 0


def centre(volume, mask):
    return (to_world(volume) @ [*np.argwhere(mask).mean(axis=0)[::-1], 1])[:3]


def on_voxels_of(volume, overlay):
    """By Slicer's own resampling, which follows the parent transforms."""
    resampled = slicer.modules.volumes.logic().ResampleVolumeToReferenceVolume(overlay, volume)
    return slicer.util.arrayFromVolume(resampled).astype(float)


def measures(table):
    return {table.GetCellText(row, 0): table.GetCellText(row, 1) for row in range(table.GetNumberOfRows())}


@pytest.mark.parametrize("pose", ["stored", "flipped", "oblique", "under transforms"])
def test_masks_and_overlays_land_on_the_right_voxels(logic, data, real_study, pose, view, pictures, tmp_path):
    folder = data / "chest_ct/LUNG1-002"
    volume = posed(folder / "ct.nii.gz", pose, tmp_path)
    contour = slicer.util.arrayFromVolume(posed(folder / "lungs_ref.nii.gz", pose, tmp_path))
    masks = logic.segment(volume)
    right, left = (segment(masks, name, volume) for name in ("Right lung", "Left lung"))
    for ours, theirs in ((right, contour == 1), (left, contour == 2)):
        assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.94
    assert centre(volume, right)[0] > centre(volume, left)[0] + 100  # RAS: x grows towards the patient's right

    slicer.util.setSliceViewerLayers(background=volume, foreground=None)
    middle = centre(volume, right | left)
    with_masks = view.picture(middle).astype(int)
    blue, green = (np.argwhere(with_masks[..., c] - with_masks[..., 3 - c] > 15)[:, 1] for c in (2, 1))
    assert blue.mean() < 200 and green.mean() > 280  # the patient's right is on the screen's left

    result = logic.assign(volume, real_study.folder)
    assert result.phenotype == real_study.phenotypes["LUNG1-002"]
    assert result.distanceHu < 25
    hu, mean, difference = (
        slicer.util.arrayFromVolume(volume),
        *(on_voxels_of(volume, node) for node in (result.mean, result.difference)),
    )
    compared = segment(masks, "Body", volume) & (difference != 0)
    assert compared[right | left].mean() > 0.95
    # Mean plus difference is the scan itself, blurred: it must fit best where it is, not one voxel to any side.
    shifted = [np.roll(hu, step, axis) for axis in range(3) for step in (-1, 1)]
    errors = [np.abs(mean + difference - scan)[compared].mean() for scan in (hu, *shifted)]
    assert errors[0] < 0.85 * min(errors[1:])

    shown = [with_masks]
    masks.SetDisplayVisibility(False)
    for overlay in (result.mean, result.difference):
        slicer.util.setSliceViewerLayers(foreground=overlay, foregroundOpacity=0.6)
        shown.append(view.picture(middle))
    assert (shown[2][240:, :12].std(axis=2) == 0).all()  # no difference is painted beside the waist
    Image.fromarray(np.hstack(shown).astype(np.uint8)).save(pictures / f"slices {pose}.png")


@pytest.mark.parametrize(("method", "within_mm"), [("builtin", 1), ("brainsfit", 3)])
def test_registration_undoes_a_known_move(logic, data, real_study, method, within_mm):
    volume = load(data / "chest_ct/R01-001/ct.nii.gz")
    corners = CORNERS * [*volume.GetImageData().GetDimensions(), 1]
    home = corners @ to_world(volume).T
    volume.SetAndObserveTransformNodeID(transform_node(rigid((3, -4, 6), (250, -300, 700))).GetID())
    transform = logic.register(volume, real_study.folder, method)
    back = corners @ (slicer.util.arrayFromTransformMatrix(transform) @ to_world(volume)).T
    assert np.linalg.norm(back - home, axis=1).max() < within_mm
    assert slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") == [volume]

    beside = logic.assign(volume, real_study.folder, transform)
    volume.GetParentTransformNode().SetAndObserveTransformNodeID(transform.GetID())
    under = logic.assign(volume, real_study.folder, transform)
    assert beside.phenotype == under.phenotype == real_study.phenotypes["R01-001"]
    assert under.distanceHu == pytest.approx(beside.distanceHu, abs=0.5)
    before = to_world(volume)
    logic.assign(volume, real_study.folder)
    np.testing.assert_array_equal(to_world(volume), before)


def test_measures_follow_the_edited_masks(logic, data, real_study):
    volume = load(data / "chest_ct/R01-001/ct.nii.gz")
    masks = logic.segment(volume)
    table = volume.GetNodeReference("LungStrata.measures")
    by_command = next(row for row in readRows(real_study.folder / "measures.csv") if row["id"] == "R01-001")
    for name in ("lung_volume_ml", "laa950_percent", "fat_cm2"):
        assert float(measures(table)[name]) == pytest.approx(float(by_command[name]), rel=1e-5)

    left = segment(masks, "Left lung", volume)
    left[:70] = False
    slicer.util.updateSegmentBinaryLabelmapFromArray(left.astype(np.uint8), masks, "Left lung", volume)
    masks.GetSegmentation().GetSegment("Left lung").SetName("renamed")
    assert logic.measure(volume) is table
    assert float(measures(table)["left_lung_volume_ml"]) == pytest.approx(left.sum() * 0.008, rel=1e-5)
    assert float(measures(table)["right_lung_volume_ml"]) == pytest.approx(
        float(by_command["right_lung_volume_ml"]), rel=1e-5
    )


def test_a_clone_has_none_of_the_originals_results_and_overlapping_lungs_are_refused(logic, real_study):
    volume, masks = logic.loadCase(real_study, "interobs05")
    clone = slicer.modules.volumes.logic().CloneVolume(slicer.mrmlScene, volume, "clone")
    assert logic.measure(clone) is not logic.measure(volume)
    with pytest.raises(LungStrataError, match="Only a case"):
        logic.saveCorrection(clone)
    both = segment(masks, "Right lung", volume) | segment(masks, "Left lung", volume)
    slicer.util.updateSegmentBinaryLabelmapFromArray(both.astype(np.uint8), masks, "Right lung", volume)
    with pytest.raises(LungStrataError, match="in both lungs"):
        logic.measure(volume)


def test_a_volume_moved_without_its_masks_is_not_measured_through_them(logic, real_study):
    volume, masks = logic.loadCase(real_study, "interobs05")
    before = measures(logic.measure(volume))
    volume.SetAndObserveTransformNodeID(transform_node(rigid((0, 0, 3), (8, 0, 0))).GetID())
    masks_follow = volume.GetTransformNodeID()
    for _ in range(2):  # under the transform, and with it hardened
        with pytest.raises(LungStrataError, match="moved apart"):
            logic.measure(volume)
        volume.HardenTransform()
    masks.SetAndObserveTransformNodeID(masks_follow)
    for _ in range(2):
        assert measures(logic.measure(volume))["laa950_percent"] == before["laa950_percent"]
        masks.HardenTransform()


def test_a_failed_rerun_of_loaded_volumes_leaves_each_case_its_own_ct(logic, demo_table, tmp_path):
    volumes = [load(path) for path in sorted(demo_table.parent.glob("*.nrrd"))]
    study = logic.fit(volumes, tmp_path)
    with pytest.raises(LungStrataError, match="needs at least 9"):
        logic.fit(volumes[1:], tmp_path, clusters=9)
    loaded, _ = logic.loadCase(study, volumes[0].GetName())
    assert np.array_equal(slicer.util.arrayFromVolume(loaded), slicer.util.arrayFromVolume(volumes[0]))
    logic.fit(volumes[1:], tmp_path)
    assert len(list((tmp_path / ".lungstrata/volumes").glob("*.nrrd"))) == 5


def test_what_cannot_be_done_is_said_in_the_engines_words_or_ours(logic, data, real_study):
    with pytest.raises(LungStrataError, match=r"^the image is not a CT in Hounsfield units: its values run"):
        logic.segment(load(data / "petct/STS_001/nifti/PET_image.nii.gz"))
    with pytest.raises(LungStrataError, match=r"^the lungs are cut off"):
        logic.assign(load(data / "ct_partial/LungFCP-01-0001/ct.nii.gz"), real_study.folder)
    volume = load(data / "chest_ct/interobs05/ct.nii.gz")
    with pytest.raises(LungStrataError, match="holds no model"):
        logic.assign(volume, data)
    with pytest.raises(LungStrataError, match="not rigid"):
        logic.assign(volume, real_study.folder, transform_node(np.diag([1.2, 1, 1, 1])))
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    volume.SetAndObserveTransformNodeID(warp.GetID())
    with pytest.raises(LungStrataError, match="not linear"):
        logic.segment(volume)


def test_loaded_volumes_give_the_studys_distances_and_clusters(logic, real_study):
    volumes = [logic.loadCase(real_study, name)[0] for name in real_study.phenotypes]
    for volume in volumes:
        slicer.mrmlScene.RemoveNode(volume.GetNodeReference("LungStrata.masks"))
    ids, distances = logic.distanceMatrix(volumes[::-1], reference="R01-001")
    assert ids == ["007", "LUNG1-002", "R01-001", "interobs05"]
    np.testing.assert_allclose(distances, np.load(real_study.folder / "distances.npy"), atol=0.2)
    assert logic.cluster(distances, 2).tolist() == list(real_study.phenotypes.values())
    with pytest.raises(LungStrataError, match="symmetric"):
        logic.cluster(np.triu(distances))


def test_results_arrive_as_nodes_that_replace_the_last_ones(real_study):
    real_study.load()
    count = slicer.mrmlScene.GetNumberOfNodes()
    nodes = real_study.load()
    assert slicer.mrmlScene.GetNumberOfNodes() == count
    assert nodes == resultNodes()
    assert {"Embedding", "Elbow", "Characteristics", "Phenotype 2 mean"} < set(nodes)
    assert measures(nodes["Phenotypes"]) == {name: str(number) for name, number in real_study.phenotypes.items()}


def test_a_saved_correction_is_the_only_case_redone(logic, real_study, tmp_path):
    study = CohortResult(shutil.copytree(real_study.folder, tmp_path / "out"))
    volume, masks = logic.loadCase(study, "007")  # from DICOM
    right = segment(masks, "Right lung", volume)
    assert np.median(slicer.util.arrayFromVolume(volume)[right]) < -600
    right[:, :200] = False
    slicer.util.updateSegmentBinaryLabelmapFromArray(right.astype(np.uint8), masks, "Right lung", volume)
    moved = transform_node(rigid((0, 0, 20), (50, 0, 0)))
    for node in (volume, masks):
        node.SetAndObserveTransformNodeID(moved.GetID())
    logic.saveCorrection(volume)

    before = {path: path.stat().st_mtime_ns for path in study.folder.rglob("step.json")}
    logic.fit(real_study.folder.parent / "cohort.csv", study.folder, clusters=2, reference="R01-001")
    redone = {path.parts[-3] for path in study.folder.rglob("step.json") if before.get(path) != path.stat().st_mtime_ns}
    assert redone == {"007"}
    row = readRows(study.folder / "measures.csv")[0]
    assert float(row["right_lung_volume_ml"]) == pytest.approx(
        right.sum() * np.prod(volume.GetSpacing()) / 1000, rel=1e-4
    )
    assert row["masks_corrected"] == "True"
    again, saved = logic.loadCase(study, "007")
    assert np.array_equal(segment(saved, "Right lung", again), right)


def test_the_self_test_passes(modules):
    modules["LungPhenotyping"].runTest()
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
