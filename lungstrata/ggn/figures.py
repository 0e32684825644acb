"""The figures of a nodule model's report."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit, logit

from lungstrata.ggn.evaluation import COLOURS, Assessment, Discrimination
from lungstrata.report import format_p
from lungstrata.report.roc import draw_roc
from lungstrata.report.style import group_colour, tidy
from lungstrata.stats.calibration import loess

_SIDE = 3.6


def _panels(
    count: int, width: float, height: float, *, left: float = 0.7, right: float = 0.15, top: float = 0.35
) -> tuple[Figure, list[Axes]]:
    """Panels side by side, sized in inches. Fixed margins draw in half the time of a solved layout."""
    bottom, whole = 0.6, (count * (left + width) + right, height + top + 0.6)
    figure = Figure(whole)
    boxes = [(left + place * (left + width), bottom, width, height) for place in range(count)]
    return figure, [tidy(figure.add_axes(tuple(np.divide(box, whole * 2)))) for box in boxes]


def roc_panels(sets: Mapping[str, Discrimination]) -> Figure:
    figure, panels = _panels(len(sets), _SIDE, _SIDE)
    for axes, (title, discrimination) in zip(panels, sets.items(), strict=True):
        draw_roc(axes, list(discrimination.curves.values()), title)
    return figure


def calibration_figure(assessments: Mapping[str, Assessment]) -> Figure:
    side = _SIDE if len(assessments) == 1 else 2.6
    figure, panels = _panels(len(assessments), side, side, top=0.5)
    for axes, (part, assessed) in zip(panels, assessments.items(), strict=True):
        test, p, colour = assessed.test, assessed.probability, COLOURS[part]
        axes.plot([0, 1], [0, 1], color="0.7", lw=1, ls="--", label="Ideal")
        if assessed.line:
            at = np.linspace(p.min(), p.max(), 80).clip(1e-9, 1 - 1e-9)
            axes.plot(at, expit(assessed.line[0] + assessed.line[1] * logit(at)), color=colour, label="Logistic")
            ties = np.unique(p, return_counts=True)[1]
            if len(ties) > 10 and ties.max() < len(p) / 3:
                axes.plot(at, loess(p, assessed.y, at).clip(0, 1), color="0.15", lw=1.2, ls=":", label="Loess")
        axes.plot(test.expected / test.cases, test.observed / test.cases, "o", color=colour, ms=4, label="Groups")
        axes.plot(p, np.where(assessed.y == 1, 1.035, -0.035), "|", color="0.3", ms=4, alpha=0.35)
        axes.set(
            xlabel="Predicted probability", ylabel="Observed share invasive", xlim=(-0.02, 1.02), ylim=(-0.07, 1.07)
        )
        axes.set_title(f"{part.capitalize()}: Hosmer-Lemeshow p {'= ' * (test.p >= 0.001)}{format_p(test.p)}", size=9)
        axes.legend(frameon=False, fontsize=8, loc="lower right", bbox_to_anchor=(1, 0.04))
    return figure


def decision_figure(benefit: pd.DataFrame) -> Figure:
    figure, (axes,) = _panels(1, 4.6, 3.2, right=1.4, left=0.8)
    for part in benefit.columns.intersection(COLOURS):
        axes.plot(benefit["threshold"], benefit[part], color=COLOURS[part], label=part.capitalize())
    axes.plot(benefit["threshold"], benefit["treat_all"], color="0.6", lw=1, ls="--", label="Treat all")
    axes.axhline(0, color="black", lw=1, label="Treat none")
    most = benefit["treat_all"].max()
    axes.set(xlabel="Threshold probability", ylabel="Net benefit", xlim=(0, 1), ylim=(-0.15 * most, 1.08 * most))
    axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def jitter_figure(assessed: Assessment, types: np.ndarray, part: str) -> Figure:
    """Within each type of nodule, the other nodules to the left and the invasive ones to the right."""
    names, places = np.unique(types, return_inverse=True)
    figure, (axes,) = _panels(1, min(1.2 + 1.2 * len(names), 8), 3.2, right=1.5)
    x = places + 0.4 * (assessed.y - 0.5) + np.random.default_rng(0).uniform(-0.14, 0.14, len(places))
    for outcome, label, marker, number in ((0, "Not invasive", "o", 1), (1, "Invasive", "^", 5)):
        shown = assessed.y == outcome
        axes.plot(
            x[shown],
            assessed.probability[shown],
            marker,
            color=group_colour(number),
            ms=4,
            mew=0,
            alpha=0.7,
            label=label,
        )
    axes.axhline(0.5, color="0.5", lw=1, ls="--")
    labels = [f"{name[:16]}\nn = {count}" for name, count in zip(names, np.bincount(places), strict=True)]
    axes.set_xticks(range(len(names)), labels, parse_math=False)
    axes.set(ylabel=f"{part.capitalize()} probability", xlim=(-0.55, len(names) - 0.45), ylim=(-0.02, 1.02))
    axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def selection_figure(selection: pd.DataFrame) -> Figure:
    """The share of the training folds in which each term was shortlisted and selected."""
    names = [name if len(name) <= 66 else f"{name[:32]}…{name[-33:]}" for name in selection["term"]]
    left = 0.4 + 0.068 * max(map(len, names))
    figure, (axes,) = _panels(1, 3.4, 0.1 + 0.21 * len(names), left=left, right=0.3, top=0.45)
    rows, chosen = np.arange(len(names)), selection["step"].notna().to_numpy()
    axes.barh(rows, 100 * selection["folds_shortlisted"], 0.7, color="0.85", label="Shortlisted")
    axes.barh(rows, 100 * selection["folds_selected"], 0.7, color=group_colour(1), label="Selected")
    axes.set_yticks(
        rows, [name + " •" * mark for name, mark in zip(names, chosen.tolist(), strict=True)], size=8, parse_math=False
    )
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="Training folds (%)", xlim=(0, 100), ylim=(len(names) - 0.4, -0.6))
    axes.legend(frameon=False, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1)
    return figure
