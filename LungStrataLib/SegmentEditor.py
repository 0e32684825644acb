"""Slicer's Segment Editor inside a panel."""

from collections.abc import Callable

import slicer

from LungStrataLib.Form import Form

_SINGLETON = "LungStrata"


def addSegmentEditor(form: Form, edited: Callable[[], tuple], *, addAndRemove: bool = False) -> None:
    """Fill a collapsible form with the editor. ``edited`` gives the segmentation and its volume, or ``None``s,
    and may add the ID of the segment to start with.

    The editor takes the mouse and keys only while its form is open in the module on display.
    """
    editor = slicer.qMRMLSegmentEditorWidget()
    editor.segmentationNodeSelectorVisible = editor.sourceVolumeNodeSelectorVisible = False
    editor.switchToSegmentationsButtonVisible, editor.addRemoveSegmentButtonsVisible = False, addAndRemove
    editor.specifyGeometryButtonVisible = False
    editor.maximumNumberOfUndoStates = 10
    # Or the hidden selector would pick any segmentation that appears, and bring that one's volume into the views.
    slicer.util.findChild(editor, "SegmentationNodeComboBox").noneEnabled = True
    editor.autoShowSourceVolumeNode = False
    editor.setMRMLSegmentEditorNode(_editorNode())
    editor.setMRMLScene(slicer.mrmlScene)
    form.add("editor", "", editor, "")
    active: tuple = (None, None)

    def update() -> None:
        nonlocal active
        segmentation, volume, *segment = edited()
        form.section.enabled = segmentation is not None
        wanted = (
            (segmentation, volume, *segment)
            if segmentation and volume and form.panel.entered and not form.section.collapsed
            else (None, None)
        )
        if wanted == active:
            return
        active = wanted
        editor.setActiveEffect(None)
        if active[0]:
            editor.setMRMLSegmentEditorNode(_editorNode())
            editor.setSegmentationNode(segmentation)
            editor.setSourceVolumeNode(volume)
            for segmentId in filter(None, segment):
                editor.setCurrentSegmentID(segmentId)
            editor.installKeyboardShortcuts()
        else:
            editor.setSegmentationNode(None)
            editor.uninstallKeyboardShortcuts()
            editor.removeViewObservations()

    form.panel.updates.append(update)
    form.section.connect("contentsCollapsed(bool)", lambda _: form.panel.refresh())


def _editorNode() -> slicer.vtkMRMLSegmentEditorNode:
    """A node of our own, so that the Segment Editor module keeps the user's settings."""
    node = slicer.mrmlScene.GetSingletonNode(_SINGLETON, "vtkMRMLSegmentEditorNode")
    if node is None:
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag(_SINGLETON)
        node = slicer.mrmlScene.AddNode(node)
    node.SetOverwriteMode(node.OverwriteNone)  # or painting a lung would cut a hole in the body
    return node
