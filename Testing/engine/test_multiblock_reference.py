"""Against R's mixOmics 6.10.6."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from lungstrata.multiblock import SPLSDA, BlockSPLSDA, cross_validate, tune

DISTANCES = {"max": "max.dist", "centroid": "centroids.dist", "mahalanobis": "mahalanobis.dist"}
WITH_FOLDS = [f"{folder}/design_{weight}" for folder in ("breast_tcga", "sim56") for weight in (0, 0.5, 1)]
WITH_FOLDS += ["srbct500/splsda"]
CASES = [*WITH_FOLDS, "sim56_na/design_0.5"]


@pytest.fixture
def case(reference, name):
    file = reference / f"{name}.json"
    r = json.loads(file.read_bytes())
    train, test = (
        {
            b: pd.read_csv(path, index_col="id")
            for b in r["blocks"]
            if (path := file.with_name(f"{part}_{b}.csv")).exists()
        }
        for part in ("train", "test")
    )
    outcome = pd.read_csv(file.with_name("train_y.csv"), index_col="id")
    model = BlockSPLSDA(r["keepX"], r["design"], "mixomics")
    return SimpleNamespace(r=r, train=train, test=test, y=outcome["y"], folds=outcome.filter(like="fold"), model=model)


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


def comparable_sizes(model):
    """Beyond one component, mixOmics' Mahalanobis distance is not the textbook's."""
    return [1] if model.distance == "mahalanobis" else range(1, len(next(iter(model.keep.values()))) + 1)


@pytest.mark.parametrize("name", CASES)
def test_loadings_variates_and_scores(case):
    model, r = case.model.fit(case.train, case.y), case.r
    assert model.n_iter_.tolist() == r["iter"]
    loadings, variates = (
        model.loadings_ | {"Y": model.outcome_loadings_},
        model.variates_ | {"Y": model.outcome_variates_},
    )
    for block in loadings:
        signs = np.sign((loadings[block].to_numpy() * r["loadings"][block]).sum(axis=0))
        close(loadings[block] * signs, r["loadings"][block])
        close(variates[block] * signs, r["variates"][block])
        if block in case.test:
            close(model.transform(case.test)[block] * signs, r["test"]["variates"][block])
            scores = np.array(r["test"]["scores"][block])
            for size in range(1, len(signs) + 1):
                close(model.block_scores(case.test, size)[block], scores[:, :, size - 1])
            centred = (case.test[block] - model.mean_[block]).fillna(0)
            close(model.priors_ + centred @ model.coef_[block], scores[:, :, -1])
    if "weights" in r:
        close(model.weights_, r["weights"])
    if "averaged_scores" in r["test"]:
        close(model.decision_function(case.test), np.diff(np.array(r["test"]["averaged_scores"])[:, :, -1])[:, 0])


@pytest.mark.parametrize("name", CASES)
def test_classes_and_votes(case):
    model = case.model.fit(case.train, case.y)
    for blocks, r in (case.test, case.r["test"]), (case.train, case.r.get("train_predicted")):
        for ours, theirs in DISTANCES.items() if r else ():
            for size in comparable_sizes(model.set_params(distance=ours)):
                for block, named in model.block_classes(blocks, size).items():
                    assert named.tolist() == [row[size - 1] for row in r["class"][theirs][block]]
                for vote in ("majority", "weighted") if len(case.train) > 1 else ():
                    voted = model.set_params(vote=vote).predict(blocks, size)
                    assert voted.tolist() == [row[size - 1] for row in r[f"{vote}_vote"][theirs]]


@pytest.mark.parametrize("name", WITH_FOLDS)
def test_fold_errors(case):
    r = case.r["cv"]
    for ours, theirs in DISTANCES.items():
        for vote in "majority", "weighted":
            model = case.model.set_params(distance=ours, vote=vote)
            result, sizes = (
                cross_validate(model, case.train, case.y, folds=case.folds["fold_rep1"]),
                comparable_sizes(model),
            )
            sources = r["per_block"][theirs] | ({"vote": r[f"{vote}_vote"][theirs]} if len(case.train) > 1 else {})
            for source, rates in sources.items():
                close(result.errors.loc[source].loc[sizes], np.array([rates["ER"], rates["BER"]]).T[: len(sizes)])
    if "auc_held_out" in r:
        areas = [[roc_auc_score(case.y, scores[:, 1]) for scores in block[0]] for block in result.scores.values()]
        close(np.mean(areas, axis=0), r["auc_held_out"])


@pytest.mark.parametrize("name", ["sim56/design_0.5"])
def test_tuning(case):
    r = case.r["tune"]
    for done in range(4):
        # R breaks one exact tie by rounding error, so each component is tuned given R's choices for those before.
        settled = {block: keep[:done] for block, keep in r["choice_keepX"].items()} if done else None
        result = tune(case.model, case.train, case.y, range(1, 5), settled=settled, folds=case.folds)
        errors = result.errors[result.errors["component"] == done + 1]
        assert [f"{a}_{b}" for a, b in errors[["keep_rad", "keep_clin"]].to_numpy()] == r["candidates"]
        close(errors["ber"], np.array(r["mean_BER"])[:, done])
        chosen, theirs = ([keep[block][done] for block in case.train] for keep in (result.keep, r["choice_keepX"]))
        assert chosen == (theirs if done else [4, 1])
    assert result.n_components == r["choice_ncomp"]


@pytest.mark.parametrize("name", ["srbct500/splsda"])
def test_one_block(case):
    model = SPLSDA(case.r["keepX"]["gene"]).fit(case.train["gene"], case.y)
    close(model.loadings_.abs(), np.abs(case.r["loadings"]["gene"]))
    close(model.class_scores(case.test["gene"]), np.array(case.r["test"]["scores"]["gene"])[:, :, -1])
    assert model.predict(case.test["gene"]).tolist() == [row[-1] for row in case.r["test"]["class"]["max.dist"]["gene"]]
