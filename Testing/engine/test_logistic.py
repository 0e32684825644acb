import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.feature_selection import f_classif
from statsmodels.stats.multitest import multipletests

from lungstrata.stats import calibration
from lungstrata.stats.groups import characteristics
from lungstrata.stats.held_out import HeldOut
from lungstrata.stats.logistic import fit_logistic, forward_aic
from lungstrata.stats.selection import Candidates, mrmr


@pytest.fixture(scope="module")
def births(reference):
    table = pd.read_csv(reference / "stats/birthwt.csv")
    return table.assign(black=table["race"] == "black", other=table["race"] == "other").drop(columns="race") * 1.0


@pytest.fixture(scope="module")
def expected(reference):
    return lambda name: json.loads((reference / f"stats/{name}.json").read_text())


@pytest.fixture(scope="module")
def fitted(births):
    x = births[["age", "lwt", "black", "other", "smoke", "ht"]].to_numpy()
    model = fit_logistic(x, births["low"].to_numpy())
    return model, special.expit(model.logit(x))


def test_the_fit_matches_rms(fitted, expected):
    (model, risks), rms = fitted, expected("lrm_nomogram")
    assert not model.separated
    assert model.coefficients == pytest.approx(list(rms["coef"].values()), rel=1e-8)
    assert model.wald()["se"] == pytest.approx(list(rms["se"].values()), rel=1e-6)
    assert risks == pytest.approx(rms["fitted"], rel=1e-8)


def test_hosmer_lemeshow_matches_r(births, fitted, expected):
    for case in expected("hosmer_lemeshow"):
        ours = calibration.hosmer_lemeshow(births["low"].to_numpy(), fitted[1], groups=case["g"], fitted=True)
        assert (ours.cases.tolist(), ours.observed.tolist()) == (case["n"], case["observed"])
        assert (ours.chi_square, ours.freedom, ours.p) == pytest.approx((case["chisq"], case["df"], case["p"]))


def test_forward_selection_follows_the_path_of_r(births, expected):
    path = expected("step_forward_aic")
    terms = [births[["black", "other"] if name == "race" else name].to_numpy().T for name in path["candidates"]]
    order, aic = forward_aic(terms, births["low"].to_numpy())
    assert [f"+ {path['candidates'][index]}" for index in order] == path["step"][1:]
    assert aic == pytest.approx(path["AIC"], abs=1e-7)


def test_wald_tests_match_statsmodels_for_skewed_features_of_any_size():
    rng = np.random.default_rng(0)
    x = np.exp(2 * rng.normal(size=(200, 2)))
    y = (rng.random(200) < special.expit(x @ [1, -0.5])).astype(float)
    theirs, ours = sm.Logit(y, sm.add_constant(x)).fit(disp=0), fit_logistic(x * [1e-9, 1e9], y)
    assert not ours.separated
    assert ours.wald()["p"] == pytest.approx(theirs.pvalues, rel=1e-5)
    table = fit_logistic(x, y).wald()
    np.testing.assert_allclose(np.c_[table["ci_low"], table["ci_high"]], np.exp(theirs.conf_int()), rtol=1e-6)


def test_an_empty_cell_gives_the_odds_ratio_with_a_half_added_to_each_cell():
    x, y = np.repeat([1.0, 0, 0], [12, 5, 20]), np.repeat([1.0, 1, 0], [12, 5, 20])
    model = fit_logistic(x[:, None], y)
    assert model.separated
    assert model.wald()["odds_ratio"][1] == pytest.approx((12.5 / 0.5) / (5.5 / 20.5), rel=1e-5)


def test_complete_separation_maximises_the_penalised_likelihood():
    x = np.random.default_rng(0).normal(size=(60, 2))
    y, design = (x @ [1, 0.5] > 0.2).astype(float), sm.add_constant(x)
    peer = sm.Logit(y, design)
    best = optimize.minimize(
        lambda b: -peer.loglike(b) - np.linalg.slogdet(-peer.hessian(b))[1] / 2, np.zeros(3), method="Nelder-Mead"
    )
    model = fit_logistic(x, y)
    assert model.separated
    assert model.coefficients == pytest.approx(best.x, rel=1e-3)


@pytest.fixture
def wide():
    rng = np.random.default_rng(0)
    y = np.tile([0.0, 1], 60)
    return rng.normal(size=(120, 300)) + np.outer(y, np.linspace(0, 1, 300) ** 3), y, np.arange(120) % 5 > 0


