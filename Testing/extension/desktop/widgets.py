"""CTK and qMRML widgets, rebuilt from plain Qt as far as the panels use them."""

import slicer
from PySide6 import QtCore, QtWidgets


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    contentsCollapsed = QtCore.Signal(bool)

    def __init__(self):
        super().__init__()
        self._collapsed = False

    text = property(QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)

    @property
    def collapsed(self):
        return self._collapsed

    @collapsed.setter
    def collapsed(self, collapsed):
        self._collapsed = collapsed
        self.setMaximumHeight(22 if collapsed else 16777215)
        self.setFlat(collapsed)
        self.contentsCollapsed.emit(collapsed)


class qMRMLWidget(QtWidgets.QWidget):
    def setMRMLScene(self, scene):
        self.scene = scene


class qMRMLNodeComboBox(QtWidgets.QComboBox):
    """Follows the scene. As in Slicer, the choice falls to another entry when its node is removed."""

    currentNodeChanged = QtCore.Signal(object)

    def setMRMLScene(self, scene):
        self.scene, self.nodes = scene, [None]
        self.addItem("None")
        self.currentIndexChanged.connect(lambda _: self.currentNodeChanged.emit(self.currentNode()))
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            scene.AddObserver(event, lambda *_: self._follow(), 1.0)
        self._follow()

    def _follow(self):
        def listed(node):
            kinds = self.nodeTypes
            fits = any(map(node.IsA, kinds)) if self.showChildNodeTypes else node.GetClassName() in kinds
            return fits and not node.GetHideFromEditors()

        present = [None, *filter(listed, self.scene.GetNodes())]
        for node in [node for node in self.nodes if node not in present]:
            index = self.nodes.index(node)
            del self.nodes[index]
            self.removeItem(index)
        for node in [node for node in present if node not in self.nodes]:
            self.nodes.append(node)
            self.addItem(node.GetName())

    def currentNode(self):
        return self.nodes[self.currentIndex()]

    def setCurrentNodeID(self, node_id):
        self.setCurrentIndex(next((i for i, node in enumerate(self.nodes) if node and node.GetID() == node_id), 0))


class qMRMLTableView(QtWidgets.QTableWidget):
    node = None

    def setMRMLScene(self, scene):
        self.verticalHeader().hide()

    def mrmlTableNode(self):
        return self.node

    def setMRMLTableNode(self, node):
        self.node = node
        self._fill()
        if node:
            node.AddObserver("ModifiedEvent", lambda *_: self._fill())

    def _fill(self):
        node = self.node or slicer.vtkMRMLTableNode()
        self.setRowCount(node.GetNumberOfRows())
        self.setColumnCount(node.GetNumberOfColumns())
        self.setHorizontalHeaderLabels([node.GetColumnName(column) for column in range(self.columnCount())])
        for row in range(self.rowCount()):
            for column in range(self.columnCount()):
                self.setItem(row, column, QtWidgets.QTableWidgetItem(node.GetCellText(row, column)))


class qMRMLSegmentEditorWidget(QtWidgets.QLabel):
    """Keeps its state in the real editor node, and insists on the real widget's order of calls."""

    node, shortcuts = None, False

    def __init__(self):
        super().__init__("(Slicer's Segment Editor)")
        self.selector = qMRMLNodeComboBox(
            self, objectName="SegmentationNodeComboBox", visible=False, toolTip="Slicer's"
        )

    def setMRMLSegmentEditorNode(self, node):
        self.node = node

    def setMRMLScene(self, scene):
        assert self.node, "the editor node must be set first"
        assert self.selector.noneEnabled, "the hidden selector would choose a segmentation by itself"

    def setSegmentationNode(self, segmentation):
        assert segmentation is None or self.node.GetScene(), "the editor node has left the scene"
        self.node.SetAndObserveSegmentationNode(segmentation)

    def setSourceVolumeNode(self, volume):
        assert self.node.GetSegmentationNode(), "the segmentation must be set before its source volume"
        self.node.SetAndObserveSourceVolumeNode(volume)

    def setCurrentSegmentID(self, segment):
        assert self.node.GetSegmentationNode().GetSegmentation().GetSegment(segment)
        self.node.SetSelectedSegmentID(segment)

    def installKeyboardShortcuts(self):
        self.shortcuts = True

    def uninstallKeyboardShortcuts(self):
        self.shortcuts = False

    def setActiveEffect(self, effect):
        self.effect = effect

    def removeViewObservations(self):
        self.observing = False
