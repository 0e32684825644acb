"""What `ctc fit` reports for many synthetic cohorts of the paper's sizes: pure noise, or with a planted signal."""

import argparse
import time

import numpy as np
import pandas as pd

from lungstrata.ctc.evaluation import cross_validate, held_out_auc, permutation_test
from lungstrata.ctc.paper import run_protocol
from lungstrata.ctc.search import DESIGNS, Search
from lungstrata.ctc.settings import Settings
from lungstrata.ctc.study import wilcoxon_p
from lungstrata.multiblock.residuals import as_block
from lungstrata.progress import silent
from lungstrata.stats.roc import auc, delong

ROWS, PLANTED, NEW_ROWS = 56, 3, 1000
STUDIES = {
    "clinical": ({"clinical": 12}, 15),
    "pair": ({"ct_post": 1562, "pet_post": 1548}, 15),
    "pre": ({"ct_pre": 1562, "pet_pre": 1548, "clinical": 12}, 8),
    "post": (
        {f"{scan}_{time}": width for scan, width in (("ct", 1562), ("pet", 1548)) for time in ("pre", "post", "delta")}
        | {"clinical": 12},
        15,
    ),
}


def draw(widths: dict[str, int], y: np.ndarray, effect_sd: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Independent normal features. In the first two blocks, the first few are higher in the positive class."""
    blocks = {name: rng.normal(size=(len(y), width)) for name, width in widths.items()}
    for values in list(blocks.values())[:2]:
        values[:, :PLANTED] += effect_sd * y[:, None]
    return blocks


def study(seed: int, options: argparse.Namespace) -> dict[str, object]:
    (widths, positives), rng = STUDIES[options.study], np.random.default_rng([seed, 1])
    y, patients = rng.permutation(np.arange(ROWS) < positives).astype(int), np.arange(ROWS)
    blocks = {name: as_block(values) for name, values in draw(widths, y, options.effect, rng).items()}
    chosen = {name: getattr(options, name) for name in ("repeats", "inner_repeats", "components", "permutations")}
    search = Search(blocks, patients, Settings(**chosen, seed=seed))
    nested = cross_validate(search, y, compare=options.paper_protocol, jobs=options.jobs, progress=silent)
    value, (low, high) = held_out_auc(y, nested.scores, patients)
    final, truth = nested.final, 0.5
    row: dict[str, object] = {}
    if options.effect:
        new_y = np.arange(NEW_ROWS) % 2
        new = draw(widths, new_y, options.effect, rng)
        truth = auc(new_y, sum(new[b] @ c for b, c in zip(final.candidate.blocks, final.coefficients, strict=True)))
        row |= {"true_auc": truth, "planted_pair_chosen": final.candidate.blocks == tuple(widths)[:2]}
    plain = np.mean([delong(y, scores).interval for scores in nested.scores], axis=0)
    row |= {"auc": value, "interval_covers": low <= truth <= high, "interval_above_half": low > 0.5}
    row |= {"interval_too_high": low > truth, "plain_delong_covers": plain[0] <= truth <= plain[1]}
    if options.permutations:
        test = permutation_test(search, y, nested.scores, jobs=options.jobs, progress=silent)
        row |= {"p": test.p, "permutations": test.done}
        row |= {f"p_at_most_{level:.2f}": test.p <= level for level in (0.05, 0.1, 0.25, 0.5, 10 / 13)}
    if options.paper_protocol:
        table = run_protocol(search, y, jobs=options.jobs, progress=silent)
        table = table[[candidate.kind in DESIGNS for candidate in search.candidates]]
        row |= {"median_training_auc": table["training_auc"].median(), "best_training_auc": table["training_auc"].max()}
        row |= {"median_same_models_held_out": table["same_models_held_out_auc"].median()}
        good = [scores for scores in nested.by_candidate.values() if held_out_auc(y, scores, patients)[0] > 0.5]
        row |= {"any_star_in_table3": any(wilcoxon_p(y, each) * len(search.candidates) < 0.05 for each in good)}
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--effect", type=float, default=0, help="shift of the planted features, in SD")
    parser.add_argument("--repeats", type=int, default=Settings.repeats)
    parser.add_argument("--inner-repeats", type=int, default=Settings.inner_repeats)
    parser.add_argument("--components", type=int, default=Settings.components)
    parser.add_argument("--permutations", type=int, default=0)
    parser.add_argument("--paper-protocol", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    options, start = parser.parse_args(), time.process_time()
    results = pd.DataFrame([study(options.first_seed + seed, options) for seed in range(options.seeds)])
    print(results.astype(float).agg(["mean", "sem", "std", "min", "max"]).T.round(3).to_string())
    if options.jobs == 1:
        print(f"{(time.process_time() - start) / options.seeds:.1f} CPU seconds a cohort")
