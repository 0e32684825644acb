"""Block sPLS-DA beside R's mixOmics, on noise of the CTC paper's sizes, in CPU seconds on one thread.

Needs an Rscript with mixOmics 6.3 to 6.10, such as that of `micromamba create -p DIR -c conda-forge r-mixomics`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lungstrata.multiblock import BlockSPLSDA, tune

WIDTHS, ROWS, POSITIVES = {"ct": 1562, "pet": 1548}, 56, 15
KEEP = {"ct": [4, 3, 2, 1], "pet": [1, 2, 3, 4]}


def cpu_seconds(work: Callable[[], object]) -> float:
    """The median of seven runs, after one that loads the compiled code."""
    work()
    return float(np.median(timeit.repeat(work, timer=time.process_time, repeat=7, number=1)))


def compare(rscript: str, design: float) -> None:
    rng, ids = np.random.default_rng(0), [f"p{number}" for number in range(ROWS)]
    blocks = {
        name: pd.DataFrame(rng.normal(size=(ROWS, width)), ids).add_prefix(name) for name, width in WIDTHS.items()
    }
    y = pd.Series(np.where(np.arange(ROWS) < POSITIVES, "pos", "neg"), ids, name="y")
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (blocks | {"y": y}).items():
            table.to_csv(Path(folder) / f"{name}.csv")
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RGL_USE_NULL": "TRUE"}
        command = [rscript, str(Path(__file__).with_suffix(".R")), folder, str(design)]
        output = subprocess.run(command, env=os.environ | one_thread, capture_output=True, text=True, check=False)
        if output.returncode:
            sys.exit(output.stderr)
        their_loadings = pd.read_csv(Path(folder) / "loadings.csv", index_col=0).to_numpy()
    version, their_fit, their_tuning = output.stdout.split()[-3:]

    model, untuned = BlockSPLSDA(KEEP, design, "mixomics"), BlockSPLSDA(design=design, start="mixomics")
    rows = {
        "One fit": (cpu_seconds(lambda: model.fit(blocks, y)), their_fit),
        "Tuning, one repeat": (cpu_seconds(lambda: tune(untuned, blocks, y, range(1, 5), repeats=1)), their_tuning),
        "Tuning, a repeat of 20": (
            cpu_seconds(lambda: tune(untuned, blocks, y, range(1, 5), repeats=20)) / 20,
            their_tuning,
        ),
    }
    difference = np.abs(np.abs(pd.concat(model.loadings_.values()).to_numpy()) - np.abs(their_loadings)).max()
    print(f"Design {design:g}; the loadings differ from those of mixOmics {version} by at most {difference:.0e}")
    for name, (ours, theirs) in rows.items():
        print(f"  {name:24}{ours * 1000:7.1f} ms; mixOmics {float(theirs):6.2f} s; {float(theirs) / ours:5.0f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--designs", type=float, nargs="+", default=[0, 0.5, 1])
    options = parser.parse_args()
    if not shutil.which(options.rscript):
        sys.exit(f"{options.rscript} was not found; give --rscript.")
    with threadpool_limits(1):
        for weight in options.designs:
            compare(options.rscript, weight)
