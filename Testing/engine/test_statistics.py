"""Against statsmodels, values worked by hand, and simulations with known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from lungstrata.habitus.characterise import analyse_outcome
from lungstrata.stats.groups import associate, characteristics


def simulate(n, ratios=(1, 0.5, 3), seed=0):
    rng = np.random.default_rng(seed)
    groups, age = pd.Series(rng.integers(1, len(ratios) + 1, n)), rng.normal(60, 8, n)
    with np.errstate(divide="ignore"):
        onset = np.ceil(rng.exponential(100, n) / (np.array(ratios)[groups - 1] * np.exp(0.02 * (age - 60))))
    table = pd.DataFrame({"time": onset.clip(0, 90), "event": (onset <= 90) * 1.0, "age": age})
    return table.assign(site=rng.choice(["a", "b"], n, p=(0.3, 0.7))), groups


def peer(table, design):
    return PHReg(table["time"], design.astype(float), table["event"], ties="efron").fit()


def test_curves_log_rank_and_cox_match_statsmodels():
    table, groups = simulate(400)
    outcome = analyse_outcome(table, groups, ["age", "site"], seed=0)
    assert outcome.log_rank_p == pytest.approx(survdiff(table["time"], table["event"], groups)[1], abs=1e-12)
    curve, first = outcome.curves.query("group == 1 and events > 0"), table[groups == 1]
    expected = SurvfuncRight(first["time"], first["event"])
    np.testing.assert_allclose(curve[["survival", "at_risk"]].T, [expected.surv_prob, expected.n_risk])

    base = table[["age"]].assign(site=table["site"] == "a")  # the commonest level is the reference
    small, large = peer(table, base), peer(table, pd.get_dummies(groups, drop_first=True).join(base))
    ratios = outcome.adjusted.dropna(subset="p")
    np.testing.assert_allclose(ratios["hazard_ratio"], np.exp(large.params), rtol=1e-4)
    np.testing.assert_allclose(ratios[["ci_low", "ci_high"]], np.exp(large.conf_int()), rtol=1e-4)
    assert outcome.added["chi_square"] == pytest.approx(2 * (large.llf - small.llf), rel=1e-5)
    assert outcome.added["degrees_of_freedom"] == 2
    assert outcome.added["concordance_with"] > outcome.added["concordance_without"] + 0.05


def test_planted_hazard_ratios_come_back():
    ratios = analyse_outcome(*simulate(6000), ["age"], seed=0).adjusted
    np.testing.assert_allclose(ratios["hazard_ratio"], [1, 0.5, 3, np.exp(0.02)], rtol=0.1)


def test_shuffled_outcomes_give_no_signal():
    table, groups = simulate(300)
    outcomes = [
        analyse_outcome(table.sample(frac=1, random_state=s, ignore_index=True), groups, [], seed=0) for s in range(60)
    ]
    assert stats.kstest([outcome.log_rank_p for outcome in outcomes], "uniform").pvalue > 0.05
    assert np.mean([np.log(outcome.ratios["hazard_ratio"][2]) for outcome in outcomes]) == pytest.approx(0, abs=0.07)


@pytest.mark.parametrize("silent", [1, 2])
def test_a_phenotype_without_events_has_no_ratio_and_does_not_spoil_the_others(silent):
    table, groups = simulate(300, ratios=[0 if group == silent else group for group in (1, 2, 3)])
    outcome = analyse_outcome(table, groups, ["age"], seed=0)
    ratios = outcome.ratios.set_index("level")
    assert ratios["note"][str(silent)] == "no events"
    assert np.isnan(ratios["hazard_ratio"][str(silent)])
    assert ratios["note"][str(3 - silent)] == "reference"
    others = groups != silent
    assert ratios["hazard_ratio"]["3"] == pytest.approx(
        np.exp(peer(table[others], groups[others] == 3).params[0]), rel=1e-4
    )
    assert outcome.added["degrees_of_freedom"] == 2


def test_models_that_the_data_do_not_determine_are_explained():
    table, groups = simulate(60)
    assert "fewer than two groups" in analyse_outcome(table.assign(event=0.0), groups, [], seed=0).cautions[0]
    outcome = analyse_outcome(table.assign(twin=(groups == 2) * 1.0), groups, ["twin"], seed=0)
    assert outcome.adjusted is None
    assert "follows from the others" in outcome.cautions[0]
    spared = table.assign(spared=(table["event"] == 0) * (table.index % 2) * 1.0)
    row = analyse_outcome(spared, groups, ["spared"], seed=0).adjusted.iloc[-1]
    assert np.isnan(row["hazard_ratio"])
    assert "not estimable" in row["note"]


def test_missing_values_are_counted():
    table, groups = simulate(200)
    table.loc[:4, "time"], table.loc[10:12, "age"] = np.nan, np.nan
    outcome = analyse_outcome(table, groups, ["age"], seed=0)
    assert (outcome.ratios["n"].sum(), outcome.adjusted["n"][:3].sum()) == (195, 192)
    assert "5 of 200" in outcome.cautions[0]
    assert "leaves out 3" in outcome.cautions[1]


def test_the_papers_counts_of_cancer_give_its_p_value():
    sizes, cancers = (263, 439, 294, 109, 81), (34, 88, 41, 22, 10)
    cancer = np.concatenate([np.arange(size) < count for size, count in zip(sizes, cancers, strict=True)])
    table = characteristics(pd.DataFrame({"cancer": cancer * 1.0}), pd.Series(np.repeat(range(1, 6), sizes)), seed=0)
    assert table.loc[1, ["1", "2", "test"]].tolist() == ["34 (12.9%)", "88 (20.0%)", "chi-square"]
    assert round(table["p"][1], 3) == 0.041


@pytest.mark.parametrize("sizes", [(2, 2, 2), (1, 1, 4), (3, 2, 1)])
def test_the_smallest_tables_get_a_p_value(sizes):
    groups = pd.Series(np.repeat([1, 2, 3], sizes))
    for values in ("aabbcc", "ababab", "abbbbb", "abcdef"):
        assert 0 < associate(pd.Series(list(values)), groups, categorical=True, seed=0).p <= 1


def test_small_counts_get_an_exact_test_and_numbers_get_ranks():
    groups = pd.Series([1, 1, 1, 2, 2, 2, 3, 3, 3])
    exact = associate(pd.Series(list("aaabbbbbb")), groups, categorical=True, seed=0)
    assert exact.p == pytest.approx(3 / 84, abs=0.006)  # 3 of the 84 ways to place three a's fill one group
    assert exact.effect == pytest.approx(1)
    assert associate(pd.Series(np.arange(9.0)), groups, categorical=False, seed=0).p == pytest.approx(np.exp(-7.2 / 2))
