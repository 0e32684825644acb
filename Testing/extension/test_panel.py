"""The panel, clicked through on real Qt."""

import shutil

import numpy as np
import pytest
import slicer
from PySide6 import QtCore, QtGui, QtWidgets

from LungPhenotyping import LungPhenotypingWidget
from LungPhenotypingLib.Cohort import resultNodes
from LungStrataLib.Scans import loadScan
from LungStrataLib.Tables import readRows


@pytest.fixture
def user(open_panel):
    return open_panel(LungPhenotypingWidget)


def load(path, name="ct"):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0)


def test_an_empty_panel_says_what_each_button_lacks(user, monkeypatch):
    user.look("empty")
    for name, lacks in {"segment": "choose a CT", "assign": "choose a CT", "run": "choose a table"}.items():
        assert not user[name].isEnabled()
        assert lacks in user[name].text()
    assert all(user[name].collapsed for name in ("Advanced", "Columns", "Installation", "Correct the masks"))
    user.choose("source", "The loaded volumes")
    assert "load 4 CTs" in user["run"].text()
    user.choose("source", "A folder")
    monkeypatch.setattr(QtWidgets.QFileDialog, "getExistingDirectory", lambda *_: "somewhere")
    user.click("folder.browse")
    assert "results folder" in user["run"].text()
    untipped, count = user.untipped()
    assert untipped == [] and count > 25


def test_from_demo_data_to_a_corrected_case_and_a_saved_scene(user, app, view, tmp_path):
    user.click("demo")
    user.type("out", tmp_path / "résultats 1")
    user["Columns"].collapsed = False
    user.usable("covariates").findItems("pack_years", QtCore.Qt.MatchExactly)[0].setCheckState(QtCore.Qt.Checked)
    user.click("run")
    out = tmp_path / "résultats 1"
    assert "24 scans form 3 phenotypes" in user["summary"].text()
    assert [row["variable"] for row in readRows(out / "hazard_ratios_adjusted.csv")][-2:] == ["age", "pack_years"]
    assert "Synthetic data" in (out / "report.html").read_text("utf-8")

    selection, nodes = app.logic.GetSelectionNode(), resultNodes()
    user.choose("result", "Kaplan-Meier")
    assert selection.GetActivePlotChartID() == nodes["Kaplan-Meier"].GetID()
    steps = nodes["Kaplan-Meier"].GetNthPlotSeriesNode(0).GetTableNode()
    time, survival = (slicer.util.arrayFromTableColumn(steps, name) for name in ("time", "survival"))
    assert ((np.diff(time) == 0) | (np.diff(survival) == 0)).all()
    assert survival[-1] == float(
        [row for row in readRows(out / "kaplan_meier.csv") if row["phenotype"] == "1"][-1]["survival"]
    )
    user.choose("result", "Hazard ratios")
    assert selection.GetActiveTableID() == nodes["Hazard ratios"].GetID()
    user.choose("result", "Phenotype 2 mean")
    assert view.logic.GetSliceCompositeNode().GetBackgroundVolumeID() == nodes["Phenotype 2 mean"].GetID()

    class Browser(QtCore.QObject):
        @QtCore.Slot(QtCore.QUrl)
        def open(self, url):
            self.opened = url.toLocalFile()

    QtGui.QDesktopServices.setUrlHandler("file", browser := Browser(), "open")
    user.click("report")
    QtGui.QDesktopServices.unsetUrlHandler("file")
    assert browser.opened == str(out / "report.html")

    user.choose("case", "synthetic-003")
    user["Correct the masks"].collapsed = False
    editor = user["editor"].node
    masks, volume = editor.GetSegmentationNode(), editor.GetSourceVolumeNode()
    assert volume.GetName() == "synthetic-003" and user["editor"].shortcuts
    left = slicer.util.arrayFromSegmentBinaryLabelmap(masks, "Left lung", volume)
    left[:, :45] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(left, masks, "Left lung", volume)
    user.click("measure")
    user.click("saveCorrection")
    before = {path: path.stat().st_mtime_ns for path in out.rglob("step.json")}
    user.click("run")
    assert {p.parts[-3] for p in out.rglob("step.json") if before.get(p) != p.stat().st_mtime_ns} == {"synthetic-003"}
    user.click("assign")
    assert user["phenotype"].text().startswith(f"Phenotype {readRows(out / 'phenotypes.csv')[2]['phenotype']}, at 0 HU")
    user.look("after a study")

    texts = {name: user[name].text() for name in ("phenotype", "summary", "table", "out", "model")}
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"), None, None)
    slicer.mrmlScene.Clear(0)
    assert (user["out"].text(), user["phenotype"].text(), user["editor"].shortcuts) == ("", "", False)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), False, None)
    assert {name: user[name].text() for name in texts} == texts
    assert user["volume"].currentText() == "synthetic-003"
    assert user["measures"].rowCount() > 20
    assert user["covariates"].findItems("pack_years", QtCore.Qt.MatchExactly)[0].checkState() == QtCore.Qt.Checked
    assert set(resultNodes()) == set(nodes)
    user.click("measure")
    table = user["measures"].node
    assert float(table.GetCellText(2, 1)) == pytest.approx(left.sum() * 0.027, rel=1e-4)
    assert user["phenotype"].text() == ""  # it was found with the masks as they were
    user.choose("case", "synthetic-001")
    user.choose("case", "synthetic-003")
    assert user["measures"].node is table
    assert not app.dialogs


