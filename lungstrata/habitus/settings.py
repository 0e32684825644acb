"""The choices of a habitus study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lungstrata.errors import InputError

MAX_CLUSTERS = 20
MAX_SCANS = 40_000
"""The distance matrix alone takes 13 GB at this size."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that can change a study's result.

    Attributes:
        clusters: The number of phenotypes; by default the elbow of the residual dissimilarity.
        reference: The id of the case that the others are registered to, or a CT's path; by default a typical case,
            which later runs into the same folder keep.
        spacing_mm: Voxel size of the common space.
        covariates: Clinical columns or measures to adjust the Cox model for.
        resamples: Subsamples drawn to judge each phenotype's stability.
        columns: The table's own names for our columns, as in ``{"id": "PatientID"}``.
        vertebra_labels: The values of T5, T8 and T10 in the label maps of the ``vertebrae`` column.
        seed: For UMAP, resampling, cross-validation and Monte Carlo tests. The phenotypes do not depend on it.
    """

    clusters: int | None = None
    reference: str | None = None
    spacing_mm: float = 3.0
    covariates: Sequence[str] = ()
    resamples: int = 100
    columns: Mapping[str, str] = field(default_factory=dict)
    vertebra_labels: Sequence[int] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        limits = {
            "clusters": (2, MAX_CLUSTERS),
            "spacing_mm": (2, 12),
            "resamples": (1, 10_000),
            "seed": (0, 2**32 - 1),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} is {value}; give a value from {low} to {high}")
        if isinstance(self.covariates, str):
            raise InputError(f"covariates is the text {self.covariates!r}; give a list of column names")
