"""A fitted CTC study, and its tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from lungstrata.ctc.dataset import Dataset
from lungstrata.ctc.evaluation import Nested, Permutations, held_out_auc
from lungstrata.ctc.model import BlockModel, Model, Term
from lungstrata.ctc.search import Candidate, Fitted
from lungstrata.ctc.settings import Settings
from lungstrata.errors import InputError


@dataclass(frozen=True, eq=False)
class Study:
    """What ``ctc fit`` found. ``paper`` has a row for each candidate, if the paper's protocol was asked for."""

    data: Dataset
    settings: Settings
    contenders: list[Candidate]
    nested: Nested
    permutations: Permutations | None
    paper: pd.DataFrame | None

    @cached_property
    def model(self) -> Model:
        data, final, blocks = self.data, self.nested.final, {}
        for block, name in enumerate(final.candidate.blocks):
            numbers = final.means[block], final.scales[block], final.coefficients[block]
            terms = tuple(
                Term(feature, float(mean), float(1 / scale), float(coefficient))
                for feature, mean, scale, coefficient in zip(data.blocks[name].features, *numbers, strict=True)
                if coefficient != 0
            )
            if not terms:
                raise InputError(f"no feature of the block {name} differs between the classes at all; leave it out")
            table = data.blocks[name].table
            origins = None if table.contour_origins is None else table.contour_origins.reindex(data.ids).mode()
            blocks[name] = BlockModel(terms, table.extraction, None if origins is None or origins.empty else origins[0])
        auc, interval = held_out_auc(data.y, self.nested.scores, data.patients)
        p = self.permutations.p if self.permutations else None
        return Model(data.outcome, float(data.y.mean()), final.candidate.kind, blocks, auc, interval, p, data.synthetic)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of ``metrics.json``."""
        y, final, model, test = self.data.y, self.nested.final, self.model, self.permutations
        called = self.nested.scores > 0
        sensitivity, specificity = float(called[:, y == 1].mean()), float(1 - called[:, y == 0].mean())
        metrics = {
            "auc": model.auc,
            "auc_ci": model.auc_ci,
            "p_value": model.p,
            "permutations": test.done if test else 0,
            "stopped_early": bool(test and test.stopped_early),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "balanced_error_rate": 1 - (sensitivity + specificity) / 2,
            "n": len(y),
            "patients": int(self.data.patients.max() + 1),
            "positives": int(y.sum()),
            "excluded": len(self.data.excluded),
            "blocks": final.candidate.blocks,
            "design": final.candidate.kind,
            "components": len(final.keep),
            "keep": dict(zip(final.candidate.blocks, final.keep.T.tolist(), strict=True)),
            "synthetic": self.data.synthetic,
        }
        if self.paper is not None:
            contenders = self.comparison.dropna(subset="share_chosen")
            best = contenders.loc[contenders["training_auc"].idxmax()]
            metrics["paper_protocol"] = {
                "note": "training_auc is measured on the rows that were fitted, and is no estimate of performance",
                **best[["blocks", "model", "training_auc", "same_models_held_out_auc"]].to_dict(),
            }
        return metrics

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The paper's Table 3, with a row for each candidate. Those that only serve to compare have no share."""
        data, nested, rows = self.data, self.nested, []
        wins = Counter(each.candidate for each in nested.chosen)
        for candidate, scores in nested.by_candidate.items():
            auc, (low, high) = held_out_auc(data.y, scores, data.patients)
            p = wilcoxon_p(data.y, scores)
            rows.append(
                {
                    "blocks": " + ".join(candidate.blocks),
                    "model": candidate.label,
                    "auc": auc,
                    "auc_low": low,
                    "auc_high": high,
                    "wilcoxon_p": p,
                    "bonferroni_p": min(1.0, p * len(nested.by_candidate)),
                    "share_chosen": wins[candidate] / len(nested.chosen) if candidate in self.contenders else np.nan,
                }
            )
        table = pd.DataFrame(rows)
        return table if self.paper is None else table.join(self.paper)

    @cached_property
    def _times_selected(self) -> Counter[tuple[str, int]]:
        return Counter(key for fitted in self.nested.chosen for key in _selected(fitted))

    @cached_property
    def stability(self) -> pd.DataFrame:
        """For each feature that was ever selected, the share of the outer training folds whose model has it."""
        final = dict.fromkeys(_selected(self.nested.final), 0)
        rows = [
            (name, self.data.blocks[name].features[at].name, count / len(self.nested.chosen), (name, at) in final)
            for (name, at), count in (final | dict(self._times_selected)).items()
        ]
        table = pd.DataFrame(rows, columns=["block", "feature", "share_of_folds", "in_model"])
        return table.sort_values(["share_of_folds", "block", "feature"], ascending=[False, True, True])

    @cached_property
    def selected_values(self) -> np.ndarray:
        """(rows, features) in the order of ``selected``."""
        return np.column_stack([self.data.blocks[name].values[:, at] for name, at in _selected(self.nested.final)])

    @cached_property
    def selected(self) -> pd.DataFrame:
        """The paper's Table 4. Bonferroni's factor is the number of features that could have been selected."""
        final, y, rows = self.nested.final, self.data.y, []
        offered = sum(len(block.features) for block in self.data.blocks.values())
        for (name, at), values in zip(_selected(final), self.selected_values.T, strict=True):
            block, given = final.candidate.blocks.index(name), ~np.isnan(values)
            loadings, series = final.loadings[block][at], pd.Series(values)
            p = wilcoxon_p(y[given], values[None, given]) if np.ptp(y[given]) else np.nan
            rows.append(
                {
                    "block": name,
                    "feature": self.data.blocks[name].features[at].name,
                    **{f"loading_{number}": loading for number, loading in enumerate(loadings, 1)},
                    "score_per_sd": final.coefficients[block][at] / final.scales[block][at] / len(final.scales),
                    "median_negative": series[given & (y == 0)].median(),
                    "median_positive": series[given & (y == 1)].median(),
                    "wilcoxon_p": p,
                    "bonferroni_p": np.minimum(1.0, p * offered),
                    "share_of_folds": self._times_selected[name, at] / len(self.nested.chosen),
                }
            )
        return pd.DataFrame(rows)

    @property
    def held_out(self) -> pd.DataFrame:
        """A row for each id and repeat. The score is less the share of positives in the training fold."""
        repeats, n = self.nested.scores.shape
        return pd.DataFrame(
            {
                "id": self.data.ids.repeat(repeats),
                "outcome": self.data.y.repeat(repeats),
                "repeat": np.tile(np.arange(1, repeats + 1), n),
                "fold": self.nested.folds.T.ravel() + 1,
                "score": self.nested.scores.T.ravel(),
            }
        )


def _selected(fitted: Fitted) -> Iterator[tuple[str, int]]:
    """The block and the place of each feature in a model."""
    for name, coefficients in zip(fitted.candidate.blocks, fitted.coefficients, strict=True):
        yield from ((name, int(at)) for at in coefficients.nonzero()[0])


def wilcoxon_p(y: np.ndarray, values: np.ndarray) -> float:
    """The two-sided rank-sum p, as the median over the repeats in ``values`` (repeats, rows); 1 if all are alike."""
    test = mannwhitneyu(values[:, y == 1], values[:, y == 0], axis=1, method="asymptotic")
    return float(np.median(np.nan_to_num(test.pvalue, nan=1)))
