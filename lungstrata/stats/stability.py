"""How well clusters come back in subsamples (Hennig, 2007)."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

SUBSAMPLE = 0.8


def subsamples(count: int, resamples: int, seed: int, *, least: int = 0) -> list[np.ndarray]:
    """Sorted rows, drawn without replacement."""
    rng, size = np.random.default_rng(seed), max(int(SUBSAMPLE * count), least)
    return [np.sort(rng.choice(count, size, replace=False)) for _ in range(resamples)]


def jaccard_stability(labels: np.ndarray, repeats: Iterable[tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
    """For clusters 1, 2, ...: the Jaccard index with the most similar cluster of each repeat, and a verdict.

    A repeat is a subsample's rows and the labels that clustering it anew gave them.
    """
    sizes, jaccard = np.bincount(labels)[1:], []
    for rows, again in repeats:
        both = np.zeros((len(sizes), again.max() + 1))
        np.add.at(both, (labels[rows] - 1, again), 1)
        either = np.maximum(both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both, 1)
        jaccard.append(np.where(both.any(axis=1), (both / either).max(axis=1), np.nan))
    draws = pd.DataFrame(jaccard, columns=range(len(sizes)), dtype=float)
    mean = draws.mean()
    verdict = np.select(
        [sizes < 3, mean.isna(), mean >= 0.75, mean > 0.5],
        ["too small", "not tested", "stable", "doubtful"],
        "unstable",
    )
    return pd.DataFrame(
        {"n": sizes, "mean_jaccard": mean, "share_dissolved": (draws <= 0.5).sum() / draws.count(), "verdict": verdict}
    )
