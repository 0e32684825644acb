"""The distance, both passes, and the commands, on simulated patients with planted types."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from lungstrata.cli.parenchyma import app
from lungstrata.demo.strata import TYPES, clinical_table, regions_table, simulate_volumes
from lungstrata.errors import InputError
from lungstrata.parenchyma import assign, stratify
from lungstrata.parenchyma.model import Model, cluster_limits
from lungstrata.parenchyma.regions_table import read_regions
from lungstrata.parenchyma.strata import study
from lungstrata.parenchyma.strata.clinical_table import read_clinical
from lungstrata.parenchyma.strata.description import describe, obstructiveness
from lungstrata.parenchyma.strata.distance import dissimilarities
from lungstrata.parenchyma.strata.matching import match, visits_of
from lungstrata.parenchyma.strata.passes import first_preference, second_pass, two_passes
from lungstrata.parenchyma.strata.reporting import cautions
from lungstrata.parenchyma.strata.settings import Settings
from lungstrata.parenchyma.strata.study import analyse
from lungstrata.progress import silent
from lungstrata.stats.anosim import pairwise_r

THREE = ("honeycombing", "near_normal", "severe_emphysema")


def save(table, path):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    return path


def one_way(a, b):
    total = np.abs(a.sum(axis=0) / a.sum() - b.sum(axis=0) / b.sum()).sum()
    for in_a, in_b in zip(a, b, strict=True):
        patterns = np.abs(in_a / (in_a.sum() or 1) - in_b / (in_b.sum() or 1)).sum()
        total += in_a.sum() / a.sum() * (abs(in_a.sum() / a.sum() - in_b.sum() / b.sum()) + patterns)
    return total


def test_the_distance_is_the_formula_with_empty_regions_too():
    volumes_ml = simulate_volumes(530)[0]
    volumes_ml[0, :3] = volumes_ml[119, 2] = 0
    some, distances = [0, 1, 119, 529], dissimilarities(volumes_ml)
    expected = [[(one_way(a, b) + one_way(b, a)) / 2 for b in volumes_ml] for a in volumes_ml[some]]
    np.testing.assert_allclose(distances[some], expected, atol=1e-12)
    np.testing.assert_allclose(dissimilarities(1000 * volumes_ml[some], volumes_ml), expected, atol=1e-12)
    np.testing.assert_array_equal(distances, distances.T)


@pytest.mark.parametrize("types", [THREE, tuple(TYPES)])
def test_1322_patients_strata_do_not_mix_types_whatever_the_order(types):
    volumes_ml, planted = simulate_volumes(1322, types=types)
    distances, scores = dissimilarities(volumes_ml), obstructiveness(volumes_ml)
    passes = two_passes(distances, scores, Settings.separation)
    held = pd.Series(planted).groupby(passes.strata).unique()
    assert held.map(len).eq(1).all()
    assert tuple(held.str[0].unique()) in (THREE, (*list(TYPES)[:2], "combined", "near_normal", *list(TYPES)[4:]))
    assert passes.strata.max() < passes.clusters.max()

    order = np.random.default_rng(0).permutation(1322)
    again = two_passes(distances[np.ix_(order, order)], scores[order], Settings.separation)
    np.testing.assert_array_equal(again.strata, passes.strata[order])


def test_a_large_cohort_keeps_a_rare_type_apart_whatever_the_order():
    volumes_ml, planted = simulate_volumes(2400, types=(*THREE * 399, *["combined"] * 2))
    distances, scores = dissimilarities(volumes_ml), obstructiveness(volumes_ml)
    passes = two_passes(distances, scores, Settings.separation)
    assert pd.Series(planted).groupby(passes.strata).nunique().eq(1).all()
    np.testing.assert_array_equal(distances[:, passes.exemplars].argmin(axis=1) + 1, passes.clusters)
    order = np.random.default_rng(0).permutation(2400)
    np.testing.assert_array_equal(
        two_passes(distances, scores, Settings.separation, order).strata, passes.strata[order]
    )


def test_a_type_too_rare_for_a_stratum_is_pointed_out(tmp_path):
    table = regions_table(simulate_volumes(91, types=(*THREE * 30, "ground_glass"))[0])
    found = analyse(read_regions(save(table, tmp_path / "r.csv")), None, Settings(resamples=0), 1, silent)
    assert any("a quarter of their tissue (1): synthetic_0091." in caution for caution in cautions(found))


def test_strata_of_one_kind_stand_together(tmp_path):
    volumes_ml = simulate_volumes(300, types=(*TYPES, "combined", "near_normal"), severity_sd=1)[0]
    regions = read_regions(save(regions_table(volumes_ml), tmp_path / "r.csv"))
    found = analyse(regions, None, Settings(resamples=0), 1, silent)
    kinds = found.summary["kind"]
    assert kinds[kinds != kinds.shift()].tolist() == ["fibrotic", "mixed", "little disease", "obstructive"]
    assert (np.diff(found.model.exemplar_strata) >= 0).all()
    assert found.model.place(volumes_ml)["stratum"].tolist() == found.passes.strata.tolist()
    np.testing.assert_array_equal(found.passes.r, pairwise_r(found.distances, found.passes.clusters))


def test_a_mostly_normal_cohort_does_not_splinter():
    volumes_ml, planted = simulate_volumes(400, types=(*TYPES, *["near_normal"] * 14), seed=3)
    passes = two_passes(dissimilarities(volumes_ml), obstructiveness(volumes_ml), Settings.separation)
    assert pd.Series(planted).groupby(passes.strata).nunique().eq(1).all()
    assert passes.strata.max() <= 2 * len(TYPES)


def test_a_varied_cohort_has_the_papers_preference():
    distances = dissimilarities(simulate_volumes(90, severity_sd=1)[0])
    assert first_preference(distances) == np.median(-(distances[np.triu_indices(90, 1)] ** 2))


def test_separate_clusters_never_merge():
    assert len(set(second_pass(1 - np.eye(4), 0.9)[0])) == 4
    chain = np.array([[0, 0.1, 0.9, 1], [0.1, 0, 0.2, 1], [0.9, 0.2, 0, 1], [1, 1, 1, 0]])
    a, b, c, d = second_pass(chain, 0.9)[0]
    assert a == b
    assert len({a, c, d}) == 3
    assert len(set(second_pass(np.array([[0, 0.3], [0.3, 0]]), 0.9)[0])) == 1


def test_a_tight_cluster_does_not_reach_as_far_as_its_loose_neighbours():
    limits = cluster_limits(np.array([0, 0.05, 0, 0.9, 1.1, 1.3]), np.array([1, 1, 2, 2, 2, 2]))
    assert limits[0] == 0.5
    assert limits[1] >= 1.3


def test_a_description_names_the_patterns_and_where_they_are():
    lung_ml = np.zeros((6, 7))
    lung_ml[:, 0] = 500
    lung_ml[[2, 5]] = [0, 0, 200, 300, 0, 0, 0]
    assert describe(lung_ml) == "Fibrotic: 20% honeycomb, 13% reticular; lower zones most"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """36 patients, of whom the first six have an emphysematous later scan under an id that sorts first."""
    folder = tmp_path_factory.mktemp("strata")
    volumes_ml = np.concatenate([simulate_volumes(6, types=THREE[2:], seed=1)[0], simulate_volumes(36, types=THREE)[0]])
    save(regions_table(volumes_ml), folder / "classified/regions.csv")
    clinical = clinical_table(volumes_ml).assign(
        patient=[f"P{number}" for number in (*range(6), *range(36))], date=["2024-01-31"] * 6 + ["2023-01-31"] * 36
    )
    save(clinical[["id"]].assign(classifier="abc"), folder / "classified/cases.csv")
    save(clinical.rename(columns={"id": "Scan no", "fvc_percent": "F"}).assign(ct="x.nii"), folder / "cohort.csv")
    arguments = ["stratify", folder / "classified", "--clinical", folder / "cohort.csv", "-o", folder / "out"]
    arguments += ["--column", "id=Scan no", "--column", "fvc_percent=F", "--resamples", 5]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert "36 patients form 3 first-pass clusters and 3 strata" in result.output
    return folder, volumes_ml, clinical


def test_the_result_folder(fitted):
    folder, volumes_ml, _ = fitted
    assert pd.read_csv(folder / "out/strata.csv")["stratum"].tolist() == [3] * 6 + [1, 2, 3] * 12
    np.testing.assert_array_equal(np.load(folder / "out/distances.npy"), dissimilarities(volumes_ml))
    metrics = json.loads((folder / "out/metrics.json").read_text())
    assert [metrics[name] for name in ("patients", "scans", "clusters", "strata", "synthetic")] == [36, 42, 3, 3, True]
    assert pd.read_csv(folder / "out/stability.csv")["verdict"].eq("stable").all()
    assert pd.read_csv(folder / "out/excluded.csv").empty
    figures = {path.stem for path in (folder / "out/figures").glob("*.svg")}
    assert figures >= {"cohort_glyphs", "glyphs_by_stratum", "matrix", "staircase", "gap", "gold", "kaplan_meier"}


def test_tests_count_each_patients_first_scan_once(fitted):
    folder, _, clinical = fitted
    anova = pd.read_csv(folder / "out/anova.csv", index_col="variable").loc["fvc_percent"]
    assert anova["n"] == 36
    assert anova["F"] == pytest.approx(stats.f_oneway(*(clinical["fvc_percent"][6 + k :: 3] for k in range(3)))[0])
    assert pd.read_csv(folder / "out/kaplan_meier.csv").groupby("stratum")["at_risk"].max().tolist() == [12] * 3


def test_row_order_and_jobs_change_nothing(tmp_path):
    table, settings = regions_table(simulate_volumes(60, severity_sd=1)[0]), Settings(resamples=6)
    first, second = (
        analyse(read_regions(save(rows, tmp_path / "regions.csv")), None, settings, jobs, silent)
        for rows, jobs in ((table, 1), (table.sample(frac=1, random_state=0), 2))
    )
    pd.testing.assert_frame_equal(first.strata, second.strata, check_exact=True)
    pd.testing.assert_frame_equal(first.stability, second.stability, check_exact=True)


def test_eight_alike_patients_form_one_stratum(tmp_path):
    volumes_ml = np.repeat(simulate_volumes(1)[0], 8, axis=0)
    clinical = save(clinical_table(volumes_ml)[["id", "fvc_percent", "time", "event"]][1:], tmp_path / "clinical.csv")
    stratify(save(regions_table(volumes_ml), tmp_path / "r.csv"), tmp_path / "out", clinical=clinical)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    for words in ("All patients form one stratum", "With 8 patients", "very same make-up", "1 of 8 patients have no"):
        assert words in page


def test_a_cohort_too_large_for_the_memory_is_refused_before_its_distances(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "free_memory_gb", lambda: 0.3)
    monkeypatch.delattr(study, "dissimilarities")
    with pytest.raises(InputError, match=r"2,001 scans need 1\.2 GB of memory, and 0\.3 GB are free"):
        stratify(save(regions_table(simulate_volumes(2001)[0]), tmp_path / "r.csv"), tmp_path / "out")


def test_numbered_scans_never_get_the_row_of_a_patient_of_that_number(tmp_path):
    table = regions_table(simulate_volumes(4)[0]).assign(
        id=np.repeat([1, 2, 3, 4], 42), patient=np.repeat([1, 1, 2, 3], 42)
    )
    regions = read_regions(save(table, tmp_path / "r.csv"))

    def ages(**columns):
        clinical = read_clinical(save(pd.DataFrame(columns), tmp_path / "c.csv"), {})
        return match(clinical, visits_of(regions, clinical))[0]["age"].fillna(0).to_dict()

    with pytest.raises(InputError, match="'2' names both a patient and a scan of the patient '1'"):
        ages(id=[1, 2, 3], age=[51, 52, 53])
    assert ages(id=[1, 2, 3], patient=[1, 2, 3], age=[51, 52, 53]) == {"1": 51, "3": 52, "4": 53}
    assert ages(id=[1, 2, 3, 4], patient=[1, 1, 2, 3], age=[51, 61, 52, 53]) == {"1": 51, "3": 52, "4": 53}
    assert ages(id=[1, 2, 4], patient=[1, 1, 3], age=[51, 61, 53]) == {"1": 51, "3": 0, "4": 53}


def test_undated_scans_follow_their_numbers_and_an_excluded_one_is_pointed_out(tmp_path):
    volumes_ml = simulate_volumes(3)[0]
    volumes_ml[0] = 0
    table = regions_table(volumes_ml).assign(id=np.repeat(["m0", "m12", "m6"], 42), patient="A")
    regions = read_regions(save(table, tmp_path / "r.csv"))
    assert visits_of(regions, None)["visit"].to_dict() == {"m6": 1, "m12": 2}
    assert "an excluded scan and a usable one (1): A" in regions.cautions[0]


def test_too_few_patients_are_refused(tmp_path):
    with pytest.raises(InputError, match="at least 4 patients"):
        stratify(save(regions_table(simulate_volumes(3)[0]), tmp_path / "r.csv"), tmp_path / "out")


def test_the_model_gives_back_its_cohort_and_places_new_patients(fitted, tmp_path):
    out = fitted[0] / "out"
    own = assign(out, fitted[0] / "classified", tmp_path / "own", report=False)
    assert own.strata["stratum"].tolist() == pd.read_csv(out / "strata.csv")["stratum"].tolist()

    new = regions_table(simulate_volumes(4, types=(*THREE, "ground_glass"), seed=5)[0])
    assign(out / "model.json", save(new, tmp_path / "new.csv"), tmp_path / "new", report=False)
    strata = pd.read_csv(tmp_path / "new/strata.csv")
    np.testing.assert_array_equal(strata["stratum"], [1, 2, 3, np.nan])
    assert strata["description"].str.split().str[0].tolist() == ["Fibrotic:", "Little", "Obstructive:", "Resembles"]
    assert f"the nearest is {strata['nearest_stratum'][3]}" in strata["description"][3]


def test_changes_follow_the_dates_or_the_earlier_table(fitted, tmp_path):
    later, before = volumes_ml = simulate_volumes(2, types=THREE[:2], seed=2)[0]
    table = regions_table(volumes_ml).assign(patient="$a<b$", date=np.repeat(["2024-03-01", "2023-03-01"], 42))
    assign(fitted[0] / "out", save(table, tmp_path / "both.csv"), tmp_path / "dated")
    assert "$a&lt;b$, scan by scan" in (tmp_path / "dated/report.html").read_text("utf-8")
    now, then = save(table[:42].assign(id="A"), tmp_path / "2.csv"), save(table[42:].assign(id="A"), tmp_path / "1.csv")
    assign(fitted[0] / "out", now, tmp_path / "paired", earlier=then, report=False)
    for name in ("dated", "paired"):
        change = pd.read_csv(tmp_path / name / "changes.csv").squeeze()
        assert change[["days", "earlier_stratum", "stratum", "stratum_changed"]].tolist() == [366, 2, 1, 1]
        assert change["honeycomb_change_ml"] == pytest.approx(later[:, 3].sum() - before[:, 3].sum())
        points = 100 * (later[:, 3].sum() / later.sum() - before[:, 3].sum() / before.sum())
        assert change["honeycomb_change_points"] == pytest.approx(points)

    with pytest.raises(InputError, match="swap the tables"):
        assign(fitted[0] / "out", then, tmp_path / "swapped", earlier=now)
    undated = assign(fitted[0] / "out", save(table.drop(columns="date"), now), tmp_path / "undated", report=False)
    assert undated.changes.empty
    assert "their order is unknown" in undated.cautions[-1]


def test_volumes_from_another_classifier_are_refused(fitted, tmp_path):
    table = regions_table(simulate_volumes(1)[0])
    save(table, tmp_path / "regions.csv")
    save(table[["id"]][:1].assign(classifier="xyz"), tmp_path / "cases.csv")
    with pytest.raises(InputError, match="classifier xyz, but the model from abc"):
        assign(fitted[0] / "out", tmp_path, tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "words"),
    [({"format_version": 2}, "update"), ({"kind": "habitus"}, "not a model"), ({"exemplars": []}, "not a model")],
)
def test_another_model_is_refused(fitted, tmp_path, change, words):
    (tmp_path / "model.json").write_text(json.dumps(json.loads((fitted[0] / "out/model.json").read_text()) | change))
    with pytest.raises(InputError, match=words):
        Model.read(tmp_path)


def test_assigning_without_a_report_loads_no_heavy_library(fitted, tmp_path):
    code = (
        "import sys; from lungstrata.cli.parenchyma import app; app(standalone_mode=False); "
        "print('loaded:', *{'matplotlib', 'sklearn', 'numba', 'scipy', 'SimpleITK'} & set(sys.modules))"
    )
    arguments = ["assign", fitted[0] / "out", fitted[0] / "classified", "-o", tmp_path, "--no-report"]
    result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    assert result.stdout.endswith("loaded:\n")
