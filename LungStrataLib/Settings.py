"""A panel's settings. They live in the module's parameter node, so they are saved with the scene."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import slicer


@dataclass(frozen=True)
class _Field:
    default: Any
    show: Callable[[Any], None]
    isNode: bool


class Settings:
    """``settings[key]`` reads and writes the node, and ``showAll`` brings the widgets in line with it.

    Attributes:
        node: The parameter node; ``None`` while a scene closes or loads.
        showing: True while widgets are being set from the node, when their signals are not the user's doing.
    """

    def __init__(self) -> None:
        self.node: slicer.vtkMRMLScriptedModuleNode | None = None
        self.showing = False
        self._fields: dict[str, _Field] = {}
        self._reactions: dict[str, list[Callable[[], None]]] = {}

    def define(
        self, key: str, default: Any, show: Callable[[Any], None] = lambda _: None, *, isNode: bool = False
    ) -> None:
        """Add a setting, which is a node or a JSON value, with the function that puts it in its widget."""
        self._fields[key] = _Field(default, show, isNode)

    def onChange(self, key: str, react: Callable[[], None]) -> None:
        """Call ``react`` when the user or a job has changed a setting, but not when a scene brings another value."""
        self._reactions.setdefault(key, []).append(react)

    def forget(self, node: slicer.vtkMRMLNode) -> None:
        """For a node that is about to leave the scene. Its selectors would fall to a neighbour, and store that."""
        for key, field in self._fields.items():
            if field.isNode and self[key] is node:
                self[key] = None
                field.show(None)

    def __getitem__(self, key: str) -> Any:
        field = self._fields[key]
        if self.node is None:
            return field.default
        if field.isNode:
            return self.node.GetNodeReference(key)
        return json.loads(self.node.GetParameter(key)) if self.node.HasParameter(key) else field.default

    def __setitem__(self, key: str, value: Any) -> None:
        if self.node is None or self.showing:
            return
        changed = self[key] != value
        if self._fields[key].isNode:
            self.node.SetNodeReferenceID(key, value.GetID() if value else None)
        else:
            self.node.SetParameter(key, json.dumps(value))
        for react in self._reactions.get(key, ()) if changed else ():
            react()

    def showAll(self, before: Sequence[Callable[[], None]], after: Sequence[Callable[[], None]]) -> None:
        if self.showing:
            return
        self.showing = True
        try:
            for update in before:
                update()
            for key, field in self._fields.items():
                field.show(self[key])
            for update in after:
                update()
        finally:
            self.showing = False
