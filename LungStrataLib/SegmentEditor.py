"""Slicer's Segment Editor inside a panel."""

from collections.abc import Callable

import slicer

from LungStrataLib.Form import Form


def addSegmentEditor(
    form: Form, edited: Callable[[], tuple], *, addAndRemove: bool = False, exclusive: bool = False, key: str = "editor"
) -> None:
    """Fill a collapsible form with the editor. ``edited`` gives the segmentation and its volume, or ``None``s,
    and may add the ID of the segment to start with. If ``exclusive``, painting a segment erases the others there.

    The editor takes the mouse and keys only while its form is open in the module on display, and opening it closes
    the panel's other editors.
    """
    tag = f"{type(form.panel).__name__}.{key}"
    editor = slicer.qMRMLSegmentEditorWidget()
    editor.segmentationNodeSelectorVisible = editor.sourceVolumeNodeSelectorVisible = False
    editor.switchToSegmentationsButtonVisible, editor.addRemoveSegmentButtonsVisible = False, addAndRemove
    editor.specifyGeometryButtonVisible = False
    editor.maximumNumberOfUndoStates = 10
    # Or the hidden selector would pick any segmentation that appears, and bring that one's volume into the views.
    slicer.util.findChild(editor, "SegmentationNodeComboBox").noneEnabled = True
    editor.autoShowSourceVolumeNode = False
    editor.setMRMLSegmentEditorNode(_editorNode(tag, exclusive))
    editor.setMRMLScene(slicer.mrmlScene)
    form.add(key, "", editor, "")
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
            editor.setMRMLSegmentEditorNode(_editorNode(tag, exclusive))
            editor.setSegmentationNode(segmentation)
            editor.setSourceVolumeNode(volume)
            for segmentId in filter(None, segment):
                editor.setCurrentSegmentID(segmentId)
            editor.installKeyboardShortcuts()
        else:
            editor.setSegmentationNode(None)
            editor.uninstallKeyboardShortcuts()
            editor.removeViewObservations()

    def toggled(collapsed: bool) -> None:
        for other in form.panel.editors:
            if not collapsed and other is not form:
                other.section.collapsed = True
        form.panel.refresh()

    form.panel.editors.append(form)
    form.panel.updates.append(update)
    form.section.connect("contentsCollapsed(bool)", toggled)


def _editorNode(tag: str, exclusive: bool) -> slicer.vtkMRMLSegmentEditorNode:
    """A node for each editor. Editors that shared one would all paint, and change the Segment Editor's settings."""
    node = slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLSegmentEditorNode")
    if node is None:
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag(tag)
        node = slicer.mrmlScene.AddNode(node)
    node.SetOverwriteMode(node.OverwriteAllSegments if exclusive else node.OverwriteNone)
    return node
