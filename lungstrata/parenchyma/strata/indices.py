"""GAP, BODE and GOLD for the patients of a clinical table."""

import pandas as pd

from lungstrata.stats import indices

NEEDS = {
    "GAP": ("sex", "age", "fvc_percent", "dlco_percent"),
    "BODE": ("fev1_percent", "walk_m", "mmrc", "bmi"),
    "GOLD grade": ("fev1_fvc", "fev1_percent"),
    "GOLD 2011 group": ("fev1_fvc", "fev1_percent", "mmrc"),
}


def clinical_indices(values: pd.DataFrame) -> pd.DataFrame:
    """A row a patient. An index is empty where an input is, and GOLD also where there is no obstruction."""
    given = values.reindex(columns=sorted({name for names in NEEDS.values() for name in names}))
    gap = indices.gap_points(**given[list(NEEDS["GAP"])], dlco_unable=values["dlco_unable"].eq(True))
    stage, grade = indices.gap_stage(gap), indices.gold_grade(given["fev1_fvc"], given["fev1_percent"])
    mortality = pd.DataFrame(indices.GAP_MORTALITY_PERCENT, index=[1, 2, 3])
    return pd.DataFrame(
        {
            "gap_points": gap,
            "gap_stage": stage,
            **{f"gap_mortality_{year}y_percent": stage.map(row) for year, row in mortality.iterrows()},
            "bode": indices.bode_points(**given[list(NEEDS["BODE"])]),
            "gold_grade": grade,
            "gold_2011_group": indices.gold_2011_group(grade, given["mmrc"]),
        }
    )
