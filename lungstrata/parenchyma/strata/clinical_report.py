"""The part of the report that relates the strata to clinical data."""

from collections.abc import Mapping

import pandas as pd

from lungstrata.parenchyma.strata import clinical_figures as figures
from lungstrata.parenchyma.strata.clinical_table import LUNG_FUNCTION, SGRQ, VISUAL, Clinical
from lungstrata.parenchyma.strata.indices import NEEDS, clinical_indices
from lungstrata.report import Report
from lungstrata.stats.anova import Comparison, compare_means
from lungstrata.stats.groups import characteristics

METHODS = (
    "Clinical data played no part in finding the strata. Means were compared by one-way ANOVA and by Welch's t-test "
    "between every two strata (Student's where one had no spread), "
    "with Bonferroni's correction for the pairs tested of each variable. GAP, BODE, the GOLD "
    "spirometric grade and the GOLD 2011 group (from grade and mMRC, without exacerbations) were computed from the raw "
    "values, for patients who had all of an index's inputs."
)
_MEANS = "Mean and standard error."


def add_clinical(
    report: Report, table: Clinical, values: pd.DataFrame, strata: pd.Series, kinds: pd.Series, seed: int
) -> None:
    """``values`` and ``strata`` have a row a patient, and ``kinds`` a row a stratum."""
    report.heading("Clinical data")
    if table.unused:
        report.text(f"These columns were not used: {', '.join(table.unused[:40])}. Map any with --column OURS=YOURS.")
    basics = values.filter(["age", "sex", "bmi", "walk_m", "mmrc"])
    if len(basics.columns):
        caption = "P-values in this table are not adjusted for multiple comparisons."
        report.table("characteristics", characteristics(basics, strata, seed=seed), caption)

    compared = _add_means(report, "lung_function", values, strata, LUNG_FUNCTION, f"Lung function. {_MEANS}")
    if any(comparison.pairs["p"].notna().any() for comparison in compared.values()):
        _add_staircase(report, compared, len(kinds))
    compared |= _add_means(report, "visual_scores", values, strata, VISUAL, f"Visual scores. {_MEANS}")
    compared |= _add_means(report, "sgrq", values, strata, SGRQ, f"St George's Respiratory Questionnaire. {_MEANS}")
    compared |= _add_indices(report, values, strata, kinds)
    if compared:
        _add_tests(report, compared)
    if {"time", "event"} <= set(values):
        _add_survival(report, values, strata)


def _add_means(
    report: Report, name: str, values: pd.DataFrame, strata: pd.Series, labels: Mapping[str, str], caption: str
) -> dict[str, Comparison]:
    known = [column for column in labels if column in values and values[column].notna().any()]
    compared = {column: compare_means(values[column], strata) for column in known}
    if compared:
        report.figure(name, figures.means_figure({labels[column]: compared[column] for column in known}), caption)
    return compared


def _add_staircase(report: Report, compared: Mapping[str, Comparison], strata: int) -> None:
    pairs = pd.concat(comparison.pairs for comparison in compared.values())
    least = pairs.groupby(["group", "other"])["bonferroni_p"].min().dropna()
    alike = [f"({a}, {b})" for a, b in least.index[least >= figures.ALPHA]]
    others = f" The others are {', '.join(alike)}." if 0 < len(alike) <= 15 else ""
    report.figure(
        "staircase",
        figures.staircase_figure({LUNG_FUNCTION[name]: comparison for name, comparison in compared.items()}, strata),
        f"Pairwise t-tests of lung function, with Bonferroni's correction. {len(least) - len(alike)} of the "
        f"{len(least)} pairs tested differ in at least one variable.{others}",
    )


