from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest

from lungstrata.errors import InputError
from lungstrata.ggn.nodule import Attenuation, Axis, Measures, advise, advise_scan, cautions, measure_growth
from lungstrata.volume import Volume

THEN, NOW = date(2023, 1, 1), date(2024, 1, 1)


def nodule(diameter_mm, solid_mm=0, **changes):
    """A ball; solid if its solid part is as large as itself."""
    kind = "solid" if solid_mm == diameter_mm else "part-solid" if solid_mm else "pure"
    axis, solid_axis = (Axis((0, 0, 0), (length, 0, 0)) for length in (diameter_mm, solid_mm))
    measures = Measures(
        long_axis=axis,
        short_axis=axis,
        volume_ml=np.pi / 6 * diameter_mm**3 / 1000,
        mean_hu=-600,
        attenuation=Attenuation(kind),
        solid=Volume.upright(np.ones((1, 1, round(np.pi / 6 * solid_mm**3)), bool), 1, np.zeros(3)),
        solid_axis=solid_axis if solid_mm else None,
        solid_hu=-300,
        dense_share=0,
        contact_share=0,
        slice_mm=1,
        pieces=1,
        cut_off=False,
    )
    return replace(measures, **changes)


@pytest.mark.parametrize(
    ("diameter_mm", "solid_mm", "kind", "ending"),
    [
        (5.49, 0, 1, "No routine follow-up."),
        (5.49, 3.5, 1, "No routine follow-up."),
        (5.5, 0, 2, "6–12 months to confirm persistence, then every 2 years until 5 years."),
        (30.49, 0, 2, "every 2 years until 5 years."),
        (30.5, 0, 2, "needs a work-up."),
        (5.5, 3.5, 2, "yearly for 5 years."),
        (15, 5.49, 2, "yearly for 5 years."),
        (15, 5.5, 3, "highly suspicious."),
        (15, 8.49, 3, "highly suspicious."),
        (15, 8.5, 3, "PET/CT, biopsy or resection is recommended."),
        (4, 4, None, "does not apply."),
        (15, 15, None, "does not apply."),
    ],
)
def test_type_and_advice_change_at_rounded_sizes(diameter_mm, solid_mm, kind, ending):
    found = nodule(diameter_mm, solid_mm)
    assert found.nodule_type == kind
    assert advise(found).endswith(ending) and advise_scan([found]) == advise(found)
    assert advise(found).startswith("CT at 3–6 months") == (solid_mm > 0 and kind in (2, 3))


def test_several_small_nodules_are_followed_although_one_is_not():
    assert "3–6 months. If stable, consider CT at 2 and 4 years" in advise_scan([nodule(4), nodule(5.49)])
    assert "most suspicious" in advise_scan([nodule(4), nodule(5.5)])


def test_the_most_suspicious_nodule_need_not_be_the_largest():
    nodules = [nodule(25), nodule(11, 7), nodule(14, 4)]
    assert "part-solid one of 11 mm" in advise_scan(nodules) and advise_scan(nodules).endswith(advise(nodules[1]))
    assert advise_scan(nodules[::-1]) == advise_scan(nodules)


def test_solid_nodules_are_left_out_and_said_to_be():
    advice = advise_scan([nodule(4), nodule(12, 12)])
    assert advice.startswith("This covers the subsolid nodules only") and advice.endswith("No routine follow-up.")
    assert "does not apply" in advise_scan([nodule(5, 5), nodule(12, 12)])
    with pytest.raises(InputError, match="no nodule"):
        advise_scan([])


def test_cautions_begin_just_outside_the_paper_s_scope():
    assert cautions(nodule(30.49, slice_mm=1.5001), slice_thickness_mm=1.5, contrast=False) == []
    for found, word in [
        (cautions(nodule(30.5)), "31 mm"),
        (cautions(nodule(10, slice_mm=1.6)), "1.6 mm"),
        (cautions(nodule(10), slice_thickness_mm=2), "2 mm"),
        (cautions(nodule(10), contrast=True), "contrast"),
        (cautions(nodule(10, 10)), "is solid"),
        (cautions(nodule(10, cut_off=True)), "edge of the scan"),
    ]:
        assert len(found) == 1 and word in found[0]


def test_twice_the_diameter_is_three_doublings():
    assert measure_growth(nodule(10, 4), nodule(20, 8), THEN, NOW).row() == {
        "interval_days": 365,
        "diameter_change_mm": 10,
        "volume_change_ml": pytest.approx(3.6652),
        "volume_change_percent": 700,
        "solid_diameter_change_mm": 4,
        "solid_volume_change_ml": pytest.approx(0.234),
        "volume_doubling_days": pytest.approx(365 / 3, abs=0.05),
        "growth": "grown",
        "solid_growth": "grown",
    }


@pytest.mark.parametrize(
    ("later_mm", "trend"),
    [(8.49, "shrunk"), (8.5, "stable"), (10, "stable"), (10.000001, "stable"), (11.49, "stable"), (11.5, "grown")],
)
def test_a_change_counts_from_two_millimetres_and_only_a_rise_doubles(later_mm, trend):
    growth = measure_growth(nodule(10), nodule(later_mm), THEN, NOW)
    assert (growth.trend, growth.solid_trend) == (trend, "none")
    assert (growth.doubling_days is None) == (later_mm < 11)
    assert growth.diameter_change_mm == pytest.approx(later_mm - 10)


@pytest.mark.parametrize(("before", "after", "trend"), [(0, 4, "new"), (4, 0, "gone"), (4, 5, "stable")])
def test_the_solid_part_has_its_own_trend(before, after, trend):
    assert measure_growth(nodule(12, before), nodule(12, after), THEN, NOW).solid_trend == trend


@pytest.mark.parametrize("dates", [(NOW, NOW), (NOW, THEN), (NOW, datetime(2024, 1, 1, 18))])
def test_dates_must_be_in_order(dates):
    with pytest.raises(InputError, match="2024-01-01, is not before"):
        measure_growth(nodule(10), nodule(12), *dates)


def test_solid_parts_need_one_threshold():
    with pytest.raises(InputError, match="-300 and -160 HU"):
        measure_growth(nodule(10), nodule(12, solid_hu=-160), THEN, NOW)
