"""Wait for one click in a slice view."""

from collections.abc import Callable

import qt
import slicer

from LungStrataLib.Nodes import addNode, removeNode


class Picker:
    """``picked`` gets the click in RAS. Leaving the placing mode in any other way ends the wait."""

    def __init__(self, picked: Callable[[list[float]], None]) -> None:
        self._picked = picked
        self.node: slicer.vtkMRMLMarkupsFiducialNode | None = None
        self._observers: list[tuple[slicer.vtkMRMLNode, int]] = []
        self._later = qt.QTimer()  # the view is still handling the click when the node tells of it
        self._later.setSingleShot(True)
        self._later.connect("timeout()", self._finish)

    def start(self) -> None:
        self.stop()
        self.node = addNode("vtkMRMLMarkupsFiducialNode", "Click", "click")
        self.node.SetSaveWithScene(False)
        self.node.CreateDefaultDisplayNodes()
        self.node.GetDisplayNode().SetSaveWithScene(False)
        self.node.GetDisplayNode().SetPointLabelsVisibility(False)
        application = slicer.app.applicationLogic()
        selection, interaction = application.GetSelectionNode(), application.GetInteractionNode()
        selection.SetReferenceActivePlaceNodeClassName(self.node.GetClassName())
        selection.SetActivePlaceNodeID(self.node.GetID())
        interaction.SwitchToSinglePlaceMode()
        for node, event in (
            (self.node, self.node.PointPositionDefinedEvent),
            (interaction, interaction.InteractionModeChangedEvent),
        ):
            self._observers.append((node, node.AddObserver(event, lambda *_: self._later.start())))

    def stop(self) -> None:
        for node, tag in self._observers:
            node.RemoveObserver(tag)
        self._observers.clear()
        node, self.node = self.node, None
        if node and node.GetScene():
            interaction = slicer.app.applicationLogic().GetInteractionNode()
            if interaction.GetCurrentInteractionMode() == interaction.Place:
                interaction.SwitchToViewTransformMode()
            removeNode(node)

    def _finish(self) -> None:
        placed = self.node and self.node.GetScene() and self.node.GetNumberOfDefinedControlPoints()
        point = list(self.node.GetNthControlPointPositionWorld(0)) if self.node and placed else None
        self.stop()
        if point:
            self._picked(point)
