"""The report of a CTC study."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from lungstrata.ctc import figures, paper
from lungstrata.ctc.evaluation import ENOUGH_AS_GOOD
from lungstrata.ctc.model import ALPHA
from lungstrata.ctc.study import Study
from lungstrata.io.results import Results
from lungstrata.report import Report
from lungstrata.report.document import format_p
from lungstrata.stats.roc import auc

_FEW_IN_CLASS = 10
_TRAINING_ROWS = "These are the rows that the model was fitted to, so the classes part even on noise."
_COLUMNS = ("sPLS-DA", "DIABLO full", "DIABLO weighted", "DIABLO null")


def headline(study: Study) -> str:
    model, test = study.model, study.permutations
    text = "Held-out AUC {:.2f} (95% CI {:.2f}–{:.2f})".format(model.auc, *model.auc_ci)
    if test is None:
        return f"{text}; no permutation test."
    return f"{text}; p = {test.p:.2g} from {test.done} permutations{', stopped early' * test.stopped_early}."


def cautions(study: Study) -> Iterator[str]:
    data, test = study.data, study.permutations
    if not study.model.beats_chance:
        yield (
            "This does not show that the blocks predict the outcome. The search selects a model even from noise, so "
            "do not interpret its features or use its predictions."
        )
    if test and 1 / (study.settings.permutations + 1) > ALPHA:
        yield f"With {study.settings.permutations} permutations, p cannot reach {ALPHA}; use 19 or more."
    if (fewest := min(len(np.unique(data.patients[data.y == label])) for label in (0, 1))) < _FEW_IN_CLASS:
        yield f"The smaller class has only {fewest} patients, so only a very strong signal can show."
    for feature, values in zip(study.selected["feature"], study.selected_values.T, strict=True):
        if not np.isnan(values).any() and auc(data.y, values) in (0, 1):
            yield f"{feature!r} alone parts the classes without error. If it follows from the outcome, --exclude it."
    yield from data.cautions


def write_report(study: Study, results: Results, add_parts: Callable[[Report], None] | None = None) -> None:
    data, metrics = study.data, study.metrics
    report = Report(results, f"Multi-block model of {data.outcome.column}", synthetic=data.synthetic)
    rows = f"{metrics['n']} lesions of " * (metrics["n"] > metrics["patients"]) + f"{metrics['patients']} patients"
    report.text(
        f"{rows} were used and {metrics['excluded']} excluded; in {metrics['positives']}, {data.outcome.column} is "
        f"{data.outcome.positive}, which counts as positive. {headline(study)} Held-out sensitivity is "
        f"{metrics['sensitivity']:.0%} and specificity {metrics['specificity']:.0%}. On all rows, the procedure "
        f"chooses {study.nested.final.candidate}."
    )
    for caution in cautions(study):
        report.text(caution, caution=True)
    _add_performance(report, study)
    if study.paper is not None:
        _add_paper(report, study)
    _add_features(report, study)
    _add_components(report, study)
    _add_data(report, study)
    if add_parts:
        add_parts(report)
    report.heading("Methods")
    report.text(_methods(study))
    report.write()


def _by_design(comparison: pd.DataFrame, cells: list[str]) -> pd.DataFrame:
    """A row for each set of blocks, as the paper lays it out."""
    table = comparison.assign(cell=cells, model=comparison["model"].str.replace("sPLS-DA .*", "sPLS-DA", regex=True))
    wide = table.pivot(index="blocks", columns="model", values="cell").loc[table["blocks"].unique()]
    return wide[[kind for kind in _COLUMNS if kind in wide]].reset_index()


def _add_performance(report: Report, study: Study) -> None:
    table = study.comparison
    report.heading("Held-out performance")
    report.figure(
        "roc",
        figures.roc_figure(study),
        "ROC curves of held-out scores, averaged over the repeats. Report the left one: on the right the blocks were "
        "chosen with all rows, which flatters them if there were others to choose from.",
    )
    cells = [
        f"{row.auc:.3f} ({format_p(row.wilcoxon_p)}){' *' * (row.bonferroni_p < ALPHA and row.auc > 0.5)}"
        for row in table.itertuples()
    ]
    report.table(
        "table3",
        _by_design(table, cells),
        "Held-out AUC (Wilcoxon p, median over the repeats) of each model, tuned within the training folds. sPLS-DA "
        f"takes two blocks as one. A star marks an AUC above 0.5 with p < {ALPHA}/{len(table)} (Bonferroni). The "
        "highest of these AUCs is flattered by being picked, and the Wilcoxon test takes scores as independent, which "
        "cross-validated ones are not: rely on the whole procedure's AUC and p-value. Intervals are in comparison.csv.",
    )
    report.table("comparison", table, "", show=False)
    curve = figures.held_out_curve(study)
    points = {
        "model": "whole procedure",
        "false_positive_rate": curve.false_positive_rate,
        "sensitivity": curve.sensitivity,
    }
    report.table("roc", pd.DataFrame(points), "", show=False)
    report.table("held_out_scores", study.held_out, "", show=False)


def _add_paper(report: Report, study: Study) -> None:
    table, best = study.comparison, study.metrics["paper_protocol"]
    report.heading("Training AUC")
    report.text(
        f"The paper's protocol gives a training AUC of {best['training_auc']:.2f} ({best['blocks']}, {best['model']}), "
        f"beside a held-out AUC of {study.model.auc:.2f} for the whole procedure. A training AUC scores each model on "
        "the rows that it was fitted to. Pure noise gives high values too, so it is no evidence of prediction.",
        caution=True,
    )
    report.table(
        "paper_protocol",
        _by_design(table, [f"training {row.training_auc:.3f}; held out {row.auc:.3f}" for row in table.itertuples()]),
        f"Training AUC in {paper.REPEATS} × {study.settings.folds}-fold cross-validation, averaged over folds and "
        "blocks, beside the held-out AUC from the table above. The paper gives training AUCs for DIABLO and held-out "
        "ones for sPLS-DA.",
    )


def _add_features(report: Report, study: Study) -> None:
    report.heading("Selected features")
    offered = sum(len(block.features) for block in study.data.blocks.values())
    report.table(
        "selected_features",
        study.selected,
        "The final model. Score per SD is what one standard deviation of the feature adds to the score. The features "
        f"were selected for differing between the classes, so the Wilcoxon p is corrected for all {offered:,} on "
        "offer. Share of folds is how often the procedure selected the feature in the outer training folds.",
    )
    some = f" (the {figures.MOST_BOXES} that weigh most)" * (len(study.selected) > figures.MOST_BOXES)
    report.figure("features", figures.box_figure(study), f"The selected features by class{some}. {_TRAINING_ROWS}")
    report.heading("Stability")
    chosen = study.comparison[study.comparison["share_chosen"] > 0]
    shares = chosen.groupby("blocks")["share_chosen"].sum().nlargest(4)
    report.text(
        f"In the {len(study.nested.chosen)} outer training folds, the procedure most often chose "
        f"{', '.join(f'{blocks} ({share:.0%})' for blocks, share in shares.items())}."
    )
    report.figure(
        "stability",
        figures.stability_figure(study),
        "The features selected most often. The folds share most of their rows, so a chance feature can recur too.",
    )
    report.table("stability", study.stability, "", show=False)


def _add_components(report: Report, study: Study) -> None:
    report.heading("Components")
    report.figure("loadings", figures.loading_figure(study), "Loadings of the standardised features, by component.")
    report.figure("samples", figures.sample_figure(study), f"Each row's scores on the components. {_TRAINING_ROWS}")
    if len(study.model.blocks) == 2:
        report.figure(
            "correlation",
            figures.correlation_figure(study),
            "Correlation between the blocks, of their first components and of their selected features. The weighted "
            "and full designs select for it, so some arises on noise.",
        )


def _add_data(report: Report, study: Study) -> None:
    data = study.data
    report.heading("Data")
    blocks = pd.DataFrame(
        {
            "block": name,
            "features": len(block.features),
            "columns_left_out": int((data.left_out["block"] == name).sum()),
            "missing_values": int(np.isnan(block.values).sum()),
            "ids_missing": int((~data.presence[name]).sum()),
        }
        for name, block in data.blocks.items()
    )
    report.table("blocks", blocks, "The blocks. columns_left_out.csv says why, and presence.csv who is in which block.")
    report.table("excluded", data.excluded, "Ids that were not used.", show=len(data.excluded) > 0)
    report.table("presence", data.presence, "", show=False)
    report.table("columns_left_out", data.left_out, "", show=False)


def _methods(study: Study) -> str:
    settings, test, several = study.settings, study.permutations, len(study.data.blocks) > 1
    model = (
        "Every pair of blocks was modelled by block sparse partial least squares discriminant analysis (DIABLO) with "
        f"null, weighted (0.5) and full designs, keeping 1 to {settings.most_features} features a block and component."
        if several
        else "The block was modelled by sparse partial least squares discriminant analysis, keeping 1 to "
        f"{2 * settings.most_features} features a component."
    )
    text = (
        f"Categories were coded as dummies, and features standardised within each training fold. {model} The numbers "
        f"of features and of components (at most {settings.components}) were chosen by balanced error rate "
        f"({settings.distance} distance) in {settings.inner_repeats} repeats of an inner cross-validation with up to "
        f"{settings.folds} folds{', and the pair and design by the inner AUC of the first component' * several}. "
        "The score is the class score, averaged over the model's blocks. The whole procedure was assessed by "
        f"{settings.repeats} × {settings.folds}-fold stratified outer cross-validation, with each patient in one fold. "
        "The AUC is the mean over the repeats of the AUC of the pooled held-out scores. Its interval has Wilson's form "
        "with twice DeLong's variance, to allow for the overlap of the training sets. Each fold's model learns from "
        "fewer patients than the final one, so with a real signal the AUC tends to understate the final model's."
    )
    if test:
        text += (
            f" The p-value is from repeating the nested cross-validation on up to {settings.permutations} permutations "
            f"of the outcome among patients, stopping once {ENOUGH_AS_GOOD} had done as well (Besag and Clifford)."
        )
    return f"{text} The seed was {settings.seed}."
