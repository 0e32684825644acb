"""The paper's modelling procedure (section 2.3) on arrays, and its cross-validation.

Unlike the paper, every step is repeated in each training fold, a patient's nodules stay together, and the combined
model is fitted on out-of-fold probabilities.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from lungstrata.ggn.settings import INNER_FOLDS, LEVEL, Settings
from lungstrata.progress import Progress, silent
from lungstrata.stats.folds import stratified_folds
from lungstrata.stats.held_out import HeldOut
from lungstrata.stats.logistic import Logistic, fit_logistic, forward_aic
from lungstrata.stats.roc import auc
from lungstrata.stats.selection import Candidates, Screen, mrmr


@dataclass(frozen=True, eq=False)
class Selection:
    """The columns that passed each step, in the order in which they were taken, and the AIC along the last."""

    screen: Screen
    significant: np.ndarray
    shortlist: np.ndarray
    chosen: np.ndarray
    aic: list[float]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model, and its log odds for every nodule, trained on or not. ``terms`` are columns, or other models."""

    regression: Logistic
    terms: list
    logits: np.ndarray
    selection: Selection | None = None


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """By model: its held-out log odds, and its fit in each training fold."""

    held_out: dict[str, HeldOut]
    fits: dict[str, list[Fitted]]


class Procedure:
    """A cohort, ready to be modelled on any part of it.

    Args:
        y: Each nodule's outcome, 1 or 0.
        patients: Each nodule's patient.
        blocks: The (nodules, columns) candidates of the ``semantic`` and the ``texture`` model, or of one of them.
        diameter: For a model of size alone, NaN where it is unknown.
        settings: The study's choices.
    """

    def __init__(
        self,
        y: np.ndarray,
        patients: np.ndarray,
        blocks: Mapping[str, np.ndarray],
        diameter: np.ndarray | None,
        settings: Settings,
    ) -> None:
        self.y, self.patients = y.astype(float), np.unique(patients, return_inverse=True)[1]
        self._blocks = {part: Candidates(block) for part, block in blocks.items()}
        self._diameter, self._settings = diameter, settings

    def fit(self, training: np.ndarray, rng: np.random.Generator) -> dict[str, Fitted]:
        """All models, from the nodules that the mask ``training`` marks."""
        fits = {part: self._select_and_fit(part, training) for part in self._blocks}
        if len(fits) == 2:
            fits["combined"] = self._combine(fits, training, rng)
        if self._diameter is not None:
            sized = training & ~np.isnan(self._diameter)
            fits["diameter"] = self._regress({"diameter": self._diameter}, sized)
        return fits

    def cross_validate(self, rng: np.random.Generator, progress: Progress = silent) -> CrossValidation:
        count, repeats = self._settings.folds, self._settings.repeats
        folds = np.array([stratified_folds(self.y, count, groups=self.patients, rng=rng) for _ in range(repeats)])
        fits: dict[str, list[Fitted]] = {}
        for done, (repeat, fold) in enumerate(np.ndindex(repeats, count), 1):
            for part, fitted in self.fit(folds[repeat] != fold, rng).items():
                fits.setdefault(part, []).append(fitted)
            progress("Cross-validation", done, repeats * count)
        return CrossValidation({part: self._held_out(each, folds) for part, each in fits.items()}, fits)

    def _held_out(self, fits: list[Fitted], folds: np.ndarray) -> HeldOut:
        logits = np.array([self._or_prevalence(fitted, self.y) for fitted in fits])
        scored = ~np.isnan(logits).any(axis=0)
        by_fold = logits.reshape(len(folds), -1, len(self.y))
        held = np.where(scored, np.take_along_axis(by_fold, folds[:, None], axis=1)[:, 0], np.nan)
        return HeldOut(self.y, held, folds, self.patients, np.array([auc(self.y[scored], x[scored]) for x in logits]))

    def _select_and_fit(self, part: str, training: np.ndarray) -> Fitted:
        candidates, texture = self._blocks[part], part == "texture"
        screen = candidates.screen(self.y, training)
        shortlist = significant = screen.significant(LEVEL, adjust=texture)
        if texture:
            z = candidates.z_scores(significant, screen)
            taken = mrmr(z.compress(training, axis=1), screen.f[significant], self._settings.most_features)
            shortlist, x = significant[taken], z[taken]
        else:
            x = candidates.filled(shortlist, screen)
        order, aic = forward_aic(list(x.compress(training, axis=1)), self.y[training])
        regression = fit_logistic(x[order].T[training], self.y[training])
        selection = Selection(screen, significant, shortlist, shortlist[order], aic)
        return Fitted(regression, selection.chosen.tolist(), regression.logit(x[order].T), selection)

    def _combine(self, fits: Mapping[str, Fitted], training: np.ndarray, rng: np.random.Generator) -> Fitted:
        """A part is left out if it has no predictor, or if its out-of-fold probabilities get no positive weight."""
        folds = np.full(len(training), -1)
        folds[training] = stratified_folds(self.y[training], INNER_FOLDS, groups=self.patients[training], rng=rng)
        unseen = {part: np.zeros(len(folds)) for part in ("texture", "semantic") if fits[part].terms}
        for part, probabilities in unseen.items():
            for fold in range(INNER_FOLDS):
                inner = self._select_and_fit(part, training & (folds != fold))
                probabilities[folds == fold] = expit(self._or_prevalence(inner, self.y[training])[folds == fold])
        stack = self._regress(unseen, training)
        while stack.terms and (weights := stack.regression.coefficients[1:]).min() <= 0:
            del unseen[stack.terms[weights.argmin()]]
            stack = self._regress(unseen, training)
        seen = np.reshape([expit(fits[part].logits) for part in stack.terms], (-1, len(folds)))
        return Fitted(stack.regression, stack.terms, stack.regression.logit(seen.T))

    def _regress(self, columns: Mapping[str, np.ndarray], training: np.ndarray) -> Fitted:
        terms = [name for name, column in columns.items() if np.ptp(column[training]) > 0]
        x = np.reshape([columns[name] for name in terms], (-1, len(training))).T
        regression = fit_logistic(x[training], self.y[training])
        return Fitted(regression, terms, regression.logit(x))

    @staticmethod
    def _or_prevalence(fitted: Fitted, y: np.ndarray) -> np.ndarray:
        """Folds without a predictor all give the share of events in ``y``.

        Their own shares fall as the held-out fold's rises, and that would pass for a signal.
        """
        return fitted.logits if fitted.terms else np.full(len(fitted.logits), logit(y.mean()))
