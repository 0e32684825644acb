"""The whole study on a large synthetic cohort (300 phantoms, or the number given): recovery, time and memory."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from common import best_of, peak_memory_gb
from lungstrata import habitus
from lungstrata.demo.habitus import HAZARD_RATIOS, write_cohort
from lungstrata.stats.survival import log_rank


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cohort = write_cohort(Path(folder) / "cohort", cases=int(sys.argv[1]) if sys.argv[1:] else 300, seed=11)
        settings = habitus.Settings(covariates=["age"])
        seconds, study = best_of(1, habitus.fit, cohort, Path(folder) / "out", settings)
        again, _ = best_of(1, habitus.fit, cohort, Path(folder) / "out", settings)
        found = study.phenotypes.merge(pd.read_csv(cohort))
    print(f"{len(found)} kept, {len(study.excluded)} excluded; {seconds:.0f} s, and {again:.0f} s to run again")
    print(f"Peak memory of the main process: {peak_memory_gb():.2f} GB")
    agreement = adjusted_rand_score(found["planted_build"], found["phenotype"])
    print(f"{study.clustering.count} phenotypes; adjusted Rand index {agreement:.3f}")
    assert study.outcome is not None and study.outcome.adjusted is not None
    planted = found.groupby("phenotype")["planted_build"].first().map(HAZARD_RATIOS)
    for row in study.outcome.adjusted.query("variable == 'Phenotype' and p == p").itertuples():
        truth = planted[int(row.level)] / planted[1]
        print(f"Hazard ratio {row.hazard_ratio:.2f} ({row.ci_low:.2f} to {row.ci_high:.2f}); planted {truth}")
    shuffles = (found["phenotype"].sample(frac=1, random_state=seed, ignore_index=True) for seed in range(400))
    false_alarms = np.mean([log_rank(found["time"], found["event"], groups) < 0.05 for groups in shuffles])
    print(f"With outcomes shuffled, log-rank p < 0.05 in {false_alarms:.1%} of 400 draws")


if __name__ == "__main__":
    main()
