"""Parenchymal patterns and the stratification of diffuse lung disease, after Raghunath et al. (2014)."""

from typing import TYPE_CHECKING

from lungstrata.lazy import on_first_use

if TYPE_CHECKING:
    from lungstrata.parenchyma.assignment import assign
    from lungstrata.parenchyma.classification import classify
    from lungstrata.parenchyma.glyph import glyph_image
    from lungstrata.parenchyma.stratification import stratify
    from lungstrata.parenchyma.training import train

__all__ = ["assign", "classify", "glyph_image", "stratify", "train"]

_HOMES = {
    "assign": "assignment",
    "classify": "classification",
    "glyph_image": "glyph",
    "stratify": "stratification",
    "train": "training",
}

__getattr__ = on_first_use(__name__, _HOMES)
