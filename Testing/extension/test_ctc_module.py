"""CTCRadiomics, through its logic and its panel."""

import numpy as np
import pytest
import slicer
from PIL import Image
from PySide6 import QtWidgets

from CTCRadiomics import CTCRadiomicsLogic, CTCRadiomicsWidget
from CTCRadiomicsLib.Patient import Examination, Patient, clinicalColumns, readModel
from LungStrataLib.BrainsFit import middleOf
from LungStrataLib.Contours import Contour
from LungStrataLib.Nodes import attached
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import loadCt, readImage


def column(table, name):
    return dict(
        zip(
            (table.GetCellText(row, 0) for row in range(table.GetNumberOfRows())),
            slicer.util.arrayFromTableColumn(table, name),
            strict=True,
        )
    )


def test_real_dicom_and_an_rtstruct_give_ibsis_suv_and_a_fused_picture(
    open_panel, app, data, view, pictures, monkeypatch
):
    user, folder = open_panel(CTCRadiomicsWidget), data / "petct"
    assert "choose the CT before" in user["analyse"].text()
    user.look("ctc empty")
    user["Load or draw (before)"].collapsed = False
    for button, path in ("loadCt.pre", "STS_001/CT/image"), ("loadPet.pre", "STS_001_raw_pet/image"):
        monkeypatch.setattr(QtWidgets.QFileDialog, "getExistingDirectory", lambda *_, path=path: str(folder / path))
        user.click(button)
    monkeypatch.setattr(
        QtWidgets.QFileDialog, "getOpenFileName", lambda *_: str(folder / "STS_001_raw_pet/mask/1-1.dcm")
    )
    user.click("loadContours.pre")
    assert "choose the tumour" in user["analyse"].text()
    user.choose("tumour.pre", "GTV_Mass")
    user.click("analyse")
    suv, mask = (readImage(folder / f"STS_001/nifti/PET_{name}.nii.gz")[0] for name in ("image", "mask"))
    assert f"SUVmax {suv[mask > 0].max():.1f}" in user["lesions"].text()

    settings, layers = user.widget.settings, view.logic.GetSliceCompositeNode()
    assert (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()) == (
        settings["ct.pre"].GetID(),
        settings["pet.pre"].GetID(),
    )
    middle = middleOf(*Contour.of(settings["contours.pre"], "GTV_Mass").crop())
    fused = view.picture(middle, 200)
    red, green, blue = np.moveaxis(fused.astype(int), -1, 0)
    assert (green > red + 80).sum() > 300  # the contour
    hottest = np.unravel_index(np.where(mask > 0, suv, 0).argmax(), suv.shape)[::-1]
    on_hottest = view.picture((readImage(folder / "STS_001/nifti/PET_image.nii.gz")[1] @ [*hottest, 1])[:3], 200)
    assert on_hottest[240, 240].min() > 150 and (red > blue + 40).sum() > 5000  # white hot, amid red
    user.choose("feature", "CT log-sigma-3")
    user.click("overlay")
    Image.fromarray(np.hstack([fused, view.picture(middle, 200)])).save(pictures / "ctc fused and filtered.png")
    shown = slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID())
    values = slicer.util.arrayFromVolume(shown)
    expected = column(attached(settings["ct.pre"], "tumour features"), "ct_pre")["log-sigma-3-0-mm-3D_firstorder_Mean"]
    assert values[values >= shown.GetDisplayNode().GetLowerThreshold()].mean(dtype=float) == pytest.approx(
        expected, rel=1e-5
    )
    assert not app.dialogs


