"""The choices of a nodule study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lungstrata.errors import InputError

LEVEL = 0.05
INNER_FOLDS = 5
TEST_FOLDS = 5
"""The test set is one of this many folds: the paper's 8:2 split."""

_LIMITS = {"folds": (2, 100), "repeats": (1, 100), "most_features": (1, 50), "resamples": (100, 100_000)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a table is read and modelled. The defaults are the paper's. Validation has no use for the selection's.

    Attributes:
        positive: The outcome's values that mean invasive. Needed unless it is 1 and 0, yes and no, or histology.
        signs: Columns of 1 and 0 to treat as semantic signs, besides the paper's.
        features: Names or patterns such as ``wavelet*`` of the texture candidates. By default they are recognised.
        ignore: Names or patterns of columns to leave out of everything.
        columns: The table's own name for one of ours, as in ``{"margin": "Edge"}``.
        folds: Of the cross-validation.
        repeats: Of the cross-validation.
        most_features: That mRMR passes on to forward selection.
        resamples: Of each bootstrap.
        seed: For all that is random.
    """

    positive: Sequence[str] = ()
    signs: Sequence[str] = ()
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    folds: int = 10
    repeats: int = 5
    most_features: int = 10
    resamples: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{name.replace('_', ' ')} is {getattr(self, name)}; give {least} to {most:,}")
        for name in ("positive", "signs", "features", "ignore"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} is {getattr(self, name)!r}; give a list, even of one")
