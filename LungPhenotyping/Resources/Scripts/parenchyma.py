"""Classify parenchymal patterns and stratify the cohort in headless Slicer.

Slicer --no-splash --no-main-window --python-script parenchyma.py COHORT -o OUT [OPTIONS]
"""

import argparse
from pathlib import Path

from LungPhenotyping import LungPhenotypingLogic
from LungStrataLib.Headless import parseWithColumns, runAndExit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", help="table with the columns id and ct, or a folder of scans")
    parser.add_argument("--classifier", help="result folder of a training; by default the built-in classifier")
    parser.add_argument("--clinical", help="table of lung function, symptoms and follow-up")
    given, logic = parseWithColumns(parser), LungPhenotypingLogic()
    out, columns, jobs = Path(given["out"]), given["columns"], given["jobs"]
    patterns = logic.classifyCohort(
        given["cohort"], out / "patterns", classifier=given["classifier"], columns=columns, jobs=jobs
    )
    result = logic.stratify(
        patterns.folder,
        out / "strata",
        clinical=given["clinical"],
        columns={"id": columns.get("id", "")},
        jobs=jobs,
        seed=given["seed"],
    )
    for name, reason in (result.excluded | patterns.excluded).items():
        print(f"Excluded {name}: {reason}")
    print(f"{result.summary()} Report: {result.report}")


runAndExit(main)
