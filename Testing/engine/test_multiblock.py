import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.estimator_checks import check_estimator

from lungstrata.errors import InputError
from lungstrata.multiblock import SPLSDA, BlockSPLSDA, cross_validate, tune

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

KEEP = {"a": [3, 2], "b": [2, 4]}


def cohort(seed=0, classes=2, n=40, widths=(90, 12), missing=0.0):
    rng, ids = np.random.default_rng(seed), [f"p{number:02}" for number in range(n)]
    y, blocks = pd.Series(np.arange(n) % classes, ids), {}
    for name, width in zip("abc", widths, strict=False):
        values = rng.normal(size=(n, width))
        values[:, 0] += 1.5 * y
        values[rng.random(values.shape) < missing] = np.nan
        blocks[name] = pd.DataFrame(values * rng.uniform(0.1, 50, width) + 100, ids).add_prefix(name)
    return blocks, y


def rows(blocks, which):
    return {name: block.loc[which] for name, block in blocks.items()}


def plain_loadings(blocks, y, keep, weight):
    """The algorithm with every matrix written out, and the aligned start."""
    frames = [*blocks.values(), pd.get_dummies(y).astype(float)]
    seen = [frame.notna().to_numpy() for frame in frames]
    rest = [((frame - frame.mean()) / frame.std()).fillna(0).to_numpy() for frame in frames]
    last, found = len(blocks), []

    def scores(j, w):
        observed = seen[j] @ w**2
        return np.divide(rest[j] @ w, observed, out=np.zeros(len(y)), where=observed > 0)

    for counts in zip(*keep.values(), strict=True):
        pairs = [np.linalg.svd(block.T @ rest[-1], full_matrices=False) for block in rest[:-1]]
        outcome = pairs[0].Vh[0]
        w = [pair.U[:, 0] * np.sign(pair.Vh[0] @ outcome) for pair in pairs] + [outcome]
        t = [scores(j, w[j]) for j in range(last + 1)]
        for _ in range(101):
            before = list(w)
            for j in range(last + 1):
                a = rest[j].T @ sum((1 if last in (j, k) else weight) * t[k] for k in range(last + 1) if k != j)
                if j < last and counts[j] < len(a):
                    a = np.sign(a) * np.maximum(np.abs(a) - np.sort(np.abs(a))[-counts[j] - 1], 0)
                w[j] = a / np.linalg.norm(a)
                t[j] = scores(j, w[j])
            if max(np.sum((new - old) ** 2) for new, old in zip(w, before, strict=True)) < 1e-6:
                break
        found.append(w)
        rest[-1] = rest[-1] - sum(np.outer(s, s @ rest[-1]) / (s @ s) for s in t[:-1]) / last
        for j, s in enumerate(t[:-1]):
            rest[j] = seen[j] * (rest[j] - np.outer(s, (s @ rest[j]) / (s**2 @ seen[j])))
    return {name: np.column_stack([w[j] for w in found]) for j, name in enumerate(blocks)}


@given(
    st.integers(0, 999),
    st.integers(2, 4),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([0, 0.05]),
    st.lists(st.sampled_from([1, 2, 5, 12, 13, 70, 500]), min_size=6, max_size=6),
)
def test_any_keep_design_classes_and_gaps_give_the_plain_algorithms_loadings(seed, classes, weight, missing, counts):
    blocks, y = cohort(seed, classes, widths=(150, 64, 9), missing=missing)
    keep = {"a": counts[:2], "b": counts[2:4], "c": counts[4:]}
    model = BlockSPLSDA(keep, weight).fit(blocks, y)
    for name, expected in plain_loadings(blocks, y, keep, weight).items():
        np.testing.assert_allclose(model.loadings_[name].abs(), np.abs(expected), atol=1e-7)


def test_without_selection_it_is_pls_regression():
    blocks, y = cohort()
    ours = SPLSDA(n_components=3).fit(blocks["a"][:30], y[:30]).class_scores(blocks["a"][30:])
    np.testing.assert_allclose(ours[:, 1], PLSRegression(3).fit(blocks["a"][:30], y[:30]).predict(blocks["a"][30:]))


