"""What sets the phenotypes apart, and what they say about outcome (Xu et al. 2023, section 2.4)."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.io.cohort import Cohort
from lungstrata.io.tables import column_key
from lungstrata.stats import survival
from lungstrata.stats.groups import MOST_CATEGORIES, associate, characteristics

MEASURES = {
    "lung_volume_ml": "Lung volume (ml)",
    "aligned_lung_width_mm": "Lung width, T (mm)",
    "aligned_lung_depth_mm": "Lung depth, AP (mm)",
    "aligned_lung_height_mm": "Lung height, IS (mm)",
    "aligned_width_depth_ratio": "T / AP",
    "aligned_height_width_ratio": "IS / T",
    "aligned_height_depth_ratio": "IS / AP",
    "fat_cm2": "Fat, T5 + T8 + T10 (cm²)",
    "muscle_cm2": "Muscle, T5 + T8 + T10 (cm²)",
    "fat_muscle_ratio": "Fat / muscle",
    "outline_cut": "Body outline cut at a level",
    "laa950_percent": "LAA-950 (%)",
    "perc15_hu": "Perc15 (HU)",
    "haa_percent": "HAA (%)",
}
_NOT_VARIABLES = ["patient", "segment", "synthetic"]
_CONFOUNDERS = {"sex": True, "scanner": True, "kernel": True, "slice_thickness_mm": False, "slice_spacing_mm": False}
"""What phenotypes should not merely follow, and whether each is a category."""


def check_design(cohort: Cohort, covariates: Sequence[str]) -> list[str]:
    """Refuse, before any scan is read, what would spoil the outcome analysis. Returns the covariates' columns."""
    outcome = [name for name in ("time", "event") if name in cohort.clinical]
    if covariates and len(outcome) < 2:
        raise InputError("covariates need the columns time and event; add them, or map them with --column time=NAME")
    known = {column_key(name): name for name in (*MEASURES, *_CONFOUNDERS, *cohort.clinical)}
    known = {key: name for key, name in known.items() if key not in ("time", "event", "phenotype", *_NOT_VARIABLES)}
    for name in covariates:
        if column_key(name) not in known:
            raise InputError(f"{name!r} cannot be a covariate; choose from: {', '.join(known.values())}")
    columns = list(dict.fromkeys(known[column_key(name)] for name in covariates))
    for name, values in cohort.clinical.filter(columns).select_dtypes(exclude="number").items():
        if values.nunique() > MOST_CATEGORIES:
            raise InputError(
                f"the covariate {name!r} is text with {values.nunique()} values; give numbers or categories"
            )
    return columns


def subjects(cohort: Cohort, measures: pd.DataFrame, labels: np.ndarray) -> tuple[pd.DataFrame, pd.Series]:
    """Clinical columns with measures, and the phenotype, of each patient's first scan: tests need independence."""
    clinical = cohort.clinical.loc[measures.index].drop(columns=list(_CONFOUNDERS), errors="ignore")
    table = clinical.join(measures[[*_CONFOUNDERS, *MEASURES]], rsuffix=" (measured)")
    if "patient" in table:
        table = table[table["patient"].isna() | ~table["patient"].duplicated()]
    phenotypes = pd.Series(labels, measures.index)[table.index]
    return table.drop(columns=_NOT_VARIABLES, errors="ignore"), phenotypes


def table_two(table: pd.DataFrame, phenotypes: pd.Series, *, seed: int) -> pd.DataFrame:
    shown = table.drop(columns=[name for name in _CONFOUNDERS if name != "sex"]).rename(columns=MEASURES)
    result = characteristics(shown, phenotypes, seed=seed)
    return result.rename(columns=lambda name: f"phenotype {name}" if name.isdigit() else name)


def confounding(table: pd.DataFrame, phenotypes: pd.Series, *, seed: int) -> pd.DataFrame:
    """Whether the phenotypes follow sex or the way that scans were made."""
    tests = {
        name: associate(table[name], phenotypes, categorical=kind, seed=seed) for name, kind in _CONFOUNDERS.items()
    }
    return pd.DataFrame([{"variable": name, **asdict(test)} for name, test in tests.items()])


@dataclass(eq=False)
class Outcome:
    """The time-to-event analysis. A part that the data do not determine is ``None``, and ``cautions`` says why."""

    curves: pd.DataFrame
    log_rank_p: float
    ratios: pd.DataFrame | None = None
    adjusted: pd.DataFrame | None = None
    added: dict | None = None
    cautions: list[str] = field(default_factory=list)


def analyse_outcome(
    table: pd.DataFrame, phenotypes: pd.Series, covariates: Sequence[str], *, seed: int
) -> Outcome | None:
    """Kaplan-Meier, log-rank and Cox models; ``None`` if nobody has a time and an event."""
    followed = table.dropna(subset=["time", "event"]) if {"time", "event"} <= set(table) else table[:0]
    if followed.empty:
        return None
    time, event, groups = followed["time"], followed["event"], phenotypes[followed.index]
    outcome = Outcome(survival.kaplan_meier(time, event, groups), survival.log_rank(time, event, groups))
    if len(followed) < len(table):
        outcome.cautions.append(
            f"{len(table) - len(followed)} of {len(table)} people lack time or event and are left out."
        )
    try:
        outcome.ratios = survival.cox(time, event, groups.astype("category").to_frame("Phenotype")).ratios
    except survival.NotEstimable as reason:
        outcome.cautions.append(f"There are no hazard ratios: {reason}.")
    if covariates:
        _adjust(outcome, followed, groups, covariates, seed)
    return outcome


def _adjust(outcome: Outcome, followed: pd.DataFrame, groups: pd.Series, covariates: Sequence[str], seed: int) -> None:
    complete = followed.dropna(subset=list(covariates))
    if complete.empty:
        outcome.cautions.append(f"There is no adjusted model: nobody has a value for all of {', '.join(covariates)}.")
        return
    if len(complete) < len(followed):
        outcome.cautions.append(
            f"The adjusted model leaves out {len(followed) - len(complete)} people who lack a covariate."
        )
    time, event, base = complete["time"], complete["event"], complete[list(covariates)].copy()
    for name, values in base.select_dtypes(exclude=["number", "bool"]).items():
        base[name] = pd.Categorical(
            values, values.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        )
    full = pd.concat([groups[complete.index].astype("category").rename("Phenotype"), base], axis=1)
    try:
        model = survival.cox(time, event, full)
        outcome.adjusted, outcome.added = model.ratios, survival.added_value(time, event, base, full, seed=seed)
    except survival.NotEstimable as reason:
        outcome.cautions.append(f"There is no adjusted model: {reason}.")
        return
    if event.sum() < 10 * model.parameters:
        outcome.cautions.append(
            f"The adjusted model has {model.parameters} parameters for {event.sum():.0f} events, so its ratios are "
            "imprecise."
        )
