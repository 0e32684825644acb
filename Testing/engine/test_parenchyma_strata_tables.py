"""Tables of regional volumes and of clinical values, as other tools and people write them."""

import numpy as np
import pandas as pd
import pytest

from lungstrata.demo.strata import clinical_table, regions_table, simulate_volumes
from lungstrata.errors import InputError
from lungstrata.parenchyma.patterns import PATTERNS, REGIONS
from lungstrata.parenchyma.regions_table import read_regions
from lungstrata.parenchyma.strata.clinical_table import read_clinical
from lungstrata.parenchyma.strata.indices import clinical_indices
from lungstrata.parenchyma.strata.visits import order_visits

VOLUMES_ML = simulate_volumes(3)[0]
LONG = regions_table(VOLUMES_ML)
CLINICAL = clinical_table(simulate_volumes(12)[0])
SHORT = dict(zip(REGIONS, ("LU", "LM", "LL", "RU", "RM", "RL"), strict=True))
SHORT |= zip(PATTERNS, ("N", "GG", "R", "HC", "Mild LAA", "Moderate LAA", "Severe LAA"), strict=True)


@pytest.fixture
def saved(tmp_path):
    def save(table, name="table.csv", **options):
        table.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


def wide(name, table=LONG):
    names = [name.format(*cell) for cell in zip(table["region"], table["pattern"], strict=True)]
    return table.assign(name=names).pivot(index="id", columns="name", values="volume_ml").reset_index()


@pytest.mark.parametrize(
    "table",
    [
        LONG.sample(frac=1, random_state=0),
        LONG.replace(SHORT).rename(columns={"id": "Case ID", "region": "Zone", "volume_ml": "Volume (cc)"}),
        LONG.replace(dict(zip(REGIONS, ("LUL", "Lingula", "LLL", "Upper right", "R mid zone", "RLL"), strict=True))),
        LONG.assign(volume_mm3=LONG["volume_ml"] * 1000).drop(columns="volume_ml"),
        pd.concat([LONG, LONG[:7].assign(region="Whole lung"), LONG[:1].assign(pattern="Total")]),
        wide("{0}_{1}"),
        wide("{1} {0} (ml)", LONG.replace(SHORT)).assign(LU_N_percent=3, left_upper_total=9, volume_ml=4000),
        wide("{0}_{1}", LONG.replace(SHORT)),
    ],
)
def test_layouts_and_spellings_give_the_same_volumes(saved, table):
    np.testing.assert_allclose(read_regions(saved(table)).volumes_ml, VOLUMES_ML)


