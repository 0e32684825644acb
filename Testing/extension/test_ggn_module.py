"""GGNInvasiveness, through its logic and its panel."""

import csv
import math

import numpy as np
import pytest
import slicer
from PIL import Image
from PySide6 import QtGui, QtWidgets

from GGNInvasiveness import GGNInvasivenessLogic, GGNInvasivenessWidget
from GGNInvasivenessLib.NomogramPicture import WIDTH, axisHeight
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Geometry import ijkToWorld
from LungStrataLib.Nodes import attached
from LungStrataLib.Segments import segmentMask
from LungStrataLib.Tables import readRows


def load(path, name="ct"):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0)


def real_nodule(data, name):
    """The CT, the readers' consensus, and its middle in RAS."""
    ct, truth = (load(data / "nodules" / name / f"{file}.nii.gz", name) for file in ("ct", "mask_consensus50"))
    inside = slicer.util.arrayFromVolume(truth) > 0
    slicer.mrmlScene.RemoveNode(truth)
    return ct, inside, (ijkToWorld(ct) @ [*np.argwhere(inside).mean(axis=0)[::-1], 1])[:3]


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def label_texts(volume):
    labels = attached(volume, "nodule scores")
    return [labels.GetNthControlPointLabel(index) for index in range(labels.GetNumberOfControlPoints())]


def click_at(app, user, point):
    user.click("click")
    interaction, selection = app.logic.GetInteractionNode(), app.logic.GetSelectionNode()
    assert interaction.GetCurrentInteractionMode() == interaction.Place
    slicer.mrmlScene.GetNodeByID(selection.GetActivePlaceNodeID()).AddControlPointWorld(list(point))
    slicer.app.processEvents()
    assert interaction.GetCurrentInteractionMode() != interaction.Place


def test_the_logic_gives_the_commands_numbers_wherever_the_scan_is_shown(data, tmp_path):
    logic, (ct, truth, middle) = GGNInvasivenessLogic(), real_nodule(data, "LIDC-IDRI-0002_n1")
    file = data / "nodules/LIDC-IDRI-0002_n1/ct.nii.gz"
    logic.worker.run("", "ggn", "score", file, "--point", *middle, "--no-report", "-o", tmp_path)
    (expected,) = readRows(tmp_path / "features.csv")
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    move = np.array([[1, 0, 0, 30], [0, 1, 0, -20], [0, 0, 1, 55], [0, 0, 0, 1.0]])
    shift.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(move))
    ct.SetAndObserveTransformNodeID(shift.GetID())
    nodule = logic.addNodule(ct, middle + move[:3, 3])
    assert len(nodule.features) == 1319
    assert nodule.features == pytest.approx({name: float(expected[name]) for name in nodule.features}, rel=1e-5)
    assert dice(segmentMask(logic.segmentation(ct), nodule.id, ct), truth) > 0.7
    line = slicer.util.getNode("Nodule 1 long axis")
    assert line.GetLineLengthWorld() == pytest.approx(nodule.measures["long_axis_mm"], abs=0.01)
    assert np.linalg.norm(np.array(line.GetNthControlPointPositionWorld(0)) - middle - move[:3, 3]) < 30

    assert nodule.score.semantic.value is None and nodule.score.combined.bounds is None
    answered = logic.setSigns(ct, "Nodule 1", margin="lobulated", pleural_indentation=True)
    assert answered.score.semantic.value == pytest.approx(0.962, abs=5e-4)
    with pytest.raises(LungStrataError, match="margin is 'maybe'"):
        logic.setSigns(ct, "Nodule 1", margin="maybe")
    with pytest.raises(LungStrataError, match="outside the image"):
        logic.addNodule(ct, (999, 0, 0))
    with pytest.raises(LungStrataError, match="in Nodule 1 already"):
        logic.addNodule(ct, middle + move[:3, 3])

    segments = logic.segmentation(ct)
    segments.GetSegmentation().AddEmptySegment("", "Not drawn yet")
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(segments, nodule.id, ct)
    mask[int(np.argwhere(mask)[:, 0].mean())] = 0
    logic.worker.onProgress = lambda *_: slicer.util.updateSegmentBinaryLabelmapFromArray(mask, segments, nodule.id, ct)
    assert [each.outdated for each in logic.update(ct)] == ["changed since it was measured", "its segment is empty"]
    logic.removeNodule(ct, "Not drawn yet")
    assert logic.update(ct)[0].score
    slicer.util.arrayFromVolume(ct)[:] += 1
    assert logic.nodules(ct)[0].outdated
    slicer.util.arrayFromVolume(ct)[:] -= 1
    assert logic.nodules(ct)[0].score
    ct.SetAndObserveTransformNodeID(None)  # and so away from its segments
    assert [(each.score, each.outdated) for each in logic.nodules(ct)] == [(None, "changed since it was measured")]


