"""Sparse PLS discriminant analysis of one block or of several (DIABLO), with the numbers of R's mixOmics 6.10."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lungstrata.multiblock.estimators import SPLSDA, BlockSPLSDA
    from lungstrata.multiblock.tuning import Tuning, Validation, cross_validate, tune

__all__ = ["SPLSDA", "BlockSPLSDA", "Tuning", "Validation", "cross_validate", "tune"]


def __getattr__(name: str) -> Any:
    """Import on first use: the workers of a search need neither pandas nor scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{'estimators' if 'SPLSDA' in name else 'tuning'}"), name)
