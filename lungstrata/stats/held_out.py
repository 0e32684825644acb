"""The AUC of a repeated cross-validation.

Cases are compared only within a fold. Pooled folds would compare the scores of different models, which is biased: a
fold that holds more events was trained on fewer, and so gives lower scores.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lungstrata.stats.roc import Z_95, Comparison, compare, placement_variance, placements, roc_points


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out scores.

    Attributes:
        y: Each case's outcome, 1 or 0.
        scores: (repeats, cases); NaN for a case without one.
        folds: (repeats, cases); where each case was held out.
        groups: Each case's patient.
        model_aucs: Each training fold's model on all cases. Only their spread is used: it tells how much the result
            hangs on which model was found.
    """

    y: np.ndarray
    scores: np.ndarray
    folds: np.ndarray
    groups: np.ndarray
    model_aucs: np.ndarray

    def auc(self) -> float:
        """The mean over the folds, each weighted by its events."""
        return self._estimate(self._placements(), self.model_aucs)[0]

    def interval(self) -> tuple[float, float]:
        """A 95% score interval after Newcombe (Stat Med 2006), widened if the cases vary more than his model says.

        It keeps a width at an AUC of 1, and where the models tell no cases apart.
        """
        value, variance = self._estimate(self._placements(), self.model_aucs)
        scored = self.y[~np.isnan(self.scores[0])]
        events, others = scored.sum(), len(scored) - scored.sum()
        areas = np.append(value, np.arange(10_001) / 10_000)
        shape = 1 + (len(scored) / 2 - 1) * ((1 - areas) / (2 - areas) + areas / (1 + areas))
        modelled = areas * (1 - areas) * shape / (events * others)
        widening = max(1, variance / modelled[0]) if modelled[0] else 1
        inside = areas[(areas - value) ** 2 <= Z_95**2 * widening * modelled]
        return float(inside.min()), float(inside.max())

    def compare(self, other: HeldOut) -> Comparison:
        """DeLong's paired test, on the cases that both have scored in the same folds."""
        shared = ~np.isnan(self.scores + other.scores)
        placed = self._placements(shared) - other._placements(shared)
        return compare(*self._estimate(placed, self.model_aucs - other.model_aucs))

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The folds' mean sensitivity at each 1 − specificity. The area under it is ``auc``."""
        parts = [(self.y[cases], self.scores[repeat, cases]) for repeat, cases in self._folds()]
        curves = [roc_points(*part)[:2] for part in parts]
        rates = np.unique(np.concatenate([false for false, _ in curves]))
        sides = np.add.outer(rates, (-1e-12, 1e-12)).ravel()  # a curve may rise straight up
        heights = [np.interp(sides, false, true) for false, true in curves]
        return rates.repeat(2), np.average(heights, axis=0, weights=[y.sum() for y, _ in parts])

    def _folds(self, scored: np.ndarray | None = None) -> list[tuple[int, np.ndarray]]:
        """The repeat and the cases of each fold that has scores for both outcomes."""
        scored = ~np.isnan(self.scores) if scored is None else scored
        found = (
            (repeat, np.flatnonzero((folds == fold) & scored[repeat]))
            for repeat, folds in enumerate(self.folds)
            for fold in np.unique(folds)
        )
        return [(repeat, cases) for repeat, cases in found if 0 < self.y[cases].sum() < len(cases)]

    def _placements(self, scored: np.ndarray | None = None) -> np.ndarray:
        placed = np.full(self.scores.shape, np.nan)
        for repeat, cases in self._folds(scored):
            placed[repeat, cases] = placements(self.y[cases] == 1, self.scores[repeat, cases])
        return placed

    def _estimate(self, placed: np.ndarray, model_aucs: np.ndarray) -> tuple[float, float]:
        """The events' mean placement, and its variance: DeLong's within a repeat, plus that between repeats and models.

        Repeats use the same cases, so no part is divided by their number. The sum is a heuristic, as no unbiased
        estimate exists; ``benchmarks/ggn_noise.py`` measures its coverage.
        """
        known, positive = ~np.isnan(placed), self.y == 1
        repeats = [(row[kept], positive[kept], self.groups[kept]) for row, kept in zip(placed, known, strict=True)]
        within = np.mean([placement_variance(events, row, groups) for row, events, groups in repeats])
        means = [row[events].mean() for row, events, _ in repeats]
        between = np.var(means, ddof=len(means) > 1) + model_aucs.var(ddof=1)
        return float(placed[known & positive].mean()), float(within + between)
