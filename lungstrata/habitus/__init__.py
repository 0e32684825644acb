"""Body-habitus phenotypes of a chest CT cohort, after Xu et al., Proc SPIE 12464 (2023)."""

from typing import TYPE_CHECKING

from lungstrata.lazy import on_first_use

if TYPE_CHECKING:
    from lungstrata.habitus.assignment import assign
    from lungstrata.habitus.distance import pairwise_mad
    from lungstrata.habitus.fitting import fit
    from lungstrata.habitus.settings import Settings

__all__ = ["Settings", "assign", "fit", "pairwise_mad"]

_HOMES = {"Settings": "settings", "assign": "assignment", "fit": "fitting", "pairwise_mad": "distance"}

__getattr__ = on_first_use(__name__, _HOMES)
