"""The figures of the phenotypes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.cluster import hierarchy

from lungstrata.habitus.clusters import Clustering
from lungstrata.report.style import group_colour, new_figure, tidy
from lungstrata.volume import Volume

_MOST_NAMED = 40


def elbow_figure(clustering: Clustering) -> Figure:
    figure = new_figure(5.5, 3.2)
    axes = tidy(figure.subplots())
    residual = clustering.residual
    axes.plot(residual.index, residual, "o-", color="0.3", ms=4)
    axes.plot(clustering.elbow, residual[clustering.elbow], "o", ms=12, mfc="none", mec="#D55E00", mew=2, label="Elbow")
    axes.axvline(clustering.count, color="0.5", ls="--", lw=1, label="Used")
    axes.set(xlabel="Number of clusters", ylabel="Residual dissimilarity (HU²)", ylim=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure


def embedding_figure(embedding: pd.DataFrame) -> Figure:
    figure = new_figure(6, 4.2)
    axes = tidy(figure.subplots())
    size = float(np.clip(6000 / len(embedding), 2, 45))
    for phenotype, part in embedding.groupby("phenotype"):
        label = f"Phenotype {phenotype} (n = {len(part)})"
        axes.scatter(part["umap_1"], part["umap_2"], size, group_colour(phenotype), label=label, lw=0)
    axes.set(xlabel="UMAP 1", ylabel="UMAP 2", xticks=[], yticks=[])
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), markerscale=(45 / size) ** 0.5)
    return figure


def dendrogram_figure(clustering: Clustering, ids: Sequence[str]) -> Figure:
    """Drawn from the linkage matrix, since SciPy's own drawing recurses once a level and fails on large cohorts."""
    order, count = hierarchy.leaves_list(clustering.tree), len(ids)
    x, y = np.zeros(2 * count - 1), np.r_[np.zeros(count), clustering.tree[:, 2]]
    x[order] = np.arange(count)
    phenotype, links = list(clustering.labels), []
    for node, (a, b) in enumerate(clustering.tree[:, :2].astype(int), count):
        x[node] = (x[a] + x[b]) / 2
        phenotype.append(phenotype[a] if phenotype[a] == phenotype[b] else 0)
        links.append([(x[a], y[a]), (x[a], y[node]), (x[b], y[node]), (x[b], y[b])])
    figure = new_figure(8, 4)
    axes = tidy(figure.subplots())
    colours = [group_colour(number) if number else "0.6" for number in phenotype[count:]]
    axes.add_collection(LineCollection(links, colors=colours, linewidths=1.3 if count < 200 else 0.5))
    axes.set(xlim=(-1, count), ylim=(0, 1.05 * y.max() or 1), ylabel="Mean absolute difference (HU)", xticks=[])
    if count <= _MOST_NAMED:
        axes.set_xticks(range(count), [ids[i][:24] for i in order.tolist()], rotation=90, size=8, parse_math=False)
        for label, index in zip(axes.get_xticklabels(), order, strict=True):
            label.set_color(group_colour(clustering.labels[index]))
    return figure


def means_figure(means: Sequence[np.ndarray], sizes: Sequence[int], grid: Volume, carina_mm: np.ndarray) -> Figure:
    """A coronal slice of each mean image through the carina, all on one scale."""
    row = round(grid.to_index(carina_mm)[1])
    columns = min(len(means), 3)
    rows = -(-len(means) // columns)
    height_mm, _, width_mm = grid.spacing_mm * grid.array.shape
    figure = new_figure(3 * columns, rows * (3 * height_mm / width_mm + 0.35))
    for number, (mean, size) in enumerate(zip(means, sizes, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(
            mean[:, row],
            "gray",
            vmin=-1000,
            vmax=400,
            origin="lower",
            extent=(0, width_mm, 0, height_mm),
            interpolation="bilinear",
        )
        axes.set_title(f"Phenotype {number} (n = {size})", color=group_colour(number), size=10)
        axes.text(8, height_mm / 2, "R", color="white", size=8)
        axes.plot([10, 110], [10, 10], color="#E69F00", lw=2)
        axes.set_axis_off()
    return figure
