"""The report of a habitus study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lungstrata.habitus import figures
from lungstrata.habitus.case_report import add_cases
from lungstrata.habitus.characterise import Outcome
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.habitus.reference import typical_case
from lungstrata.habitus.settings import Settings
from lungstrata.habitus.study import Study
from lungstrata.report import Report
from lungstrata.report.survival import forest_figure, kaplan_meier_figure
from lungstrata.stats.stability import SUBSAMPLE

_COX_COLUMNS = "Proportional p tests the proportional-hazards assumption; a small value speaks against it."


def write_fit_report(study: Study, pipeline: Pipeline, means: Figure, settings: Settings) -> None:
    report = Report(pipeline.results, "Body-habitus phenotypes", synthetic=pipeline.cohort.synthetic)
    kept, sizes = len(study.phenotypes), ", ".join(map(str, study.stability["n"]))
    report.text(
        f"{kept} of {kept + len(study.excluded)} scans were used and {len(study.excluded)} excluded. "
        f"They form {study.clustering.count} phenotypes, with {sizes} scans."
    )
    inherited = not settings.reference and study.reference != typical_case(pipeline)
    if inherited:
        report.text(
            f"The reference, {study.reference}, is kept from an earlier run in this folder. A run into a new folder "
            f"would choose another, and gives these results only with --reference {study.reference}.",
            caution=True,
        )
    for caution in _cautions(study, pipeline):
        report.text(caution, caution=True)

    report.heading("Phenotypes")
    report.table("phenotypes", study.phenotypes, "", show=False)
    report.figure(
        "phenotype_means", means, "Mean image of each phenotype, coronal through the carina. The bar is 10 cm."
    )
    report.figure(
        "umap",
        figures.embedding_figure(study.embedding),
        "UMAP of the distance matrix. It plays no part in the clustering.",
    )
    report.table("embedding", study.embedding, "", show=False)
    report.figure(
        "dendrogram",
        figures.dendrogram_figure(study.clustering, pipeline.kept),
        "Complete-linkage tree, coloured by phenotype.",
    )
    report.figure("elbow", figures.elbow_figure(study.clustering), "Residual dissimilarity by number of clusters.")
    report.table("residual_dissimilarity", study.clustering.residual_table(), "", show=False)

    report.heading("Characteristics")
    report.table(
        "characteristics",
        study.characteristics,
        "Lung dimensions are measured in the common space. P-values are not adjusted for multiple comparisons. The "
        "measures come from the images that were clustered, so their p-values describe the phenotypes and do not "
        "confirm them.",
    )
    if study.outcome:
        _add_outcome(report, study.outcome)

    report.heading("Robustness")
    report.table(
        "stability",
        study.stability,
        f"Jaccard index of each phenotype with its best match in {settings.resamples} subsamples of {SUBSAMPLE:.0%}. "
        "From 0.75 a cluster counts as stable; at 0.5 or less it has dissolved.",
    )
    report.table(
        "confounding",
        study.confounding,
        "Do the phenotypes follow sex or acquisition? The effect runs from 0 (unrelated) to 1 (the phenotype tells the "
        "value). Values come from the cohort table, or else from DICOM headers.",
    )
    report.text(
        f"The saved model gives a new scan the phenotype of the nearest of {len(study.exemplars.indices)} exemplars, "
        f"or none beyond {study.exemplars.limit_hu:.0f} HU. When no scan may pick itself, the nearest exemplar has "
        f"the scan's own phenotype for {study.exemplars.agreement:.0%} of this cohort."
    )
    report.heading("Methods")
    report.text(_methods(study, settings, inherited))
    add_cases(report, pipeline, {name: f"phenotype {number}" for name, number in study.phenotypes.to_numpy()})
    report.write()


def _cautions(study: Study, pipeline: Pipeline) -> Iterator[str]:
    shaky = study.stability[study.stability["verdict"] != "stable"]
    if len(shaky):
        listed = ", ".join(f"{row.phenotype} is {row.verdict}" for row in shaky.itertuples())
        yield f"Not every phenotype holds up under resampling: {listed}. See Robustness."
    followed = study.confounding["variable"][study.confounding["p"] < 0.05]
    if len(followed):
        listed = ", ".join(followed).replace("_mm", "").replace("_", " ")
        yield f"The phenotypes differ in {listed} (p < 0.05). See Robustness."
    if cut := int(study.measures["outline_cut"].sum()):
        yield f"In {cut} scans the body leaves the field of view at a level, so their fat and muscle are too low."
    twins = [f"{pipeline.kept[a]} and {pipeline.kept[b]}" for a, b in np.argwhere(study.distances < 1) if a < b]
    if twins:
        yield f"These scans are the same image: {'; '.join(twins[:10])}."
    if study.people < len(study.phenotypes):
        yield f"Some patients have several scans. Tests and tables use each one's first by id: {study.people} people."
    given = [name for name in ("time", "event") if name in pipeline.cohort.clinical]
    if given and not study.outcome:
        yield "There is no outcome analysis: it needs both a time and an event column, with values."


def _add_outcome(report: Report, outcome: Outcome) -> None:
    report.heading("Outcome")
    for caution in outcome.cautions:
        report.text(caution, caution=True)
    curves = kaplan_meier_figure(outcome.curves, "Phenotype", outcome.log_rank_p)
    report.figure(
        "kaplan_meier", curves, "Kaplan-Meier curves with 95% bands, in the time column's unit. Ticks mark censoring."
    )
    report.table("kaplan_meier", outcome.curves.rename(columns={"group": "phenotype"}), "", show=False)
    report.table("log_rank", pd.DataFrame({"p": [outcome.log_rank_p]}), "", show=False)
    if outcome.ratios is not None:
        report.figure(
            "hazard_ratios",
            forest_figure(outcome.ratios),
            "Cox model of the phenotype alone. In brackets: events/people.",
        )
        report.table("hazard_ratios", outcome.ratios, _COX_COLUMNS)
    if outcome.adjusted is not None and outcome.added is not None:
        caption = "Cox model with the covariates. A number's ratio is for one unit of its column."
        report.figure("hazard_ratios_adjusted", forest_figure(outcome.adjusted), caption)
        report.table("hazard_ratios_adjusted", outcome.adjusted, _COX_COLUMNS)
        report.table(
            "added_value",
            pd.DataFrame([outcome.added]),
            "What the phenotype adds to the covariates: a likelihood-ratio test, and Harrell's C of the Cox model on "
            "held-out folds (empty if the events are too few). The phenotypes were found once, on all scans, without "
            "the outcome.",
        )


def _methods(study: Study, settings: Settings, inherited: bool) -> str:
    chosen = "chosen by the user" if settings.reference else "the scan nearest the cohort's median in lung size and fat"
    if inherited:
        chosen += ", when the cohort was first analysed"
    count = "set by the user" if settings.clusters else "the elbow of the residual dissimilarity"
    text = (
        "Phenotypes were derived after Xu et al. (Proc SPIE 12464, 2023; doi:10.1117/12.2654018). Unless masks were "
        "supplied, the body and lungs were segmented by thresholds and morphology. Scans were rigidly registered to "
        f"{study.reference} ({chosen}) and resampled to {settings.spacing_mm:g} mm voxels. The distance between two "
        "scans was their mean absolute difference in HU over the voxels inside both bodies. Complete-linkage "
        f"clustering was cut at {study.clustering.count} clusters ({count}), numbered from the largest. Emphysema was "
        "measured on the scans' own voxels without the large airways. Fat (−190 to −30 HU) and muscle (−29 to 150 "
        "HU) were measured outside the rib cage's inner wall at T5, T8 and T10. Phenotypes were compared by "
        "Kruskal-Wallis, chi-square or Fisher's exact test."
    )
    if study.outcome:
        text += " Time to event was analysed by Kaplan-Meier, the log-rank test and Cox regression with Efron's ties."
        if study.outcome.adjusted is not None:
            text += f" A second Cox model was adjusted for {', '.join(settings.covariates)}."
    return f"{text} The random seed was {settings.seed}."
