"""GAP, BODE and GOLD on both sides of every boundary, and between the published tables' whole numbers."""

import numpy as np
import pandas as pd
import pytest

from lungstrata.stats import indices

GAP_BEST = {"sex": "F", "age": 50, "fvc_percent": 90, "dlco_percent": 80, "dlco_unable": False}
BODE_BEST = {"fev1_percent": 80, "walk_m": 500, "mmrc": 0, "bmi": 25}


def varied(best, name, values):
    return dict(pd.DataFrame(best | {name: list(values)}).items())


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("sex", {"F": 0, "M": 1, None: np.nan}),
        ("age", {60: 0, 60.9: 0, 61: 1, 65: 1, 65.9: 1, 66: 2, np.nan: np.nan}),
        ("fvc_percent", {76: 0, 75.1: 0, 75: 1, 50: 1, 49.9: 2, 49: 2, np.nan: np.nan}),
        ("dlco_percent", {56: 0, 55.1: 0, 55: 1, 36: 1, 35.5: 1, 35: 2, np.nan: np.nan}),
    ],
)
def test_gap_points(name, points):
    np.testing.assert_array_equal(indices.gap_points(**varied(GAP_BEST, name, points)), list(points.values()))


def test_only_a_patient_who_cannot_perform_dlco_gets_three_points():
    worst = {"sex": "M", "age": 70, "fvc_percent": 40, "dlco_percent": np.nan}
    np.testing.assert_array_equal(indices.gap_points(**varied(worst, "dlco_unable", [True, False])), [8, np.nan])


def test_gap_stages():
    stages = indices.gap_stage(pd.Series([*range(9), np.nan]))
    assert stages.fillna("").tolist() == ["I"] * 4 + ["II"] * 2 + ["III"] * 3 + [""]


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("fev1_percent", {65: 0, 64.5: 1, 64: 1, 50: 1, 49.5: 2, 49: 2, 36: 2, 35.5: 2, 35: 3, np.nan: np.nan}),
        ("walk_m", {350: 0, 349.5: 1, 349: 1, 250: 1, 249.5: 2, 249: 2, 150: 2, 149.5: 2, 149: 3, np.nan: np.nan}),
        ("mmrc", {0: 0, 1: 0, 2: 1, 3: 2, 4: 3, np.nan: np.nan}),
        ("bmi", {21.1: 0, 21: 1, np.nan: np.nan}),
    ],
)
def test_bode_points(name, points):
    np.testing.assert_array_equal(indices.bode_points(**varied(BODE_BEST, name, points)), list(points.values()))


def test_bode_adds_up_to_ten():
    assert indices.bode_points(**varied({"fev1_percent": 20, "walk_m": 0, "mmrc": 4}, "bmi", [18])).item() == 10


@pytest.mark.parametrize(
    ("name", "grades"),
    [
        ("fev1_percent", {80: 1, 79.5: 2, 79: 2, 50: 2, 49.5: 3, 49: 3, 30: 3, 29.9: 4, np.nan: np.nan}),
        ("fev1_fvc", {0.699: 2, 0.7: np.nan, 70 / 100: np.nan, 0.71: np.nan, np.nan: np.nan}),
    ],
)
def test_gold_grades(name, grades):
    result = indices.gold_grade(**varied({"fev1_fvc": 0.5, "fev1_percent": 60}, name, grades))
    np.testing.assert_array_equal(result, list(grades.values()))


def test_gold_2011_groups():
    grade, mmrc = pd.Series([1, 2, 2, 3, 3, 4, np.nan, 3]), pd.Series([0, 1, 2, 1, 2, 4, 2, np.nan])
    assert indices.gold_2011_group(grade, mmrc).fillna("-").tolist() == [*"AABCDD--"]
