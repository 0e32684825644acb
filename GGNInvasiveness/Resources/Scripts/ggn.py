"""Fit the nodule models in headless Slicer.

Slicer --no-splash --no-main-window --python-script ggn.py TABLE --outcome COLUMN -o OUT [OPTIONS]
"""

import argparse

from GGNInvasiveness import GGNInvasivenessLogic
from LungStrataLib.Headless import parseWithColumns, runAndExit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a row a nodule, with its features or its ct and mask")
    parser.add_argument("--outcome", required=True, help="column that says whether a nodule is invasive")
    parser.add_argument("--positive", action="append", default=[], help="a value of the outcome that means invasive")
    result = GGNInvasivenessLogic().fit(**parseWithColumns(parser))
    print(f"{result.summary()} Report: {result.report}")


runAndExit(main)