def test_decimal_commas_and_mapped_columns(saved):
    path = saved(LONG.rename(columns={"id": "Nr", "volume_ml": "Menge"}), sep=";", decimal=",")
    np.testing.assert_allclose(read_regions(path, {"id": "Nr", "volume_ml": "Menge"}).volumes_ml, VOLUMES_ML)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (LONG.replace({"mild_laa": "LAA"}), "'LAA' does not name one pattern"),
        (LONG.replace({"left_upper": "upper"}), "'upper' does not name one region"),
        (pd.concat([LONG, LONG[:1]]), "second volume of normal in left_upper"),
        (LONG[LONG["region"] != "left_middle"], "no row for the region left_middle"),
        (LONG.assign(volume_ml=(100 * VOLUMES_ML / VOLUMES_ML.sum(axis=2, keepdims=True)).ravel()), "are shares"),
        (LONG.rename(columns={"volume_ml": "percent"}), "no column holds the volume_ml"),
        (LONG.assign(classifier=LONG["id"]), "different classifiers"),
        (LONG.assign(patient=LONG["region"]), "second patient"),
        (wide("{0}_{1}").drop(columns="left_lower_honeycomb"), "left_lower_honeycomb"),
        (wide("{0}_{1}").assign(LU_N=1), "both hold normal in left_upper"),
        (LONG[:0], "no cases"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name(saved, table, words):
    with pytest.raises(InputError, match=words):
        read_regions(saved(table))


def test_absent_rows_are_zero_only_in_a_table_without_zeros(saved):
    sparse = LONG[LONG["volume_ml"] > 0].drop(index=3)
    regions = read_regions(saved(sparse))
    assert regions.volumes_ml[0, 0, 3] == 0
    assert "taken as 0 ml" in regions.cautions[0]

    with_zeros = saved(sparse.assign(volume_ml=sparse["volume_ml"].mask(sparse.index == 50, 0)))
    assert "honeycomb in left_upper" in read_regions(with_zeros).excluded["synthetic_0001"]
    assert not read_regions(with_zeros, absent_zero=True).excluded


@pytest.mark.parametrize(("value", "words"), [(np.nan, "missing"), (-1, "negative")])
def test_a_bad_volume_excludes_its_scan(saved, value, words):
    regions = read_regions(saved(LONG.assign(volume_ml=LONG["volume_ml"].mask(LONG.index == 45, value))))
    assert words in regions.excluded["synthetic_0002"]
    np.testing.assert_array_equal(regions.volumes_ml, VOLUMES_ML[[0, 2]])


def test_a_result_folder_passes_on_its_classifier_cautions_and_exclusions(saved, tmp_path):
    saved(LONG, "regions.csv")
    saved(pd.DataFrame({"id": LONG["id"].unique(), "classifier": "abc", "cautions": ["", "Thick.", ""]}), "cases.csv")
    saved(pd.DataFrame({"id": ["X"], "reason": ["no lungs"]}), "excluded.csv")
    regions = read_regions(tmp_path)
    assert (regions.classifier, regions.excluded) == ("abc", {"X": "not classified: no lungs"})
    assert regions.cautions[0].endswith("synthetic_0002: Thick.")


def test_a_row_of_totals_is_no_patient(saved):
    table = wide("{0}_{1}").set_index("id")
    table.loc["Total"] = table.sum()
    assert list(read_regions(saved(table.reset_index())).excluded) == ["Total"]


def test_one_id_with_several_dates_is_a_patient(saved):
    dates = np.repeat(["31/01/2021", "01/02/2020", "05/06/2022"], 42)
    regions = read_regions(saved(LONG.assign(id="A", date=dates)))
    visits = order_visits(regions.scans, regions.path).sort_values("visit")
    assert visits.index.tolist() == ["A/01/02/2020", "A/31/01/2021", "A/05/06/2022"]

    regions = read_regions(saved(LONG[42:].assign(id="A", date=dates[42:])))
    with pytest.raises(InputError, match="'01/02/2020' of A/01/02/2020 is not clear"):
        order_visits(regions.scans, regions.path)


def test_units_that_can_be_told_give_the_same_indices(saved):
    expected = clinical_indices(read_clinical(saved(CLINICAL), {}).values)
    other = CLINICAL.assign(
        fev1_fvc=(100 * CLINICAL["fev1_fvc"]).round().astype(str) + "%",
        walk_m=(CLINICAL["walk_m"] + 0.01) / 0.3048,
        sex=CLINICAL["sex"].map({"M": "male", "F": "Female"}),
        ct="scan.nii.gz",
        notes="seen",
    ).rename(columns={"fev1_fvc": "FEV1/FVC", "walk_m": "6MWD ft", "sex": "Gender", "fvc_percent": "FVC %pred"})
    clinical = read_clinical(saved(other), {"walk_ft": "6MWD ft"})
    assert clinical.unused == ("notes",)
    assert expected[["gap_points", "bode"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(clinical_indices(clinical.values), expected)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("fev1_fvc", [0.6] * 11 + [65]),
        ("fev1_fvc", [60] * 11 + [0.65]),
        ("fev1_fvc", [90] * 11 + [108]),
        ("fvc_percent", 3.2),
        ("fvc_percent", 3200),
        ("fev1_percent", 0.8),
        ("dlco_percent", 6.5),
        ("walk_m", 900),
        ("walk_m", [400] * 11 + [1300]),
        ("mmrc", [1] * 11 + [5]),
        ("mmrc", 1.5),
        ("bmi", -99),
        ("age", 24000),
        ("sex", [1, 2] * 6),
    ],
)
def test_units_that_would_give_a_wrong_index_are_refused(saved, column, values):
    with pytest.raises(InputError, match=f"cannot be {column}"):
        read_clinical(saved(CLINICAL.assign(**{column: values})), {})


def test_a_column_named_for_another_unit_is_refused(saved):
    with pytest.raises(InputError, match="names another unit"):
        read_clinical(saved(CLINICAL.rename(columns={"walk_m": "Walk (ft)"})), {"walk_m": "Walk (ft)"})


def test_a_dlco_that_cannot_be_performed_is_not_a_missing_one(saved):
    table = CLINICAL[:3].assign(sex="F", age=50, fvc_percent=90, dlco_percent=["Cannot perform", "", "80"])
    points = clinical_indices(read_clinical(saved(table), {}).values)["gap_points"]
    np.testing.assert_array_equal(points, [3, np.nan, 0])