def test_from_a_click_to_a_printed_page_and_a_saved_scene(open_panel, app, data, view, tmp_path, monkeypatch):
    user = open_panel(GGNInvasivenessWidget)
    assert "choose a CT" in user["click"].text()
    user.look("ggn empty")
    ct, _, middle = real_nodule(data, "LIDC-IDRI-0001_n1")
    other, _, other_middle = real_nodule(data, "LIDC-IDRI-0002_n1")
    user.choose("volume", "LIDC-IDRI-0002")
    click_at(app, user, other_middle)
    assert user["probability"].text() == "Probability of invasiveness: 20% to 96% (semantic)"
    assert "scale the published one" in user["cautions"].text() and "Fleischner" in user["advice"].text()

    logic = user.widget.logic
    with monkeypatch.context() as patch:
        patch.setattr(logic.worker, "run", None)  # an answer needs no process
        user.choose("sign.margin", "lobulated")
        user.choose("sign.pleural_indentation", "absent")
    assert user["probability"].text().endswith("63% (semantic)") and label_texts(other) == ["Nodule 1: 63% (semantic)"]
    logic.setSigns(other, "Nodule 1", margin=None)  # from the console
    assert user["sign.margin"].currentText() == "unanswered"
    user.choose("sign.margin", "lobulated")
    picture = user["picture"].pixmap().toImage()
    scale, orange = picture.width() / WIDTH, QtGui.QColor("#D55E00")
    marks = [
        (x + 0.5) / scale
        for x in range(picture.width())
        if picture.pixelColor(x, int(scale * (axisHeight(2) - 2))) == orange
    ]
    assert np.mean(marks) == pytest.approx(22 + 366 * 1.953 / 2.7, abs=1)  # the margin's 72 points
    assert user.untipped()[0] == []
    user.look("ggn scored")

    user["Refine or draw a nodule"].collapsed = False
    segmentation, (nodule,) = user["editor"].node.GetSegmentationNode(), logic.nodules(other)
    assert user["editor"].node.GetSelectedSegmentID() == nodule.id
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, nodule.id, other)
    mask[int(np.argwhere(mask)[:, 0].mean()) + 2 :] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, segmentation, nodule.id, other)
    slicer.app.processEvents()
    assert user["probability"].text().startswith("No score: changed") and label_texts(other) == ["Nodule 1: update"]
    user.click("update")
    volume_ml = (mask > 0).sum() * np.prod(other.GetSpacing()) / 1000
    assert logic.nodules(other)[0].measures["volume_ml"] == pytest.approx(volume_ml, abs=1e-4)

    user.choose("volume", "LIDC-IDRI-0001")
    assert user["probability"].text() == "" and not segmentation.GetDisplayVisibility()
    click_at(app, user, middle)
    assert user["sign.margin"].currentText() == "unanswered" and "solid" in user["cautions"].text()
    user["Growth"].collapsed = False
    user.choose("growth.scan", "LIDC-IDRI-0002")
    user.choose("growth.same", "Nodule 1")
    user.enter("growth.earlier", "2020-01-01")
    user.enter("growth.later", "2020-12-31")
    monkeypatch.setattr(QtWidgets.QFileDialog, "getSaveFileName", lambda *_: str(tmp_path / "né 1.pdf"))
    monkeypatch.setattr(QtGui.QDesktopServices, "openUrl", lambda url: None)
    user.click("sheets")
    measures = logic.nodules(ct)[0].measures
    assert measures["volume_doubling_days"] == pytest.approx(
        365 / math.log2(measures["volume_ml"] / volume_ml), rel=1e-3
    )
    assert "In 365 days" in user["measures"].text()
    assert (tmp_path / "né 1.pdf").read_bytes().count(b"/Type /Page ") == 1

    texts = {name: user[name].text() for name in ("probability", "measures", "advice")}
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"), None, None)
    slicer.mrmlScene.Clear(0)
    assert user["probability"].text() == ""
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), False, None)
    assert {name: user[name].text() for name in texts} == texts
    user.choose("volume", "LIDC-IDRI-0002")
    assert user["probability"].text().endswith("63% (semantic)")
    user.click("remove")
    assert "click a nodule" in user["update"].text()
    assert app.dialogs == ["Remove Nodule 1?"]


