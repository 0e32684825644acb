"""Radiomic features with PyRadiomics' names and values."""

import importlib
from typing import TYPE_CHECKING, Any

from lungstrata.radiomics.settings import PRESETS, Settings

if TYPE_CHECKING:
    from lungstrata.radiomics.engine import Features, extract, filtered_image

__all__ = ["PRESETS", "Features", "Settings", "extract", "filtered_image"]


def __getattr__(name: str) -> Any:
    """Import the engine on first use: settings alone need no compiler."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.engine"), name)
