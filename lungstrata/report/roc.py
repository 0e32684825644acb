"""Figures of ROC curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lungstrata.report.style import group_colour, new_figure, tidy


@dataclass(frozen=True, eq=False)
class Curve:
    """A ROC curve, and what the legend says of it. Without a ``colour`` it gets that of its place in the list."""

    label: str
    false_positive_rate: np.ndarray
    sensitivity: np.ndarray
    auc: float
    interval: tuple[float, float] | None = None
    colour: str | None = None


def roc_figure(curves: Sequence[Curve], title: str = "") -> Figure:
    figure = new_figure(4.8, 4.8)
    draw_roc(figure.subplots(), curves, title)
    return figure


def draw_roc(axes: Axes, curves: Sequence[Curve], title: str = "") -> None:
    """Draw into one panel of a larger figure."""
    axes.plot([0, 1], [0, 1], color="0.7", lw=1, ls="--")
    lines, labels = [], []
    for number, curve in enumerate(curves, 1):
        colour = curve.colour or group_colour(number)
        lines += axes.plot(curve.false_positive_rate, curve.sensitivity, color=colour, lw=1.6)
        interval = " ({:.2f}–{:.2f})".format(*curve.interval) if curve.interval else ""
        labels.append(f"{curve.label[:40]}: {curve.auc:.2f}{interval}".replace("$", r"\$"))
    limits = (-0.01, 1.01)
    tidy(axes).set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=limits, ylim=limits, aspect="equal")
    axes.set_title(title, size=10, parse_math=False)
    heading = "AUC (95% CI)" if any(curve.interval for curve in curves) else "AUC"
    axes.legend(lines, labels, title=heading, loc="lower right", frameon=False, fontsize=8, title_fontsize=8)
