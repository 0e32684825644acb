"""ANOSIM, affinity propagation, ANOVA and stability, against R's vegan, scikit-learn, SciPy and arithmetic."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import AffinityPropagation

from lungstrata.stats import affinity
from lungstrata.stats.affinity import affinity_propagation
from lungstrata.stats.anosim import anosim, pairwise_r
from lungstrata.stats.anova import compare_means
from lungstrata.stats.stability import jaccard_stability


@pytest.mark.parametrize(
    ("case", "file", "group", "metric", "scale"),
    [
        ("dune_bray", "dune", "Management", "braycurtis", 1),
        ("dune_euclidean", "dune", "Management", "euclidean", 1),
        ("iris_x10_rounded_euclidean", "iris", "Species", "euclidean", 10),
    ],
)
def test_anosim_matches_vegan(reference, case, file, group, metric, scale):
    expected = json.loads((reference / "stats/anosim.json").read_text())[case]
    table = pd.read_csv(reference / f"stats/{file}.csv")
    groups = table.pop(group).to_numpy()
    distances = squareform(pdist((table * scale).round(), metric))
    result = anosim(distances, groups)
    assert result.r == pytest.approx(expected["R"], abs=1e-12)
    assert result.p == pytest.approx(expected["p_999_permutations"], abs=0.012)

    r = pairwise_r(distances, groups)
    for (a, first), (b, second) in combinations(enumerate(np.unique(groups)), 2):
        both = np.isin(groups, [first, second])
        alone = anosim(distances[np.ix_(both, both)], groups[both], permutations=0)
        assert r[a, b] == r[b, a] == pytest.approx(alone.r, abs=1e-12)


def test_pairwise_r_of_some_rows_with_ties_and_with_groups_far_apart():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(5), [40, 3, 25, 1, 12])
    points = rng.integers(0, 6, (len(groups), 2)) + np.array([0, 2, 7, 3, 40])[groups, None]
    distances, rows = squareform(pdist(points, "cityblock")), rng.permutation(len(groups))[:-5]
    r = pairwise_r(distances, groups[rows], rows)
    for a, b in combinations(range(5), 2):
        both = rows[np.isin(groups[rows], [a, b])]
        assert r[a, b] == pytest.approx(
            anosim(distances[np.ix_(both, both)], groups[both], permutations=0).r, abs=1e-12
        )


def test_two_lone_members_have_no_r():
    r = pairwise_r(squareform(pdist([[0], [1], [10], [20]])), np.array([0, 0, 1, 2]))
    np.testing.assert_array_equal(r, [[0, 1, 1], [1, 0, np.nan], [1, np.nan, 0]])


def test_neighbouring_slices_of_a_continuum_have_an_r_of_five_sixths():
    r = pairwise_r(squareform(pdist(np.arange(600)[:, None])), np.arange(600) // 300)
    assert r[0, 1] == pytest.approx(5 / 6, abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_affinity_propagation_matches_scikit_learn(seed):
    pairs = -pdist(np.random.default_rng(seed).normal(size=(120, 3)), "sqeuclidean")
    ours = affinity_propagation(squareform(pairs), np.median(pairs))
    peer = AffinityPropagation(
        damping=0.8, convergence_iter=40, max_iter=500, affinity="precomputed", preference=np.median(pairs)
    ).fit(squareform(pairs))
    assert ours.converged
    np.testing.assert_array_equal(ours.exemplars, peer.cluster_centers_indices_)
    np.testing.assert_array_equal(ours.labels, peer.labels_)


def test_with_candidates_it_matches_scikit_learn_barred_from_the_other_rows():
    pairs = -pdist(np.random.default_rng(0).normal(size=(120, 3)), "sqeuclidean")
    candidates, preferences = np.arange(0, 120, 3), np.where(np.arange(120) % 3, -1e6, np.median(pairs))
    ours = affinity_propagation(squareform(pairs)[:, candidates], np.median(pairs), candidates)
    barred = np.where(np.arange(120) % 3, -1e4, squareform(pairs))
    peer = AffinityPropagation(
        damping=0.8, convergence_iter=40, max_iter=500, affinity="precomputed", preference=preferences
    ).fit(barred)
    np.testing.assert_array_equal(ours.exemplars, peer.cluster_centers_indices_)
    np.testing.assert_array_equal(ours.labels, peer.labels_)


def test_copies_of_two_points_form_two_clusters():
    clusters = affinity_propagation(-squareform(pdist(np.repeat([[0.0], [1]], 5, axis=0))), -1)
    assert clusters.converged
    assert clusters.labels.tolist() == [0] * 5 + [1] * 5


def test_without_convergence_every_row_still_has_a_cluster(monkeypatch):
    monkeypatch.setattr(affinity, "_ATTEMPTS", ((0.9, 10, 2),))
    pairs = -pdist(np.random.default_rng(0).normal(size=(30, 2)))
    clusters = affinity_propagation(squareform(pairs), np.median(pairs))
    assert not clusters.converged
    assert set(clusters.labels) == set(range(len(clusters.exemplars)))


def test_pairs_are_corrected_for_those_tested():
    groups = pd.Series(np.repeat([1, 2, 3, 4], [9, 7, 12, 1]))
    values = (groups + np.random.default_rng(0).normal(size=len(groups))).where(groups.index != 0)
    result, parts = compare_means(values, groups), [values[groups == group].dropna() for group in (1, 2, 3)]
    assert result.means["n"].tolist() == [8, 7, 12, 1]
    assert (result.f, result.p) == pytest.approx(tuple(stats.f_oneway(*parts)))
    expected = [min(1, 3 * stats.ttest_ind(a, b, equal_var=False).pvalue) for a, b in combinations(parts, 2)]
    assert result.pairs["bonferroni_p"].tolist() == pytest.approx(expected)


def test_groups_without_spread_are_not_tested():
    result = compare_means(pd.Series([5.6, 5.6, 5.6, 16.2, 16.2, 16.2]), pd.Series([1, 1, 1, 2, 2, 2]))
    assert np.isnan(result.p)
    assert result.pairs["p"].isna().all()


def test_two_equal_values_do_not_make_a_mean_exactly_known():
    few, many = [5.6, 5.6], [5.6] * 60 + [16.2] * 40
    result = compare_means(pd.Series(few + many), pd.Series([1] * 2 + [2] * 100))
    assert result.pairs["p"][0] == pytest.approx(result.p)  # for two groups, Student's test is the ANOVA
    assert result.p > 0.2


def test_stability_is_the_best_jaccard_index():
    table = jaccard_stability(np.repeat([1, 2], 4), [(np.arange(7), np.array([1, 1, 2, 2, 3, 3, 3]))])
    assert table["mean_jaccard"].tolist() == [0.5, 1]
    assert table["verdict"].tolist() == ["unstable", "stable"]
