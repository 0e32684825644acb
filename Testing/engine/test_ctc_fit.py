import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu
from sklearn.metrics import roc_auc_score

from helpers import command
from lungstrata import ctc
from lungstrata.ctc.dataset import read_dataset
from lungstrata.ctc.features import Feature
from lungstrata.ctc.model import BlockModel, Term
from lungstrata.ctc.settings import names_ctcs, timing_of
from lungstrata.errors import InputError
from lungstrata.multiblock import BlockSPLSDA

QUICK = ctc.Settings(repeats=2, components=2, most_features=2, permutations=0)
ODD, ODD_TOO = "$x^$<b>", "$x^$<b> too"
EXTRACTION = {"setting": {"binWidth": 25}}


def tables(n=48, seed=0):
    """Synthetic blocks, with a signal in the first two features of ct_post and of pet_delta."""
    rng, ids = np.random.default_rng(seed), pd.Index([f"P{number:03}" for number in range(n)], name="id")
    y = np.arange(n) % 3 == 0
    made = {name: pd.DataFrame(rng.normal(size=(n, 40)), ids).add_prefix("f") for name in ("ct_post", "pet_delta")}
    for block in made.values():
        block[["f0", "f1"]] += 1.7 * y[:, None]
    made["ct_post"] = (
        made["ct_post"].rename(columns={"f0": ODD, "f1": ODD_TOO}).assign(extraction=json.dumps(EXTRACTION))
    )
    made["clinical"] = pd.DataFrame({"age": rng.integers(55, 90, n), "stage": rng.choice(["1a", "1b", "2"], n)}, ids)
    counts = {"ctc_post": np.where(y, rng.uniform(1.3, 9, n), rng.uniform(0, 1.2, n)), "ctc_pre": np.arange(n) % 8}
    return made | {"outcomes": pd.DataFrame(counts, ids)}


def write(made, folder):
    folder.mkdir(exist_ok=True)
    for name, table in made.items():
        table.to_csv(folder / f"{name}.csv")
    return {name: folder / f"{name}.csv" for name in made if name != "outcomes"}, folder / "outcomes.csv"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("ctc"), tables()
    made["pet_delta"] = made["pet_delta"].drop("P001")
    made["outcomes"].loc["P002", "ctc_post"] = np.nan
    settings = replace(QUICK, permutations=19, paper_protocol=True)
    return ctc.fit(*write(made, folder), "ctc_post", folder / "out", settings, jobs=1), folder / "out", made


def test_a_planted_signal_is_found(fitted):
    _, out, _ = fitted
    metrics = json.loads((out / "metrics.json").read_bytes())
    assert metrics["blocks"] == ["ct_post", "pet_delta"]
    assert 0.5 < metrics["auc_ci"][0] < metrics["auc"] < metrics["auc_ci"][1] <= 1
    assert metrics["p_value"] == 1 / 20
    assert (
        {ODD, ODD_TOO, "f0", "f1"}
        >= set(pd.read_csv(out / "stability.csv").query("share_of_folds > 0.5")["feature"])
        != set()
    )
    held_out = pd.read_csv(out / "held_out_scores.csv").groupby("repeat")
    assert metrics["auc"] == pytest.approx(np.mean([roc_auc_score(r["outcome"], r["score"]) for _, r in held_out]))