def test_splsda_passes_scikit_learns_checks():
    check_estimator(SPLSDA(), on_skip=None)


def test_mahalanobis_distance_is_the_textbooks():
    blocks, y = cohort(classes=3, n=90)
    model = SPLSDA([2, 9, 30], distance="mahalanobis").fit(blocks["a"][:45], y[:45])
    centroids = model.variates_.groupby(y[:45]).mean()
    metric = np.linalg.inv((model.variates_ - centroids.loc[y[:45]].to_numpy()).cov())
    nearest = cdist(model.transform(blocks["a"]), centroids, "mahalanobis", VI=metric).argmin(axis=1)
    assert (model.predict(blocks["a"]) == nearest).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_rows_and_columns_does_not_matter(seed):
    blocks, y = cohort(seed)
    mixed = {name: block.sample(frac=1, random_state=len(block.T)).iloc[:, ::-1] for name, block in blocks.items()}
    first, second = (
        tune(BlockSPLSDA(design=1), data, y, [1, 3], n_components=2, repeats=3) for data in (blocks, mixed)
    )
    pd.testing.assert_frame_equal(first.errors, second.errors)
    np.testing.assert_allclose(first.model.decision_function(blocks), second.model.decision_function(blocks))


@pytest.mark.parametrize(
    ("distance", "vote"), [("max", "weighted"), ("mahalanobis", "majority"), ("centroid", "weighted")]
)
def test_tuning_gives_the_errors_of_separate_fits(distance, vote):
    blocks, y = cohort(classes=3, missing=0.03)
    blocks["a"].iloc[0, 1] = 1e14  # held out, it must not blur the training rows
    blocks["b"]["rare"] = (y.index == "p01") * 1.0  # constant in one training fold
    model, folds = BlockSPLSDA(distance=distance, vote=vote), np.arange(40) % 4
    result = tune(model, blocks, y, {"a": [1, 20], "b": [2, 99]}, n_components=2, folds=folds)
    assert set(result.errors["keep_b"]) == {2, 13}
    for row in result.errors.itertuples():
        keep = {name: [*result.keep[name][: row.component - 1], getattr(row, f"keep_{name}")] for name in blocks}
        predicted = np.empty(40, object)
        for fold in range(4):
            fitted = clone(model).set_params(keep=keep).fit(rows(blocks, folds != fold), y[folds != fold])
            predicted[folds == fold] = fitted.predict(rows(blocks, folds == fold))
        assert row.ber == pytest.approx(np.mean([np.mean(predicted[y == k] != k) for k in range(3)]))


def test_a_second_component_is_taken_when_it_is_needed():
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    x = rng.normal(size=(90, 30))
    x[:, :2] += 5 * np.array([[0, 0], [1, 0], [0, 1]])[y]
    for folds in 5, "loo":
        result = tune(SPLSDA(), x, y, [1, 2], n_components=2, folds=folds)
        assert result.n_components == 2
        assert balanced_accuracy_score(y, result.model.predict(x)) > 0.95


@pytest.mark.parametrize("folds", [5, "loo"])
def test_groups_keep_copies_of_a_patient_from_predicting_each_other(folds):
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(40), 3)
    x, y = rng.normal(size=(40, 300))[patients], patients % 2
    apart, together = (
        cross_validate(SPLSDA(), x, y, folds=folds, repeats=3, groups=groups).errors.loc[("vote", 2), "ber"]
        for groups in (None, patients)
    )
    assert apart < 0.1 and together > 0.35


def test_constant_features_are_left_out_and_proportional_ones_kept_together():
    blocks, y = cohort()
    plain = BlockSPLSDA(KEEP).fit(blocks, y)
    padded = blocks | {"a": blocks["a"].assign(same=0.1, empty=np.nan, rounding=1 + 2e-16 * y)}
    np.testing.assert_allclose(
        BlockSPLSDA(KEEP).fit(padded, y).decision_function(padded), plain.decision_function(blocks)
    )
    loadings = SPLSDA(1).fit(blocks["a"].assign(twin=blocks["a"]["a0"] * 0.37), y).loadings_[1]
    assert loadings[loadings != 0].to_dict() == pytest.approx({"a0": 0.5**0.5, "twin": 0.5**0.5})


