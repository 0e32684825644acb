"""The modelling procedure: choose a pair of blocks, a design, features and components from training rows alone."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lungstrata.ctc.settings import Settings
from lungstrata.errors import InputError
from lungstrata.multiblock.fit import Fit, Method, Problem, fit_rows, uniform_design
from lungstrata.multiblock.grid import UNUSED, Choice, combinations, search_grid
from lungstrata.multiblock.residuals import Blocks, side_by_side
from lungstrata.stats.folds import stratified_folds
from lungstrata.stats.roc import auc

DESIGNS = {"null": 0.0, "weighted": 0.5, "full": 1.0}


@dataclass(frozen=True)
class Candidate:
    """A kind of model: one of the ``DESIGNS`` or ``"concatenated"`` for two blocks, or ``"single"`` for one."""

    blocks: tuple[str, ...]
    kind: str

    @property
    def label(self) -> str:
        """Never a bare "null", which readers of tables take for a missing value."""
        return f"DIABLO {self.kind}" if self.kind in DESIGNS else f"sPLS-DA {self.kind}"

    def __str__(self) -> str:
        return f"{' + '.join(self.blocks)} ({self.label})"


@dataclass(frozen=True, eq=False)
class Fitted:
    """A tuned model. The lists have an entry for each of its blocks; ``keep`` is (components, blocks).

    ``scores`` has the score of every row, trained on or not, less the share of positives among the training rows.
    """

    candidate: Candidate
    keep: np.ndarray
    scores: np.ndarray
    means: list[np.ndarray]
    scales: list[np.ndarray]
    loadings: list[np.ndarray]
    coefficients: list[np.ndarray]
    variates: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Round:
    """One run of the procedure. If all candidates were compared, ``scores`` has theirs, like ``Fitted.scores``."""

    best: Fitted
    scores: dict[Candidate, np.ndarray]


@dataclass(frozen=True, eq=False)
class Search:
    """The blocks to search. ``patients`` numbers each row's patient."""

    blocks: Mapping[str, Blocks]
    patients: np.ndarray
    settings: Settings

    @property
    def candidates(self) -> list[Candidate]:
        pairs = itertools.combinations(self.blocks, 2)
        both = [Candidate(pair, kind) for pair in pairs for kind in (*DESIGNS, "concatenated")]
        return both + [Candidate((name,), "single") for name in self.blocks]

    @property
    def contenders(self) -> list[Candidate]:
        """The candidates that can become the model. The others are there for comparison."""
        return [candidate for candidate in self.candidates if candidate.kind in DESIGNS] or self.candidates

    def draw_folds(self, y: np.ndarray, rows: np.ndarray, repeats: int, rng: np.random.Generator) -> np.ndarray:
        """(repeats, rows) folds of the rows marked; fewer than the settings ask for, if a class is too small."""
        y, patients = y[rows], self.patients[rows]
        count = min(self.settings.folds, *(len(np.unique(patients[y == label])) for label in (0, 1)))
        if count < 2:
            raise InputError("a training fold has under two patients of one class; use more --folds, or add patients")
        folds = np.full((repeats, len(rows)), UNUSED)
        folds[:, rows] = [stratified_folds(y, count, groups=patients, rng=rng) for _ in range(repeats)]
        return folds

    def problems(
        self, candidates: Sequence[Candidate], y: np.ndarray, **method: Any
    ) -> Iterator[tuple[Candidate, Problem]]:
        method = {"distance": self.settings.distance} | method
        for (names, merge), alike in itertools.groupby(candidates, lambda c: (c.blocks, c.kind not in DESIGNS)):
            joined = side_by_side([self.blocks[name] for name in names], merge=merge)
            for candidate in alike:
                design = uniform_design(len(joined.edges) - 1, DESIGNS.get(candidate.kind, 0))
                yield candidate, Problem(joined, y, Method(design, **method))

    def tune(self, problem: Problem, folds: np.ndarray, components: int) -> Choice:
        """A model of one block may keep as many features as a model of two keeps in all, as in the paper."""
        grid = range(1, 2 * self.settings.most_features // problem.n_blocks + 1)
        keeps = combinations([grid] * problem.n_blocks, list(np.diff(problem.blocks.edges)))
        return search_grid(problem, keeps, folds, components)

    def run(self, y: np.ndarray, train: np.ndarray, rng: np.random.Generator, *, compare: bool = False) -> Round:
        """Choose and fit a model on the rows marked ``train``; with ``compare``, tune and fit every other as well.

        The contender whose tuned first component has the highest AUC in the inner cross-validation wins. Only the
        winner needs its later components, which makes the procedure quick enough to repeat on shuffled outcomes.
        """
        settings, contenders = self.settings, self.contenders
        folds = self.draw_folds(y, train, settings.inner_repeats, rng)
        merits, scores = {}, {}
        for candidate, problem in self.problems(self.candidates if compare else contenders, y):
            choice = self.tune(problem, folds, settings.components if compare else 1)
            merits[candidate] = round(np.mean([auc(y[train], each[train, 1]) for each in choice.scores[0]]), 9)
            if compare:
                scores[candidate] = _scores(fit_rows(problem, train, choice.keep[: choice.n_components]))
        winner, problem = next(self.problems([max(contenders, key=merits.__getitem__)], y))
        choice = self.tune(problem, folds, settings.components)
        keep = choice.keep[: choice.n_components]
        fit, blocks = fit_rows(problem, train, keep), range(problem.n_blocks)
        means, scales, loadings = map(list, zip(*map(fit.features, blocks), strict=True))
        coefficients = [fit.coefficients(block)[:, 1] for block in blocks]
        variates = [fit.t[block].T for block in blocks]
        return Round(Fitted(winner, keep, _scores(fit), means, scales, loadings, coefficients, variates), scores)


def _scores(fit: Fit) -> np.ndarray:
    """Rounded, so that rows which a model cannot tell apart are tied."""
    return fit.scores(len(fit.loadings))[:, :, 1].mean(axis=1).round(12)
