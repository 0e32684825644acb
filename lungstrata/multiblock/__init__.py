"""Sparse PLS discriminant analysis of one block or of several (DIABLO), with the numbers of R's mixOmics 6.10."""

from typing import TYPE_CHECKING

from lungstrata.lazy import on_first_use

if TYPE_CHECKING:
    from lungstrata.multiblock.estimators import SPLSDA, BlockSPLSDA
    from lungstrata.multiblock.tuning import Tuning, Validation, cross_validate, tune

__all__ = ["SPLSDA", "BlockSPLSDA", "Tuning", "Validation", "cross_validate", "tune"]

__getattr__ = on_first_use(__name__, {name: "estimators" if "SPLSDA" in name else "tuning" for name in __all__})
