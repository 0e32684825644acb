"""Radiomic features from files: of one image or a cohort, with changes over time and agreement between readers."""

from lungstrata.features.recipe import Recipe
from lungstrata.features.study import Study, extract_cohort, extract_image

__all__ = ["Recipe", "Study", "extract_cohort", "extract_image"]
