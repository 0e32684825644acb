"""Body-habitus phenotypes of a chest CT cohort, after Xu et al., Proc SPIE 12464 (2023)."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lungstrata.habitus.assignment import assign
    from lungstrata.habitus.distance import pairwise_mad
    from lungstrata.habitus.fitting import fit
    from lungstrata.habitus.settings import Settings

__all__ = ["Settings", "assign", "fit", "pairwise_mad"]

_HOMES = {"Settings": "settings", "assign": "assignment", "fit": "fitting", "pairwise_mad": "distance"}


def __getattr__(name: str) -> Any:
    """Import on first use: worker processes need none of the statistics or figures."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
