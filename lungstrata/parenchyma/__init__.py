"""Parenchymal patterns and the stratification of diffuse lung disease, after Raghunath et al. (2014)."""

import importlib
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    """Import on first use: Slicer reads ``patterns`` without the engine's libraries, and ``assign`` needs few."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
