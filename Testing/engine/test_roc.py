import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from lungstrata.errors import InputError
from lungstrata.report.roc import Curve, roc_figure
from lungstrata.stats import roc


@pytest.fixture(scope="module")
def asah(reference):
    return pd.read_csv(reference / "stats/asah.csv"), json.loads((reference / "stats/delong.json").read_text())


def test_delong_matches_proc(asah):
    table, expected = asah
    for marker, single in expected["single"].items():
        ours = roc.delong(table["poor"], table[marker])
        assert (ours.value, ours.variance, *ours.interval) == pytest.approx(
            (single["auc"], single["var"], *single["ci95"]), rel=1e-9
        )
    for pair in expected["paired"]:
        ours = roc.delong_paired(table["poor"], table[pair["a"]], table[pair["b"]])
        assert (ours.statistic, ours.p, *ours.interval) == pytest.approx(
            (pair["z"], pair["p"], *pair["ci95_difference"]), rel=1e-9
        )
    women, men = (table[table["gender"] == gender] for gender in ("Female", "Male"))
    ours = roc.delong_unpaired(women["poor"], women["s100b"], men["poor"], men["s100b"])
    unpaired = expected["unpaired_s100b_female_vs_male"]
    assert (ours.statistic, ours.p) == pytest.approx((unpaired["D"], unpaired["p"]), rel=1e-9)


@pytest.fixture
def tied():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    return y, (y + rng.normal(size=200)).round(1)


def test_the_curve_and_its_area_match_scikit_learn(tied):
    assert roc.auc(*tied) == pytest.approx(metrics.roc_auc_score(*tied))
    np.testing.assert_allclose(roc.roc_points(*tied), metrics.roc_curve(*tied, drop_intermediate=False))


def test_the_bootstrap_agrees_with_delong(tied):
    interval = roc.bootstrap_interval(*tied, rng=np.random.default_rng(0))
    assert interval == pytest.approx(roc.delong(*tied).interval, abs=0.008)


def test_copies_of_a_patients_lesion_add_no_certainty(tied):
    y, score, patients = (np.repeat(values, 4) for values in (*tied, np.arange(200)))
    assert roc.delong(y, score, groups=patients).variance == pytest.approx(roc.delong(*tied).variance)
    once = roc.bootstrap_interval(*tied, rng=np.random.default_rng(0))
    assert roc.bootstrap_interval(y, score, groups=patients, rng=np.random.default_rng(0)) == pytest.approx(once)


def test_clustered_variance_agrees_with_the_bootstrap_when_patients_have_both_classes():
    rng = np.random.default_rng(1)
    y, patients = np.tile([0, 1], 300), np.repeat(np.arange(150), 4)
    score = y + 2 * rng.normal(size=150)[patients] + 0.5 * rng.normal(size=600)
    interval = roc.bootstrap_interval(y, score, groups=patients, rng=rng)
    width = np.ptp(roc.delong(y, score, groups=patients).interval)
    assert np.ptp(interval) == pytest.approx(width, rel=0.05)
    assert np.ptp(roc.delong(y, score).interval) > 1.5 * width


def test_a_score_does_not_differ_from_itself(tied):
    assert roc.delong_paired(*tied, tied[1]).p == 1


@pytest.mark.parametrize(("y", "score"), [([1, 1], [1, 2]), ([1, 2], [1, 2]), ([0, 1], [1, np.nan]), ([0, 1], [1])])
def test_what_has_no_curve_is_refused(y, score):
    with pytest.raises(InputError):
        roc.auc(y, score)


def test_labels_stay_text(tied, tmp_path):
    figure = roc_figure([Curve(r"_$\cost$", *roc.roc_points(*tied)[:2], 0.75, (0.7, 0.8))], r"$\no$")
    figure.savefig(tmp_path / "roc.png", dpi=30)
    assert figure.axes[0].get_legend().get_texts()[0].get_text() == r"_\$\cost\$: 0.75 (0.70–0.80)"
