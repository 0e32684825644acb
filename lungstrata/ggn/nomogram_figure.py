"""Draw a nomogram."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from lungstrata.stats.nomogram import Axis, Nomogram

_WIDTH, _ROW = 7.2, 0.52
"""In inches: two columns of a journal, and the distance between axes."""
_LEFT, _RIGHT, _RIGHT_OF_MARKS = -0.48, 1.15, 1.22
_MARK = "#D55E00"


def nomogram_figure(nomogram: Nomogram) -> Figure:
    figure = Figure((_WIDTH, _ROW * (len(nomogram.axes) + 0.4)))
    draw_nomogram(figure.add_axes((0, 0, 1, 1)), nomogram)
    return figure


def draw_nomogram(axes: Axes, nomogram: Nomogram) -> None:
    """Draw into a panel about 7 inches wide. Each axis lies at the height of its number, counted from the top."""
    marked = any(axis.mark for axis in nomogram.axes)
    axes.set(xlim=(_LEFT, _RIGHT_OF_MARKS if marked else _RIGHT), ylim=(len(nomogram.axes) - 0.45, -0.85))
    axes.set_axis_off()
    for row, axis in enumerate(nomogram.axes):
        _draw_axis(axes, row, axis)
        if axis.mark:
            _draw_mark(axes, row, axis, *axis.mark)


def _draw_axis(axes: Axes, row: int, axis: Axis) -> None:
    name = textwrap.fill(axis.label, 31, max_lines=3, placeholder="…", break_on_hyphens=False)
    weight = "normal" if axis.kind == "predictor" else "bold"
    axes.text(_LEFT + 0.01, row, name, va="center", size=7.5, weight=weight, parse_math=False)
    segments: list[list[tuple[float, float]]] = [[(axis.start, row), (axis.end, row)]]
    for tick in axis.ticks:
        side = -1 if tick.above else 1
        segments.append([(tick.position, row), (tick.position, row + side * (0.11 if tick.label else 0.06))])
        if tick.label:
            align = "bottom" if tick.above else "top"
            axes.text(tick.position, row + side * 0.15, tick.label, ha="center", va=align, size=7.5, parse_math=False)
    axes.add_collection(LineCollection(segments, colors="black", linewidths=0.7, capstyle="projecting"), autolim=False)


def _draw_mark(axes: Axes, row: int, axis: Axis, low: float, high: float) -> None:
    """A dot with a guide to the ruler that it is read on; or a band, if a sign is unanswered."""
    if low != high:
        axes.plot([low, high], [row, row], color=_MARK, lw=6, alpha=0.35, solid_capstyle="butt", gid="mark")
    else:
        axes.plot(low, row, "o", color=_MARK, ms=5.5, zorder=4, gid="mark")
        if axis.kind != "total":
            ruler = 0 if axis.kind == "predictor" else row - 1
            axes.plot([low, low], [row, ruler], color=_MARK, lw=0.7, ls=(0, (2, 2)), zorder=0)
    axes.text(_RIGHT_OF_MARKS - 0.01, row, axis.mark_label, ha="right", va="center", size=7.5, color=_MARK)