def test_the_report_and_its_tables(fitted):
    _, out, made = fitted
    page = (out / "report.html").read_text("utf-8")
    assert "training AUC" in page and "$x^$&lt;b&gt;" in page and ODD not in page
    assert len(list(out.glob("figures/*.svg"))) == len(list(out.glob("figures/*.png"))) == 6
    assert pd.read_csv(out / "excluded.csv").to_numpy().tolist() == [
        ["P001", "missing from pet_delta"],
        ["P002", "no outcome"],
    ]
    comparison = pd.read_csv(out / "comparison.csv")
    assert len(comparison) == 3 * 4 + 3 and comparison["model"].notna().all()
    assert comparison["share_chosen"].sum() == pytest.approx(1)
    np.testing.assert_allclose(comparison["bonferroni_p"], np.minimum(1, 15 * comparison["wilcoxon_p"]), rtol=1e-6)
    y = made["outcomes"]["ctc_post"].drop(["P001", "P002"]) >= 1.3
    for row in pd.read_csv(out / "selected_features.csv").itertuples():
        values = made[row.block].loc[y.index, row.feature]
        assert row.median_positive == pytest.approx(values[y].median())
        assert row.wilcoxon_p == pytest.approx(mannwhitneyu(values[y], values[~y]).pvalue)


def test_predictions_are_those_of_the_estimator(fitted, tmp_path):
    study, out, made = fitted
    new = tables(12, seed=1)
    ctc.predict(out, write(new, tmp_path)[0], tmp_path / "out")
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv", index_col="id")

    ids, keep = study.data.ids, study.metrics["keep"]
    train, test = ({name: each[name].filter(regex="^[f$]") for name in keep} for each in (made, new))
    model = BlockSPLSDA(keep, {"null": 0, "weighted": 0.5, "full": 1}[study.metrics["design"]])
    model.fit({name: block.loc[ids] for name, block in train.items()}, made["outcomes"].loc[ids, "ctc_post"] >= 1.3)
    np.testing.assert_allclose(predictions["score"], (model.decision_function(test) + 1) / 2, atol=1e-6)
    added = pd.read_csv(tmp_path / "out" / "contributions.csv").groupby("id")["contribution"].sum()
    np.testing.assert_allclose(predictions["threshold"] + added, predictions["score"], atol=1e-6)
    assert (predictions["positive"] == (added > 0)).all()


def test_missing_and_extreme_values_are_noted(fitted, tmp_path):
    terms = Term(Feature("age"), 70, 10, 0.01), Term(Feature("SUV max"), 4, 2, -0.1)
    model = replace(fitted[0].model, prevalence=0.3, blocks={"clinical": BlockModel(terms, None)})
    (tmp_path / "new.csv").write_text("id,Age,suv_max\na,80,3\nb,,5\nc,700,4\n")
    table = ctc.predict(model, {"clinical": tmp_path / "new.csv"}, tmp_path / "out").predictions
    assert table["score"].tolist() == pytest.approx([0.5, 0.2, 6.6])
    assert table["note"][0] == "" and "age of clinical is missing" in table["note"][1] and "63 SD" in table["note"][2]


def test_a_missing_block_is_refused_unless_asked_for(fitted, tmp_path):
    new = tables(4, seed=1)
    blocks, _ = write(new | {"pet_delta": new["pet_delta"][1:]}, tmp_path)
    with pytest.raises(InputError, match="add --block pet_delta=TABLE"):
        ctc.predict(fitted[1], {"ct_post": blocks["ct_post"]}, tmp_path / "out")
    assert ctc.predict(fitted[1], blocks, tmp_path / "out").excluded["id"].tolist() == ["P000"]
    some, alone = (
        ctc.predict(fitted[1], given, tmp_path / "out", partial=True).predictions
        for given in (blocks, {"ct_post": blocks["ct_post"]})
    )
    assert (some["score"] == alone["score"]).tolist() == [True, False, False, False]
    assert "pet_delta" in some["note"][0]


