import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from lungstrata.habitus.clusters import cluster, embed, residual_dissimilarity, stability
from lungstrata.habitus.model import MOST_EXEMPLARS, choose_exemplars


def planted(sizes, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    points = rng.normal(0, 1.5, (len(sizes), 40))[truth] + rng.normal(0, 1, (len(truth), 40))
    return squareform(pdist(points, "cityblock")), truth


def test_residual_dissimilarity_by_hand():
    distances = squareform(pdist(np.array([[0], [1], [3], [10], [14], [30]])))
    # The three have distances 1, 3 and 2; the pair and the single scan count as zero.
    assert residual_dissimilarity(distances, np.array([0, 0, 0, 1, 1, 2])) == pytest.approx(2 * (2 / 3) ** 0.5 / 3)


@pytest.mark.parametrize("sizes", [(30, 20), (5, 4, 3), (20, 15, 10, 8), (263, 439, 294, 109, 81)])
def test_the_elbow_finds_the_planted_groups(sizes):
    """Splitting off a few scans always lowers an average over clusters, so now and then the elbow is too far."""
    recovered = 0
    for distances, truth in (planted(sizes, seed) for seed in range(20)):
        result, given = cluster(distances), cluster(distances, len(sizes))
        assert result.count >= len(sizes)
        assert adjusted_rand_score(truth, given.labels) == 1
        assert np.bincount(given.labels)[1:].tolist() == sorted(sizes, reverse=True)
        recovered += adjusted_rand_score(truth, result.labels) >= 0.9
    assert recovered >= 19


def test_two_distinct_groups_are_not_merged_because_a_third_is_far_away():
    truth = np.repeat(range(4), 6)
    points = np.array([0, 40, 46, 70])[truth, None] + np.random.default_rng(0).normal(0, 1, (24, 30))
    assert adjusted_rand_score(truth, cluster(squareform(pdist(points, "cityblock"))).labels) == 1


def test_the_cut_is_scikit_learns_complete_linkage_in_any_row_order():
    distances, _ = planted([60])
    labels = cluster(distances, 6).labels
    peer = AgglomerativeClustering(6, metric="precomputed", linkage="complete").fit_predict(distances)
    assert adjusted_rand_score(peer, labels) == 1
    order = np.random.default_rng(1).permutation(60)
    assert np.array_equal(cluster(distances[np.ix_(order, order)], 6).labels, labels[order])


def test_tied_distances_still_give_the_number_asked_for():
    assert cluster(1 - np.eye(8), 3).count == 3


def test_real_groups_are_stable_and_cuts_of_one_cloud_are_not():
    for sizes, stable in (((30, 30, 30), True), ((90,), False)):
        distances, _ = planted(sizes)
        verdicts = stability(distances, cluster(distances, 3).labels, resamples=50, seed=0)["verdict"]
        assert ((verdicts == "stable") == stable).all()


def test_the_embedding_keeps_groups_apart_and_follows_the_seed():
    distances, truth = planted((20, 20))
    points = embed(distances, seed=3)
    assert (truth[(squareform(pdist(points)) + 1e9 * np.eye(40)).argmin(axis=1)] == truth).all()
    assert np.array_equal(points, embed(distances, seed=3))
    assert np.isfinite(embed(distances[:4, :4], seed=0)).all()


def test_exemplars_cover_each_phenotype_and_their_limit_admits_its_members():
    distances, truth = planted((100, 7))
    exemplars = choose_exemplars(distances, truth + 1)
    assert np.bincount(truth[np.unique(exemplars.indices)]).tolist() == [MOST_EXEMPLARS, 7]
    assert exemplars.agreement == 1
    assert distances[:, exemplars.indices].min(axis=1).max() < exemplars.limit_hu < distances[:100, 100:].min()