def test_the_screen_matches_scikit_learn_and_statsmodels_on_its_own_cases_alone(wide):
    x, y, cases = wide
    x[np.random.default_rng(1).random(x.shape) < 0.03] = np.nan
    filled = pd.DataFrame(x[cases]).pipe(lambda table: table.fillna(table.mean()))
    x[~cases] = 1e12
    screen = Candidates(x).screen(y, cases)
    f, p = f_classif(filled, y[cases])
    np.testing.assert_allclose([screen.f, screen.p(), screen.sd], [f, p, filled.std()], rtol=1e-7)
    passing = np.flatnonzero(multipletests(p, 0.05, "fdr_bh")[0])
    assert len(passing) > 20
    assert screen.significant(0.05, adjust=True).tolist() == passing.tolist()


def test_constant_and_mostly_missing_features_are_not_tested(wide):
    x, y, cases = wide
    x[cases, 0], x[:50, 1], x[:, 2] = 0.1, np.nan, np.nan
    assert np.isnan(Candidates(x).screen(y, cases).r2).nonzero()[0].tolist() == [0, 1, 2]


def test_mrmr_prefers_a_weaker_independent_feature_to_a_near_copy_and_never_takes_a_copy():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    z = stats.zscore([a, -a, a + 0.1 * noise, b], axis=1, ddof=1)
    assert mrmr(z, np.array([10, 10, 9, 2]), 4) == [0, 3, 2]


def test_calibration_and_classification_match_their_peers():
    rng = np.random.default_rng(0)
    p = rng.random(150)
    y, logit = (rng.random(150) < p**2).astype(float), special.logit(p)
    smooth = sm.nonparametric.lowess(y, p, frac=2 / 3, it=0)
    assert calibration.loess(p, y, smooth[:, 0]) == pytest.approx(smooth[:, 1], abs=1e-6)
    shift = sm.GLM(y, np.ones(150), sm.families.Binomial(), offset=logit).fit().params
    assert calibration.calibration_in_the_large(y, logit).coefficients == pytest.approx(shift)
    tn, fp, fn, tp = metrics.confusion_matrix(y, p >= 0.2).ravel()
    assert calibration.net_benefit(y, p, np.array([0.2])) == pytest.approx([(tp - fp / 4) / 150])
    rates = [tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn), (tp + tn) / 150]
    assert list(calibration.confusion(y, p, 0.2).values()) == pytest.approx([tp, fn, fp, tn, *rates])


def test_a_held_out_auc_is_the_mean_of_its_folds_and_the_area_under_its_curve():
    rng = np.random.default_rng(0)
    y, folds = np.tile([0.0, 1], 50), np.array([rng.permutation(50).repeat(2) % 5 for _ in range(3)])
    scores = (y + rng.normal(size=(3, 100))).round() + 10 * folds
    held = HeldOut(y, scores, folds, np.arange(100), np.zeros(15))
    areas = [metrics.roc_auc_score(y[f == k], s[f == k]) for s, f in zip(scores, folds, strict=True) for k in range(5)]
    assert held.auc() == pytest.approx(np.mean(areas))
    assert metrics.auc(*held.curve()) == pytest.approx(held.auc())


@pytest.mark.parametrize("strength", [0, 1])
def test_an_interval_keeps_a_width_when_every_fold_agrees(strength):
    y = np.tile([0.0, 1], 50)
    low, high = HeldOut(y, strength * y[None], np.arange(100)[None] // 20, np.arange(100), np.zeros(5)).interval()
    assert low < 0.98 if strength else low < 0.4 < 0.6 < high


def test_two_groups_get_a_t_test_only_if_both_are_normal():
    normal = stats.norm.ppf(np.linspace(0.01, 0.99, 80)).reshape(40, 2).T.ravel() + np.repeat([0, 0.5], 40)
    table = pd.DataFrame({"normal": normal, "skewed": np.exp(2 * normal)})
    rows = characteristics(table, pd.Series(np.repeat(["a", "b"], 40)), seed=0, by_normality=True).iloc[1:]
    assert rows["characteristic"].tolist() == ["normal, mean (SD)", "skewed, median (IQR)"]
    a, b = normal[:40], normal[40:]
    assert rows["p"].tolist() == pytest.approx(
        [sm.stats.ttest_ind(a, b, usevar="unequal")[1], stats.mannwhitneyu(a, b)[1]]
    )
