"""The choices of a stratification. Only the standard library is imported, so that ``--help`` answers at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lungstrata.errors import InputError

MOST_RESAMPLES = 1000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Settings of ``stratify``.

    Attributes:
        separation: The ANOSIM R from which two clusters may not share a stratum. Two neighbouring slices of an even
            continuum have an R of 5/6, so the default lies above that.
        resamples: Subsamples for each stratum's stability; 0 leaves it untested.
        absent_zero: Take every region and pattern that a scan has no row or column for as 0 ml.
        columns: The tables' own name for any column, as in ``{"fvc_percent": "FVC %pred"}``.
        seed: For the subsamples. The strata do not depend on it.
    """

    separation: float = 0.9
    resamples: int = 50
    absent_zero: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.separation <= 1:
            raise InputError(f"separation is {self.separation}; give an ANOSIM R above 0 and at most 1")
        if not 0 <= self.resamples <= MOST_RESAMPLES:
            raise InputError(f"resamples is {self.resamples}; give 0 to {MOST_RESAMPLES}")
