"""Figures of time to an event."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from lungstrata.report.document import format_p
from lungstrata.report.style import group_colour, group_dashes, new_figure, tidy


def kaplan_meier_figure(curves: pd.DataFrame, group_name: str, log_rank_p: float) -> Figure:
    """Curves with their bands and censoring marks, above the numbers at risk. Groups are numbered from 1."""
    count, end = curves["group"].nunique(), curves["time"].max() or 1
    columns = -(-count // 14)
    figure = new_figure(5.5 + 1.5 * columns, 4.2 + 0.22 * count)
    axes, table = figure.subplots(2, sharex=True, height_ratios=(3.6, 0.22 * count))
    ticks = [tick for tick in MaxNLocator(7, steps=(1, 2, 5, 10)).tick_values(0, end) if tick <= end]
    for row, (group, curve) in enumerate(curves.groupby("group")):
        colour, censored = group_colour(group), curve[curve["censored"] > 0]
        line = {"color": colour, "ls": group_dashes(group), "label": f"{group_name} {group}"}
        axes.step(curve["time"], curve["survival"], where="post", **line)
        axes.fill_between(curve["time"], curve["ci_low"], curve["ci_high"], step="post", color=colour, alpha=0.1, lw=0)
        axes.plot(censored["time"], censored["survival"], "|", color=colour, ms=5)
        for tick in ticks:
            at_risk = curve["at_risk"][curve["time"] >= tick].to_numpy()
            table.text(tick, row, at_risk[0] if len(at_risk) else 0, ha="center", va="center", color=colour, size=9)
    tidy(axes).set(ylabel="Share free of the event", xlabel="Time", xticks=ticks, xlim=(-0.04 * end, 1.03 * end))
    axes.set_ylim(max(axes.get_ylim()[0], -0.02), 1.02)
    axes.tick_params(labelbottom=True)
    title = None if np.isnan(log_rank_p) else f"Log-rank p {'' if log_rank_p < 0.001 else '= '}{format_p(log_rank_p)}"
    axes.legend(title=title, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)
    table.set_title("Number at risk", loc="left", size=9)
    table.set_yticks(range(count), [f"{group_name} {group}" for group in curves["group"].unique()], size=9)
    table.set_ylim(count - 0.5, -0.5)
    table.tick_params(length=0, labelbottom=False)
    table.set_frame_on(False)
    return figure


def forest_figure(ratios: pd.DataFrame) -> Figure:
    """Hazard ratios with their 95% intervals on a log scale, and the same in figures beside them."""
    figure = new_figure(7.5, 0.9 + 0.32 * len(ratios))
    axes = figure.subplots()
    names, values = [], []
    for place, row in enumerate(ratios.itertuples()):
        name = row.variable if pd.isna(row.level) else f"{row.variable} {row.level}"
        names.append(f"{name[:40]} ({row.events}/{row.n})".replace("$", r"\$"))
        axes.plot([row.ci_low, row.ci_high], [place, place], color="0.2")
        axes.plot(row.hazard_ratio, place, "s", color="0.2", mfc="white" if pd.isna(row.p) else "0.2")
        if pd.isna(row.p):
            values.append(row.note.split(":")[0])
        else:
            values.append(f"{row.hazard_ratio:.2f} ({row.ci_low:.2f}–{row.ci_high:.2f}), p {format_p(row.p)}")
    axes.axvline(1, color="0.6", lw=1, ls="--", zorder=0)
    axes.set(xscale="log", xlabel="Hazard ratio (95% CI)", ylim=(len(ratios) - 0.5, -0.5))
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.45), max(high, 2.2))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 600 else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(range(len(ratios)), names)
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(range(len(ratios)), values)
    for side in (axes, beside):
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right", "top"]].set_visible(False)
    return figure
