"""sPLS-DA (Lê Cao et al., BMC Bioinformatics 12, 2011) and block sPLS-DA (Singh et al., Bioinformatics 35, 2019)."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lungstrata.errors import InputError
from lungstrata.multiblock import inputs
from lungstrata.multiblock.fit import Method, Problem, fit_rows
from lungstrata.multiblock.readout import UNDECIDED, Distance, Vote, boundaries, count_votes
from lungstrata.multiblock.residuals import as_block, side_by_side

Start = Literal["aligned", "mixomics"]

ONLY_BLOCK = "X"


@dataclass(frozen=True, eq=False)
class Training:
    """Checked input. ``widths`` holds the number of features of each block."""

    frames: dict[str, pd.DataFrame]
    index: pd.Index
    widths: dict[str, int]
    classes: np.ndarray
    problem: Problem


class BlockSPLSDA(ClassifierMixin, BaseEstimator):
    """Block sparse PLS discriminant analysis, also called DIABLO.

    Blocks are a dict of DataFrames, which are joined by their index, or of arrays. NaN is a missing value. Features are
    standardised, and constant ones are left out.

    Args:
        keep: For each block, how many features each component keeps. A block that is not named keeps all.
        design: How strongly the blocks' components are drawn to covary: one weight for all pairs (0 null, 1 full), or a
            matrix. Without a last row and column for the outcome, each block's weight with the outcome is 1.
        start: ``"aligned"`` turns each block's starting vector towards the outcome's, so that the order of the columns
            does not decide which optimum is reached. ``"mixomics"`` leaves their signs to LAPACK, as mixOmics does.
        n_components: By default as many as ``keep`` has numbers, or 2.
        distance: How a block names a class: by the highest score (``"max"``), or by the nearest class mean of the
            components (``"centroid"``, ``"mahalanobis"``).
        vote: How the blocks' classes are combined: ``"weighted"`` by ``weights_``, or by ``"majority"``.
        tol: The sweeps end when no loading vector moves by this squared distance.
        max_iter: Or, with a warning, when more than this many have been made.

    Attributes:
        classes_: The sorted classes.
        loadings_: For each block, a DataFrame of features by components.
        variates_: For each block, a DataFrame of the training rows' scores on the components.
        outcome_loadings_, outcome_variates_: The same for the outcome.
        weights_: Each block's mean correlation with the outcome's components.
        coef_: For each block, features by classes: the class score is ``priors_ + (x − mean_) @ coef_``.
        mean_, priors_: The training means of each block's features, and the shares of the classes.
        n_iter_: The sweeps for each component.
    """

    def __init__(
        self,
        keep: Mapping[str, Sequence[int] | int] | None = None,
        design: Any = 0.5,
        start: Start = "aligned",
        *,
        n_components: int | None = None,
        distance: Distance = "max",
        vote: Vote = "weighted",
        tol: float = 1e-6,
        max_iter: int = 100,
    ) -> None:
        self.keep, self.design, self.start, self.n_components = keep, design, start, n_components
        self.distance, self.vote, self.tol, self.max_iter = distance, vote, tol, max_iter

    def fit(self, blocks: Mapping[str, Any], y: Any) -> Self:
        return self.fit_prepared(prepare(self, blocks, y))

    def fit_prepared(self, data: Training) -> Self:
        """``fit``, for data that ``prepare`` has checked with this model's settings."""
        keep = inputs.as_keep(self.keep, data.widths, self.n_components)
        fit = fit_rows(data.problem, np.ones(len(data.index), bool), keep)
        if min(fit.sweeps) < 0:
            warnings.warn(
                f"component {np.argmin(fit.sweeps) + 1} did not converge; its last sweep is used",
                ConvergenceWarning,
                stacklevel=3,
            )
        components = pd.RangeIndex(1, len(keep) + 1, name="component")
        self.classes_, self.priors_, self.n_iter_ = data.classes, fit.priors, np.abs(fit.sweeps)
        self.weights_ = pd.Series(fit.weights(), index=list(data.frames))
        self.outcome_variates_ = pd.DataFrame(fit.t[-1].T, data.index, components)
        self.outcome_loadings_ = pd.DataFrame(np.array(fit.loadings).T[-len(data.classes) :], data.classes, components)
        self.loadings_, self.variates_, self.mean_, self.coef_ = {}, {}, {}, {}
        self._member, self._projections, self._regressions = fit.member, {}, {}
        for block, (name, frame) in enumerate(data.frames.items()):
            mean, scale, loadings = fit.features(block)
            if not scale.any():
                raise InputError(f"no feature of block {name!r} varies; leave the block out")
            self.loadings_[name] = pd.DataFrame(loadings, frame.columns, components)
            self.variates_[name] = pd.DataFrame(fit.t[block].T, data.index, components)
            self.mean_[name] = pd.Series(mean, frame.columns)
            self.coef_[name] = pd.DataFrame(fit.coefficients(block), frame.columns, data.classes)
            self._projections[name] = loadings * scale[:, None]
            self._regressions[name] = [fit.regression(block, size) for size in components]
        return self

    def transform(self, blocks: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        """For each block given, the rows' predicted scores on the components."""
        index, projected = self._project(blocks)
        return {
            name: pd.DataFrame(u @ self._regressions[name][-1][0], index, self.loadings_[name].columns)
            for name, u in projected.items()
        }

    def block_scores(self, blocks: Mapping[str, Any], n_components: int | None = None) -> dict[str, pd.DataFrame]:
        """For each block given, the rows' class scores. They add up to 1 but are no probabilities."""
        (index, projected), size = self._project(blocks), self._size(n_components)
        return {name: pd.DataFrame(self._scores(name, u, size), index, self.classes_) for name, u in projected.items()}

    def decision_function(self, blocks: Mapping[str, Any], n_components: int | None = None) -> np.ndarray:
        """The class scores averaged over the blocks given; with two classes, the second's less the first's."""
        scores = np.mean(list(self.block_scores(blocks, n_components).values()), axis=0)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def block_classes(self, blocks: Mapping[str, Any], n_components: int | None = None) -> pd.DataFrame:
        """The class that each block given names for each row."""
        index, named = self._name_classes(blocks, n_components)
        return pd.DataFrame({name: self.classes_[numbers] for name, numbers in named.items()}, index)

    def predict(self, blocks: Mapping[str, Any], n_components: int | None = None) -> np.ndarray:
        """The class that wins the vote of the blocks given, or None for a tied majority. Blocks may be left out."""
        _, named = self._name_classes(blocks, n_components)
        inputs.require_one_of(self.vote, get_args(Vote), "vote")
        weights = self.weights_[list(named)].to_numpy()
        winners = count_votes(np.column_stack(list(named.values())), weights, len(self.classes_), self.vote)
        if (winners == UNDECIDED).any():
            return np.append(self.classes_.astype(object), [None])[winners]
        return self.classes_[winners]

    def score(self, blocks: Mapping[str, Any], y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A tied vote is an error."""
        truth = inputs.in_order(y, self._project(blocks)[0], "y")
        return float(np.average(self.predict(blocks) == np.asarray(truth), weights=sample_weight))

    def _size(self, n_components: int | None) -> int:
        if n_components is not None and inputs.check_components(n_components) > len(self.n_iter_):
            raise InputError(f"n_components is {n_components}, and the model has {len(self.n_iter_)}")
        return n_components or len(self.n_iter_)

    def _project(self, blocks: Mapping[str, Any]) -> tuple[pd.Index, dict[str, np.ndarray]]:
        """The standardised blocks times their loadings. Only selected features are read; NaN counts as the mean."""
        check_is_fitted(self)
        frames, projected = inputs.as_frames(blocks), {}
        inputs.require_blocks(frames, self.mean_, "the data")
        for name, frame in frames.items():
            mean, selected = self.mean_[name], self._projections[name].any(axis=1)
            if not isinstance(blocks[name], pd.DataFrame):
                if frame.shape[1] != len(mean):
                    raise InputError(f"block {name!r} has {frame.shape[1]} columns, and the model's had {len(mean)}")
                frame = frame.set_axis(mean.index, axis=1)
            mean = mean[selected]
            if len(absent := mean.index.difference(frame.columns, sort=False)):
                raise InputError(f"block {name!r} lacks the column {absent[0]!r}, which the model uses; add it")
            centred = inputs.as_numbers(frame[mean.index], name) - mean.to_numpy()
            projected[name] = np.nan_to_num(centred) @ self._projections[name][selected]
        return frame.index, projected

    def _scores(self, name: str, u: np.ndarray, size: int) -> np.ndarray:
        return self.priors_ + u[:, :size] @ self._regressions[name][size - 1][1]

    def _name_classes(self, blocks: Mapping[str, Any], n_components: int | None) -> tuple[pd.Index, dict[str, Any]]:
        inputs.require_one_of(self.distance, get_args(Distance), "distance")
        (index, projected), size, named = self._project(blocks), self._size(n_components), {}
        for name, u in projected.items():
            if self.distance == "max":
                nearness = self._scores(name, u, size)
            else:
                t = self.variates_[name].to_numpy().T[:size].copy()
                slopes, offsets = boundaries(t, self._member, self.distance == "mahalanobis")
                nearness = (u @ self._regressions[name][-1][0])[:, :size] @ slopes + offsets
            named[name] = nearness.argmax(axis=1)
        return index, named


class SPLSDA(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Sparse PLS discriminant analysis of one table. Arguments and attributes are ``BlockSPLSDA``'s, for one block."""

    def __init__(
        self,
        keep: Sequence[int] | int | None = None,
        *,
        n_components: int | None = None,
        distance: Distance = "max",
        tol: float = 1e-6,
        max_iter: int = 100,
    ) -> None:
        self.keep, self.n_components, self.distance = keep, n_components, distance
        self.tol, self.max_iter = tol, max_iter

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def as_block_model(self) -> BlockSPLSDA:
        """The same model, unfitted, for the blocks ``{"X": X}``."""
        return BlockSPLSDA(**{**self.get_params(), "keep": None if self.keep is None else {ONLY_BLOCK: self.keep}})

    def fit(self, X: Any, y: Any) -> Self:
        values, y = validate_data(self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=2)
        check_classification_targets(y)
        table = pd.DataFrame(values, X.index, X.columns) if isinstance(X, pd.DataFrame) else values
        self._model = model = self.as_block_model().fit({ONLY_BLOCK: table}, y)
        self.classes_, self.priors_, self.n_iter_ = model.classes_, model.priors_, int(model.n_iter_.max())
        self.loadings_, self.variates_ = model.loadings_[ONLY_BLOCK], model.variates_[ONLY_BLOCK]
        self.mean_, self.coef_ = model.mean_[ONLY_BLOCK], model.coef_[ONLY_BLOCK].to_numpy().T
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The rows' predicted scores on the components."""
        blocks = self._blocks(X)
        return self._model.transform(blocks)[ONLY_BLOCK].to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"component_{number}" for number in self.loadings_], object)

    def class_scores(self, X: Any, n_components: int | None = None) -> np.ndarray:
        """(rows, classes). They add up to 1 but are no probabilities."""
        blocks = self._blocks(X)
        return self._model.block_scores(blocks, n_components)[ONLY_BLOCK].to_numpy()

    def decision_function(self, X: Any, n_components: int | None = None) -> np.ndarray:
        """The class scores; with two classes, the second's less the first's."""
        blocks = self._blocks(X)
        return self._model.decision_function(blocks, n_components)

    def predict(self, X: Any, n_components: int | None = None) -> np.ndarray:
        blocks = self._blocks(X)
        return self._model.set_params(distance=self.distance).predict(blocks, n_components)

    def _blocks(self, X: Any) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        return {ONLY_BLOCK: validate_data(self, X, ensure_all_finite="allow-nan", reset=False)}


def prepare(model: BlockSPLSDA, blocks: Mapping[str, Any], y: Any) -> Training:
    """Check a model's settings and its training data."""
    for name, choices in {"start": Start, "distance": Distance, "vote": Vote}.items():
        inputs.require_one_of(getattr(model, name), get_args(choices), name)
    if not model.tol > 0 or not model.max_iter >= 1:
        raise InputError(f"tol is {model.tol} and max_iter {model.max_iter}; give both above 0")
    frames = inputs.as_frames(blocks)
    index = next(iter(frames.values())).index
    classes, labels = inputs.as_labels(y, index)
    design = inputs.as_design(model.design, list(frames))
    method = Method(design, model.start == "aligned", model.distance, model.vote, float(model.tol), int(model.max_iter))
    joined = side_by_side([as_block(inputs.as_numbers(frame, name)) for name, frame in frames.items()])
    widths = {name: frame.shape[1] for name, frame in frames.items()}
    return Training(frames, index, widths, classes, Problem(joined, labels, method))
