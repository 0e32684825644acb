"""A path with a button to browse for it."""

import qt


class PathEdit:
    """CTK's own keeps quiet about an empty path or an unexpected suffix, so it may show what its setting lacks."""

    def __init__(self, name: str, tip: str, fileFilter: str = "") -> None:
        self._fileFilter = fileFilter
        self.widget, self.edit, browse = qt.QWidget(), qt.QLineEdit(), qt.QToolButton()
        self.edit.objectName, self.edit.toolTip = name, tip
        browse.objectName, browse.text, browse.toolTip = f"{name}.browse", "...", "Browse"
        browse.connect("clicked()", self._browse)
        row = qt.QHBoxLayout(self.widget)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.edit)
        row.addWidget(browse)

    def _browse(self) -> None:
        if self._fileFilter:
            path = qt.QFileDialog.getOpenFileName(self.widget, "Choose a file", self.edit.text, self._fileFilter)
        else:
            path = qt.QFileDialog.getExistingDirectory(self.widget, "Choose a folder", self.edit.text)
        if path:
            self.edit.text = path
