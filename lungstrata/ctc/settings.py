"""The choices of a CTC study, and what the names of blocks and columns say."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lungstrata.errors import InputError

PAPER_BLOCKS = ("ct_pre", "ct_post", "ct_delta", "pet_pre", "pet_post", "pet_delta", "clinical")
THRESHOLDS_PER_ML = {"pre": 5.0, "post": 1.3}

_KNOWN_WORDS = "ct|pet|suv|ctcs?|count|pre|post|delta|rt|sbrt|treatment"
_RANGES = {
    "folds": (2, 20),
    "repeats": (1, 100),
    "inner_repeats": (1, 100),
    "components": (1, 10),
    "most_features": (1, 30),
    "permutations": (0, 100_000),
    "seed": (0, 2**63 - 1),
}
_CHOICES: dict[str, tuple[Any, ...]] = {"timing": (None, "pre", "post"), "distance": ("max", "centroid", "mahalanobis")}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How ``ctc fit`` defines the outcome, searches and validates.

    Attributes:
        threshold: A number from this value up is positive. Default for a CTC count: 5 before treatment, 1.3 after.
        positive: Or the value that is positive, against all others.
        timing: Whether the outcome was measured before (``"pre"``) or after (``"post"``) treatment. By default, what
            the column's name says.
        exclude: Columns of the blocks that must not be predictors.
        columns: The tables' own names for ``id`` and ``patient``.
        folds: Of the outer cross-validation, and of the inner one if the smaller class allows.
        repeats: Of the outer cross-validation, which gives the AUC.
        inner_repeats: Of the inner cross-validation, which makes the choices.
        components: The most components.
        most_features: The most features that a component keeps of a block; twice as many in a one-block model.
        distance: How tuning turns components into classes.
        permutations: The most shuffles of the outcome for the p-value.
        paper_protocol: Also work out the training AUC, as the paper does.
    """

    threshold: float | None = None
    positive: str | None = None
    timing: str | None = None
    exclude: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    folds: int = 5
    repeats: int = 5
    inner_repeats: int = 3
    components: int = 4
    most_features: int = 4
    distance: str = "max"
    permutations: int = 99
    paper_protocol: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not hasattr(value, "__index__") or not least <= value <= most:
                raise InputError(f"{name.replace('_', ' ')} is {value!r}; give a whole number from {least} to {most:,}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} is {getattr(self, name)!r}; choose from {', '.join(filter(None, choices))}")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise InputError(f"the threshold is {self.threshold}; give a number")
        if self.threshold is not None and self.positive is not None:
            raise InputError("both a threshold and a positive value are given; give one of them")


def _says(name: str, words: str) -> bool:
    """Whether a name has one of these words, alone or run together with others that we know, as in ``preCTCs``."""
    parts = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(re.fullmatch(f"(?:{_KNOWN_WORDS})*(?:{words})(?:{_KNOWN_WORDS})*", part) for part in parts)


def timing_of(name: str) -> str | None:
    """``"post"`` if the name of a block or column says that it is known only after treatment, ``"pre"``, or None."""
    if _says(name, "post|after|delta|followup"):
        return "post"
    return "pre" if _says(name, "pre|before|baseline") else None


def names_ctcs(name: str) -> bool:
    return _says(name, "ctcs?")
