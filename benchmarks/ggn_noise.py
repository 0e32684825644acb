"""Does the held-out AUC of `ggn fit` tell the truth? Synthetic cohorts with no, weak and strong signal.

Each cohort has 1,300 Gaussian features in correlated families of 20, and five signs. The truth is the AUC, on 10,000
new nodules, of the model fitted to the whole cohort. Usage: ggn_noise.py [SEEDS [SCENARIO ...]]
"""

import sys
from dataclasses import dataclass

import numpy as np

from lungstrata.ggn.procedure import Fitted, Procedure
from lungstrata.ggn.settings import Settings
from lungstrata.stats.roc import auc

FEATURES, FAMILY, PLANTED = 1300, 20, [0, 20, 40]


@dataclass(frozen=True)
class Scenario:
    """``shift`` is the difference of the planted features between the outcomes, in SDs."""

    nodules: int
    shift: float = 0
    signs: bool = False
    per_patient: int = 1


SCENARIOS = {
    "noise": Scenario(276),
    "noise-small": Scenario(80),
    "noise-patients": Scenario(276, per_patient=3),
    "noise-signs": Scenario(276, signs=True),
    "weak": Scenario(276, 0.4),
    "moderate": Scenario(276, 0.6),
    "strong": Scenario(276, 1),
    "strong-small": Scenario(80, 1),
    "strong-signs": Scenario(276, 1, signs=True),
}


def draw(scenario: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """A patient's nodules share their outcome and most of their features' variance."""
    patients = np.arange(scenario.nodules) // scenario.per_patient
    count = patients[-1] + 1
    y = rng.permutation(np.arange(count) < 0.525 * count)[patients].astype(float)
    families = rng.normal(size=(count, FEATURES // FAMILY)).repeat(FAMILY, axis=1)
    x = (np.sqrt(0.5) * families + np.sqrt(0.3) * rng.normal(size=(count, FEATURES)))[patients]
    x += np.sqrt(0.2) * rng.normal(size=x.shape)
    x[:, PLANTED] += scenario.shift * y[:, None]
    rates = 0.3 + np.outer(y, [0.3, 0.3, 0, 0, 0]) * (scenario.shift > 0)
    signs = {"semantic": (rng.random(rates.shape) < rates).astype(float)} if scenario.signs else {}
    return y, patients, signs | {"texture": x}


def apply(fits: dict[str, Fitted], part: str, blocks: dict[str, np.ndarray]) -> np.ndarray:
    fitted = fits[part]
    if fitted.selection is None:
        inputs = [1 / (1 + np.exp(-apply(fits, term, blocks))) for term in fitted.terms]
        return fitted.regression.logit(np.reshape(inputs, (-1, len(blocks["texture"]))).T)
    x, screen = blocks[part][:, fitted.terms], fitted.selection.screen
    return fitted.regression.logit(
        (x - screen.mean[fitted.terms]) / screen.sd[fitted.terms] if part == "texture" else x
    )


def main() -> None:
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print(f"{seeds} cohorts each\nscenario        mean auc (SE)   pooled   truth  covered  width  planted found")
    for name in sys.argv[2:] or SCENARIOS:
        scenario, rows = SCENARIOS[name], []
        new_y, _, new = draw(Scenario(10_000, scenario.shift, scenario.signs), np.random.default_rng(2**32))
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            y, patients, blocks = draw(scenario, rng)
            procedure, part = (
                Procedure(y, patients, blocks, None, Settings()),
                "combined" if scenario.signs else "texture",
            )
            held, fits = procedure.cross_validate(rng).held_out[part], procedure.fit(y >= 0, rng)
            truth, (low, high) = auc(new_y, apply(fits, part, new)), held.interval()
            pooled = np.mean([auc(y, scores) for scores in held.scores])
            found = np.isin(PLANTED, fits["texture"].terms).mean()
            rows.append((held.auc(), pooled, truth, low <= truth <= high, high - low, found))
        mean, error = np.array(rows).mean(axis=0), np.array(rows)[:, 0].std(ddof=1) / np.sqrt(seeds)
        print(
            f"{name:15} {mean[0]:.3f} ({error:.3f}) {mean[1]:10.3f} {mean[2]:7.3f} {mean[3]:8.1%} {mean[4]:6.3f} "
            f"{mean[5]:14.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
