"""The report of a stratification."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lungstrata.parenchyma.model import LEAST_LIMIT
from lungstrata.parenchyma.strata import clinical_report, figures
from lungstrata.parenchyma.strata.clinical_table import Clinical
from lungstrata.parenchyma.strata.description import CHECKED_CLASSES, NOTABLE, kind
from lungstrata.parenchyma.strata.distance import dissimilarities
from lungstrata.parenchyma.strata.passes import CANDIDATES, LARGE_COHORT
from lungstrata.parenchyma.strata.settings import Settings
from lungstrata.parenchyma.strata.study import Study
from lungstrata.report import Report
from lungstrata.stats.stability import SUBSAMPLE

_SMALL_COHORT = 50
_MANY_STRATA = 20
_STRAY_DISTANCE = 1.0  # a quarter of every region has another pattern


def headline(study: Study) -> str:
    clusters, strata = len(study.passes.exemplars), len(study.summary)
    return (
        f"{len(study.fitted)} patients form {clusters} first-pass cluster{'s' * (clusters > 1)} and "
        f"{'one stratum' if strata == 1 else f'{strata} strata'}."
    )


def cautions(study: Study) -> Iterator[str]:
    yield from study.cautions
    if len(study.fitted) < _SMALL_COHORT:
        yield (
            f"With {len(study.fitted)} patients the strata only describe this cohort: a rare type may have joined "
            "another, and the tests have little power. The paper had 1,322."
        )
    if len(study.summary) == 1:
        yield "All patients form one stratum: no part of the cohort stands apart, so there are no strata to compare."
    if len(study.summary) > _MANY_STRATA:
        yield (
            "There are many strata, as happens when disease varies by degree, the more so in a large cohort. A higher "
            "--separation joins more clusters."
        )
    kinds = pd.Series(map(kind, study.regions.volumes_ml[study.fitted])).groupby(study.passes.strata).agg(set)
    if motley := [str(stratum) for stratum, held in kinds.items() if {"fibrotic", "obstructive"} <= held]:
        yield (
            f"Some strata hold both fibrotic and obstructive lungs ({', '.join(motley)}), so their mean lung and its "
            "description stand for few of their patients. Look at the glyphs by stratum."
        )
    strays = study.strata[(study.strata["fitted"] == 1) & (study.strata["distance"] > _STRAY_DISTANCE)]
    if len(strays):
        yield (
            f"Some patients differ from their cluster's exemplar in over a quarter of their tissue ({len(strays)}): "
            f"{', '.join(strays.nlargest(5, 'distance')['id'])}. They may be of a type too rare for a stratum of its "
            "own, and they widen the limit within which new scans get theirs. See distance in strata.csv."
        )
    close = np.argwhere(np.triu(dissimilarities(study.model.means_ml) < LEAST_LIMIT, 1)) + 1
    if len(close):
        listed = "; ".join(f"{a} and {b}" for a, b in close[:10])
        yield f"The mean lungs of some strata differ by less than about 5% of their tissue ({listed})."
    if not study.passes.converged:
        yield "Affinity propagation did not converge, even under heavy damping. Its last exemplars were used."
    shaky = study.stability[~study.stability["verdict"].isin(["stable", "not tested"])]
    if len(shaky):
        listed = "; ".join(f"{v}: {', '.join(map(str, rows['stratum']))}" for v, rows in shaky.groupby("verdict"))
        yield f"Not every stratum holds up under resampling ({listed})."


def add_strata(report: Report, study: Study, clinical: Clinical | None, settings: Settings) -> None:
    report.text(f"{headline(study)} {len(study.strata)} scans were used and {len(study.excluded)} excluded.")
    for caution in cautions(study):
        report.text(caution, caution=True)
    _add_glyphs(report, study)

    report.heading("Clustering")
    report.figure(
        "matrix",
        figures.matrix_figure(study.distances, study.fitted, study.passes),
        "The dissimilarity of every two patients, permuted by stratum and cluster. Brighter is less alike.",
    )
    r = pd.DataFrame(study.passes.r).rename(index=lambda n: n + 1, columns=lambda n: f"cluster_{n + 1}")
    r.insert(0, "stratum", study.model.exemplar_strata)
    report.table("anosim", r.rename_axis("cluster").reset_index(), "", show=False)
    report.table(
        "stability",
        study.stability,
        f"Jaccard index of each stratum with its best match when both passes are repeated on {settings.resamples} "
        f"subsamples of {SUBSAMPLE:.0%}. From 0.75 a stratum counts as stable; at 0.5 or less it has dissolved. Where "
        "disease varies by degree, strata are slices of a continuum, and their borders move.",
    )
    if clinical and study.clinical is not None:
        strata = pd.Series(study.passes.strata, study.clinical.index, name="stratum")
        kinds = study.summary.set_index("stratum")["kind"]
        clinical_report.add_clinical(report, clinical, study.clinical, strata, kinds, settings.seed)

    report.heading("Methods")
    report.text(_methods(study, settings))
    if study.model.classifier:
        report.text(CHECKED_CLASSES)
    if len(study.excluded):
        report.heading("Excluded")
    report.table("excluded", study.excluded, "Scans that could not be used.", show=len(study.excluded) > 0)


def _add_glyphs(report: Report, study: Study) -> None:
    report.heading("Strata")
    titles = [f"Stratum {row.stratum} (n = {row.n})\n{row.kind}" for row in study.summary.itertuples()]
    columns = 6 if len(titles) % 5 == 1 else 5
    caption = f"Each stratum's mean lung. {figures.GLYPH_KEY}"
    report.figure("stratum_glyphs", figures.glyphs_figure(study.model.means_ml, titles, columns), caption)
    report.table("stratum_summary", study.summary, "", show=False)
    report.table(
        "stratum_descriptions",
        study.summary[["stratum", "n", "clusters", "lung_ml", "description"]],
        "Strata from the most fibrotic to the most obstructive. Their whole make-up is in stratum_summary.csv.",
    )
    order = np.lexsort((study.strata["distance"].to_numpy()[study.fitted], study.passes.clusters))
    groups, note = figures.thinned(np.split(study.fitted[order], study.summary["n"].cumsum().to_numpy()[:-1]))
    drawn = np.sort(np.concatenate(groups))
    tiles = figures.glyph_tiles(study.regions.volumes_ml[drawn], study.regions.scans.index[drawn])
    report.figure("cohort_glyphs", figures.sheet_figure([("", tiles)]), f"Patients in the order of their ids.{note}")
    blocks = [
        (f"{row.stratum}. {row.description} (n = {row.n})", [tiles[i] for i in drawn.searchsorted(rows)])
        for row, rows in zip(study.summary.itertuples(), groups, strict=True)
    ]
    caption = f"Patients by stratum, then by first-pass cluster, and then by distance from its exemplar.{note}"
    report.figure("glyphs_by_stratum", figures.sheet_figure(blocks), caption)


def _first_pass(study: Study) -> str:
    text = (
        "An exemplar's cost (its negated preference) was the median of D², as in the paper, unless that was under 1 "
        "and under the mean; then it was the mean, up to 1."
    )
    if len(study.fitted) > LARGE_COHORT:
        text += (
            f" Departing from the paper, it was taken from a cross-section of {LARGE_COHORT:,} patients, and all "
            f"patients chose their exemplars among {CANDIDATES:,} candidates that cover the cohort."
        )
    return text


def _methods(study: Study, settings: Settings) -> str:
    source = (
        f"LungStrata's classifier {study.model.classifier}, which is not the paper's CALIPER"
        if study.model.classifier
        else "the table given, which does not name its classifier"
    )
    parts = [
        "Patients were stratified after Raghunath et al. (PLoS ONE 9(3):e93229, 2014). The volumes of seven patterns "
        f"in six regions came from {source}. The dissimilarity D of two lungs, reconstructed from the paper's "
        "description, was the summed absolute difference of the patterns' shares in the whole lung, plus the same in "
        "each region and the difference of that region's share of the volume, weighted by the region's mean share. "
        f"Affinity propagation on −D² gave the first-pass clusters. {_first_pass(study)} A second "
        "affinity propagation joined them, on −R² of the ANOSIM between every two clusters. Departing from the paper, "
        f"clusters with R ≥ {settings.separation:g} were never joined. Strata were called fibrotic where ground "
        f"glass, reticulation and honeycombing reached {NOTABLE:.0%} of their mean lung, obstructive where low "
        "attenuation did (mild counting ⅓ and moderate ⅔), and mixed where both did. They were ordered as fibrotic, "
        "mixed, little disease and obstructive, and within each kind by low attenuation less fibrosis."
    ]
    if study.clinical is not None:
        parts.append(clinical_report.METHODS)
        if {"time", "event"} <= set(study.clinical):
            parts.append("Time to event was analysed by Kaplan-Meier, the log-rank test and Cox regression.")
    return " ".join([*parts, f"The random seed of the subsamples was {settings.seed}."])
