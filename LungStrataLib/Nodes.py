"""The nodes that LungStrata adds to a scene."""

from collections.abc import Iterator
from contextlib import contextmanager

import slicer

ROLE = "LungStrata.Role"
"""The attribute that marks a node as ours, and says what it is."""


def addNode(className: str, name: str, role: str) -> slicer.vtkMRMLNode:
    node = slicer.mrmlScene.AddNewNodeByClass(className, name)
    node.SetAttribute(ROLE, role)
    return node


def attached(owner: slicer.vtkMRMLNode | None, role: str) -> slicer.vtkMRMLNode | None:
    """The result that belongs to a node, such as a scan's segmentation. The tie is saved with the scene.

    It must hold both ways, since a clone of a volume gets a copy of its references.
    """
    node = owner.GetNodeReference(f"LungStrata.{role}") if owner else None
    return node if node and node.GetNodeReference("LungStrata.owner") is owner else None


def attach(owner: slicer.vtkMRMLNode, role: str, node: slicer.vtkMRMLNode) -> None:
    owner.SetNodeReferenceID(f"LungStrata.{role}", node.GetID())
    node.SetNodeReferenceID("LungStrata.owner", owner.GetID())


def resultNode(owner: slicer.vtkMRMLNode, role: str, className: str) -> slicer.vtkMRMLNode:
    """The node attached under ``role``, which is added on first use and filled anew by each run."""
    node = attached(owner, role) or addNode(className, f"{owner.GetName()} {role}", role)
    attach(owner, role, node)
    return node


def removeNodes(role: str) -> None:
    for node in list(slicer.mrmlScene.GetNodes()):
        if node.GetAttribute(ROLE) == role and node.GetScene():
            removeNode(node)


def removeNode(node: slicer.vtkMRMLNode) -> None:
    """Without a main window, nothing else removes a node's display nodes with it."""
    count = node.GetNumberOfDisplayNodes() if node.IsA("vtkMRMLDisplayableNode") else 0
    for display in filter(None, [node.GetNthDisplayNode(index) for index in range(count)]):
        slicer.mrmlScene.RemoveNode(display)
    slicer.mrmlScene.RemoveNode(node)


@contextmanager
def temporaryNode(className: str) -> Iterator[slicer.vtkMRMLNode]:
    """A node that no selector shows, and that leaves the scene afterwards."""
    node = getattr(slicer, className)()
    node.HideFromEditorsOn()
    slicer.mrmlScene.AddNode(node)
    try:
        yield node
    finally:
        removeNode(node)
