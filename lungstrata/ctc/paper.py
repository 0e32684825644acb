"""The paper's protocol, for comparison with published work. Its AUC is a training AUC, which noise reaches too.

Each candidate is tuned on all rows. Folds are then drawn again, and each fold's model is scored on its own training
rows, as mixOmics' ``perf(auc = TRUE)`` does for block models. The best number of components counts.
"""

import numpy as np
import pandas as pd

from lungstrata.batch import in_parallel
from lungstrata.ctc.evaluation import PAPER, stream
from lungstrata.ctc.search import Candidate, Search
from lungstrata.multiblock.fit import fit_rows
from lungstrata.progress import Progress
from lungstrata.stats.roc import auc

REPEATS = 20


def run_protocol(search: Search, y: np.ndarray, *, jobs: int | None, progress: Progress) -> pd.DataFrame:
    """A row for each candidate, in order: ``components``, ``training_auc``, and ``same_models_held_out_auc``."""
    stage, candidates, rows = "The paper's protocol", search.candidates, []
    progress(stage, 0, len(candidates))
    for row in in_parallel(((_protocol, search, y, candidate) for candidate in candidates), jobs):
        rows.append(row)
        progress(stage, len(rows), len(candidates))
    return pd.DataFrame(rows, columns=["components", "training_auc", "same_models_held_out_auc"])


def _protocol(search: Search, y: np.ndarray, candidate: Candidate) -> tuple[int, float, float]:
    tuning, testing = np.split(search.draw_folds(y, np.ones(len(y), bool), 2 * REPEATS, stream(search, PAPER)), 2)
    _, problem = next(search.problems([candidate], y, aligned=False, distance="max"))
    choice = search.tune(problem, tuning, search.settings.components)
    keep = choice.keep[: choice.n_components]
    training, held_out = [], []
    for repeat in testing:
        pooled = np.empty((len(keep), len(y), problem.n_blocks))
        for fold in np.unique(repeat):
            train = repeat != fold
            fit = fit_rows(problem, train, keep)
            scores = np.array([fit.scores(size + 1)[:, :, 1] for size in range(len(keep))]).round(12)
            pooled[:, ~train] = scores[:, ~train]
            training.append(_combined_aucs(y[train], scores[:, train]))
        held_out.append(_combined_aucs(y, pooled))
    best = int(np.mean(training, axis=0).argmax())
    return best + 1, float(np.mean(training, axis=0)[best]), float(np.mean(held_out, axis=0)[best])


def _combined_aucs(y: np.ndarray, scores: np.ndarray) -> list[float]:
    """For each number of components, the mean of the blocks' AUCs."""
    return [float(np.mean([auc(y, block) for block in each.T])) for each in scores]
