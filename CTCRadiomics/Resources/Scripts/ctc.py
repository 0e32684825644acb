"""Build the blocks and fit a CTC model in headless Slicer.

Slicer --no-splash --no-main-window --python-script ctc.py COHORT --outcome COLUMN -o OUT [OPTIONS]
"""

import argparse

from CTCRadiomics import CTCRadiomicsLogic
from LungStrataLib.Headless import parseWithColumns, runAndExit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", help="a row a patient, with ct_pre, pet_pre, mask_pre and their _post")
    parser.add_argument("--outcome", required=True, help="a CTC count such as ctc_pre, or a column with two classes")
    parser.add_argument("--segment", help="the tumour's name, in masks that have several")
    parser.add_argument("--carry", action="store_true", help="carry the contour to a later CT that has none")
    parser.add_argument("--exclude", action="append", default=[], help="a column that must not be a predictor")
    parser.add_argument("--threshold", type=float, help="the outcome is positive from this value up")
    parser.add_argument("--permutations", type=int, help="the most shuffles for the p-value")
    parser.add_argument("--repeats", type=int, help="of the outer cross-validation")
    result = CTCRadiomicsLogic().fit(**parseWithColumns(parser))
    print(f"{result.summary()} Report: {result.report}")


runAndExit(main)
