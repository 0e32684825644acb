"""Each feature's time from Python, from the command line and from the Slicer logic, start-up and report included.

The Slicer column needs the environment that `python run.py test extension` makes.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import best_of, data_folder
from lungstrata import habitus
from lungstrata.chest import measure_lungs

ROOT = Path(__file__).resolve().parents[1]
SLICER = ROOT / ".venv-slicer"

IN_SLICER = """
import json, sys, time, slicer
from LungPhenotyping import LungPhenotypingLogic
method, path, *rest = sys.argv[1:]
scan = path if method == "fit" else slicer.modules.volumes.logic().AddArchetypeVolume(path, "ct", 0)
start = time.perf_counter()
result = getattr(LungPhenotypingLogic(), method)(scan, *rest)
if method == "fit":
    result.load()
print(json.dumps(time.perf_counter() - start))
"""


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "lungstrata", *map(str, arguments)], check=True, capture_output=True)


def in_slicer(folder: Path, *arguments: object) -> float:
    if not SLICER.exists():
        return float("nan")
    (folder / "script.py").write_text(IN_SLICER)
    launch = [SLICER / "bin/python", "-m", "desktop.application", ROOT / "LungPhenotyping", folder / "script.py"]
    environment = os.environ | {"LUNGSTRATA_PACKAGES": str(SLICER / "private packages é")}
    done = subprocess.run(
        list(map(str, [*launch, *arguments])),
        cwd=ROOT / "Testing/extension",
        env=environment,
        capture_output=True,
        check=False,
    )
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    cohort, scans = data_folder() / "cohort.csv", data_folder() / "chest_ct"
    small, large = scans / "R01-001/ct.nii.gz", scans / "LIDC-IDRI-0001/ct.nii.gz"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model = folder / "model"
        habitus.fit(cohort, model)  # loads and compiles everything
        in_slicer(folder, "fit", cohort, folder / "warm")
        print(f"--help: {best_of(3, command, '--help')[0]:.2f} s\n{'':28} Python s  command s  Slicer s")
        features: dict[str, tuple[Any, ...]] = {
            "lungs, 5 M voxels": (measure_lungs, ["lungs"], [small], ["segment", small]),
            "lungs, 35 M voxels": (measure_lungs, ["lungs"], [large], ["segment", large]),
            "assign, 5 M voxels": (habitus.assign, ["habitus", "assign"], [model, small], ["assign", small, model]),
            "assign, 35 M voxels": (habitus.assign, ["habitus", "assign"], [model, large], ["assign", large, model]),
            "fit, 11 scans": (habitus.fit, ["habitus", "fit"], [cohort], ["fit", cohort, folder / "slicer"]),
        }
        for number, (name, (function, words, inputs, call)) in enumerate(features.items()):
            python, _ = best_of(1, function, *inputs, folder / f"python {number}")
            shell, _ = best_of(1, command, *words, *inputs, "-o", folder / f"command {number}")
            print(f"{name:28} {python:8.1f} {shell:10.1f} {in_slicer(folder, *call):9.1f}")


if __name__ == "__main__":
    main()
