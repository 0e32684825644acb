"""Clinical indices of lung disease. An index is missing wherever one of its inputs is.

The published tables list whole numbers. A value between two rows (a DLCO of 35.5%) is not rounded: a bound that the
table writes with ≤, ≥, < or > holds exactly, and between two ranges the better one starts at its own lower bound. Age
is in completed years.
"""

import numpy as np
import pandas as pd

GAP_MORTALITY_PERCENT = {"I": (5.6, 10.9, 16.3), "II": (16.2, 29.9, 42.1), "III": (39.2, 62.1, 76.8)}
"""At one, two and three years, by stage."""


def gap_points(
    sex: pd.Series, age: pd.Series, fvc_percent: pd.Series, dlco_percent: pd.Series, dlco_unable: pd.Series
) -> pd.Series:
    """The GAP index of Ley et al. (2012), 0 to 8. ``sex`` is M or F. A DLCO that is merely missing gives no score."""
    dlco = _count(dlco_percent, dlco_percent <= 55, dlco_percent <= 35).mask(dlco_unable, 3)
    fvc = _count(fvc_percent, fvc_percent <= 75, fvc_percent < 50)
    return _count(sex, sex == "M") + _count(age, age >= 61, age >= 66) + fvc + dlco


def gap_stage(points: pd.Series) -> pd.Series:
    return _count(points, points >= 4, points >= 6).map(dict(enumerate(GAP_MORTALITY_PERCENT)))


def bode_points(fev1_percent: pd.Series, walk_m: pd.Series, mmrc: pd.Series, bmi: pd.Series) -> pd.Series:
    """The BODE index of Celli et al. (2004), 0 to 10."""
    obstruction = _count(fev1_percent, fev1_percent < 65, fev1_percent < 50, fev1_percent <= 35)
    exercise = _count(walk_m, walk_m < 350, walk_m < 250, walk_m <= 149)
    return obstruction + exercise + (mmrc - 1).clip(lower=0) + _count(bmi, bmi <= 21)


def gold_grade(fev1_fvc: pd.Series, fev1_percent: pd.Series) -> pd.Series:
    """The spirometric grade, 1 to 4. Only obstruction has one: ``fev1_fvc``, a fraction, must be under 0.70."""
    return (1 + _count(fev1_percent, fev1_percent < 80, fev1_percent < 50, fev1_percent < 30)).where(fev1_fvc < 0.7)


def gold_2011_group(grade: pd.Series, mmrc: pd.Series) -> pd.Series:
    """A to D from the grade and breathlessness, as Raghunath et al. use them: exacerbations play no part."""
    return (2 * _count(grade, grade >= 3) + _count(mmrc, mmrc >= 2)).map(dict(enumerate("ABCD")))


def _count(values: pd.Series, *conditions: pd.Series) -> pd.Series:
    return pd.Series(np.sum(conditions, axis=0), values.index, float).where(values.notna())
