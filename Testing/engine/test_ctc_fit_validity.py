"""Can the AUC and the p-value be believed? benchmarks/ctc_noise.py asks the same of many more cohorts."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from lungstrata import ctc
from lungstrata.ctc.evaluation import cross_validate, held_out_auc, permutation_test, shuffled
from lungstrata.ctc.paper import run_protocol
from lungstrata.ctc.search import Search
from lungstrata.multiblock.residuals import as_block
from lungstrata.progress import silent

ALONE = {"jobs": 1, "progress": silent}
Y = (np.arange(56) < 15).astype(int)


def noise(seed, widths, patients=None, **settings):
    rng, patients = np.random.default_rng(seed), np.arange(56) if patients is None else patients
    blocks = {f"block{at}": as_block(rng.normal(size=(56, width))[patients]) for at, width in enumerate(widths)}
    return Search(blocks, patients, ctc.Settings(seed=seed, **settings))


def test_noise_scores_a_half_while_the_papers_protocol_flatters_it():
    results = []
    for seed in range(20):
        search = noise(seed, (1562, 1548), repeats=1, components=2, inner_repeats=1)
        results.append(held_out_auc(Y, cross_validate(search, Y, compare=False, **ALONE).scores, search.patients))
    assert np.mean([value for value, _ in results]) == pytest.approx(0.5, abs=0.07)  # 2.5 standard errors
    assert sum(low <= 0.5 <= high for _, (low, high) in results) >= 17
    paper = run_protocol(search, Y, **ALONE)
    assert paper["training_auc"].min() > 0.75 > paper["same_models_held_out_auc"].max()


def test_p_values_on_noise_are_spread_evenly_and_stop_early():
    tests = []
    for seed in range(20):
        search = noise(seed, (8,), folds=3, repeats=2, components=1, inner_repeats=1, permutations=19)
        tests.append(permutation_test(search, Y, cross_validate(search, Y, compare=False, **ALONE).scores, **ALONE))
    p = np.array([test.p for test in tests])
    assert np.sum(p <= 0.1) <= 5 and 5 <= np.sum(p <= 0.5) <= 15  # binomial limits
    assert all((test.done < 19) <= test.stopped_early == (test.p > 0.5) for test in tests)


def test_held_out_rows_have_no_part_in_the_model():
    rng, train = np.random.default_rng(0), np.arange(56) % 5 > 0
    values, models = rng.normal(size=(3, 56, 30)), []
    for y, scale in (Y, 1), (np.where(train, Y, 1 - Y), np.where(train, 1, -1e6)[:, None]):
        blocks = {str(at): as_block(block * scale) for at, block in enumerate(values)}
        models.append(Search(blocks, np.arange(56), ctc.Settings()).run(y, train, np.random.default_rng(1)).best)
    assert models[0].candidate == models[1].candidate
    np.testing.assert_allclose(models[0].coefficients, models[1].coefficients, atol=1e-9)


def test_copies_of_a_patient_do_not_predict_each_other():
    patients = np.repeat(np.arange(30), 3)
    search, y = noise(0, (200, 200), patients, repeats=2, components=1), patients % 2
    nested = cross_validate(search, y, compare=False, **ALONE)
    assert (nested.folds.reshape(2, 30, 3).std(axis=2) == 0).all()
    _, interval = held_out_auc(y, nested.scores, patients)
    assert interval[0] < 0.5 < interval[1]
    assert interval == pytest.approx(held_out_auc(y[::3], nested.scores[:, ::3], np.arange(30))[1])


@pytest.mark.parametrize("mixed", [False, True])
def test_shuffling_moves_whole_patients(mixed):
    rng = np.random.default_rng(0)
    patients = rng.permutation(np.repeat(np.arange(30), np.arange(30) % 3 + 1))
    y = rng.integers(2, size=len(patients)) if mixed else patients % 2
    other = shuffled(y, patients, rng)
    kinds = [Counter(pd.Series(each).groupby(patients).mean()) for each in (y, other)]
    assert kinds[0] == kinds[1] and (y != other).any()


def test_a_perfect_auc_still_has_an_interval():
    value, (low, high) = held_out_auc(Y, Y[None] * 1.0, np.arange(56))
    assert value == high == 1 and 0.8 < low < 0.95


def test_pet_and_ct_predict_nodal_spread_in_head_and_neck_cancer(data, tmp_path):
    whole = data / "tables" / "Head-Neck-PET-CT" / "Head-Neck-PET-CT.csv.gz"
    blocks = {name: tmp_path / f"{name}.csv" for name in ("CT", "PET")}
    for name, path in blocks.items():
        pd.read_csv(whole, index_col="ID").filter(regex=f"^{name}_").to_csv(path)
    study = ctc.fit(blocks, whole, "Target", tmp_path / "out", ctc.Settings(permutations=0), jobs=1)
    assert (study.metrics["n"], study.metrics["positives"]) == (91, 61)
    assert study.metrics["auc_ci"][0] > 0.5 and study.metrics["auc"] < 0.85