def test_predict_refuses_what_does_not_fit_the_model(fitted, tmp_path):
    new = tables(4, seed=1)
    for block, message in (
        (new["ct_post"].assign(extraction='{"setting": {"binWidth": 10}}'), "binWidth 10"),
        (new["ct_post"].drop(columns=[ODD, ODD_TOO]), "needs the column"),
        (new["ct_post"].assign(**{ODD_TOO: ["1", "big", "2", "3"]}), "id P001.*'big' is no number"),
    ):
        with pytest.raises(InputError, match=message):
            ctc.predict(fitted[1], write(new | {"ct_post": block}, tmp_path)[0], tmp_path / "out")
    content = json.loads((fitted[1] / "model.json").read_bytes())
    for change, message in (
        ({"format_version": 2}, "update"),
        ({"prevalence": None}, "not a CTC"),
        ({"kind": 1}, "not a"),
    ):
        (tmp_path / "model.json").write_text(json.dumps(content | change))
        with pytest.raises(InputError, match=message):
            ctc.Model.read(tmp_path)
    assert ctc.Model.read(fitted[1]) == fitted[0].model


def test_predict_loads_nothing_that_fitting_needs():
    code = (
        "import sys, lungstrata.ctc.prediction; print({'numba', 'sklearn', 'matplotlib', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_command_gives_the_same_whatever_the_order_and_jobs(fitted, tmp_path):
    _, out, made = fitted
    blocks, outcomes = write(
        {name: table.sample(frac=1, random_state=len(name)) for name, table in made.items()}, tmp_path
    )
    options = [f"--block={name}={path}" for name, path in reversed(blocks.items())]
    settings = "--repeats=2", "--components=2", "--most-features=2", "--permutations=19", "--paper-protocol", "--jobs=2"
    done = command(
        "ctc", "fit", *options, "--outcomes", outcomes, "--outcome", "CTC post", "-o", tmp_path / "o", *settings
    )
    assert done.returncode == 0, done.stderr
    for name in "metrics.json", "model.json", "comparison.csv":
        assert (tmp_path / "o" / name).read_bytes() == (out / name).read_bytes()
    assert "47 scored" in command("ctc", "predict", out, *options, "-o", tmp_path / "p").stdout
    assert len(pd.read_csv(tmp_path / "p" / "predictions.csv")) == 47


def test_a_single_block_of_categories(tmp_path):
    made = tables()
    positive = made["outcomes"]["ctc_post"] >= 1.3
    stage = made["clinical"]["stage"].replace("2", "1a").mask(positive ^ (np.arange(48) < 3), "2")
    blocks, outcomes = write({"clinical": stage.to_frame(), "outcomes": made["outcomes"]}, tmp_path)
    study = ctc.fit(blocks, outcomes, "ctc_post", tmp_path / "out", QUICK, jobs=1)
    assert study.model.design == "single" and study.model.blocks["clinical"].columns == ["stage"]

    def scores(*stages):
        pd.DataFrame({"stage": stages}).rename_axis("id").to_csv(tmp_path / "new.csv")
        return ctc.predict(study.model, {"clinical": tmp_path / "new.csv"}, tmp_path / "p")

    mixed = scores("2", "1A", "4")
    assert mixed.predictions["positive"].tolist() == [1, 0] and mixed.excluded["id"].tolist() == ["2"]
    assert scores("2").predictions["score"][0] == mixed.predictions["score"][0]  # alone, it is read as a number


def dataset(made, folder, outcome="ctc_post", **settings):
    return read_dataset(*write(made, folder), outcome, replace(QUICK, **settings))


@pytest.mark.parametrize(
    ("column", "values", "settings", "expected"),
    [
        ("preCTC", [0, 4.9, 5, 30], {}, [0, 0, 1, 1]),
        ("CTCs post-SBRT", [0, 1.2, 1.3, 5], {}, [0, 0, 1, 1]),
        ("ctc", [0, 2, 4, 6], {"timing": "post"}, [0, 1, 1, 1]),
        ("ctc_pre", [0, 1, 0, 1], {}, [0, 1, 0, 1]),
        ("ctc_pre", [0, 2, 4, 6], {"threshold": 3}, [0, 0, 1, 1]),
        ("risk", ["Low", "high", "low", "High"], {}, [0, 1, 0, 1]),
        ("recurred", ["no", "yes", "No", "yes"], {"positive": "no"}, [1, 0, 1, 0]),
        ("site", ["a", "b", "c", "b"], {"positive": "B"}, [0, 1, 0, 1]),
    ],
)
def test_outcomes_become_two_classes(tmp_path, column, values, settings, expected):
    clinical = tables()["clinical"]
    made = {"clinical": clinical, "outcomes": pd.DataFrame({column: values * 12}, clinical.index)}
    assert dataset(made, tmp_path, column, **settings).y.tolist() == expected * 12


def test_names_are_read_by_their_words():
    names = "CTpost", "petDelta2", "Post-SBRT CTCs", "prectc", "CT_PRE", "posterior", "prediction", "CTCAE grade"
    assert [timing_of(name) for name in names] == ["post", "post", "post", "pre", "pre", None, None, None]
    assert list(filter(names_ctcs, names)) == ["Post-SBRT CTCs", "prectc"]


def test_nothing_that_gives_the_outcome_away_is_a_predictor(tmp_path):
    made = tables()
    count = made["outcomes"]["ctc_pre"]
    leaks = {
        "CTC Pre": count,
        "ctc_post": count + 1,
        "logged": np.log1p(count),
        "group": count.ge(5).map({True: "x", False: "y"}),
    }
    leaks |= {"time": count[::-1].to_numpy(), "suv_post": count % 3, "name": count.index, "relapse": count % 2}
    data = dataset(
        {"clinical": made["clinical"].assign(**leaks), "outcomes": made["outcomes"]},
        tmp_path,
        "ctc_pre",
        exclude=["Relapse"],
    )
    assert [each.name for each in data.blocks["clinical"].features] == ["age", "stage: 1a", "stage: 1b", "stage: 2"]
    assert set(data.left_out["column"]) == set(leaks) and "'logged' of clinical is a copy" in data.cautions[0]


def test_a_patients_row_serves_each_lesion(tmp_path):
    made = tables()
    lesions = pd.concat([made["ct_post"].assign(segment="a"), made["ct_post"][:5].assign(segment="b")])
    data = dataset({"ct_post": lesions, "clinical": made["clinical"], "outcomes": made["outcomes"]}, tmp_path)
    patients = data.ids.str[:4]
    assert len(data.ids) == 53 and data.patients.tolist() == patients.str[1:].astype(int).tolist()
    assert (data.blocks["clinical"].values[:, 0] == made["clinical"].loc[patients, "age"]).all()
    assert (data.y == (made["outcomes"].loc[patients, "ctc_post"] >= 1.3)).all()


def test_a_column_is_renamed_in_the_tables_that_have_it(tmp_path):
    made = tables()
    made["outcomes"] = made["outcomes"].rename_axis("Subject")
    assert len(dataset(made, tmp_path, columns={"id": "subject"}).ids) == 48


@pytest.mark.parametrize(
    ("outcome", "settings", "message"),
    [
        ("ctc_pre", {}, "cannot be predicted from ct_post, pet_delta"),
        ("ctc_post", {"timing": "pre"}, "from before treatment"),
        ("nothing", {}, "choose from: ctc_post, ctc_pre"),
        ("ctc_post", {"threshold": 50}, "all on one side of 50"),
        ("ctc_post", {"folds": 20}, "only 16 of 48 patients.*--folds 16"),
        ("ctc_post", {"exclude": ["agee"]}, "no block has such a column"),
        ("ctc_post", {"columns": {"patient": "MRN"}}, "none of the tables has a column 'MRN'"),
        ("ctc_post", {"folds": 1}, "from 2 to 20"),
    ],
)
def test_bad_input_is_explained(tmp_path, outcome, settings, message):
    with pytest.raises(InputError, match=message):
        dataset(tables(), tmp_path, outcome, **settings)


def test_ids_that_never_match_are_shown(tmp_path):
    made = tables()
    with pytest.raises(InputError, match=r"no id is in every table.*clinical has p000"):
        dataset(made | {"clinical": made["clinical"].rename(str.lower)}, tmp_path)