def _add_indices(report: Report, values: pd.DataFrame, strata: pd.Series, kinds: pd.Series) -> dict[str, Comparison]:
    report.heading("GAP, BODE and GOLD")
    for name, needs in NEEDS.items():
        if lacking := [column for column in needs if column not in values]:
            report.text(f"{name} needs {', '.join(lacking)}, which the table lacks.")
    indices = clinical_indices(values)
    if indices.isna().all(axis=None):
        return {}
    report.table("indices", pd.concat([strata, indices], axis=1).reset_index(), "", show=False)
    fibrotic, obstructive = (strata.map(kinds).isin([kind, "mixed"]) for kind in ("fibrotic", "obstructive"))
    report.text(
        "GAP was made for pulmonary fibrosis, and is compared across the fibrotic and mixed strata "
        f"({_listed(strata[fibrotic])}). BODE and GOLD were made for COPD, and are compared across the obstructive and "
        f"mixed strata ({_listed(strata[obstructive])}). Every patient's indices are in indices.csv."
    )
    labels = {"gap_points": "GAP points", "gap_mortality_1y_percent": "One-year mortality of the GAP stage, %"}
    compared = _add_means(report, "gap", indices[fibrotic], strata, labels, f"GAP. {_MEANS}")
    compared |= _add_means(report, "bode", indices[obstructive], strata, {"bode": "BODE index"}, f"BODE. {_MEANS}")

    grades = {"GOLD spirometric grade": ("gold_grade", [1, 2, 3, 4]), "GOLD 2011 group": ("gold_2011_group", [*"ABCD"])}
    counts = {
        label: pd.crosstab(strata[obstructive], indices[column][obstructive]).reindex(columns=levels, fill_value=0)
        for label, (column, levels) in grades.items()
        if indices[column][obstructive].notna().any()
    }
    if counts:
        caption = "GOLD, among patients with FEV1/FVC under 0.70. The 2011 groups use grade and mMRC alone."
        report.figure("gold", figures.shares_figure(counts), caption)
        stacked = pd.concat({label: table.stack() for label, table in counts.items()})
        report.table("gold", stacked.rename_axis(["scale", "stratum", "level"]).reset_index(name="n"), "", show=False)
    return compared


def _listed(strata: pd.Series) -> str:
    return ", ".join(map(str, sorted(set(strata)))) or "there are none"


def _add_tests(report: Report, compared: Mapping[str, Comparison]) -> None:
    report.heading("Tests")
    rows = [(name, c.means["n"][c.means["n"] > 1], c.f, c.p) for name, c in compared.items()]
    report.table(
        "anova",
        pd.DataFrame(
            [(name, len(n), n.sum(), f, p) for name, n, f, p in rows], columns=["variable", "strata", "n", "F", "p"]
        ),
        "One-way ANOVA across the strata that have at least two values; it needs two such strata. The means are in "
        "clinical_means.csv, and the pairwise tests in pairwise_tests.csv.",
    )
    for name, part in (("clinical_means", "means"), ("pairwise_tests", "pairs")):
        table = pd.concat({variable: getattr(c, part) for variable, c in compared.items()}, names=["variable"])
        table = table.reset_index("variable").rename(columns={"group": "stratum", "other": "other_stratum"})
        report.table(name, table, "", show=False)


def _add_survival(report: Report, values: pd.DataFrame, strata: pd.Series) -> None:
    from lungstrata.report.survival import forest_figure, kaplan_meier_figure
    from lungstrata.stats import survival

    report.heading("Survival")
    followed = values.dropna(subset=["time", "event"])
    if len(followed) < len(values):
        lacking = len(values) - len(followed)
        report.text(f"{lacking} of {len(values)} patients lack time or event and are left out.", caution=True)
    if followed.empty:
        return
    time, event, groups = followed["time"], followed["event"], strata[followed.index]
    curves, p = survival.kaplan_meier(time, event, groups), survival.log_rank(time, event, groups)
    caption = "Kaplan-Meier curves with 95% bands, in the time column's unit. Ticks mark censoring."
    report.figure("kaplan_meier", kaplan_meier_figure(curves, "Stratum", p), caption)
    report.table("kaplan_meier", curves.rename(columns={"group": "stratum"}), "", show=False)
    report.table("log_rank", pd.DataFrame({"p": [p]}), "", show=False)
    largest_first = groups.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    try:
        model = survival.cox(time, event, groups.astype(pd.CategoricalDtype(largest_first)).to_frame("Stratum"))
    except survival.NotEstimable as reason:
        report.text(f"There are no hazard ratios: {reason}.")
        return
    if event.sum() < 10 * model.parameters:
        report.text(f"There are only {event.sum():.0f} events, so the hazard ratios are imprecise.", caution=True)
    ratios = model.ratios.sort_values("level", key=lambda levels: levels.astype(int))
    caption = "Cox model of the stratum alone, against the largest stratum with events. In brackets: events/patients."
    report.figure("hazard_ratios", forest_figure(ratios), caption)
    report.table(
        "hazard_ratios",
        ratios,
        "Proportional p tests the proportional-hazards assumption; a small value speaks against it.",
    )