def test_from_demo_data_to_a_model_a_prediction_and_a_saved_scene(open_panel, app, tmp_path):
    user, out = open_panel(CTCRadiomicsWidget), tmp_path / "résultats"
    user.click("demo")
    user.type("out", out)
    user["Advanced"].collapsed = False
    user.usable("repeats").setValue(1)
    user.click("run")
    assert user["summary"].text().startswith("Synthetic data. Held-out AUC") and user["model"].text() == str(out)
    first, asked = readRows(user.widget.logic.makeDemo(tmp_path / "again", 6))[0], clinicalColumns(readModel(out))
    assert asked, "the planted model has the clinical block"
    user.click("analyse")
    assert user["prediction"].text().startswith("No prediction: the model needs") and "After:" in user["lesions"].text()
    for name, levels in asked.items():
        (user.choose if levels else user.enter)(f"clinical.{name}", first[name])
    assert user["lesions"].text() == "Something has changed since the last analysis."
    user.click("analyse")

    blocks = [f"--block={file.stem}={file}" for file in (out / "blocks").iterdir()]
    user.widget.logic.worker.run("", "ctc", "predict", out, *blocks, "-o", tmp_path / "tables")
    expected = readRows(tmp_path / "tables/predictions.csv")[0]
    assert f"score {float(expected['score']):.2f}" in user["prediction"].text()
    total = slicer.util.arrayFromTableColumn(user["contributions"].node, "contribution").sum()
    assert total == pytest.approx(float(expected["score"]) - float(expected["threshold"]), abs=1e-5)
    user.click("features")
    table = slicer.mrmlScene.GetNodeByID(app.logic.GetSelectionNode().GetActiveTableID())
    change = float(readRows(out / "blocks/pet_delta.csv")[0]["original_firstorder_Maximum"])
    assert column(table, "pet_delta")["original_firstorder_Maximum"] == pytest.approx(change, rel=1e-6)
    assert user.untipped()[0] == []
    user.look("ctc predicted")

    texts = {name: user[name].text() for name in ("prediction", "lesions", "summary")}
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"), None, None)
    slicer.mrmlScene.Clear(0)
    assert user["prediction"].text() == ""
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), False, None)
    assert {name: user[name].text() for name in texts} == texts

    drawn = middleOf(*Contour.of(user.widget.settings["contours.post"]).crop())
    for method in ("Built-in", "General Registration"):
        user.choose("method", method)
        user.click("carry")
        assert np.linalg.norm(middleOf(*Contour.of(user.widget.settings["contours.post"]).crop()) - drawn) < 3
        assert user["prediction"].text() == ""
    user["Edit the contour"].collapsed = False
    assert user["editor"].node.GetSourceVolumeNode() is user.widget.settings["ct.post"]
    assert not app.dialogs


@pytest.mark.parametrize("method", ["uptake", "brainsfit"])
def test_a_contour_follows_a_pet_that_is_displaced(method, tmp_path):
    logic = CTCRadiomicsLogic()
    table = logic.makeDemo(tmp_path, 6)
    files = {name: table.parent / cell for name, cell in readRows(table)[0].items()}
    ct, pet = (
        slicer.modules.volumes.logic().AddArchetypeVolume(str(files[name]), name, 0) for name in ("ct_pre", "pet_pre")
    )
    pet.SetOrigin(*np.add(pet.GetOrigin(), (0, 5, -8)))
    before = Examination(ct, Contour.of(logic.loadContours(files["mask_pre"], ct)), pet)
    assert logic.analyse(Patient(before, petAlignment=method)).suvMax("pre") == pytest.approx(
        slicer.util.arrayFromVolume(pet).max()
    )
    shift = middleOf(*Contour.of(attached(pet, "tumour on PET")).crop()) - middleOf(*before.tumour.crop())
    assert shift == pytest.approx((0, 5, -8), abs=3)


def test_reload_and_test(modules):
    modules["CTCRadiomics"].runTest()


def test_the_panel_never_pairs_scans_by_itself_nor_keeps_a_stale_result(open_panel, app, logic, tmp_path):
    user, table = open_panel(CTCRadiomicsWidget), logic.worker.makeDemo("ctc", tmp_path, 6)
    settings, forms, rows = user.widget.settings, user.widget.patientSection.forms, readRows(table)
    for time, form in forms.items():
        for kind in ("ct", "pet"):
            settings[f"{kind}.{time}"] = loadCt(table.parent / rows[0][f"{kind}_{time}"], f"{kind} {time}", "scan")
        form.choose(Contour.of(user.widget.logic.loadContours(table.parent / rows[0][f"mask_{time}"], form["ct"])))
    user.click("analyse")
    assert "SUVmax" in user["lesions"].text()
    suv = slicer.util.arrayFromVolume(forms["pre"]["pet"])
    suv[np.unravel_index(suv.argmax(), suv.shape)] *= 2
    slicer.util.arrayFromVolumeModified(forms["pre"]["pet"])
    assert "SUVmax" not in user["lesions"].text()

    for kind in ("contours", "pet"):
        slicer.mrmlScene.RemoveNode(forms["post"][kind])
        assert forms["post"][kind] is None and user[f"{kind}.post"].currentText() == "None"
    slicer.mrmlScene.RemoveNode(forms["pre"]["ct"])
    loadCt(table.parent / rows[1]["ct_pre"], "next patient", "scan")
    user.choose("ct.pre", "next patient")
    assert [form[kind] for form in forms.values() for kind in ("pet", "contours")] + [forms["post"]["ct"]] == [None] * 5

    (tmp_path / "mine.csv").write_text("id,CT pre,pet_response,patient_died,ctc_post\n1,a,1,0,2\n")
    user.type("table", tmp_path / "mine.csv")
    assert [user["exclude"].item(row).text() for row in range(user["exclude"].count())] == [
        "pet_response",
        "patient_died",
    ]
    assert not app.dialogs
