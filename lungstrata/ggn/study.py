"""What a fit finds, and its tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lungstrata.ggn.evaluation import Assessment, Discrimination
from lungstrata.ggn.model import Model
from lungstrata.ggn.procedure import CrossValidation, Fitted
from lungstrata.ggn.sample import Sample
from lungstrata.stats.selection import benjamini_hochberg


@dataclass(frozen=True, eq=False)
class Split:
    """The paper's 8:2 split: the procedure run once on the training set, and scored on both sets."""

    in_test: np.ndarray
    model: Model
    logits: dict[str, np.ndarray]
    training: Discrimination
    test: Discrimination
    differences: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Study:
    """The result of ``fit``.

    Attributes:
        sample: The nodules.
        model: Fitted on all of them.
        main: Its part that ``auc`` is about: the combined one if the table has both signs and features.
        fits: The regressions behind it, and that on the diameter.
        validation: The repeated cross-validation of the whole procedure.
        discrimination: From it.
        assessments: Of the held-out probabilities of its first repeat.
        split: The paper's split.
        metrics: As in ``metrics.json``.
    """

    sample: Sample
    model: Model
    main: str
    fits: Mapping[str, Fitted]
    validation: CrossValidation
    discrimination: Discrimination
    assessments: Mapping[str, Assessment]
    split: Split
    metrics: dict[str, Any]

    def coefficients(self) -> pd.DataFrame:
        tables = []
        for part, fitted in self.fits.items():
            terms = self.model.formula(part).weights if part in self.model.parts else fitted.terms
            names = [f"P({term})" if part == "combined" else term for term in terms]
            method = "Firth" if fitted.regression.separated else "ML"
            columns = {"model": part, "term": ["intercept", *names], **fitted.regression.wald(), "method": method}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables)

    def selection(self) -> pd.DataFrame:
        """Each sign and feature through the steps of selection on all nodules, and how it fared in the folds."""
        tables = []
        for part, block in (("semantic", self.sample.signs), ("texture", self.sample.features)):
            if part not in self.fits or not (steps := self.fits[part].selection):
                continue
            table = pd.DataFrame({"model": part, "term": block.columns, "r2": steps.screen.r2, "p": steps.screen.p()})
            tested = table["p"].dropna()
            adjusted = benjamini_hochberg(tested.to_numpy(), len(tested)) if part == "texture" else np.nan
            table["adjusted_p"] = pd.Series(adjusted, tested.index)
            for name, taken in (("shortlist_rank", steps.shortlist), ("step", steps.chosen)):
                table[name] = pd.Series(range(1, len(taken) + 1), taken, "Int64")
            table["aic"] = pd.Series(steps.aic[1:], steps.chosen, float)
            folds = [fold.selection for fold in self.validation.fits[part] if fold.selection]
            for name, each in (("shortlisted", [f.shortlist for f in folds]), ("selected", [f.chosen for f in folds])):
                table[f"folds_{name}"] = np.bincount(np.concatenate(each), minlength=len(table)) / len(folds)
            tables.append(table)
        return pd.concat(tables).sort_values(
            ["folds_selected", "folds_shortlisted", "r2"], ascending=False, kind="stable"
        )

    def folds(self) -> pd.DataFrame:
        """Every held-out probability, from which the AUCs can be recomputed."""
        held_out, y = self.validation.held_out, self.sample.y
        folds = held_out[self.main].folds
        columns = {"repeat": np.arange(len(folds)).repeat(len(y)) + 1, "fold": folds.ravel() + 1}
        columns |= {"id": np.tile(y.index, len(folds)), "invasive": np.tile(y.to_numpy(int), len(folds))}
        return pd.DataFrame(columns | {f"{part}_probability": expit(h.scores.ravel()) for part, h in held_out.items()})
