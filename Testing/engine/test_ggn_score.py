"""``ggn segment`` and ``ggn score``, and ``ggn fit`` from scans."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy.special import expit

from helpers import array, command, dice, save
from lungstrata import ggn, radiomics
from lungstrata.demo.ggn import write_cohort
from lungstrata.demo.nodule import Nodule, make_nodule_scan
from lungstrata.errors import InputError
from lungstrata.ggn.scoring import Options
from lungstrata.ggn.sheet import sheet

QUIET = Options(report=False)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("nodules"), cases=40, seed=2, jobs=1)


@pytest.fixture(scope="module")
def scaled(cohort):
    done = command("ggn", "scale", cohort, "-o", cohort.parent / "scaled", "--jobs", 1)
    assert done.returncode == 0, done.stderr
    return cohort.parent / "scaled"


def ball(folder, name, diameter_mm, **more):
    scan = make_nodule_scan(Nodule(diameter_mm=diameter_mm, **more), vessels=0)
    return save(scan.ct, folder / f"{name}.nrrd"), save(scan.mask, folder / f"{name}-mask.nrrd")


def test_segment_takes_ras_and_writes_on_the_cts_grid_however_that_is_stored(data, tmp_path):
    folder = data / "nodules/LIDC-IDRI-0314_n1"
    ct, truth = (
        sitk.DICOMOrient(sitk.ReadImage(folder / f"{name}.nii.gz"), "RAI") for name in ("ct", "mask_consensus50")
    )
    sitk.WriteImage(ct, tmp_path / "ct.nii.gz")
    left, back, up = ct.TransformContinuousIndexToPhysicalPoint(np.argwhere(array(truth)).mean(axis=0)[::-1].tolist())
    done = command("ggn", "segment", tmp_path / "ct.nii.gz", "--point", -left, -back, up, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    found = sitk.ReadImage(tmp_path / "out/nodule.nii.gz")
    assert (found.GetSize(), found.GetDirection()) == (ct.GetSize(), ct.GetDirection())
    assert dice(array(found) > 0, array(truth) > 0) > 0.85
    with pytest.raises(InputError, match="RAS"):
        ggn.segment(tmp_path / "ct.nii.gz", (left, back, up), tmp_path / "lps")


def test_the_published_model_gives_no_texture_probability_unscaled_and_a_range_for_an_open_sign(tmp_path):
    ct, mask = ball(tmp_path, "now", 16, core_mm=8)
    earlier = ball(tmp_path, "then", 16 / 2 ** (1 / 3))[1]
    dates = "--earlier-date", "2022-01-01", "--date", "2023-02-05"
    done = command(
        "ggn",
        "score",
        ct,
        "--mask",
        mask,
        "--sign",
        "Margin=spiculated",
        "--earlier-mask",
        earlier,
        *dates,
        "-o",
        tmp_path / "o",
    )
    assert done.returncode == 0, done.stderr
    row = pd.read_csv(tmp_path / "o/scores.csv").iloc[0]
    assert (
        row[["semantic_probability", "texture_probability", "combined_probability", "pleural_indentation"]].isna().all()
    )
    assert [row["semantic_lowest"], row["semantic_highest"]] == pytest.approx([0.632, 0.962], abs=5e-4)
    assert "ggn scale" in row["score_note"]
    assert (row["attenuation"], row["nodule_type"]) == ("part-solid", 3) and "highly suspicious" in row["advice"]
    assert row["diameter_mm"] == pytest.approx(16, abs=0.6)
    assert row["volume_doubling_days"] == pytest.approx(400, rel=0.05) and math.isnan(row["solid_growth"])
    assert (tmp_path / "o/sheets.pdf").is_file() and (tmp_path / "o/report.html").is_file()


def test_a_scaled_model_is_the_papers_formula_on_the_reference_cohorts_z_scores(cohort, scaled, tmp_path):
    weights = {
        "original_glcm_Correlation": 1.2387,
        "original_shape_Compactness1": -0.6595,
        "original_glszm_LargeAreaLowGrayLevelEmphasis": -0.5846,
        "original_firstorder_10Percentile": 0.4534,
    }
    table = pd.read_csv(cohort)
    pairs = [[sitk.ReadImage(cohort.parent / name) for name in pair] for pair in table[["ct", "mask"]].to_numpy()]
    features = pd.DataFrame([radiomics.extract(*pair, "ggn") for pair in pairs])[list(weights)]
    texture = expit(0.1580 + (features - features.mean()) / features.std() @ pd.Series(weights))
    semantic = expit(-1.414 + 2.7 * table["pleural_indentation"] + 1.953 * (table["margin"] == "lobulated"))
    ggn.score_cohort(cohort, tmp_path, Options(model=scaled), jobs=1)
    found = pd.read_csv(tmp_path / "scores.csv")["combined_probability"]
    assert found.tolist() == pytest.approx(expit(-3.139 + 3.623 * texture + 2.713 * semantic).tolist(), abs=1e-6)
    assert "Synthetic data" in (tmp_path / "report.html").read_text()


def test_fit_from_scans_finds_what_was_planted_and_its_model_ignores_how_a_scan_is_stored(cohort, tmp_path):
    table = pd.read_csv(cohort).rename(columns={"id": "Nodule", "margin": "Edge"})
    table.loc[3, "mask"] = "gone.nrrd"
    table.to_csv(cohort.with_name("mine.csv"), index=False)
    options = "--column", "id=Nodule", "--column", "margin=Edge", "--repeats", 1, "--folds", 5, "--resamples", 100
    done = command(
        "ggn", "fit", cohort.with_name("mine.csv"), "--outcome", "invasive", *options, "-o", tmp_path / "fit"
    )
    assert done.returncode == 0, done.stderr
    metrics = json.loads((tmp_path / "fit/metrics.json").read_text())
    assert metrics["auc"] > 0.7 and metrics["synthetic"] and (metrics["nodules"], metrics["patients"]) == (39, 35)
    assert "gone.nrrd" in pd.read_csv(tmp_path / "fit/excluded.csv")["reason"].item()

    ct, mask = (cohort.parent / table.loc[0, name] for name in ("ct", "mask"))
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(ct), "RAS"), tmp_path / "flipped.nii.gz")
    own = Options(model=tmp_path / "fit", report=False)
    stored, flipped = (
        ggn.score(scan, tmp_path / scan.stem, own, mask=mask).nodules[0] for scan in (ct, tmp_path / "flipped.nii.gz")
    )
    assert flipped.found.features == pytest.approx(stored.found.features, rel=1e-4, abs=1e-9)


def test_a_model_from_another_tools_table_must_be_told_how_to_extract(cohort, scaled, tmp_path):
    model = json.loads((scaled / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(model | {"extraction": None}))
    with pytest.raises(InputError, match="--preset ggn"):
        ggn.score_cohort(cohort, tmp_path / "out", Options(model=tmp_path))


def test_the_nodules_of_one_scan_are_advised_on_together_and_a_bad_one_costs_only_itself(tmp_path):
    ct, mask = ball(tmp_path, "ct", 10)
    labels = sitk.ReadImage(mask)
    labels[3:12, 3:12, 3:9] = 2
    sitk.WriteImage(labels, mask)
    rows = ["$a_{$,ct.nrrd,,,0,0,0,yes", f"b,ct.nrrd,{mask.name},2,,,,", "c,ct.nrrd,,,500,0,0,", "d,ct.nrrd,,,,,,"]
    (tmp_path / "nodules.csv").write_text("\n".join(["id,ct,mask,segment,x,y,z,Pleural indentation", *rows]))
    scores = ggn.score_cohort(tmp_path / "nodules.csv", tmp_path / "out", Options(sheets=True), jobs=1)
    assert [name for name, _ in scores.excluded] == ["c", "d"]
    first, second = (each.row for each in scores.nodules)
    assert (first["pleural_indentation"], second["pleural_indentation"]) == (1, None)
    assert first["scan_advice"] == second["scan_advice"] and first["scan_advice"].startswith("Several subsolid")
    assert pd.read_csv(tmp_path / "out/features.csv")["patient"].nunique() == 1

    page = sheet(scores.nodules[0], scores, -300)
    drawn = page.get_tightbbox()
    assert min(drawn.x0, drawn.y0) > 0.3 and drawn.x1 < page.get_figwidth() - 0.3
    assert [each.row["id"] for each in ggn.score(ct, tmp_path / "all", QUIET, mask=mask).nodules] == ["ct/1", "ct/2"]
    with pytest.raises(InputError, match="several segments"):
        ggn.score(ct, tmp_path / "one", QUIET, mask=mask, signs={"margin": 1})


def test_a_table_as_people_keep_it_loses_no_patient_answer_or_column(tmp_path):
    ball(tmp_path, "ct", 10)
    rows = [
        "ID;CT;x;y;z;Patient ID;Pleural indentation;diameter_mm;earlier_mask;earlier_date;date",
        "a;ct.nrrd;0,125;-0.125;0;202301010001;-;9,5;gone.nrrd;2020-01-01;2021-01-01",
        "b;.\\ct.nrrd;1;1;0;202301010002;1;9,5;;;",
    ]
    (tmp_path / "nodules.csv").write_text("\n".join(rows))
    first, second = (each.row for each in ggn.score_cohort(tmp_path / "nodules.csv", tmp_path / "out", QUIET).nodules)
    assert (first["pleural_indentation"], second["pleural_indentation"]) == (None, 1)
    assert "No growth" in first["cautions"] and "overlaps a" in second["cautions"] and not first["scan_advice"]
    table = pd.read_csv(tmp_path / "out/features.csv")
    assert table["patient"].tolist() == [202301010001, 202301010002] and (table["diameter_mm (table)"] == 9.5).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "either a --mask or a --point"),
        (["--point", 0, 0, 0, "--sign", "edge=1"], "no sign 'edge'"),
        (["--point", 0, 0, 0, "--earlier-mask", "m.nrrd", "--earlier-date", "03/04/2020"], "2024-03-31"),
    ],
)
def test_a_wrong_command_gets_one_message(tmp_path, arguments, words):
    done = command("ggn", "score", tmp_path / "ct.nrrd", *arguments, "-o", tmp_path / "out")
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr
