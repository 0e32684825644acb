"""Figures of clinical values by stratum."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lungstrata.report import format_p
from lungstrata.report.style import group_colour, new_figure, tidy
from lungstrata.stats.anova import Comparison

ALPHA = 0.05

_MOST_UPRIGHT = 22
_DIFFERS, _ALIKE, _UNTESTED = "#2E9E4F", "#DDDDDD", "white"


def means_figure(comparisons: Mapping[str, Comparison]) -> Figure:
    """A panel for each variable: the strata's means with their standard errors."""
    strata = max(len(comparison.means) for comparison in comparisons.values())
    columns = min(len(comparisons), 1 if strata > 14 else 2 if strata > 7 or len(comparisons) == 4 else 3)
    rows = math.ceil(len(comparisons) / columns)
    figure = new_figure(min(9.5, columns * max(3.2, 1.5 + 0.4 * strata)), 2.6 * rows)
    for place, (label, comparison) in enumerate(comparisons.items(), 1):
        axes, means = tidy(figure.add_subplot(rows, columns, place)), comparison.means
        colours = [group_colour(group) for group in means["group"]]
        axes.bar(range(len(means)), means["mean"], 0.7, yerr=means["sem"], color=colours, capsize=2)
        gap, rotation = (" ", 90) if strata > _MOST_UPRIGHT else ("\n", 0)
        axes.set_xticks(range(len(means)), [f"{r.group}{gap}({r.n})" for r in means.itertuples()], rotation=rotation)
        p = comparison.p
        test = "" if np.isnan(p) else f"\nANOVA p {'' if p < 0.001 else '= '}{format_p(p)}"
        axes.set_title(label + test, size=9)
        axes.set_xlabel("Stratum (patients)", size=8)
        axes.tick_params(labelsize=7.5)
    return figure


def staircase_figure(comparisons: Mapping[str, Comparison], strata: int) -> Figure:
    """A step for every two strata, with a strip for each variable that is green where they differ."""
    side = float(np.clip(1.5 + 0.5 * strata, 3.4, 8))
    figure = new_figure(side + 2.2, side)
    axes, width = figure.subplots(), 0.86 / len(comparisons)
    strips, colours = [], []
    for place, comparison in enumerate(comparisons.values()):
        tests = comparison.pairs.set_index(["group", "other"])["bonferroni_p"].to_dict()
        for a, b in zip(*(index + 1 for index in np.triu_indices(strata, 1)), strict=True):
            p, left = tests.get((a, b), np.nan), a - 0.43 + place * width
            strips.append([(left, b - 0.43), (left + width, b - 0.43), (left + width, b + 0.43), (left, b + 0.43)])
            colours.append(_UNTESTED if np.isnan(p) else _DIFFERS if p < ALPHA else _ALIKE)
    axes.add_collection(PolyCollection(strips, facecolors=colours, edgecolors="0.35", linewidths=0.4))
    axes.set(xlim=(0.5, strata - 0.5), ylim=(strata + 0.5, 1.5), xlabel="Stratum", ylabel="Stratum", aspect="equal")
    tidy(axes).set(xticks=range(1, strata), yticks=range(2, strata + 1))
    key = {f"Corrected p < {ALPHA}": _DIFFERS, "Not significant": _ALIKE, "Too few to test": _UNTESTED}
    handles = [Patch(fc=colour, ec="0.35", lw=0.4, label=label) for label, colour in key.items()]
    title = "\n".join(["Strips, from the left:", *comparisons, ""])
    axes.legend(
        handles=handles,
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=8,
        title_fontsize=8,
        alignment="left",
    )
    return figure


def shares_figure(counts: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each table of counts, whose rows are strata and whose columns are grades in rising order."""
    tables: Sequence[pd.DataFrame] = list(counts.values())
    figure = new_figure(min(9.5, len(tables) * (2.6 + 0.4 * max(map(len, tables)))), 3)
    for axes, (label, table) in zip(figure.subplots(1, len(tables), squeeze=False)[0], counts.items(), strict=True):
        percents = 100 * table.div(table.sum(axis=1), axis=0)
        for shade, (grade, top) in zip(
            np.linspace(0.2, 0.9, table.shape[1]), percents.cumsum(axis=1).items(), strict=True
        ):
            colour = colormaps["Purples"](shade)
            axes.bar(range(len(table)), percents[grade], 0.7, top - percents[grade], color=colour, label=str(grade))
        axes.set_xticks(range(len(table)), [f"{stratum}\n({n})" for stratum, n in table.sum(axis=1).items()])
        tidy(axes).set(xlabel="Stratum (patients)", ylabel="% of patients", ylim=(0, 100))
        axes.set_title(label, size=9)
        axes.tick_params(labelsize=7.5)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8, reverse=True)
    return figure
