"""A nomogram drawn with Qt, quickly enough to follow each answer."""

import qt

from lungstrata.stats.nomogram import Axis, Nomogram

WIDTH = 410

_LEFT, _LENGTH, _ROW, _SHARPER = 22, 366, 50, 2
_MARK = "#D55E00"


def drawNomogram(nomogram: Nomogram) -> qt.QPixmap:
    """Each axis has its name above it, and there too the nodule's points, since a panel is narrow."""
    picture = qt.QPixmap(WIDTH * _SHARPER, (_ROW * len(nomogram.axes) + 4) * _SHARPER)
    picture.setDevicePixelRatio(_SHARPER)
    picture.fill(qt.QColor("white"))
    painter = qt.QPainter()
    painter.begin(picture)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing, True)
        for row, axis in enumerate(nomogram.axes):
            _drawAxis(painter, axis, axisHeight(row))
    finally:
        painter.end()
    return picture


def axisHeight(row: int) -> int:
    return row * _ROW + 33


def _across(position: float) -> int:
    return round(_LEFT + position * _LENGTH)


def _drawAxis(painter: qt.QPainter, axis: Axis, y: int) -> None:
    def write(
        text: str, left: int, top: int, width: int, align: int, colour: str, size: int, bold: bool = False
    ) -> None:
        font = qt.QFont()
        font.setPixelSize(size)
        font.setBold(bold)
        painter.setFont(font)
        painter.setPen(qt.QColor(colour))
        painter.drawText(qt.QRect(left, top, width, size + 4), align, text)

    top = y - (31 if any(tick.above for tick in axis.ticks) else 21)
    write(axis.label, 4, top, WIDTH - 80, qt.Qt.AlignLeft, "black", 11, axis.kind != "predictor")
    painter.drawLine(_across(axis.start), y, _across(axis.end), y)
    for tick in axis.ticks:
        x, side = _across(tick.position), -1 if tick.above else 1
        painter.drawLine(x, y, x, y + side * (4 if tick.label else 2))
        half = 3 * len(tick.label) + 4
        left = min(max(x - half, 0), WIDTH - 2 * half)
        write(tick.label, left, y - 17 if tick.above else y + 4, 2 * half, qt.Qt.AlignHCenter, "black", 9)
    if axis.mark:
        write(axis.mark_label, WIDTH - 124, top, 120, qt.Qt.AlignRight, _MARK, 11, True)
        low, high = sorted(map(_across, axis.mark))
        painter.setBrush(qt.QBrush(qt.QColor(_MARK)))
        painter.setOpacity(1.0 if axis.mark[0] == axis.mark[1] else 0.4)
        painter.drawRoundedRect(low - 4, y - 4, high - low + 8, 8, 4.0, 4.0)
        painter.setOpacity(1.0)
