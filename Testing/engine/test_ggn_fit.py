import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from helpers import command
from lungstrata import ggn
from lungstrata.cli import app
from lungstrata.errors import InputError
from lungstrata.ggn.columns import read_features, with_our_names
from lungstrata.ggn.fitting import analyse
from lungstrata.ggn.procedure import Procedure
from lungstrata.ggn.sample import read_sample
from lungstrata.report import Report

QUICK = ggn.Settings(folds=5, repeats=2, resamples=200)
FEATURES = CORRELATION, COMPACTNESS, EMPHASIS, PERCENTILE = ggn.published().features


def cohort(seed=0, nodules=160):
    """Synthetic, with two nodules in 40 patients. The correlation, the percentile and two signs tell the outcome."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(nodules) % 2)
    columns = {
        "id": [f"n{row:03}" for row in range(nodules)],
        "patient": np.arange(nodules) % (nodules - 40 if nodules > 40 else nodules),
        "invasive": y,
        "age": rng.normal(50 + 15 * y, 8),
        "diameter_mm": rng.lognormal(2 + 0.3 * y, 0.3),
        "nodule_type": rng.integers(1, 4, nodules),
        "pleural_indentation": (rng.random(nodules) < 0.15 + 0.45 * y) * 1,
        "margin": np.where(
            rng.random(nodules) < 0.2 + 0.45 * y, rng.choice(["lobulated", "Spiculated"], nodules), "smooth"
        ),
        "air_bronchogram": rng.choice(["yes", "no"], nodules),
        CORRELATION: rng.normal(0.4 + 0.12 * y, 0.1),
        COMPACTNESS: rng.uniform(0.02, 0.045, nodules),
        EMPHASIS: rng.lognormal(3, 1, nodules),
        PERCENTILE: rng.normal(-760 + 60 * y, 60),
    }
    return pd.DataFrame(columns | {f"wavelet-LLH_glcm_N{n}": rng.normal(9, 2, nodules) for n in range(40)})


@pytest.fixture
def saved(tmp_path):
    def save(table):
        table.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return save


@pytest.fixture
def studied(saved):
    """A study without its files."""

    def study(table, **changes):
        settings = replace(QUICK, **changes)
        nodules = with_our_names(read_features(saved(table), settings), settings)
        return analyse(read_sample(nodules, "invasive", settings), settings)

    return study


@pytest.fixture
def unsaved_figures(monkeypatch):
    """Figures are still made, but not rendered, which is what takes the time."""
    monkeypatch.setattr(Report, "figure", lambda *_: None)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    cohort().to_csv(folder / "table.csv", index=False)
    options = "--outcome", "Invasive", "--folds", 5, "--repeats", 2, "--resamples", 200, "-o", folder / "out"
    run = command("ggn", "fit", folder / "table.csv", *options)
    assert run.returncode == 0, run.stderr
    assert "Warning" not in run.stderr
    return folder / "out"


def said(result, words):
    return any(words in caution for caution in result.metrics["cautions"])


def test_the_command_finds_what_was_planted_and_writes_its_report(out):
    model, metrics = ggn.Model.read(out), json.loads((out / "metrics.json").read_text())
    assert {CORRELATION, PERCENTILE} <= set(model.features)
    assert set(model.signs) == {"margin", "pleural_indentation"}
    assert metrics["model"] == "combined"
    assert 0.75 < metrics["auc_ci"][0] < metrics["auc"] < metrics["auc_ci"][1] < 1
    assert set(metrics["models"]) == {"semantic", "texture", "combined", "diameter"}
    figures = {"nomogram", "roc", "split_roc", "calibration", "decision_curve", "jitter", "selection"}
    assert figures <= {path.stem for path in out.glob("figures/*.svg")}
    assert pd.read_csv(out / "unused_columns.csv")["column"].tolist() == ["diameter_mm", "nodule_type", "age"]
    assert pd.read_csv(out / "selection.csv", index_col="term")["folds_selected"][CORRELATION] == 1


def test_the_auc_follows_from_the_saved_folds_and_patients_stay_together(out):
    folds = pd.read_csv(out / "cross_validation.csv").merge(cohort()[["id", "patient"]])
    assert folds.groupby(["repeat", "patient"])["fold"].nunique().max() == 1
    parts = [part for _, part in folds.groupby(["repeat", "fold"])]
    areas = [roc_auc_score(part["invasive"], part["combined_probability"]) for part in parts]
    expected = np.average(areas, weights=[part["invasive"].sum() for part in parts])
    assert json.loads((out / "metrics.json").read_text())["auc"] == pytest.approx(expected)
    assert pd.read_csv(out / "split_predictions.csv").groupby("patient")["set"].nunique().max() == 1


def test_saved_models_score_raw_rows_as_statsmodels_and_the_fit_do(out):
    table, model, split = cohort(), ggn.Model.read(out), ggn.Model.read(out / "split_model.json")
    peer = sm.Logit(table["invasive"], sm.add_constant(table[list(model.features)])).fit(disp=0)
    rows = table.to_dict("records")
    assert [model.score(row).texture.value for row in rows] == pytest.approx(peer.predict())
    reported = pd.read_csv(out / "split_predictions.csv")["combined_probability"].tolist()
    assert [split.score(row).combined.value for row in rows] == pytest.approx(reported)


def test_the_order_of_rows_and_columns_is_no_matter(out, studied):
    shuffled = cohort().sample(frac=1, random_state=0)
    study = studied(shuffled[[*shuffled.columns[:9], *shuffled.columns[:8:-1]]])
    assert study.metrics == json.loads((out / "metrics.json").read_text())


def test_held_out_nodules_play_no_part_in_a_fit():
    rng = np.random.default_rng(0)
    y, training = np.tile([0, 1], 60), np.arange(120) < 90
    x = rng.normal(size=(120, 30)) + y[:, None] * (np.arange(30) < 4)
    x[rng.random(x.shape) < 0.03] = np.nan
    other_y, other_x = np.where(training, y, 1), np.where(training[:, None], x, 100 * rng.normal(size=x.shape))
    a, b = (
        Procedure(y, np.arange(120), {"semantic": 1.0 * (x[:, :3] > 0.5), "texture": x}, x[:, 0], QUICK).fit(
            training, np.random.default_rng(0)
        )
        for y, x in ((y, x), (other_y, other_x))
    )
    assert len(a["combined"].terms) > 0
    for part in a:
        assert a[part].regression.coefficients == pytest.approx(b[part].regression.coefficients)


def test_noise_averages_one_half_even_when_patients_repeat_their_nodules():
    areas, patients = [], np.arange(150) // 3
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(50, 1300))[patients] + 0.3 * rng.normal(size=(150, 1300))
        procedure = Procedure(patients % 2, patients, {"texture": x}, None, replace(QUICK, repeats=1))
        areas.append(procedure.cross_validate(rng).held_out["texture"].auc())
    assert np.std(areas) > 0.02  # features were selected
    assert np.mean(areas) == pytest.approx(0.5, abs=0.045)


def test_no_feature_surviving_is_a_result(saved, tmp_path, unsaved_figures):
    table = cohort().filter(regex="^id|^invasive|N1")
    study = ggn.fit(saved(table), tmp_path / "out", "invasive", QUICK)
    assert (study.metrics["auc"], study.main) == (0.5, "texture")
    assert said(study, "No feature survives")
    assert said(study, "no usable sign")
    assert ggn.Model.read(tmp_path / "out").score({}).texture.value == pytest.approx(0.5)
    assert "NaN" not in (tmp_path / "out/metrics.json").read_text()


def test_perfect_separation_is_a_result(saved, tmp_path, unsaved_figures):
    table = cohort().assign(pleural_indentation=lambda t: t["invasive"])
    table[EMPHASIS] = table["invasive"] + table[COMPACTNESS]
    study = ggn.fit(saved(table), tmp_path / "out", "invasive", QUICK)
    assert study.metrics["auc"] == 1 > study.metrics["auc_ci"][0]
    assert said(study, "Firth")
    assert said(study, f"{EMPHASIS} alone")
    assert study.coefficients()["se"].max() < 1000


def test_gaps_are_filled_or_set_aside_and_named(studied):
    table = cohort().astype(object)
    table.loc[0, "invasive"] = table.loc[2:6, "margin"] = table.loc[7:9, CORRELATION] = None
    table.loc[1, CORRELATION:] = table.loc[100:, "air_bronchogram"] = table.loc[:20, "diameter_mm"] = None
    study = studied(table)
    assert list(study.sample.excluded) == ["n000", "n001"]
    assert said(study, "an unanswered sign: 5.")
    assert said(study, "a missing feature: 3.")
    assert said(study, "air_bronchogram (missing in 38%")
    known = table.loc[21:].astype({"invasive": int})
    assert study.metrics["models"]["diameter"]["auc"] == pytest.approx(
        roc_auc_score(known["invasive"], known["diameter_mm"]), abs=0.03
    )


def test_another_tools_table_offers_no_clinical_column_or_copy_of_the_outcome(studied):
    table = cohort().rename(columns={CORRELATION: "corr", "margin": "Edge", "patient": "PatientID"})
    table = table.filter(regex="^(?!original|wavelet)").assign(
        noise=cohort()[EMPHASIS], CEA_level=cohort()[COMPACTNESS]
    )
    table = table.assign(truth=1.5 - table["invasive"], serial=np.arange(160), cavity=table["pleural_indentation"])
    table["invasive"] = np.where(table["invasive"], "IAC", np.resize(["AIS", "MIA"], 160))
    study = studied(table, columns={"margin": "edge"}, signs=["Cavity"])
    assert list(study.sample.features) == ["corr", "noise"]
    assert list(study.sample.signs) == ["pleural_indentation", "margin", "air_bronchogram", "Cavity"]
    assert study.metrics["patients"] == 120
    assert said(study, "taken as texture features: corr, noise")
    assert said(study, "copies of the outcome: truth")
    assert list(studied(table, features=["c*"], ignore=["cav*"]).sample.features) == ["CEA_level", "corr"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="invasive"), {}, "no column 'invasive'"),
        (lambda t: t.assign(invasive=t["invasive"] + 1), {}, "--positive"),
        (lambda t: t, {"positive": ["IAC"]}, "no nodule has"),
        (lambda t: t.assign(invasive=1), {}, "both invasive and other"),
        (lambda t: t.assign(margin="blurred"), {}, "id n000: margin is 'blurred'"),
        (lambda t: t.head(15), {}, "add patients"),
        (lambda t: t, {"folds": 99}, "use --folds"),
        (lambda t: t, {"features": ["log*"]}, "matches no column"),
        (lambda t: t.iloc[:, :5], {}, "no feature or sign"),
    ],
)
def test_bad_tables_are_refused(studied, change, options, message):
    with pytest.raises(InputError, match=message):
        studied(change(cohort()), **options)


def z_scored(table):
    features = table.loc[:, CORRELATION:]
    return table.assign(**(features - features.mean()) / features.std())


def test_scaling_gives_the_published_formula_z_scores(saved, tmp_path):
    table = cohort()
    without = table.assign(original_shape_Sphericity=(6 * np.pi * table[COMPACTNESS]) ** (2 / 3))
    ggn.scale(saved(without.drop(columns=["invasive", COMPACTNESS])), tmp_path / "out")
    model = ggn.Model.read(tmp_path / "out")
    expected = expit(0.158 + z_scored(table)[list(FEATURES)] @ [1.2387, -0.6595, -0.5846, 0.4534])
    assert [model.score(row).texture.value for row in table.to_dict("records")] == pytest.approx(expected.tolist())
    for bad, message in ((z_scored(table), "z-scored"), (table.head(29), "too few"), (table.iloc[:, :11], EMPHASIS)):
        with pytest.raises(InputError, match=message):
            ggn.scale(saved(bad), tmp_path / "refused")


@pytest.mark.parametrize("kind", ["logistic", "intercept"])
def test_recalibration_leaves_nothing_to_correct(out, saved, tmp_path, kind, unsaved_figures):
    table = cohort(seed=1).sort_values("invasive").iloc[50:]
    result = ggn.validate(out, saved(table), tmp_path / "new", "invasive", QUICK, recalibrate=kind)
    old, new = (
        [ggn.Model.read(folder).score(row).combined.value for row in table.to_dict("records")]
        for folder in (out, tmp_path / "new")
    )
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(table["invasive"], old))
    assert np.mean(new) == pytest.approx(table["invasive"].mean())
    line = sm.Logit(table["invasive"].to_numpy(), sm.add_constant(logit(new))).fit(disp=0).params
    assert line == pytest.approx([0, 1], abs=1e-6) if kind == "logistic" else np.ptp(logit(new) - logit(old)) < 1e-9


def test_the_published_model_on_raw_features_is_the_semantic_one(saved, tmp_path, unsaved_figures):
    table = cohort().assign(margin=lambda t: t["margin"].mask(t.index < 3))
    result = ggn.validate("published", saved(table), tmp_path / "out", "invasive", QUICK, recalibrate="logistic")
    assert list(result.metrics["models"]) == ["semantic", "diameter"]
    assert said(result, "ggn scale")
    assert set(result.sample.excluded.values()) == {"unanswered: margin"}
    assert result.recalibrated.parts == ("semantic",)


def test_scaling_then_validating_from_the_command_line(saved, tmp_path, unsaved_figures, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(cohort().rename(columns={CORRELATION: "corr"}))
    for arguments in ("scale table.csv -o scaled", "validate scaled table.csv --outcome invasive -o new --recalibrate"):
        run = CliRunner().invoke(app, ["ggn", *arguments.split(), "--column", f"{CORRELATION}=corr"])
        assert run.exit_code == 0, run.exception
    assert "combined: AUC 0." in run.output
    assert ggn.Model.read("new").scaling == ggn.Model.read("scaled").scaling


def test_validation_refuses_features_of_another_kind(out, saved, tmp_path):
    model = replace(ggn.Model.read(out), extraction={"setting": {"binWidth": 25}})
    for table, message in (
        (z_scored(cohort()), "holds z-scores"),
        (cohort().assign(extraction='{"setting":{"binWidth":10}}'), "binWidth 10"),
        (cohort().iloc[:, :5], "no part of the model"),
    ):
        with pytest.raises(InputError, match=message):
            ggn.validate(model, saved(table), tmp_path / "out", "invasive")
    with pytest.raises(InputError, match="holds the model"):
        ggn.validate(out / "model.json", saved(cohort()), out, "invasive")


def test_the_published_texture_formula_on_a_public_table(data, tmp_path, unsaved_figures):
    file = data / "tables/Zhang2023/Zhang2023.csv.gz"
    table = pd.read_csv(file).rename(columns={"original_shape_Sphericity": COMPACTNESS})
    expected = roc_auc_score(table["Target"], table[list(FEATURES)] @ [1.2387, -0.6595, -0.5846, 0.4534])
    result = ggn.validate("published", file, tmp_path, "Target", QUICK)
    assert (result.metrics["model"], result.metrics["auc"]) == ("texture", pytest.approx(expected))
    assert said(result, "Sphericity stands in")
