"""`ggn fit` beside the same procedure written plainly with statsmodels and mrmr-selection, in CPU seconds.

The table is synthetic, of the paper's size: 276 nodules of 237 patients, 1,319 correlated features and five signs. Both
run 5 × 10 folds with five inner folds each, on the same folds, and must give the same held-out probabilities. Set
OMP_NUM_THREADS=1. Usage: ggn_fit.py [REPEATS]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from lungstrata.ggn.procedure import Procedure
from lungstrata.ggn.settings import INNER_FOLDS, Settings
from lungstrata.ggn.signs import SIGNS
from lungstrata.stats.folds import stratified_folds

NODULES, PATIENTS, FEATURES, FACTORS = 276, 237, 1319, 30

Predict = Callable[[pd.DataFrame], pd.Series]


def make_table(rng: np.random.Generator) -> pd.DataFrame:
    """Each feature follows one of 30 factors, of which three differ with the outcome."""
    y = rng.permutation(np.arange(NODULES) < 145).astype(int)
    factors = rng.normal(size=(NODULES, FACTORS))
    factors[:, :3] += np.outer(y, [1.1, 0.9, 0.7])
    x = factors[:, np.arange(FEATURES) % FACTORS] + rng.uniform(0.3, 1.5, FEATURES) * rng.normal(
        size=(NODULES, FEATURES)
    )
    features = pd.DataFrame(np.exp(0.3 * x) * 10 ** rng.uniform(-2, 4, FEATURES))
    signs = (rng.random((NODULES, 5)) < 0.2 + np.outer(y, [0.35, 0.45, 0, 0.1, 0.25])).astype(int)
    diameter = np.exp(2.2 + 0.3 * y + 0.35 * rng.normal(size=NODULES))
    known = {"id": [f"n{row:03}" for row in range(NODULES)], "patient": np.arange(NODULES) % PATIENTS, "invasive": y}
    known |= {"age": rng.integers(30, 80, NODULES), "sex": rng.choice(["F", "M"], NODULES), "synthetic": 1}
    known |= {"diameter_mm": diameter, "nodule_type": 1 + (diameter >= 6) + (diameter >= 14) * signs[:, 4]}
    parts = [
        pd.DataFrame(known),
        pd.DataFrame(signs, columns=SIGNS),
        features.rename(columns="original_glcm_F{:04}".format),
    ]
    return pd.concat(parts, axis=1)


def plain_model(x: pd.DataFrame, y: pd.Series, texture: bool) -> Predict:
    """The screen uses scikit-learn's F test; a statsmodels OLS for each feature would be slower still."""
    import statsmodels.api as sm
    from mrmr import mrmr_classif
    from sklearn.feature_selection import f_classif
    from statsmodels.stats.multitest import multipletests

    mean, sd = x.mean(), x.std()
    z, p = (x - mean) / sd, f_classif(x, y)[1]
    left = list(x.columns[(multipletests(p, method="fdr_bh")[1] if texture else p) < 0.05])
    if texture:
        left = mrmr_classif(z[left], y, K=10, n_jobs=1, show_progress=False)
    z, chosen = sm.add_constant(z[left]), ["const"]
    best = sm.Logit(y, z[chosen]).fit(disp=0)
    while left:
        trials = {name: sm.Logit(y, z[[*chosen, name]]).fit(disp=0) for name in left}
        name = min(trials, key=lambda name: trials[name].aic)
        if trials[name].aic >= best.aic:
            break
        best = trials[name]
        chosen.append(name)
        left.remove(name)
    return lambda new: best.predict(((new - mean) / sd).assign(const=1.0)[chosen])


def plain_cross_validation(table: pd.DataFrame, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    import statsmodels.api as sm

    y, patients = table["invasive"], table["patient"]
    blocks = {"texture": table.filter(like="original"), "semantic": table[list(SIGNS)]}
    folds = [stratified_folds(y, settings.folds, groups=patients, rng=rng) for _ in range(settings.repeats)]
    held_out = np.empty((settings.repeats, len(y)))
    for repeat, fold in np.ndindex(settings.repeats, settings.folds):
        train, test = y.index[folds[repeat] != fold], y.index[folds[repeat] == fold]
        inner = stratified_folds(y[train], INNER_FOLDS, groups=patients[train], rng=rng)
        unseen, new = pd.DataFrame({"const": 1.0}, train), pd.DataFrame({"const": 1.0}, test)
        for part, x in blocks.items():
            new[part] = plain_model(x.loc[train], y[train], part == "texture")(x.loc[test])
            for number in range(INNER_FOLDS):
                rest, held = train[inner != number], train[inner == number]
                unseen.loc[held, part] = plain_model(x.loc[rest], y[rest], part == "texture")(x.loc[held])
        held_out[repeat, test] = sm.Logit(y[train], unseen).fit(disp=0).predict(new)
    return held_out


def time_command(table: pd.DataFrame, repeats: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "table.csv", index=False)
        arguments = f"-m lungstrata ggn fit table.csv --outcome invasive --repeats {repeats} -o out".split()
        before = os.times()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    settings = Settings(repeats=int(sys.argv[1]) if len(sys.argv) > 1 else Settings.repeats)
    table = make_table(np.random.default_rng(0))
    blocks = {"semantic": table[list(SIGNS)].to_numpy(float), "texture": table.filter(like="original").to_numpy()}
    start = time.process_time()
    procedure = Procedure(table["invasive"].to_numpy(), table["patient"].to_numpy(), blocks, None, settings)
    held_out = procedure.cross_validate(np.random.default_rng(0)).held_out["combined"]
    ours = time.process_time() - start
    command = time_command(table, settings.repeats)
    print(
        f"Ours: {ours:.2f} s, AUC {held_out.auc():.3f}. The whole command with its report: {command:.2f} s", flush=True
    )

    plain_model(table[list(SIGNS)], table["invasive"], texture=False)  # its imports are not timed
    start = time.process_time()
    expected = plain_cross_validation(table, settings, np.random.default_rng(0))
    peer = time.process_time() - start
    print(f"Plain: {peer:.1f} s; {peer / ours:.0f} times ours, and {peer / command:.0f} times our whole command")
    difference = abs(expit(held_out.scores) - expected).max()
    print(f"Largest difference of a held-out probability: {difference:.1e}")
    assert difference < 1e-6


if __name__ == "__main__":
    main()
