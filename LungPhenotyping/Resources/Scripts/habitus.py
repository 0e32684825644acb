"""Run the body-habitus study in headless Slicer.

Slicer --no-splash --no-main-window --python-script habitus.py COHORT -o OUT [OPTIONS]
"""

import argparse

from LungPhenotyping import LungPhenotypingLogic
from LungStrataLib.Headless import parseWithColumns, runAndExit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", help="table with the columns id and ct, or a folder of scans")
    parser.add_argument("--clusters", type=int, help="number of phenotypes; by default the elbow")
    parser.add_argument("--covariate", dest="covariates", action="append", default=[], help="column to adjust for")
    parser.add_argument("--reference", help="id or path of the scan to register to")
    parser.add_argument("--spacing", type=float, help="voxel size of the common space, in mm")
    result = LungPhenotypingLogic().fit(**parseWithColumns(parser))
    for name, reason in result.excluded.items():
        print(f"Excluded {name}: {reason}")
    print(f"{len(result.phenotypes)} scans were used. Report: {result.report}")


runAndExit(main)
