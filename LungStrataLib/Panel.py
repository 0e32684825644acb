"""What every LungStrata panel has: settings tied to the scene, a progress bar with Cancel, and the install options."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import Any

import qt
import slicer
import vtk
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from LungStrataLib.Errors import Cancelled, LungStrataError
from LungStrataLib.Form import Form
from LungStrataLib.JobBar import JobBar
from LungStrataLib.PathEdit import PathEdit
from LungStrataLib.Settings import Settings
from LungStrataLib.Worker import WHEELS_SETTING


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A subclass gives ``createLogic`` and ``addSections``.

    Attributes:
        logic: The module's logic, which has a ``worker``.
        settings: What the user chose.
        updates: Called whenever the settings or the scene change, to bring widgets in line.
        preparations: Called before those, and before the settings are shown, to work out what they all need.
        editors: The forms that hold a Segment Editor.
        entered: Whether the module is the one on display.
    """

    def __init__(self, parent: qt.QWidget | None = None) -> None:
        # Without a parent, the base class calls setup at once, so all that setup needs comes first.
        VTKObservationMixin.__init__(self)
        self.settings = Settings()
        self.updates: list[Callable[[], None]] = []
        self.preparations: list[Callable[[], None]] = []
        self.editors: list[Form] = []
        self.entered = self.busy = False
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def createLogic(self) -> Any:
        raise NotImplementedError

    def addSections(self) -> None:
        raise NotImplementedError

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.logic = self.createLogic()
        self.logic.worker.onProgress = self._showProgress
        self._body, self._soon = qt.QWidget(), qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", lambda: self.refresh())
        self.sections = qt.QVBoxLayout(self._body)
        self.sections.setContentsMargins(0, 0, 0, 0)
        # A bar at each end, so that Cancel is in sight wherever the panel is scrolled to.
        self._jobBars = [JobBar(self.logic.worker.cancel) for _ in range(2)]
        for widget in (self._jobBars[0].widget, self._body, self._jobBars[1].widget):
            self.layout.addWidget(widget)
        self.addSections()
        self._addInstallation()
        self.layout.addWidget(qt.QLabel("For research use only."))
        self.layout.addStretch(1)

        scene = slicer.mrmlScene
        for event, handler in (
            (scene.StartCloseEvent, self._onSceneClosing),
            (scene.StartImportEvent, self._detach),
            (scene.EndCloseEvent, self._attach),
            (scene.EndImportEvent, self._attach),
            (scene.NodeAddedEvent, self._refreshSoon),
            (scene.NodeAboutToBeRemovedEvent, self._onNodeLeaving),
            (scene.NodeRemovedEvent, self._refreshSoon),
        ):
            self.addObserver(scene, event, handler)
        slicer.app.connect("lastWindowClosed()", self.logic.worker.cancel)
        self.entered = getattr(self.parent, "isEntered", False)  # Reload calls setup, but not enter
        self._attach()

    def enter(self) -> None:
        self.entered = True
        self.refresh()

    def exit(self) -> None:
        self.entered = False
        self.refresh()

    def cleanup(self) -> None:
        self.logic.worker.cancel()
        slicer.app.disconnect("lastWindowClosed()", self.logic.worker.cancel)
        self.exit()
        self._soon.stop()
        self.removeObservers()

    def refresh(self, *_: object) -> None:
        if self.settings.node and not self.busy:
            self.settings.showAll(self.preparations, self.updates)

    def watch(self, nodes: Callable[[], list]) -> None:
        """Refresh whenever one of these volumes or segmentations, which may change with the settings, is changed."""
        kind, watched = slicer.vtkSegmentation, set[slicer.vtkMRMLNode]()
        events = [kind.SourceRepresentationModified, kind.SegmentAdded, kind.SegmentRemoved, kind.SegmentModified]
        events += [
            slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
            slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
        ]

        def update() -> None:
            wanted = set(filter(None, nodes()))
            for node, event in product(watched ^ wanted, (*events, vtk.vtkCommand.ModifiedEvent)):
                (self.addObserver if node in wanted else self.removeObserver)(node, event, self._refreshSoon)
            watched.symmetric_difference_update(watched ^ wanted)

        self.updates.append(update)

    def _refreshSoon(self, *_: object) -> None:
        self._soon.start()  # the scene is half changed while it tells of a change

    def runJob(self, action: Callable[[], object]) -> None:
        """Run an action with the panel disabled and the progress bar shown. Faults appear in a dialog."""
        if self.busy:
            return
        self._setBusy(True)
        try:
            with self.logic.worker.job():
                action()
        except Cancelled:
            slicer.util.showStatusMessage("Cancelled.", 3000)
        except (LungStrataError, OSError) as error:
            slicer.util.errorDisplay(str(error), textFormat=qt.Qt.PlainText)
        except Exception as error:
            slicer.util.errorDisplay(
                f"Unexpected error: {error!r}. See the Python console.", textFormat=qt.Qt.PlainText
            )
            raise
        finally:
            self._setBusy(False)
            self.refresh()

    def _attach(self, *_: object) -> None:
        self._detach()
        self.settings.node = self.logic.getParameterNode()
        self.addObserver(self.settings.node, vtk.vtkCommand.ModifiedEvent, self.refresh)
        self.refresh()

    def _detach(self, *_: object) -> None:
        if self.settings.node:
            self.removeObserver(self.settings.node, vtk.vtkCommand.ModifiedEvent, self.refresh)
        self.settings.node = None

    def _onSceneClosing(self, *_: object) -> None:
        self.logic.worker.cancel()
        self._detach()
        self.settings.showAll(self.preparations, self.updates)  # so that no widget holds on to a node

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeLeaving(self, _scene: object, _event: object, node: slicer.vtkMRMLNode) -> None:
        self.settings.forget(node)

    def _setBusy(self, busy: bool) -> None:
        self.busy, self._body.enabled = busy, not busy
        for bar in self._jobBars:
            bar.hide()

    def _showProgress(self, stage: str, done: int, total: int) -> None:
        for bar in self._jobBars if self.busy else ():
            bar.show(stage, done, total)
        slicer.util.showStatusMessage(f"{stage} {done}/{total}" if total else stage, 3000)

    def _addInstallation(self) -> None:
        worker, form = self.logic.worker, Form(self, "Installation", collapsed=True)
        form.note(
            "installed",
            lambda: f"The packages are {'' if worker.packages.isInstalled() else 'not yet '}installed.",
        ).toolTip = str(worker.packages.folder)
        tip = "For a computer without internet: a folder of wheels. Leave it empty to download."
        wheels = PathEdit("wheels", tip)
        wheels.edit.text = qt.QSettings().value(WHEELS_SETTING) or ""
        wheels.edit.connect("textChanged(QString)", lambda path: qt.QSettings().setValue(WHEELS_SETTING, path))
        form.add("wheels.row", "Wheel folder:", wheels.widget, tip)
        form.button(
            "install",
            "Install now",
            "Install into a private folder, about 1 GB. Otherwise you are asked on first use.",
            worker.install,
            lambda: "already done" if worker.packages.isInstalled() else "",
        )
