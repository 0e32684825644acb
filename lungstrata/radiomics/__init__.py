"""Radiomic features with PyRadiomics' names and values."""

from typing import TYPE_CHECKING

from lungstrata.lazy import on_first_use
from lungstrata.radiomics.settings import PRESETS, Settings

if TYPE_CHECKING:
    from lungstrata.radiomics.engine import Features, extract, filtered_image

__all__ = ["PRESETS", "Features", "Settings", "extract", "filtered_image"]

__getattr__ = on_first_use(__name__, dict.fromkeys(("Features", "extract", "filtered_image"), "engine"))
