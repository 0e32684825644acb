"""The parenchymal patterns and strata of LungPhenotyping, through its logic and its panel."""

from pathlib import Path

import numpy as np
import pytest
import slicer
from PIL import Image

from LungPhenotyping import LungPhenotypingWidget
from LungPhenotypingLib.Cohort import cohortPath
from LungPhenotypingLib.Patterns import SEGMENTS
from LungStrataLib.Contours import segmentNames
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Geometry import ijkToWorld
from LungStrataLib.Nodes import attached
from LungStrataLib.Segments import addMask, newSegmentation, segmentMask
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import readImage


def load(path, name="ct"):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0)


def labels_of(patterns):
    masks = (segmentMask(patterns.segmentation, name, patterns.volume) for name in SEGMENTS)
    return sum(value * mask.astype(np.uint8) for value, mask in enumerate(masks, 1))


def cells(table):
    names = [table.GetColumnName(column) for column in range(table.GetNumberOfColumns())]
    return {
        table.GetCellText(row, 0): {name: table.GetCellText(row, column) for column, name in enumerate(names)}
        for row in range(table.GetNumberOfRows())
    }


def test_a_real_scan_gets_the_commands_patterns_as_segments_and_surfaces(logic, data, view, pictures, tmp_path):
    path = data / "chest_ct/RICORD-1A-001012/ct.nii.gz"
    volume, shape = load(path), readImage(path)[0].shape
    halves, upper = newSegmentation(volume, "halves"), np.zeros(shape, bool)
    upper[shape[0] // 2 :] = True
    addMask(halves, volume, upper, "=top, é", (1, 0, 0))
    addMask(halves, volume, ~upper, "bottom", (0, 1, 0))
    halves.SetDisplayVisibility(False)
    patterns = logic.classify(volume, lobes=halves)

    logic.worker.run("", "parenchyma", "classify", path, "-o", tmp_path, "--no-report")
    expected, labels = (
        slicer.util.arrayFromVolume(load(tmp_path / "cases/ct/patterns.nii.gz", "file")),
        labels_of(patterns),
    )
    assert list(segmentNames(patterns.segmentation).values()) == list(SEGMENTS)
    assert (labels != expected).sum() == 0
    voxel_ml = np.prod(volume.GetSpacing()) / 1000
    assert float(cells(patterns.lobes)["=top, é"]["ml"]) == pytest.approx((labels[upper] > 0).sum() * voxel_ml, abs=1)
    share = 100 * (labels == 2).sum() / (labels > 0).sum()
    assert float(cells(patterns.regions)["both lungs"]["Ground glass %"]) == pytest.approx(share, abs=0.06)
    assert patterns.percents["ground_glass"] == pytest.approx(share, abs=0.01) and share > 1

    slicer.util.setSliceViewerLayers(background=volume)
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(-1000, 400)
    picture = view.picture((ijkToWorld(volume) @ [*np.median(np.argwhere(labels == 2), axis=0)[::-1], 1])[:3])
    Image.fromarray(picture).save(pictures / "patterns.png")
    red, green, blue = picture.astype(int).transpose(2, 0, 1)
    assert ((green > red + 30) & (green > blue + 20)).sum() > 5000 and ((red > blue + 80) & (green > blue + 80)).any()

    patterns.showIn3D()
    surface = patterns.segmentation.GetClosedSurfaceInternalRepresentation("Ground glass")
    corners = np.argwhere(labels == 2)[:, ::-1] @ ijkToWorld(volume)[:3, :3].T + ijkToWorld(volume)[:3, 3]
    assert surface.GetBounds() == pytest.approx(np.c_[corners.min(axis=0), corners.max(axis=0)].ravel(), abs=3)

    logic.segment(volume)
    assert logic.patterns(volume) is None and attached(volume, "patterns") is None
    with pytest.raises(LungStrataError, match="Classify the patterns of ct first"):
        logic.assignStratum(volume, tmp_path)


def test_from_demo_data_to_strata_a_retrained_classifier_and_a_saved_scene(open_panel, app, tmp_path):
    user = open_panel(LungPhenotypingWidget)
    logic, out = user.widget.logic, tmp_path / "résultats 1"
    assert not user["classify"].isVisible()
    user.choose("study", "Parenchymal")
    assert not user["run"].isVisible() and "choose a CT" in user["classify"].text()
    user.look("parenchyma empty")
    user.click("strata.demo")
    table = user["strata.table"].text()
    user.type("strata.out", out)
    user.click("strata.run")
    assert user["strata.summary"].text().startswith("Synthetic data. 32 patients form 4 strata.")
    strata = {row["id"]: row["stratum"] for row in readRows(out / "strata/strata.csv")}
    planted = {row["id"]: row["planted_type"] for row in readRows(Path(table))}
    pairs = {(planted[name], number) for name, number in strata.items()}
    assert len(pairs) == 4 and {("fibrotic", "1"), ("emphysema", "4")} <= pairs
    user.choose("strata.result", "Survival by stratum")
    chart = slicer.mrmlScene.GetNodeByID(app.logic.GetSelectionNode().GetActivePlotChartID())
    assert chart.GetNumberOfPlotSeriesNodes() == 4

    fibrotic, normal = (min(name for name in planted if planted[name] == kind) for kind in ("fibrotic", "near_normal"))
    user.choose("strata.case", normal)
    user.choose("strata.case", fibrotic)
    assert user["stratum"].text().startswith("Stratum 1, ") and "synthetic data" in user["stratum"].text()
    assert not user["glyph"].pixmap().isNull() and user["regions.table"].rowCount() == 7
    user.choose("earlier", normal)
    user.click("assignStratum")
    volume, earlier = user.widget.settings["volume"], user.widget.settings["earlier"]
    now, before = logic.patterns(volume), logic.patterns(earlier)
    assert f"was in stratum {strata[normal]}" in user["stratum"].text()
    change = float(cells(now.changes)["Honeycomb"]["change, points"])
    assert change == pytest.approx(now.percents["honeycomb"] - before.percents["honeycomb"], abs=0.06) and change > 5
    assert now.segmentation.GetDisplayVisibility() and not before.segmentation.GetDisplayVisibility()
    user.look("parenchyma stratum")

    # Examples with ground glass and reticulation swapped must give a classifier that swaps them.
    user["Paint examples and retrain"].collapsed = False
    assert "paint examples" in user["train"].text()
    user.click("paint")
    examples, labels, percents = logic.examples(volume), labels_of(now), now.percents
    assert user["examplesEditor"].node.GetSegmentationNode() is examples and examples.GetDisplayVisibility()
    for name, value in ("Ground glass", 3), ("Reticular", 2):
        slicer.util.updateSegmentBinaryLabelmapFromArray((labels == value).astype(np.uint8), examples, name, volume)
    user.type("trainingOut", tmp_path / "mine")
    user.click("train")
    assert "kappa" in user["agreement"].text() and user["classifier"].text() == str(tmp_path / "mine")
    user.look("parenchyma training")
    user.click("classify")
    assert np.mean(labels_of(logic.patterns(volume))[labels == 3] == 2) > 0.7
    assert logic.patterns(volume).percents != percents and user["stratum"].text() == ""
    user.click("assignStratum")
    assert "classify all scans with one" in app.dialogs.pop()

    user.choose("volume", normal)
    assert user["earlier"].currentText() == "None"
    shown = user["stratum"].text(), user["regions.table"].item(6, 2).text(), user["glyph"].pixmap().toImage()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"), None, None)
    slicer.mrmlScene.Clear(0)
    assert not user["glyph"].isVisible()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), False, None)
    assert (user["stratum"].text(), user["regions.table"].item(6, 2).text(), user["glyph"].pixmap().toImage()) == shown
    user.click("assignStratum")
    assert user["stratum"].text() == shown[0]

    user.choose("strata.source", "Regional volumes")
    user.type("strata.regions", out / "patterns/regions.csv")
    user.click("strata.run")
    assert "4 strata" in user["strata.summary"].text() and not user["strata.case"].isVisible()
    assert user["stratum"].text() == ""  # the strata were numbered anew
    assert user.untipped()[0] == [] and not app.dialogs


def test_volumes_under_one_patient_are_one_person(logic, demo_table, tmp_path):
    volumes = [load(demo_table.parent / row["ct"], row["id"]) for row in readRows(demo_table)[:3]]
    assert "patient" not in readRows(cohortPath(volumes, tmp_path, logic.worker))[0]
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = tree.CreateStudyItem(tree.CreateSubjectItem(tree.GetSceneItemID(), "A name"), "CT")
    for volume in volumes[1:]:
        tree.SetItemParent(tree.GetItemByDataNode(volume) or tree.CreateItem(study, volume), study)
    patients = [row["patient"] for row in readRows(cohortPath(volumes, tmp_path, logic.worker))]
    assert patients == ["synthetic-001", "synthetic-002", "synthetic-002"]
