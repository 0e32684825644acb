"""Start a real scene with its module logics, and put the stand-ins where desktop Slicer has the real things.

Run as `python -m desktop.application MODULE_FOLDER SCRIPT ARGUMENTS...`, it plays
`Slicer --no-main-window --additional-module-path MODULE_FOLDER --python-script SCRIPT ARGUMENTS...`.
"""

import importlib
import os
import runpy
import sys
import tempfile
import types
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from desktop import brainsfit, pythonqt, widgets

_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Transforms": "vtkSlicerTransformLogic",
}


class qSlicerApplication(QtWidgets.QApplication):
    """`dialogs` holds the text of each message box, which is answered with `answer`."""

    def __init__(self):
        super().__init__([])
        self.folder = tempfile.TemporaryDirectory(prefix="Slicer é ")
        self.temporaryPath, self.dialogs, self.answer = self.folder.name, [], True
        self.logic, self.window, self.code = slicer.vtkSlicerApplicationLogic(), None, None
        self.setOrganizationName("Slicer stand-in")
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, self.temporaryPath)

    def applicationLogic(self):
        return self.logic

    def layoutManager(self):
        return None

    def show_dialog(self, text, **properties):
        self.dialogs.append(text)
        for name, value in properties.items():
            setattr(pythonqt.Proxy(QtWidgets.QMessageBox()), name, value)
        return self.answer


def start():
    app, scene = qSlicerApplication(), slicer.vtkMRMLScene()
    app.logic.SetMRMLScene(scene)
    app.logic.SetTemporaryPath(app.temporaryPath)
    app.logic.SetSliceLogics(vtk.vtkCollection())
    app.logic.SetViewLogics(vtk.vtkCollection())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    slicer.modules = types.SimpleNamespace(brainsfit=object())
    for name, class_name in _LOGICS.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(app.logic)
        logic.SetMRMLScene(scene)
        app.logic.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
    app.logic.SetColorLogic(slicer.modules.colors.logic())
    slicer.modules.colors.logic().AddDefaultColorNodes()
    app.io = slicer.vtkMRMLRemoteIOLogic()  # scene bundles are unpacked into its cache
    app.io.SetMRMLScene(scene)
    app.io.GetCacheManager().SetRemoteCacheDirectory(app.temporaryPath)
    app.io.AddDataIOToScene()

    slicer.mrmlScene, slicer.app, slicer.cli = scene, pythonqt.Proxy(app), brainsfit
    sys.modules["qt"], sys.modules["ctk"] = pythonqt.qt_module(), pythonqt.module("ctk", widgets)
    for name in filter(lambda name: name.startswith("qMRML"), dir(widgets)):
        setattr(slicer, name, pythonqt.ClassProxy(getattr(widgets, name)))
    sys.modules["slicer.ScriptedLoadableModule"] = importlib.import_module("desktop.scripted")
    slicer.util.mainWindow = lambda: app.window
    slicer.util.errorDisplay = slicer.util.confirmOkCancelDisplay = app.show_dialog
    slicer.util.showStatusMessage = lambda message, duration=0: None
    slicer.util.exit = lambda code: setattr(app, "code", code)
    return app


def load_modules(folder):
    """As Slicer does with a module folder: every loose .py file in it is a module, with a class of its name."""
    sys.path.append(str(folder))
    names = [file.stem for file in Path(folder).glob("*.py")]
    return {name: getattr(importlib.import_module(name), name)(types.SimpleNamespace()) for name in names}


if __name__ == "__main__":
    application = start()
    load_modules(sys.argv[1])
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout.flush()
    application.folder.cleanup()
    os._exit(99 if application.code is None else application.code)  # without slicer.util.exit, Slicer would not end
