"""The figures of a CTC study."""

import math
import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lungstrata.ctc.evaluation import held_out_auc
from lungstrata.ctc.study import Study
from lungstrata.report.roc import Curve, draw_roc
from lungstrata.report.style import group_colour, new_figure, tidy
from lungstrata.stats.roc import roc_points

MOST_BOXES = 12
MOST_BARS = 20

_CLASS_COLOURS = group_colour(1), group_colour(5)
_BLOCK_COLOURS = group_colour(3), group_colour(4)


def _plain(text: str, width: int = 60) -> str:
    """Users' text, short enough for a label and not taken for a formula."""
    text = text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-(width // 2) :]}"
    return text.replace("$", r"\$")


def _class_names(study: Study) -> list[str]:
    return [_plain(name, 16) for name in (study.data.outcome.negative, study.data.outcome.positive)]


def _mean_curve(study: Study, label: str, scores: np.ndarray, colour: str | None = None) -> Curve:
    """The repeats' curves averaged vertically, so that the area under it is their mean AUC."""
    y = study.data.y
    steps = np.linspace(0, 1, np.count_nonzero(y == 0) + 1)
    rates = (steps[:, None] + [-1e-9, 1e-9]).ravel()  # either side of each step
    sensitivity = np.mean([np.interp(rates, *roc_points(y, repeat)[:2]) for repeat in scores], axis=0)
    return Curve(label, rates, sensitivity, *held_out_auc(y, scores, study.data.patients), colour)


def held_out_curve(study: Study) -> Curve:
    return _mean_curve(study, "Held out", study.nested.scores, "black")


def roc_figure(study: Study) -> Figure:
    figure, nested = new_figure(9.4, 4.8), study.nested
    left, right = figure.subplots(1, 2)
    draw_roc(left, [held_out_curve(study)], "The whole procedure")
    blocks = nested.final.candidate.blocks
    curves = [
        _mean_curve(
            study, f"{candidate.blocks[0][:20]} alone" if candidate.kind == "single" else candidate.kind, scores
        )
        for candidate, scores in nested.by_candidate.items()
        if set(candidate.blocks) <= set(blocks)
    ]
    draw_roc(right, curves, f"Models of {' + '.join(name[:20] for name in blocks)}")
    return figure


def box_figure(study: Study) -> Figure:
    shown = study.selected["score_per_sd"].abs().nlargest(MOST_BOXES).index.sort_values()
    columns = min(4, len(shown))
    rows = math.ceil(len(shown) / columns)
    figure, y = new_figure(2.4 * columns, 2.7 * rows), study.data.y
    jitter = np.random.default_rng(0).uniform(-0.16, 0.16, len(y))
    for place, (at, row) in enumerate(study.selected.loc[shown].iterrows(), 1):
        axes, values = tidy(figure.add_subplot(rows, columns, place)), study.selected_values[:, at]
        groups = [values[(y == label) & ~np.isnan(values)] for label in (0, 1)]
        axes.boxplot(groups, positions=[0, 1], widths=0.55, showfliers=False, medianprops={"color": "black"})
        axes.scatter(y + jitter, values, 9, np.take(_CLASS_COLOURS, y), alpha=0.7, linewidths=0)
        axes.set_xticks([0, 1], _class_names(study))
        lines = [row["block"][:30], *textwrap.wrap(row["feature"].replace("_", " "), 30, max_lines=3)]
        axes.set_title("\n".join(lines), size=8, parse_math=False)
        axes.tick_params(labelsize=8)
    return figure


def _bars(axes: Axes, labels: list[str], lengths: pd.Series, colours: list[str]) -> None:
    places = np.arange(len(labels))
    tidy(axes).barh(places, lengths, color=colours)
    axes.set_yticks(places, labels, size=8)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def _labels(table: pd.DataFrame) -> list[str]:
    return [f"{_plain(row.feature)} ({_plain(row.block, 16)})" for row in table.itertuples()]


def stability_figure(study: Study) -> Figure:
    table = study.stability.head(MOST_BARS)
    figure = new_figure(8, 1.2 + 0.22 * len(table))
    axes, colours = figure.subplots(), {True: group_colour(1), False: "0.7"}
    _bars(axes, _labels(table), table["share_of_folds"], [colours[each] for each in table["in_model"]])
    axes.set(xlim=(0, 1), xlabel="Share of outer training folds")
    handles = [Patch(color=colour) for colour in colours.values()]
    figure.legend(handles, ["In the final model", "Not in it"], loc="outside lower right", ncols=2, frameon=False)
    return figure


def loading_figure(study: Study) -> Figure:
    selected, blocks = study.selected, study.nested.final.candidate.blocks
    parts = [selected.assign(loading=loadings) for _, loadings in selected.filter(regex="^loading").items()]
    parts = [part[part["loading"] != 0].head(2 * MOST_BARS) for part in parts]
    heights = [len(part) + 1.0 for part in parts]
    figure = new_figure(8, 0.6 + 0.3 * len(parts) + 0.22 * sum(heights))
    panels = figure.subplots(len(parts), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for number, (axes, part) in enumerate(zip(panels, parts, strict=True), 1):
        _bars(axes, _labels(part), part["loading"], [_BLOCK_COLOURS[blocks.index(name)] for name in part["block"]])
        axes.axvline(0, color="black", lw=0.8)
        axes.set_title(f"Component {number}", size=9)
    panels[-1].set(xlim=(-1.05, 1.05), xticks=np.linspace(-1, 1, 5), xlabel="Loading")
    return figure


def _scatter(axes: Axes, study: Study, across: np.ndarray, up: np.ndarray) -> None:
    for label, colour in enumerate(_CLASS_COLOURS):
        rows = study.data.y == label
        tidy(axes).scatter(across[rows], up[rows], 18, colour, marker="o^"[label], alpha=0.8, linewidths=0)


def _class_legend(axes: Axes, study: Study) -> None:
    title = _plain(study.data.outcome.column, 24)
    axes.legend(axes.collections, _class_names(study), title=title, fontsize=8, title_fontsize=8)


def sample_figure(study: Study) -> Figure:
    final, y = study.nested.final, study.data.y
    figure = new_figure(4.4 * len(final.variates), 3.8 if len(final.keep) > 1 else 2.6)
    panels = figure.subplots(1, len(final.variates), squeeze=False)[0]
    for axes, name, variates in zip(panels, final.candidate.blocks, final.variates, strict=True):
        if len(final.keep) > 1:
            _scatter(axes, study, variates[:, 0], variates[:, 1])
            axes.set_ylabel("Component 2")
            _class_legend(axes, study)
        else:
            _scatter(axes, study, variates[:, 0], y + np.random.default_rng(0).uniform(-0.25, 0.25, len(y)))
            axes.set_yticks([0, 1], _class_names(study))
        axes.set(xlabel="Component 1", title=_plain(name, 30))
    return figure


def correlation_figure(study: Study) -> Figure:
    """For a model of two blocks."""
    final, selected = study.nested.final, study.selected
    first, second = (selected[selected["block"] == name].head(MOST_BARS) for name in final.candidate.blocks)
    figure = new_figure(10, 4.6 + 0.1 * max(len(first), len(second)))
    left, right = np.asarray(figure.subfigures(1, 2, width_ratios=[2, 3]))
    axes, (across, up) = left.subplots(), (variates[:, 0] for variates in final.variates)
    _scatter(axes, study, across, up)
    names = [_plain(name, 24) for name in final.candidate.blocks]
    axes.set(xlabel=f"Component 1 of {names[0]}", ylabel=f"Component 1 of {names[1]}", box_aspect=1)
    axes.set_title(f"r = {np.corrcoef(across, up)[0, 1]:.2f}", size=10)
    _class_legend(axes, study)

    axes, correlations = right.subplots(), pd.DataFrame(study.selected_values).corr().loc[first.index, second.index]
    image = axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (row, column), r in np.ndenumerate(correlations) if len(second) <= 8 else ():
        axes.text(column, row, f"{r:.2f}", ha="center", va="center", size=7, color="white" if abs(r) > 0.6 else "black")
    across_names, up_names = ([_plain(name, 40) for name in part["feature"]] for part in (second, first))
    axes.set_xticks(range(len(second)), across_names, size=7, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(first)), up_names, size=7)
    axes.set(xlabel=names[1], ylabel=names[0])
    right.colorbar(image, ax=axes, label="Pearson's r", shrink=0.8)
    return figure
