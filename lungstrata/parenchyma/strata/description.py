"""What a lung, or a stratum's mean lung, is like: its place from fibrotic to obstructive, and the same in words."""

import numpy as np

from lungstrata.parenchyma.patterns import LABELS, PATTERNS
from lungstrata.parenchyma.strata.distance import pattern_shares

KINDS = ("fibrotic", "mixed", "little disease", "obstructive")
"""In the order of the strata. By obstructiveness alone, mixed strata would lie scattered among the nearly normal."""

NOTABLE = 0.1
"""The fibrosis or weighted low attenuation from which a stratum is called fibrotic or obstructive."""

CHECKED_CLASSES = (
    "In the built-in classifier, normal lung and the three LAA grades were checked against expert labels; ground "
    "glass, reticular and honeycomb were not. For a retrained one, see the report of `parenchyma classify`."
)

_FIBROSIS = np.isin(PATTERNS, ("ground_glass", "reticular", "honeycomb"))
_LOW_ATTENUATION = np.array([{"mild_laa": 1, "moderate_laa": 2, "severe_laa": 3}.get(p, 0) / 3 for p in PATTERNS])
_NAMED_SHARE = 0.03
_PREDOMINANCE = 1.5


def mean_lung(volumes_ml: np.ndarray) -> np.ndarray:
    """The (6, 7) lung of mean size and mean make-up. A large lung counts no more than a small one."""
    totals_ml = volumes_ml.sum(axis=(1, 2), keepdims=True)
    return (volumes_ml / totals_ml).mean(axis=0) * totals_ml.mean()


def obstructiveness(volumes_ml: np.ndarray) -> np.ndarray:
    """Low attenuation (mild counts ⅓, moderate ⅔) less fibrosis, as shares of the lung: −1 to 1."""
    return pattern_shares(volumes_ml) @ (_LOW_ATTENUATION - _FIBROSIS)


def kind(lung_ml: np.ndarray) -> str:
    shares = pattern_shares(lung_ml)
    fibrotic, obstructive = shares @ _FIBROSIS >= NOTABLE, shares @ _LOW_ATTENUATION >= NOTABLE
    return (("little disease", "obstructive"), ("fibrotic", "mixed"))[int(fibrotic)][int(obstructive)]


def describe(lung_ml: np.ndarray) -> str:
    """As in ``Fibrotic: 24% reticular, 11% honeycomb; lower zones most``."""
    shares, name = pattern_shares(lung_ml), kind(lung_ml)
    named = [index + 1 for index in np.argsort(-shares[1:], kind="stable")[:3] if shares[index + 1] >= _NAMED_SHARE]
    if name == "little disease" or not named:
        named = [0, *named[:2]]
    labels = (LABELS[PATTERNS[index]] for index in named)
    parts = (f"{shares[index]:.0%} {label[0].lower()}{label[1:]}" for index, label in zip(named, labels, strict=True))
    where = _predominance(lung_ml) if name in ("fibrotic", "obstructive") else []
    return "; ".join([f"{name.capitalize()}: {', '.join(parts)}", *where])


def _predominance(lung_ml: np.ndarray) -> list[str]:
    sides = lung_ml.reshape(2, 3, -1)
    found = []
    for parts in (
        {"upper zones": sides[:, 0], "lower zones": sides[:, 2]},
        {"left lung": sides[0], "right lung": sides[1]},
    ):
        diseased = {name: 1 - pattern_shares(part)[0] for name, part in parts.items() if part.any()}
        if max(diseased.values(), default=0) > _PREDOMINANCE * min(diseased.values(), default=0):
            found.append(f"{max(diseased, key=diseased.__getitem__)} most")
    return found