def test_one_scan_by_each_registration(user, app, data, real_study, view):
    volume, other = (load(data / "chest_ct" / name / "ct.nii.gz", name) for name in ("R01-001", "interobs05"))
    user.choose("volume", "R01-001")
    assert "segment first" in user["measure"].text()
    user.click("segment")
    assert user["measures"].item(0, 0).text() == "lung_volume_ml"
    assert "leaves the field of view" in user["cautions"].text()
    assert "choose a model" in user["assign"].text()
    user.type("model", real_study.folder)
    layers = view.logic.GetSliceCompositeNode()
    for method in ("Built-in", "General Registration", "A transform"):
        user.choose("method", method)
        if method == "A transform":
            assert "choose a transform" in user["assign"].text()
            user.choose("transform", "R01-001 registration")
        user.click("assign")
        assert user["phenotype"].text().startswith(f"Phenotype {real_study.phenotypes['R01-001']},")
    assert slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID()).GetName() == "R01-001 difference"
    user.choose("overlay", "Phenotype's mean")
    assert slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID()).GetName() == "R01-001 phenotype mean"
    user.look("one scan")

    user["Correct the masks"].collapsed = False
    user.widget.exit()
    assert not user["editor"].shortcuts
    user.widget.enter()
    user.choose("volume", "interobs05")  # nothing of the first scan may stay on show
    assert (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()) == (other.GetID(), None)
    assert not (user["phenotype"].isVisible() or user["measures"].isVisible())
    assert not volume.GetNodeReference("LungStrata.masks").GetDisplayVisibility()
    assert not app.dialogs


def test_columns_are_mapped_and_errors_are_the_commands_own(user, app, demo_table, tmp_path):
    folder = shutil.copytree(demo_table.parent, tmp_path / "cohort")
    (folder / "mine.csv").write_text(demo_table.read_text().replace("id,ct,time", "Patient №,Scan file,Years"), "utf-8")
    user.type("table", folder / "mine.csv")
    user.type("out", tmp_path / "out")
    user.click("run")
    assert app.dialogs.pop().startswith(f"{folder / 'mine.csv'}: no row names the columns id, ct")
    for role, name in {"id": "Patient №", "ct": "Scan file", "time": "Years"}.items():
        user.choose(f"column.{role}", name)
    user["clusters"].setValue(2)
    user.type("reference", "synthetic-002")
    user.click("run")
    assert "6 scans form 2 phenotypes" in user["summary"].text()
    assert "Kaplan-Meier" in resultNodes()
    assert "registered to synthetic-002" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize("source", ["A folder", "The loaded volumes"])
def test_a_cohort_without_a_table(user, app, demo_table, source, tmp_path):
    user.choose("source", source)
    if source == "A folder":
        user.type("folder", demo_table.parent)
    else:
        for number, path in enumerate(sorted(demo_table.parent.glob("*.nrrd"))):
            load(path, f"=scan <b>{number}")
    user.type("out", tmp_path)
    for _ in range(2):  # the first run's mean images are not taken for scans
        user.click("run")
        assert "6 scans form" in user["summary"].text() and "0 were excluded" in user["summary"].text()
    user.choose("case", "=scan <b>4" if source != "A folder" else "synthetic-004")
    assert user["saveCorrection"].isEnabled()
    assert not app.dialogs


@pytest.mark.parametrize("stop", ["cancel", "close the scene"])
def test_a_running_job_shows_progress_and_can_be_stopped(user, app, demo_table, stop, tmp_path):
    user.type("table", demo_table)
    user.type("out", tmp_path)
    seen = []

    def watch():
        if not seen and user["stage"].text() == "Segmenting" and user["progress"].value() > 0:
            seen.append((user["progress"].maximum(), user["run"].isEnabled()))
            user.look("running")
            user.click("cancel") if stop == "cancel" else slicer.mrmlScene.Clear(0)

    timer = QtCore.QTimer(interval=20, timeout=watch)
    timer.start()
    user.click("run")
    timer.stop()
    assert seen == [(6, False)]
    assert not (user["cancel"].isVisible() or app.dialogs or (tmp_path / "phenotypes.csv").exists())
    assert user["demo"].isEnabled()


def test_a_dicom_export_becomes_the_cohorts_table(user, app, data, monkeypatch, tmp_path):
    monkeypatch.setattr(QtWidgets.QFileDialog, "getExistingDirectory", lambda *_: str(data / "chest_ct/4D-Lung-113"))
    assert "choose a results folder" in user["out.import"].text()
    user.choose("source", "A folder")
    user.type("out", tmp_path)
    user.click("out.import")
    assert user["out.import.summary"].text().startswith("Chose 2 of 2 series. Rows in the table: 1.")
    assert user.usable("table").text() == str(tmp_path / "inventory/cohort.csv")
    (row,) = readRows(tmp_path / "inventory/cohort.csv")
    volume = loadScan(user.widget.logic.worker, tmp_path / "inventory" / row["ct"], row["id"], "case")
    tumour = load(data / "chest_ct/4D-Lung-113/tumour.nii.gz")
    assert row["mask"] and volume.GetImageData().GetDimensions() == tumour.GetImageData().GetDimensions()
    assert not app.dialogs
