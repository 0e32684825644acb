"""A running job's stage, progress and Cancel button."""

from collections.abc import Callable

import qt


class JobBar:
    def __init__(self, cancel: Callable[[], None]) -> None:
        self.widget, self._stage, self._bar = qt.QWidget(), qt.QLabel(), qt.QProgressBar()
        self._stage.wordWrap, self._stage.textFormat = True, qt.Qt.PlainText
        button = qt.QPushButton("Cancel")
        button.toolTip = "Stop the job. Finished cases are kept for the next run."
        button.connect("clicked()", cancel)
        self._stage.objectName, self._bar.objectName, button.objectName = "stage", "progress", "cancel"
        grid = qt.QGridLayout(self.widget)
        grid.addWidget(self._stage, 0, 0, 1, 2)
        grid.addWidget(self._bar, 1, 0)
        grid.addWidget(button, 1, 1)
        self.hide()

    def show(self, stage: str, done: int, total: int) -> None:
        """With a ``total`` of 0 the bar only shows that work goes on."""
        self._stage.text, self._bar.maximum, self._bar.value = stage, total, done
        self.widget.visible = True

    def hide(self) -> None:
        self.widget.visible = False