@pytest.mark.parametrize("distance", ["max", "centroid", "mahalanobis"])
def test_a_block_that_is_used_up_adds_nothing(distance):
    blocks, y = cohort(widths=(30, 1))
    model = BlockSPLSDA(n_components=3, distance=distance).fit(blocks, y)
    assert model.loadings_["b"].abs().to_numpy().tolist() == [[1, 0, 0]]
    np.testing.assert_allclose(model.block_scores(blocks, 3)["b"], model.block_scores(blocks, 1)["b"])
    assert model.block_classes(blocks, 3)["b"].equals(model.block_classes(blocks, 1)["b"])


def test_prediction_needs_only_some_blocks_and_their_selected_columns():
    blocks, y = cohort()
    model = BlockSPLSDA(KEEP).fit(blocks, y)
    selected = blocks["b"].loc[:, model.loadings_["b"].any(axis=1)].iloc[:, ::-1]
    assert (model.predict({"b": selected}) == model.block_classes(blocks)["b"]).all()
    assert (model.predict({name: block.to_numpy() for name, block in blocks.items()}) == model.predict(blocks)).all()
    assert model.score(blocks, y[::-1]) == np.mean(model.predict(blocks) == y)
    with pytest.raises(InputError, match="lacks the column"):
        model.predict({"b": selected.iloc[:, 1:]})


def test_a_design_may_be_a_weight_or_a_matrix_with_or_without_the_outcome():
    blocks, y = cohort()
    named = pd.DataFrame([[0, 1, 1], [1, 0, 0.2], [1, 0.2, 0]], *[["y", "b", "a"]] * 2)
    designs = 0.2, [[0, 0.2], [0.2, 0]], [[0, 0.2, 1], [0.2, 0, 1], [1, 1, 0]], named
    for first, second in itertools.pairwise(BlockSPLSDA(KEEP, design).fit(blocks, y) for design in designs):
        assert first.loadings_["a"].equals(second.loadings_["a"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keep": {"z": [1]}}, "names the block 'z'"),
        ({"keep": {"a": [0]}}, "whole numbers from 1"),
        ({"keep": {"a": [1], "b": [1, 2]}}, "one number for each component"),
        ({"keep": [1, 2]}, "give a dict"),
        ({"design": [[0, 1], [0, 0]]}, "symmetric"),
        ({"design": "full"}, "one weight"),
        ({"design": [[0, 0, 1], [0, 0, 0], [1, 0, 0]]}, "ties b to nothing"),
        ({"distance": "max.dist"}, "choose from max, centroid"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(InputError, match=message):
        BlockSPLSDA(**settings).fit(*cohort())


def test_bad_data_is_explained():
    (blocks, y), model = cohort(), BlockSPLSDA()
    for b, message in (
        (blocks["b"][1:], "different ids, such as 'p00'"),
        (blocks["b"].assign(sex="F"), "'sex' is not numeric"),
        (blocks["b"].assign(delta=np.inf), "row p00, column 'delta' is inf"),
        (blocks["b"] * 0, "no feature of block 'b' varies"),
    ):
        with pytest.raises(InputError, match=message):
            model.fit(blocks | {"b": b}, y)
    rare = y.map({0: "a", 1: "b"}).mask(y.index < "p03", "rare")
    for outcome, options, message in (
        (rare, {}, "'rare' has 3 cases.*use 3 folds"),
        (rare, {"folds": np.arange(40) // 10}, "all of class 'rare'"),
        (y, {"folds": np.arange(40) // 2 % 4, "groups": np.arange(40) // 4}, "part the rows of one group"),
        (y.mask(y.index == "p07"), {}, "missing for 'p07'"),
    ):
        with pytest.raises(InputError, match=message):
            tune(model, blocks, outcome, [1, 2], **options)
