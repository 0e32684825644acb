"""Synthetic regional volumes of patients with planted types of disease, and clinical data that follow them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lungstrata.parenchyma.patterns import PATTERNS, REGIONS
from lungstrata.parenchyma.strata.distance import pattern_shares

# Lung volume in ml, then the shares in percent of the six abnormal patterns in the upper and in the lower zones.
TYPES = {
    "honeycombing": (3000, (6, 14, 8, 2, 0, 0), (10, 30, 38, 1, 0, 0)),
    "ground_glass": (3500, (24, 4, 0, 2, 0, 0), (46, 14, 1, 1, 0, 0)),
    "near_normal": (5000, (1, 0, 0, 6, 0, 0), (2, 1, 0, 4, 0, 0)),
    "combined": (5200, (2, 2, 0, 18, 24, 20), (10, 24, 12, 8, 3, 1)),
    "mild_emphysema": (6000, (0, 0, 0, 48, 14, 2), (1, 0, 0, 34, 5, 0)),
    "severe_emphysema": (7200, (0, 0, 0, 12, 26, 56), (1, 1, 0, 28, 32, 22)),
}
_REGION_SHARES = np.array([0.15, 0.17, 0.14, 0.17, 0.2, 0.17])


def simulate_volumes(
    count: int, *, types: Sequence[str] = tuple(TYPES), severity_sd: float = 0.15, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """(count, 6, 7) volumes in ml, and each patient's type. The types take turns.

    ``severity_sd`` is the spread of the log-odds of disease within a type. From about 0.5, types begin to overlap.
    """
    rng, planted = np.random.default_rng(seed), np.resize(types, count)
    volumes_ml = np.empty((count, len(REGIONS), len(PATTERNS)))
    for lung, name in zip(volumes_ml, planted, strict=True):
        lung_ml, upper, lower = TYPES[name]
        abnormal = np.tile(np.linspace(upper, lower, 3), (2, 1)) + 0.2
        shares = np.c_[100 - abnormal.sum(axis=1), abnormal * rng.lognormal(0, severity_sd)]
        shares *= rng.lognormal(0, 0.12, len(PATTERNS)) * rng.lognormal(0, 0.12, shares.shape)
        regions_ml = lung_ml * rng.lognormal(0, 0.12) * rng.dirichlet(600 * _REGION_SHARES)
        lung[:] = shares / shares.sum(axis=1, keepdims=True) * regions_ml[:, None]
    return volumes_ml.round(2), planted


def regions_table(volumes_ml: np.ndarray) -> pd.DataFrame:
    """The volumes as ``regions.csv`` holds them."""
    rows = pd.MultiIndex.from_product([_ids(len(volumes_ml)), REGIONS, PATTERNS], names=["id", "region", "pattern"])
    return pd.DataFrame({"volume_ml": volumes_ml.ravel(), "synthetic": 1}, rows).reset_index()


def clinical_table(volumes_ml: np.ndarray, *, seed: int = 0) -> pd.DataFrame:
    """Lung function, symptoms and months of follow-up that worsen with each patient's fibrosis and emphysema."""
    rng, shares = np.random.default_rng(seed), pattern_shares(volumes_ml)
    fibrosis, emphysema = shares[:, 1:4].sum(axis=1), shares[:, 4:] @ (0.3, 0.7, 1)
    burden = fibrosis + emphysema

    def noisy(mean: np.ndarray | float, sd: float, low: float, high: float) -> np.ndarray:
        return rng.normal(mean, sd, len(shares)).clip(low, high).round().astype(int)

    death, last_seen = rng.exponential(160 * np.exp(-2.5 * fibrosis - 1.5 * emphysema)), noisy(48, 12, 6, 90)
    columns = {
        "id": _ids(len(shares)),
        "age": noisy(65, 8, 35, 90),
        "sex": rng.choice(["F", "M"], len(shares)),
        "fvc_percent": noisy(96 - 75 * fibrosis - 30 * emphysema, 10, 20, 140),
        "fev1_percent": noisy(95 - 55 * fibrosis - 95 * emphysema, 10, 12, 140),
        "fev1_fvc": noisy(76 + 18 * fibrosis - 62 * emphysema, 6, 18, 98) / 100,
        "dlco_percent": noisy(90 - 90 * fibrosis - 80 * emphysema, 10, 10, 130),
        "tlc_percent": noisy(98 - 75 * fibrosis + 55 * emphysema, 10, 30, 180),
        "walk_m": noisy(500 - 330 * burden, 70, 30, 750),
        "mmrc": noisy(0.3 + 4 * burden, 0.8, 0, 4),
        "bmi": noisy(28 - 8 * emphysema, 4, 15, 45),
        "sgrq": noisy(14 + 65 * burden, 12, 0, 100),
        "visual_ground_glass": noisy(45 * shares[:, 1], 2, 0, 48),
        "visual_reticular": noisy(45 * shares[:, 2], 2, 0, 48),
        "visual_honeycomb": noisy(45 * shares[:, 3], 1, 0, 48),
        "visual_emphysema": noisy(45 * emphysema, 3, 0, 48),
        "time": np.minimum(death, last_seen).round(1),
        "event": (death <= last_seen).astype(int),
        "synthetic": 1,
    }
    return pd.DataFrame(columns)


def _ids(count: int) -> list[str]:
    return [f"synthetic_{number:04}" for number in range(1, count + 1)]