def test_from_demo_data_to_a_fitted_model_and_two_nodules_in_a_scan(open_panel, app, view, pictures, tmp_path):
    user = open_panel(GGNInvasivenessWidget)
    user.click("demo")
    click_at(app, user, (1, 1, 0))
    user.type("out", tmp_path / "résultats")
    user.click("scale")
    assert "to" in user["probability"].text() and "(combined)" in user["probability"].text()
    user.click("run")
    assert user["summary"].text().startswith("Synthetic data. Held-out AUC 0.")
    assert app.logic.GetSelectionNode().GetActivePlotChartID() == slicer.util.getNode("ROC").GetID()
    for name, answer in ("margin", "lobulated"), ("pleural_indentation", "present"), ("air_bronchogram", "absent"):
        user.choose(f"sign.{name}", answer)
    user.choose("sign.vascular_convergence", "absent")

    logic, ct = user.widget.logic, user.widget.settings["volume"]
    drawn = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    drawn.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    corner = np.zeros_like(slicer.util.arrayFromVolume(ct), np.uint8)
    corner[3:8, 4:10, 4:10] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        corner, drawn, drawn.GetSegmentation().AddEmptySegment("", "=Small"), ct
    )
    logic.addSegment(ct, drawn)
    slicer.mrmlScene.RemoveNode(drawn)
    slicer.app.processEvents()
    first, second = logic.nodules(ct)
    assert (second.name, second.signs["margin"], user["nodules"].rowCount()) == ("=Small", None, 2)
    assert first.measures["scan_advice"] and first.measures["scan_advice"] in user["advice"].text()

    case = readRows(table := user.widget.logic.makeDemo(tmp_path / "again", 6))[0]
    with (tmp_path / "one.csv").open("w", newline="") as file:
        signs = {name: sign for name, sign in first.signs.items() if sign is not None}
        csv.writer(file).writerows(
            [["id", "ct", "x", "y", "z", *signs], ["a", table.parent / case["ct"], 1, 1, 0, *signs.values()]]
        )
    logic.worker.run(
        "", "ggn", "score", tmp_path / "one.csv", "--no-report", "--model", tmp_path / "résultats", "-o", tmp_path / "o"
    )
    assert first.score.combined.value == pytest.approx(
        float(readRows(tmp_path / "o/scores.csv")[0]["combined_probability"]), abs=1e-5
    )
    user.look("ggn fitted")
    user.choose("nomogram", "Of the texture")
    user["picture"].pixmap().save(str(pictures / "ggn texture nomogram.png"))

    view.node.SetOrientation("Axial")
    z = slicer.util.getNode("Nodule 1 long axis").GetNthControlPointPositionWorld(0)[2]
    pixels = view.picture((8, 0, z), 60).astype(int)
    view.node.SetOrientation("Coronal")
    Image.fromarray(pixels.astype(np.uint8)).save(pictures / "ggn slice.png")
    red, green, blue = np.moveaxis(pixels, -1, 0)
    assert (blue > red + 20).sum() > 2000 and (
        (red > blue + 60) & (green > blue + 60)
    ).sum() > 300  # ground glass; lines
    assert not app.dialogs


def test_reload_and_test(modules):
    modules["GGNInvasiveness"].runTest()
