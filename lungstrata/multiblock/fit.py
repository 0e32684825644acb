"""A model on one set of training rows, grown a component at a time. Estimators, tuning and searches all use it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lungstrata.multiblock import readout
from lungstrata.multiblock.component import fit_component
from lungstrata.multiblock.readout import Distance, Vote
from lungstrata.multiblock.residuals import Blocks, Residuals, deflate, standardise

_REMEMBERED = 160  # products of features; a search over a small grid meets fewer


@dataclass(frozen=True, eq=False)
class Method:
    """All that defines a model, except how many features it keeps. ``design`` has the outcome last."""

    design: np.ndarray
    aligned: bool = True
    distance: Distance = "max"
    vote: Vote = "weighted"
    tol: float = 1e-6
    max_iter: int = 100


def uniform_design(n_blocks: int, weight: float) -> np.ndarray:
    """``weight`` between all blocks, and 1 between each and the outcome."""
    design = np.ones((n_blocks + 1, n_blocks + 1))
    design[:-1, :-1] = weight
    np.fill_diagonal(design, 0)
    return design


class Problem:
    """Blocks, the class numbers of their rows, and a method. Its fits share working memory, so use it in one thread."""

    def __init__(self, blocks: Blocks, labels: np.ndarray, method: Method) -> None:
        self.blocks, self.labels, self.method = blocks, labels, method
        self.n_blocks, self.n_classes = len(blocks.edges) - 1, int(labels.max()) + 1
        self.member = (labels == np.arange(self.n_classes)[:, None]).astype(float)
        remembered = _REMEMBERED if method.design[:-1, :-1].any() else 0
        self.memory = np.empty((self.n_classes + 2 * self.n_blocks + remembered, blocks.edges[-1]))
        self.scratch = np.empty(max(blocks.rows.shape))


class Predictions(NamedTuple):
    """What each block says of each row, under each choice of ``keep``. See ``readout.judge``."""

    scores: np.ndarray
    classes: np.ndarray
    weights: np.ndarray

    @classmethod
    def empty(cls, problem: Problem, choices: int) -> "Predictions":
        shape = choices, len(problem.labels), problem.n_blocks
        return cls(np.zeros((*shape, problem.n_classes)), np.zeros(shape, np.int32), np.zeros(shape))


class Fit:
    """Up to ``n_components`` components on the rows where ``train`` is true, among which is every class.

    Attributes:
        t: (blocks + 1, components, rows) the scores, the outcome's last; 0 outside the training rows.
        u: (blocks, components, rows) the standardised blocks times their loadings, in every row.
        loadings: For each component so far, those of all features and then those of the classes.
        sweeps: For each component so far; negative if it did not converge.
    """

    def __init__(self, problem: Problem, train: np.ndarray, n_components: int) -> None:
        n, width, mask = len(train), problem.blocks.edges[-1], train.astype(float)
        basis = np.zeros((problem.n_blocks, n_components, n))
        basis[:, 0] = 1
        self.problem = problem
        slopes = np.zeros((n_components, width))
        self.fold = Residuals(train.nonzero()[0], mask, np.zeros(width), basis, slopes, problem.scratch)
        standardise(problem.blocks, self.fold)

        count = len(self.fold.train)
        self.member = problem.member * mask
        self.priors = self.member.sum(axis=1) / count
        sd = np.sqrt(self.priors * (1 - self.priors) * count / (count - 1))
        self._outcome = (self.member - self.priors[:, None] * mask) / sd[:, None]
        self.t = np.zeros((problem.n_blocks + 1, n_components, n))
        self.u = np.zeros((problem.n_blocks, n_components, n))
        self.loadings: list[np.ndarray] = []
        self.sweeps: list[int] = []

    def _next(self, keeps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        problem, method = self.problem, self.problem.method
        return fit_component(
            problem.blocks,
            self.fold,
            len(self.loadings) + 1,
            self._outcome,
            method.design,
            np.ascontiguousarray(keeps, np.int64),
            method.aligned,
            method.tol,
            method.max_iter + 1,  # as mixOmics counts
            problem.memory,
        )

    def try_out(self, keeps: np.ndarray, rows: np.ndarray, into: Predictions) -> None:
        """Predict ``rows`` with one more component, for each of ``keeps`` (choices, blocks). None of them is kept."""
        last_t, last_u, _, _ = self._next(keeps)
        self._judge(len(self.loadings) + 1, last_t, last_u, rows, into)

    def predict(self, rows: np.ndarray, into: Predictions) -> None:
        """Predict ``rows`` with the first 1, 2, ... components in turn. As in mixOmics, all count in the weights."""
        for at in range(len(self.loadings)):
            part = Predictions(*(array[at : at + 1] for array in into))
            self._judge(at + 1, self.t[None, :, at].copy(), self.u[None, :, at].copy(), rows, part)
        into.weights[:, rows] = self.weights()

    def _judge(self, size: int, last_t: np.ndarray, last_u: np.ndarray, rows: np.ndarray, into: Predictions) -> None:
        t, u, distance = self.t[:, :size].copy(), self.u[:, :size].copy(), self.problem.method.distance
        readout.judge(
            t, u, last_t, last_u, self.member, self.priors, rows, distance != "max", distance == "mahalanobis", *into
        )

    def add(self, keep: np.ndarray) -> None:
        """Add a component with ``keep`` features of each block."""
        (t,), (u,), (sweeps,), loadings = self._next(keep[None])
        at = len(self.loadings)
        self.t[:, at], self.u[:, at] = t, u
        self.loadings.append(loadings)
        self.sweeps.append(int(sweeps))
        if at + 1 < self.t.shape[1]:
            t = t[:-1]
            for block, scores in enumerate(t):
                deflate(self.problem.blocks, self.fold, block, at + 1, scores)
            squares = np.maximum((t * t).sum(axis=1), np.finfo(float).tiny)
            self._outcome = self._outcome - (self._outcome @ t.T / squares) @ t / len(t)

    def regression(self, block: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """What turns ``u`` of the first ``size`` components into variates, and into class scores less the priors."""
        return readout.regression(self.t[block, :size], self.u[block, :size], self.member, self.priors)

    def scores(self, size: int) -> np.ndarray:
        """(rows, blocks, classes) the class scores of all rows from ``size`` components, less the priors."""
        return np.stack([u[:size].T @ self.regression(block, size)[1] for block, u in enumerate(self.u)], axis=1)

    def weights(self) -> np.ndarray:
        """Each block's weight in the vote: the mean size of its components' correlations with the outcome's."""
        t, count = self.t[:, : len(self.loadings)], len(self.fold.train)
        pairs = (zip(own, t[-1], strict=True) for own in t[:-1])
        return np.mean([[readout.correlation(a, b, count) for a, b in block] for block in pairs], axis=1)

    def features(self, block: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A block's training means, its 1 / SD (0 if constant), and its loadings (features, components)."""
        blocks = self.problem.blocks
        part = slice(*blocks.edges[block : block + 2])
        mean = blocks.centre[part] + self.fold.slopes[0, part]
        return mean, self.fold.scale[part], np.column_stack([loadings[part] for loadings in self.loadings])

    def coefficients(self, block: int) -> np.ndarray:
        """(features, classes) what a unit of each feature adds to the block's class scores."""
        _, scale, loadings = self.features(block)
        return (loadings * scale[:, None]) @ self.regression(block, len(self.loadings))[1]


def fit_rows(problem: Problem, train: np.ndarray, keep: np.ndarray) -> Fit:
    """The model with ``keep`` (components, blocks) features on the rows where ``train`` is true."""
    fit = Fit(problem, train, len(keep))
    for counts in keep:
        fit.add(counts)
    return fit
