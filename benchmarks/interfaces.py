"""Each feature's time from Python, from the command line and from the Slicer logic, start-up and report included.

    python run.py benchmark interfaces [habitus] [parenchyma] [ggn] [ctc]

The Slicer column needs the environment that `python run.py test extension` makes.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from common import best_of, data_folder, full_size_scan
from lungstrata import ctc, ggn, habitus, parenchyma
from lungstrata.chest import measure_lungs
from lungstrata.demo import ctc as ctc_demo
from lungstrata.demo import ggn as ggn_demo
from lungstrata.demo import strata as strata_demo
from lungstrata.ggn.scoring import Options

ROOT = Path(__file__).resolve().parents[1]
SLICER = ROOT / ".venv-slicer"

IN_SLICER = """
import importlib, sys, time, slicer
module, setup, timed, out = sys.argv[1:]
logic = getattr(importlib.import_module(module), module + "Logic")()
from LungStrataLib.Contours import Contour
load = lambda path: slicer.modules.volumes.logic().AddArchetypeVolume(path, "ct", 0)
exec(setup)
start = time.perf_counter()
exec(timed)
print(time.perf_counter() - start)
"""


class Feature(NamedTuple):
    """``python`` is given a result folder. In Slicer, ``setup`` is not timed."""

    name: str
    python: Callable[[Path], object]
    command: list[object]
    setup: str
    timed: str


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "lungstrata", *map(str, arguments)], check=True, capture_output=True)


def in_slicer(module: str, feature: Feature, out: Path) -> float:
    if not SLICER.exists():
        return float("nan")
    script = out.with_name("script.py")
    script.write_text(IN_SLICER)
    launch = [SLICER / "bin/python", "-m", "desktop.application", ROOT / module, script]
    done = subprocess.run(
        list(map(str, [*launch, module, feature.setup, feature.timed, out])),
        cwd=ROOT / "Testing/extension",
        env=os.environ | {"LUNGSTRATA_PACKAGES": str(SLICER / "private packages é")},
        capture_output=True,
        check=False,
    )
    return json.loads(done.stdout.splitlines()[-1])


def habitus_features(folder: Path) -> Iterator[Feature]:
    cohort, scans, model = data_folder() / "cohort.csv", data_folder() / "chest_ct", folder / "model"
    habitus.fit(cohort, model)
    for size, ct in ("5 M voxels", scans / "R01-001/ct.nii.gz"), ("35 M voxels", scans / "LIDC-IDRI-0001/ct.nii.gz"):
        setup = f"ct = load({str(ct)!r})"
        yield Feature(f"lungs, {size}", partial(measure_lungs, ct), ["lungs", ct], setup, "logic.segment(ct)")
        assign = partial(habitus.assign, model, ct), ["habitus", "assign", model, ct]
        yield Feature(f"habitus assign, {size}", *assign, setup, f"logic.assign(ct, {str(model)!r})")
    fit = partial(habitus.fit, cohort), ["habitus", "fit", cohort]
    yield Feature("habitus fit, 11 scans", *fit, "", f"logic.fit({str(cohort)!r}, out).load()")


def parenchyma_features(folder: Path) -> Iterator[Feature]:
    for size, name in ("5 M voxels", "R01-001"), ("32 M voxels", "LIDC-IDRI-0002"):
        ct = data_folder() / "chest_ct" / name / "ct.nii.gz"
        classify = partial(parenchyma.classify, ct, report=False), ["parenchyma", "classify", ct, "--no-report"]
        yield Feature(f"parenchyma classify, {size}", *classify, f"ct = load({str(ct)!r})", "logic.classify(ct)")
    table = folder / "regions.csv"
    strata_demo.regions_table(strata_demo.simulate_volumes(1322)[0]).to_csv(table, index=False)
    stratify = partial(parenchyma.stratify, table), ["parenchyma", "stratify", table]
    yield Feature("parenchyma stratify, 1,322", *stratify, "", f"logic.stratify({str(table)!r}, out).load()")


def ggn_features(folder: Path) -> Iterator[Feature]:
    whole, centre = full_size_scan()
    sitk.WriteImage(whole, folder / "whole.nrrd")
    scans = {
        "79 M voxels": (folder / "whole.nrrd", whole.TransformContinuousIndexToPhysicalPoint(centre[::-1].tolist()))
    }
    mask = sitk.ReadImage(data_folder() / "nodules/LIDC-IDRI-0314_n1/mask_consensus50.nii.gz")
    middle = np.argwhere(sitk.GetArrayViewFromImage(mask)).mean(axis=0)[::-1].tolist()
    scans["a crop"] = (
        data_folder() / "nodules/LIDC-IDRI-0314_n1/ct.nii.gz",
        mask.TransformContinuousIndexToPhysicalPoint(middle),
    )
    for size, (ct, (left, back, up)) in scans.items():
        point = -left, -back, up
        yield Feature(
            f"click to score, {size}",
            partial(ggn.score, ct, options=Options(report=False), point_ras_mm=point),
            ["ggn", "score", ct, "--no-report", "--point", *point],
            f"ct = load({str(ct)!r})",
            f"logic.addNodule(ct, {point})",
        )
    cohort = ggn_demo.write_cohort(folder / "nodules")
    fit = partial(ggn.fit, cohort, outcome="invasive"), ["ggn", "fit", cohort, "--outcome", "invasive"]
    yield Feature("ggn fit, 120 scans", *fit, "", f"logic.fit({str(cohort)!r}, out, 'invasive').load()")


def ctc_features(folder: Path) -> Iterator[Feature]:
    case, table = data_folder() / "petct/STS_001", folder / "patient.csv"
    ct, pet, mask = str(case / "CT/image"), str(case.with_name("STS_001_raw_pet") / "image"), str(case / "CT/mask")
    table.write_text(f"id,ct_pre,pet_pre,mask_pre\na,{ct},{pet},{mask}\n")
    setup = (
        "from CTCRadiomicsLib.Patient import Examination, Patient\n"
        f"ct, pet = logic.loadScan({ct!r}, 'ct'), logic.loadScan({pet!r}, 'pet')\n"
        f"before = Examination(ct, Contour.of(logic.loadContours({mask!r}, ct)), pet)"
    )
    blocks = partial(ctc.blocks, table, report=False), ["ctc", "blocks", table, "--no-report"]
    yield Feature("ctc blocks, one DICOM PET/CT", *blocks, setup, "logic.analyse(Patient(before))")
    cohort = ctc_demo.write_cohort(folder / "patients")
    yield Feature(
        "ctc fit, 40 patients, no p-value",
        partial(ctc.fit_scans, cohort, "ctc_post", settings=ctc.Settings(permutations=0)),
        ["ctc", "fit", cohort, "--outcome", "ctc_post", "--permutations", 0],
        "",
        f"logic.fit({str(cohort)!r}, out, 'ctc_post', permutations=0).load()",
    )


STUDIES = {
    "habitus": ("LungPhenotyping", habitus_features),
    "parenchyma": ("LungPhenotyping", parenchyma_features),
    "ggn": ("GGNInvasiveness", ggn_features),
    "ctc": ("CTCRadiomics", ctc_features),
}


def main(folder: Path) -> None:
    print(f"--help: {best_of(3, command, '--help')[0]:.2f} s\n{'':36} Python s  command s  Slicer s")
    for module, features in (STUDIES[name] for name in sys.argv[1:] or STUDIES):
        for feature in features(folder):
            times = []
            for _ in range(2):  # the first may compile
                out = Path(tempfile.mkdtemp(dir=folder))
                python = best_of(1, feature.python, out / "python")[0]
                shell = best_of(1, command, *feature.command, "-o", out / "command")[0]
                times.append((python, shell, in_slicer(module, feature, out / "slicer")))
            print("{:36} {:8.1f} {:10.1f} {:9.1f}".format(feature.name, *np.min(times, axis=0)), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
