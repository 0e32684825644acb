"""Rows of a form that depend on the model in use, such as its signs or its clinical columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import qt

from LungStrataLib.Form import Form


@dataclass(frozen=True)
class Field:
    """Text to type, or with ``choices``, which map each stored value to its text, one of those."""

    label: str
    value: str
    choices: Mapping[str, str] | None = None


class Fields:
    """Shows ``current()``, and calls ``store(name, value)`` when the user changes one. Widgets are named KEY.NAME."""

    def __init__(
        self,
        form: Form,
        key: str,
        tip: str,
        current: Callable[[], Mapping[str, Field]],
        store: Callable[[str, str], None],
    ) -> None:
        self._key, self._tip, self._current, self._store = key, tip, current, store
        self._widgets: dict[tuple, qt.QWidget] = {}
        self._choices: dict[str, Mapping[str, str]] = {}
        holder = qt.QWidget()
        self._layout = qt.QFormLayout(holder)
        self._layout.setContentsMargins(0, 0, 0, 0)
        form.add(key, "", holder, tip)
        form.showWhen(holder, current)
        form.panel.updates.append(self._update)

    def _update(self) -> None:
        wanted = {(name, bool(field.choices)): field for name, field in self._current().items()}
        for key in (key for key in wanted if key not in self._widgets):
            self._widgets[key] = self._add(*key)
        for key, widget in self._widgets.items():
            label, field = self._layout.labelForField(widget), wanted.get(key)
            widget.visible = label.visible = field is not None
            if field is None:
                continue
            label.text = f"{field.label}:"
            if field.choices:
                if list(self._choices.get(key[0], {}).items()) != list(field.choices.items()):
                    self._choices[key[0]] = field.choices
                    widget.clear()
                    widget.addItems(list(field.choices.values()))
                widget.currentIndex = list(field.choices).index(field.value) if field.value in field.choices else 0
            elif widget.text.strip() != field.value.strip():  # or the cursor would jump while the user types
                widget.text = field.value

    def _add(self, name: str, hasChoices: bool) -> qt.QWidget:
        if hasChoices:
            widget = qt.QComboBox()
            widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
            widget.connect("activated(int)", lambda index: self._store(name, list(self._choices[name])[index]))
        else:
            widget = qt.QLineEdit()
            widget.connect("textEdited(QString)", partial(self._store, name))
        widget.objectName, widget.toolTip = f"{self._key}.{name}", self._tip
        label = qt.QLabel()
        label.textFormat = qt.Qt.PlainText
        self._layout.addRow(label, widget)
        return widget
