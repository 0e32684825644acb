"""Someone at a panel."""

import slicer
from PySide6 import QtCore, QtWidgets
from PySide6.QtTest import QTest


class User:
    """Finds widgets by name, and uses only those that are shown and enabled."""

    def __init__(self, widget, pictures):
        self.widget, self.root, self.pictures = widget, widget.parent._object, pictures

    def __getitem__(self, name):
        slicer.app.processEvents()
        return self.root.findChild(QtWidgets.QWidget, name)

    def usable(self, name):
        assert self[name].isVisible() and self[name].isEnabled(), (name, QtWidgets.QApplication.instance().dialogs)
        return self[name]

    def fit(self):
        slicer.app.processEvents()
        self.root.resize(470, max(self.root.sizeHint().height(), self.root.heightForWidth(470)))
        slicer.app.processEvents()

    def click(self, name):
        self.fit()  # a button in a section that was just opened has no room yet
        QTest.mouseClick(self.usable(name), QtCore.Qt.LeftButton)

    def type(self, name, text):
        self.usable(name).setText(str(text))

    def enter(self, name, text):
        """Key by key, as a field that tells the user's typing from the program's needs."""
        self.usable(name).selectAll()
        QTest.keyClicks(self[name], text)

    def choose(self, name, text):
        box = self.usable(name)
        index = box.findText(text, QtCore.Qt.MatchStartsWith)
        assert index >= 0, [box.itemText(row) for row in range(box.count())]
        box.setCurrentIndex(index)
        box.activated.emit(index)

    def look(self, name):
        self.fit()
        assert self.root.minimumSizeHint().width() < 470
        self.root.grab().save(str(self.pictures / f"panel {name}.png"))

    def untipped(self):
        """The named inputs that have no tooltip, and how many there are in all."""
        inputs = QtWidgets.QAbstractButton, QtWidgets.QComboBox, QtWidgets.QLineEdit, QtWidgets.QSpinBox
        widgets = self.root.findChildren(QtWidgets.QWidget)
        named = [each for each in widgets if isinstance(each, inputs) and each.objectName()[:3] not in ("", "qt_")]
        return [each.objectName() for each in named if not each.toolTip()], len(named)
