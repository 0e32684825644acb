"""Labelled rows of widgets, each tied to a setting. Every widget is named after its key, for scripts and tests."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import ctk
import qt
import slicer

from LungStrataLib.PathEdit import PathEdit

if TYPE_CHECKING:
    from LungStrataLib.Panel import Panel


class Form:
    """A collapsible section of a panel, or of another form."""

    def __init__(self, panel: Panel, title: str, parent: Form | None = None, *, collapsed: bool = False) -> None:
        self.panel, self.settings = panel, panel.settings
        self.section = ctk.ctkCollapsibleButton()
        self.section.text = self.section.objectName = title
        self.layout = qt.QFormLayout(self.section)
        self.section.collapsed = collapsed
        if parent:
            parent.layout.addRow(self.section)
        else:
            panel.sections.addWidget(self.section)

    def add(self, key: str, label: str, widget: qt.QWidget, tip: str) -> qt.QWidget:
        widget.objectName, widget.toolTip = key, tip
        if label:
            self.layout.addRow(label, widget)
            self.layout.labelForField(widget).toolTip = tip
        else:
            self.layout.addRow(widget)
        return widget

    def showWhen(self, widget: qt.QWidget, condition: Callable[[], object]) -> None:
        def update() -> None:
            for part in filter(None, (widget, self.layout.labelForField(widget))):
                part.visible = bool(condition())

        self.panel.updates.append(update)

    def onlyWhen(self, condition: Callable[[], object]) -> None:
        """Hide the whole of a top-level form otherwise."""
        self.panel.updates.append(lambda: setattr(self.section, "visible", bool(condition())))

    def _bind(self, key: str, widget: qt.QWidget, name: str, signal: str, default: Any) -> None:
        def show(value: Any) -> None:
            if getattr(widget, name) != value:  # or the cursor would jump while the user types
                setattr(widget, name, value)

        self.settings.define(key, default, show)
        widget.connect(signal, lambda _: self.settings.__setitem__(key, getattr(widget, name)))

    def node(self, key: str, label: str, nodeType: str, tip: str, *, subclasses: bool = True) -> qt.QWidget:
        box = slicer.qMRMLNodeComboBox()
        box.nodeTypes, box.showChildNodeTypes, box.noneEnabled = [nodeType], subclasses, True
        box.addEnabled = box.removeEnabled = False
        box.setMRMLScene(slicer.mrmlScene)
        self.settings.define(key, None, lambda node: box.setCurrentNodeID(node.GetID() if node else ""), isNode=True)
        box.connect("currentNodeChanged(vtkMRMLNode*)", lambda node: self.settings.__setitem__(key, node))
        return self.add(key, label, box, tip)

    def path(self, key: str, label: str, tip: str, fileFilter: str = "") -> PathEdit:
        """A folder, or with a ``fileFilter`` a file."""
        chooser = PathEdit(key, tip, fileFilter)
        self._bind(key, chooser.edit, "text", "textChanged(QString)", "")
        self.add(f"{key}.row", label, chooser.widget, tip)
        return chooser

    def text(self, key: str, label: str, tip: str, placeholder: str) -> qt.QWidget:
        edit = qt.QLineEdit()
        edit.placeholderText = placeholder
        self._bind(key, edit, "text", "textChanged(QString)", "")
        return self.add(key, label, edit, tip)

    def number(
        self, key: str, label: str, tip: str, limits: tuple[int, int], default: int, lowest: str = ""
    ) -> qt.QWidget:
        """A whole number. ``lowest`` is shown instead of the lower limit, as in "automatic"."""
        box = qt.QSpinBox()
        box.setRange(*limits)
        box.specialValueText = lowest
        self._bind(key, box, "value", "valueChanged(int)", default)
        return self.add(key, label, box, tip)

    def choice(
        self, key: str, label: str, tip: str, choices: Callable[[], dict[str, str]], default: str = ""
    ) -> qt.QWidget:
        """One of ``choices()``, which maps each stored value to its text and may change with the scene."""
        box = qt.QComboBox()
        box.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)  # a long id must not widen the panel
        shown: list[tuple[str, str]] = []

        def show(value: str) -> None:
            if shown != (current := list(choices().items())):
                shown[:] = current
                box.clear()
                box.addItems([text for _, text in shown])
            box.currentIndex = next((index for index, (stored, _) in enumerate(shown) if stored == value), -1)

        self.settings.define(key, default, show)
        box.connect("activated(int)", lambda index: self.settings.__setitem__(key, shown[index][0]))
        return self.add(key, label, box, tip)

    def ticks(self, key: str, label: str, tip: str, choices: Callable[[], list[str]]) -> qt.QWidget:
        """Any number of ``choices()``."""
        box = qt.QListWidget()
        box.maximumHeight = 100

        def items() -> list[qt.QListWidgetItem]:
            return [box.item(row) for row in range(box.count)]

        def show(ticked: list[str]) -> None:
            if [item.text() for item in items()] != choices():
                box.clear()
                box.addItems(choices())
            for item in items():
                item.setCheckState(qt.Qt.Checked if item.text() in ticked else qt.Qt.Unchecked)

        def store() -> None:
            self.settings[key] = [item.text() for item in items() if item.checkState() == qt.Qt.Checked]

        self.settings.define(key, [], show)
        box.connect("itemChanged(QListWidgetItem*)", lambda _: store())
        return self.add(key, label, box, tip)

    def note(self, key: str, text: Callable[[], str]) -> qt.QWidget:
        """A line of plain text, hidden while it is empty."""
        label = qt.QLabel()
        label.wordWrap, label.textFormat = True, qt.Qt.PlainText

        def update() -> None:
            label.text = text()
            label.visible = bool(label.text)

        self.panel.updates.append(update)
        return self.add(key, "", label, "")

    def table(self, key: str, tip: str, node: Callable[[], slicer.vtkMRMLTableNode | None], height: int) -> None:
        """A table node, hidden while there is none."""
        view = self.add(key, "", slicer.qMRMLTableView(), tip)
        view.setMRMLScene(slicer.mrmlScene)
        view.minimumHeight = height

        def update() -> None:
            if view.mrmlTableNode() != node():
                view.setMRMLTableNode(node())
                view.resizeColumnsToContents()

        self.panel.updates.append(update)
        self.showWhen(view, node)

    def button(
        self, key: str, text: str, tip: str, action: Callable[[], object], missing: Callable[[], str] = lambda: ""
    ) -> qt.QWidget:
        """A button that runs a job. While ``missing()`` names something, it is disabled and says so."""
        button = qt.QPushButton(text)
        button.connect("clicked()", lambda: self.panel.runJob(action))

        def update() -> None:
            lacks = missing()
            button.enabled, button.text = not lacks, f"{text} ({lacks})" if lacks else text

        self.panel.updates.append(update)
        return self.add(key, "", button, tip)
